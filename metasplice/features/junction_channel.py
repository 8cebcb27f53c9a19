"""Junction reads as a channel, kept apart by strand and by site type. No column is drawn from an annotation."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal

import numpy as np
import polars as pl

from metasplice.features.channels import Depth, runs_over
from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.layers import Runs
from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.labeler import SUPPORT_READS, SiteTable

JUNCTIONS = "junctions"

#: Over this share of annotated junctions, a source would hand the model its labels.
_MOST_ANNOTATED_SHARE = 0.95
#: Junctions this near tell how highly the gene is expressed, and so what a lack of reads means.
_NEARBY_BASES = 5000


def _log_share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """Most alternative sites have a small share, so it is spread out down to one in 10,000."""
    return (part / whole * 1e4).log1p()


_READS = pl.col("reads")
_AT_SITES = {
    "log1p": _READS.log1p(),
    "support": _READS >= SUPPORT_READS,
    "usage": _log_share(_READS, _READS + pl.col("competing_reads")),
    "samples": pl.col("sample_share"),
    "partner log1p": pl.col("partner_reads").log1p(),
    "partner share": pl.col("partner_share"),
}


def is_input(table: SiteTable, setting: bool | Literal["auto"]) -> bool:
    """Whether models may see the junctions: as the user says, or else unless nearly all of them are annotated."""
    if not table.tissues:
        return False
    return table.summary["annotated_junction_share"] <= _MOST_ANNOTATED_SHARE if setting == "auto" else setting


def in_model_order(channels: Iterable[str]) -> list[str]:
    """Models take paired columns first, which only the junctions have, and the gene context's sided ones last."""
    return sorted(channels, key=lambda name: (name != JUNCTIONS, name == GENE_CONTEXT, name))


def paired_columns(columns: Sequence[str]) -> int:
    """How many (donor, acceptor) pairs a model's columns begin with."""
    return len(list(takewhile(lambda name: name.startswith("donor "), columns[::2])))


class JunctionChannel:
    """Donor and acceptor columns at each base that reads use as a site, then the reads that span or lie near a base."""

    def __init__(self, table: SiteTable) -> None:
        if table.junctions is None:
            raise ValueError("the junction channel needs a site table that was built with junctions")
        self.columns = [f"{site_type} {name}" for name in _AT_SITES for site_type in SITE_TYPES]
        self.columns += ["spanning log1p", "nearby log1p"]
        introns = table.junctions.with_columns(count=_READS)
        nearby = introns.with_columns(pl.col("start0") - _NEARBY_BASES, pl.col("end0") + _NEARBY_BASES)
        self._depths = Depth(introns), Depth(nearby)
        key = ["chrom", "strand", "position", "splice_type"]
        sites = (
            table.sites.select(*key, "reads", "competing_reads")
            .join(_partners(table.junctions, len(table.summary["samples"])), on=key)
            .select(*key, **{name: column.cast(pl.Float32) for name, column in _AT_SITES.items()})
            .sort("position")
        )
        self._sites = {
            strand: (
                part["position"].to_numpy() - 1,
                (part["splice_type"] == "acceptor").to_numpy().astype(np.intp),
                part.select(*_AT_SITES).to_numpy(),
            )
            for strand, part in sites.partition_by("chrom", "strand", as_dict=True).items()
        }

    def runs(self, span: Locus) -> Runs:
        nothing = np.zeros(0, np.int64), np.zeros(0, np.intp), np.zeros((0, len(_AT_SITES)))
        on_strand = self._sites.get((contig_key(span.chrom), span.strand), nothing)
        inside = slice(*np.searchsorted(on_strand[0], (span.start0, span.end0)))
        positions0, site_types, site_values = (array[inside] for array in on_strand)
        changes = [[span.start0], positions0, positions0 + 1, *(depth.changes(span) for depth in self._depths)]
        starts0 = np.setdiff1d(np.concatenate(changes), span.end0)
        paired = np.zeros((len(starts0), len(_AT_SITES), 2))
        paired[np.searchsorted(starts0, positions0), :, site_types] = site_values
        depths = (np.log1p(depth.at(span, starts0)) for depth in self._depths)
        return runs_over(span, starts0 - span.start0, np.column_stack([paired.reshape(len(starts0), -1), *depths]))


def _partners(junctions: pl.DataFrame, samples: int) -> pl.DataFrame:
    """For each site, the most that any of its junctions has: of samples, and of reads and share at its other end."""
    plus = pl.col("strand") == "+"
    ends = (
        junctions.select(
            "chrom",
            "strand",
            "reads",
            "samples",
            position=position,
            splice_type=pl.when(plus).then(pl.lit(on_plus)).otherwise(pl.lit(on_minus)),
            partner_reads=_READS.sum().over("chrom", "strand", other_end),
        )
        for position, other_end, (on_plus, on_minus) in (
            (pl.col("start0"), "end0", SITE_TYPES),
            (pl.col("end0") + 1, "start0", SITE_TYPES[::-1]),
        )
    )
    return (
        pl.concat(ends)
        .group_by("chrom", "strand", "position", "splice_type")
        .agg(
            pl.col("partner_reads").max(),
            # A matrix without an attributes file does not say how many samples it has.
            sample_share=pl.col("samples").max() / (samples or junctions["samples"].max()),
            partner_share=_log_share(_READS, pl.col("partner_reads")).max(),
        )
    )
