"""Whether the genome, annotations, loci and channels belong together, and what the report should say of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from metasplice.features.junction_channel import JUNCTIONS, in_model_order
from metasplice.features.loci import Locus
from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS, split_loci
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.contigs import contig_key, with_contig_keys
from metasplice.inputs.genome import N
from metasplice.inputs.motifs import MIN_CANONICAL_SHARE, site_motifs
from metasplice.labeler import SiteTable
from metasplice.labeler.site_table import TIER_NAMES
from metasplice.progress import first_few, log

Facts = dict[str, str | int | float]

#: A share of fewer sites than this says too little to refuse a run on.
_ENOUGH_SITES = 20
#: Even one shallow sample has reads at more of the canonical sites than this.
_FEW_WITH_READS = 0.1


class Findings(NamedTuple):
    facts: dict[str, Facts]
    notes: list[str]
    channels: list[str]  # those that models may see
    sizes: dict[str, Any]  # for an estimate of the run's cost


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
    splits = split_loci(store.loci, **held_out)
    notes: list[str] = []
    for split, loci in splits.items():
        if not loci:
            contigs = _contigs(store.loci)
            raise ValueError(f"no locus falls in the {split} split: the loci are on {contigs}, so set splits to match")
    sites = _sites_in_loci(store, table)
    bases = {split: sum(store.loci[index].length for index in loci) for split, loci in splits.items()}
    facts = {"GT-AG share of the sites in the loci": _motif_shares(sites, table.roles, paths)}
    facts["Contigs"] = _contig_overlap(store, table, sites, notes)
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
            "Bases": bases[split],
            **{name: int((own["tier"] == tier).sum()) for tier, name in TIER_NAMES.items()},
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
        motifs, with_reads = summary["junction_motif_share"], (sites.filter("canonical")["reads"].to_numpy() > 0).mean()
        facts["Junctions"] = {
            "Distinct junctions": summary["junctions"],
            "With a splice motif, in a sample": "too few to tell" if motifs is None else f"{motifs:.1%}",
            "With both ends annotated": share,
            "Canonical sites in the loci with reads": f"{with_reads:.0%}",
            **({"Samples": len(summary["samples"])} if summary["samples"] else {}),
            "Tissues": len(table.tissues),
            **{f"Dropped: {why.replace('_', ' ')}": count for why, count in summary["dropped_junctions"].items()},
        }
        if with_reads < _FEW_WITH_READS:
            notes.append(
                f"Only {with_reads:.0%} of the canonical sites in the loci have junction reads: "
                "check that the junction files are whole, and min_reads."
            )
        if not junctions_are_input:
            notes.append(
                f"Junctions are no input of the models. {share} of them are annotated: the nearer that is to all, "
                "the more the junction lookup is simply told the answer."
            )
    else:
        notes.append("There are no junctions, so any weighting that uses them gives each site its tier's weight.")
    for note in notes:
        log.warning(note)
    training_sites = int(sites["locus"].is_in(splits["training"]).sum())
    sizes = {"bases": bases, "loci": len(store.loci), "training_sites": training_sites}
    return Findings(facts, notes, in_model_order(channels), sizes)


def _contig_overlap(store: Store, table: SiteTable, sites: pl.DataFrame, notes: list[str]) -> Facts:
    """An input that stops short of some contigs changes the tiers there, and nothing else would show it."""
    loci = {contig_key(locus.chrom): locus for locus in store.loci}
    well_annotated = set(sites.group_by("chrom").len().filter(pl.col("len") >= _ENOUGH_SITES)["chrom"])
    members = {f"the {role} annotation": pl.col(role) for role in table.roles}
    members |= {"the junctions": pl.col("reads") > 0} if table.tissues else {}
    facts: Facts = {}
    for name, is_member in members.items():
        own = set(table.sites.select(pl.col("chrom").filter(is_member).unique()).to_series())
        facts[f"Of {name}"] = f"{len(own & loci.keys())} of the loci's {len(loci)}, and {len(own - loci.keys())} others"
        if lacking := well_annotated - own:
            contigs = _contigs(loci[key] for key in lacking)
            notes.append(f"Other inputs have sites on {contigs}, and there are none in {name}: check that it is whole.")
    return facts


def _contigs(loci: Iterable[Locus]) -> str:
    names = sorted({locus.chrom for locus in loci}, key=lambda name: (len(name), name))
    return first_few(names, 30)


def _sites_in_loci(store: Store, table: SiteTable) -> pl.DataFrame:
    """The annotated sites that lie in a locus and not on N, with its number and their `motif`."""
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
    return sites.with_columns(motif=site_motifs(sites, around)).filter(around[:, 2] != N)


def _motif_shares(sites: pl.DataFrame, roles: Sequence[str], paths: Mapping[str, str]) -> Facts:
    shares: Facts = {}
    for role in roles:
        if not sites[role].any():
            raise ValueError(f"{paths[role]} has no site in the loci where {paths['genome']} has sequence")
        for strand in "+-":
            motifs = sites.filter(role, strand=strand)["motif"].drop_nulls().to_numpy()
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
