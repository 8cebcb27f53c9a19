"""Compares annotations and junction reads, site by site, to build the site table."""

import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metasplice.inputs.annotation import Annotation, AnnotationLike, as_annotation
from metasplice.inputs.contigs import with_contig_keys
from metasplice.inputs.evidence import covered, read_evidence
from metasplice.inputs.junctions import Junctions, check_against_sites
from metasplice.inputs.site_keys import Keys, SiteKeys, among, contigs_not_shared, distinct
from metasplice.labeler.site_table import CURATED_ONLY, ROLES, SUPPORT_READS, SiteTable
from metasplice.labeler.usage import Usage

log = logging.getLogger("metasplice")

_CODING = ("protein_coding", "mRNA")  # the second is RefSeq's word for a coding transcript
_DETAILS = {"gene_biotype": pl.String, "transcript_biotype": pl.String, "curation": pl.String, "support_level": pl.Int8}


def build_site_table(
    annotations: Mapping[str, AnnotationLike],
    junctions: Junctions | None = None,
    *,
    evidence: Mapping[str, AnnotationLike] | None = None,
    min_usage_reads: int = 10,
    breadth_psi_percent: float = 1.0,
) -> SiteTable:
    """One row for each site that any input has, with its tier and usage.

    `annotations` are keyed by role: `canonical`, and `curated` or `comprehensive` or both. A lone one of those two
    serves as both. Each of `evidence` is a further table of sites, or of intervals that cover sites. It sets a column
    `in_NAME`, but no tier.
    """
    roles = tuple(role for role in ROLES if role in annotations)
    if len(roles) < len(annotations) or len(roles) < 2 or "canonical" not in roles:
        raise ValueError(
            f"the annotations are {list(annotations)}; give canonical, and curated or comprehensive or both"
        )
    extra = {
        f"in_{name}": read_evidence(each) if isinstance(each, str | Path) else each
        for name, each in (evidence or {}).items()
    }
    intervals = {name: each for name, each in extra.items() if isinstance(each, pl.DataFrame) and "end0" in each}
    named: dict[str, AnnotationLike] = {role: annotations[role] for role in roles}
    named |= extra
    sources = {name: as_annotation(each) for name, each in named.items() if name not in intervals}
    tables = {name: source.sites for name, source in sources.items()} | intervals
    tables |= {"junctions": junctions.table} if junctions else {}
    other_contigs = contigs_not_shared(tables)

    coder = SiteKeys(tables.values())
    members = {name: distinct(coder.of_sites(source.sites)) for name, source in sources.items()}
    introns = coder.of_introns(junctions.table) if junctions else (distinct(), distinct())
    keys = distinct(*members.values(), *introns)
    flags = {
        name: covered(keys, coder, intervals[name]) if name in intervals else among(keys, members[name])
        for name in named
    }
    junction_reads = junctions.tissue_reads if junctions else np.zeros((0, 0), np.uint32)
    usage = Usage.count(keys, introns, junction_reads, min_usage_reads)
    sites = coder.table(keys).with_columns(
        canonical=flags["canonical"], curated=flags[roles[1]], comprehensive=flags[roles[-1]]
    )
    sites = sites.with_columns(
        tier=_tier(),
        reads=usage.reads.sum(axis=1, dtype=np.int64),
        competing_reads=usage.competing_reads.sum(axis=1, dtype=np.int64),
        junction_psi=pl.Series(usage.highest_psi_percent(), dtype=pl.Float32, nan_to_null=True),
        breadth=usage.tissues_over(breadth_psi_percent).astype(np.int32),
        **_details(keys, coder, sources[roles[-1]].sites),
        **{name: flags[name] for name in extra},
    )

    annotated = distinct(*(members[role] for role in roles))
    summary: dict[str, Any] = _count_sites(sites) | {
        "skipped_exon_pairs": {role: sources[role].skipped for role in roles},
        "contigs_not_shared": other_contigs,
        "junctions": len(junction_reads),
        "dropped_junctions": junctions.dropped if junctions else {},
        "annotated_junction_share": _annotated_share(junctions, introns, annotated) if junctions else None,
        "junction_motif_share": junctions.motif_share if junctions else None,
        "samples": junctions.samples if junctions else {},
    }
    if len(roles) == len(ROLES) and not summary["sites_by_tier"]["2"]:
        log.warning("Tier 2 is empty: curated has every comprehensive site, as Ensembl has GENCODE's at one release")
    return SiteTable(
        sites=sites,
        genes=pl.concat(_genes(sources[role], role) for role in roles),
        usage=usage,
        junctions=junctions.table if junctions else None,
        junction_reads=junction_reads,
        tissues=junctions.tissues if junctions else (),
        roles=roles,
        evidence=tuple(evidence or ()),
        summary=summary,
        contig_names=dict(sorted(coder.spellings.items())),
    )


def split_tier2(table: SiteTable, by: str, *, read_steps: Sequence[int] = (1, SUPPORT_READS, 10, 100)) -> pl.DataFrame:
    """The Tier 2 sites, each with the name of its `group`. A site for which the annotation does not say is "unknown".

    `by` is gene_biotype, transcript_biotype, curation, support_level or reads. `read_steps` each start a group.
    """
    if by not in (*_DETAILS, "reads"):
        raise ValueError(f"Tier 2 cannot be split by {by!r}; choose from {', '.join(_DETAILS)}, reads")
    sites = table.sites.filter(tier=2)
    if by != "reads":
        return sites.with_columns(group=pl.col(by).cast(pl.String).fill_null("unknown"))
    starts = sorted({0, *read_steps})
    names = [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(starts)]
    steps = np.searchsorted(starts, sites["reads"].to_numpy(), "right") - 1
    return sites.with_columns(group=pl.Series([*names, f"{starts[-1]}+"]).gather(steps))


def _annotated_share(junctions: Junctions, introns: tuple[Keys, Keys], annotated: Keys) -> float:
    """Junctions that were dropped for want of a strand count as unannotated, or dropping them would raise the share."""
    matched = check_against_sites(introns, annotated)
    return matched / (junctions.table.height + junctions.dropped.get("unknown_strand", 0))


def _tier() -> pl.Expr:
    canonical, curated, comprehensive = map(pl.col, ROLES)
    alternative = pl.when(curated & comprehensive).then(1).when(comprehensive).then(2).when(curated).then(CURATED_ONLY)
    return pl.when(canonical).then(0).otherwise(alternative).cast(pl.Int8)


def _details(keys: Keys, coder: SiteKeys, rows: pl.DataFrame) -> dict[str, pl.Series]:
    """The best that any of a site's transcripts has: protein-coding, manual, and the lowest support level."""

    def best(name: str) -> pl.Expr:
        if not name.endswith("biotype"):
            return pl.col(name).min()
        coding = (pl.when((pl.col(name) == word).any()).then(pl.lit(word)) for word in _CODING)
        return pl.coalesce(*coding, pl.col(name).cast(pl.String).min()).alias(name)

    given = [name for name in _DETAILS if rows[name].null_count() < rows.height]
    found = rows.select(*given, key=coder.of_sites(rows)).group_by("key").agg(map(best, given))
    aligned = pl.DataFrame({"key": keys}).join(found, on="key", how="left", maintain_order="left")
    return {
        name: (aligned[name] if name in given else pl.repeat(None, len(keys), eager=True)).cast(dtype)
        for name, dtype in _DETAILS.items()
    }


def _genes(annotation: Annotation, role: str) -> pl.DataFrame:
    return with_contig_keys(annotation.genes).with_columns(role=pl.lit(role)).sort("chrom", maintain_order=True)


def _count_sites(sites: pl.DataFrame) -> dict[str, Any]:
    tiers = {"0": 0, "1": 1, "2": 2, "curated_only": CURATED_ONLY, "unannotated": None}
    same_base = (pl.col(name) == pl.col(name).shift() for name in ("chrom", "position", "strand"))
    return {
        "sites_by_tier": {name: int(sites["tier"].eq_missing(tier).sum()) for name, tier in tiers.items()},
        "dual_bases": sites.drop_nulls("tier").select(pl.all_horizontal(same_base).sum()).item(),
    }
