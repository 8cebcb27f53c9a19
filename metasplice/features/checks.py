"""Whether the genome, annotations, loci and channels belong together, and what the report should say of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from metasplice.features.junction_channel import JUNCTIONS, in_model_order
from metasplice.features.loci import Locus
from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS, split_loci
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.contigs import contig_key, with_contig_keys
from metasplice.inputs.genome import A, G, N, T
from metasplice.inputs.motifs import MIN_CANONICAL_SHARE
from metasplice.labeler import CURATED_ONLY, SiteTable
from metasplice.progress import log

Facts = dict[str, str | int | float]

#: A share of fewer sites than this says too little to refuse a run on.
_ENOUGH_SITES = 20
_TIERS = {0: "Tier 0", 1: "Tier 1", 2: "Tier 2", CURATED_ONLY: "Curated only"}


class Findings(NamedTuple):
    facts: dict[str, Facts]
    notes: list[str]
    channels: list[str]  # those that models may see


def check_inputs(
    store: Store,
    table: SiteTable,
    held_out: Mapping[str, Sequence[str]],
    junctions_are_input: bool,
    paths: Mapping[str, str],
) -> Findings:
    """Raise ValueError at the first misfit. `paths` names the genome's file and each annotation's, by role."""
    known = {*TEST_CONTIGS, *VALIDATION_CONTIGS, *table.sites["chrom"].unique()}
    for split, names in held_out.items():
        if unknown := [name for name in names if contig_key(name) not in known]:
            raise ValueError(f"splits.{split} names {unknown[0]!r}, which no annotation has: write a list like [1, 3]")
    splits, notes = split_loci(store.loci, **held_out), []
    for split, loci in splits.items():
        if not loci:
            contigs = _contigs(store.loci)
            raise ValueError(f"no locus falls in the {split} split: the loci are on {contigs}, so set splits to match")
    sites = _sites_in_loci(store, table)
    facts = {"GT-AG share of the sites in the loci": _motif_shares(sites, table.roles, paths)}
    for split, loci in splits.items():
        own = sites.filter(pl.col("locus").is_in(list(loci)))
        if not own["canonical"].any():
            raise ValueError(
                f"the {split} loci hold no site of {paths['canonical']}: check the regions and their strands"
            )
        if own["canonical"].all():
            notes.append(f"The {split} loci hold no alternative sites, so the results say nothing about finding them.")
        facts[f"{split.capitalize()} loci"] = {
            "Contigs": _contigs(store.loci[index] for index in loci),
            "Loci": len(loci),
            "Bases": sum(store.loci[index].length for index in loci),
            **{name: int((own["tier"] == tier).sum()) for tier, name in _TIERS.items()},
        }
    summary = table.summary
    annotated = table.sites["tier"].count()
    facts["Annotated sites"] = {
        "In all": annotated,
        "Outside the loci, or on N": annotated - sites.height,
        "Bases that are both donor and acceptor": summary["dual_bases"],
    }
    channels = [name for name in store.channels if name != JUNCTIONS or junctions_are_input]
    if channels:
        facts["Bases that each channel covers"] = {name: _coverage(store, name, splits) for name in channels}
    if len(table.roles) == 3 and not summary["sites_by_tier"]["2"]:
        notes.append("Tier 2 is empty: the curated annotation has every site of the comprehensive one.")
    if table.tissues:
        share = f"{summary['annotated_junction_share']:.0%}"
        facts["Junctions"] = {
            "Distinct junctions": summary["junctions"],
            "With both ends annotated": share,
            "Tissues": len(table.tissues),
            **{f"Dropped: {why.replace('_', ' ')}": count for why, count in summary["dropped_junctions"].items()},
        }
        if not junctions_are_input:
            notes.append(
                f"Junctions are no input of the models. {share} of them are annotated: the nearer that is to all, "
                "the more the junction lookup is simply told the answer."
            )
    else:
        notes.append("There are no junctions, so any weighting that uses them gives each site its tier's weight.")
    for note in notes:
        log.warning(note)
    return Findings(facts, notes, in_model_order(channels))


def _contigs(loci: Iterable[Locus]) -> str:
    names = sorted({locus.chrom for locus in loci}, key=lambda name: (len(name), name))
    return ", ".join(names[:30]) + f" and {len(names) - 30} more" * (len(names) > 30)


def _sites_in_loci(store: Store, table: SiteTable) -> pl.DataFrame:
    """The annotated sites that lie in a locus and not on N, with its number and whether GT or AG is beside them."""
    loci = pl.DataFrame(store.loci, ["chrom", "start0", "end0", "strand"], orient="row").with_row_index("locus")
    loci = with_contig_keys(loci)
    position0 = pl.col("position0")
    sites = (
        table.sites.drop_nulls("tier")
        .with_columns(position0=pl.col("position") - 1)
        .sort("position0")
        .join_asof(
            loci.sort("start0"), left_on="position0", right_on="start0", by=["chrom", "strand"], check_sortedness=False
        )
        .filter(position0 < pl.col("end0"))
    )
    if sites.is_empty():
        return sites.with_columns(motif=False)
    offset = (
        pl.when(pl.col("strand") == "+").then(position0 - pl.col("start0")).otherwise(pl.col("end0") - 1 - position0)
    )
    offsets = sites.select(offset).to_series().to_numpy()
    around = store.read(SEQUENCE, sites["locus"].to_numpy(), offsets - 2, 5)[..., 0]
    is_donor = (sites["splice_type"] == "donor").to_numpy()
    motif = np.where(is_donor[:, None], around[:, 3:] == (G, T), around[:, :2] == (A, G)).all(axis=1)
    return sites.with_columns(motif=motif).filter(around[:, 2] != N)


def _motif_shares(sites: pl.DataFrame, roles: Sequence[str], paths: Mapping[str, str]) -> Facts:
    shares: Facts = {}
    for role in roles:
        if not sites[role].any():
            raise ValueError(f"{paths[role]} has no site in the loci where {paths['genome']} has sequence")
        for strand in "+-":
            motifs = sites.filter(role, strand=strand)["motif"].to_numpy()
            if len(motifs) >= _ENOUGH_SITES and motifs.mean() < MIN_CANONICAL_SHARE:
                raise ValueError(
                    f"only {motifs.mean():.0%} of the {strand} strand's sites in {paths[role]} have GT or AG in "
                    f"{paths['genome']}: check that both are of one genome build"
                )
            if len(motifs):
                shares[f"{role}, {strand} strand"] = f"{motifs.mean():.1%}"
    return shares


def _coverage(store: Store, channel: str, splits: Mapping[str, Sequence[int]]) -> str:
    covered = store.covered_bases(channel)
    for split, loci in splits.items():
        if not covered[list(loci)].any():
            raise ValueError(
                f"the channel {channel} covers nothing in the {split} loci: leave it out, or give files that do"
            )
    return f"{covered.sum() / sum(locus.length for locus in store.loci):.2%}"
