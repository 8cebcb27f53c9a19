"""The site table cut by locus: prepared once, then shared by every scorer and epoch."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key

UNANNOTATED = -1

# `offset` indexes the locus's arrays and `site_type` their columns. `score` is filled in by a tally.
SITE = np.dtype(
    [
        ("offset", "<i8"),
        ("site_type", "u1"),
        ("canonical", "?"),
        ("curated", "?"),
        ("comprehensive", "?"),
        ("tier", "i1"),
        ("reads", "<i8"),
        ("score", "<f4"),
    ]
)
Sites = NDArray[np.void]

_COLUMNS = ("chrom", "position", "strand", "splice_type", "canonical", "curated", "comprehensive", "tier", "reads")


class Truth:
    """The sites within each of `loci`, from a table with one row per distinct site and 1-based positions."""

    def __init__(self, sites: pl.DataFrame, loci: Iterable[Locus]) -> None:
        if missing := [column for column in _COLUMNS if column not in sites.columns]:
            raise ValueError(f"the site table lacks the columns {', '.join(missing)}")
        table = sites.select(
            pl.col("chrom", "strand").cast(pl.String),
            "canonical",
            "curated",
            "comprehensive",
            pl.col("tier").cast(pl.Int8).fill_null(UNANNOTATED),
            pl.col("reads").cast(pl.Int64).fill_null(0),
            offset=pl.col("position").cast(pl.Int64) - 1,
            site_type=pl.col("splice_type").cast(pl.String) == "acceptor",
        ).sort("offset", "site_type")
        by_strand: dict[tuple[str, str], list[Locus]] = {}
        for locus in loci:
            by_strand.setdefault((contig_key(locus.chrom), locus.strand), []).append(locus)
        parts = table.partition_by("chrom", "strand", as_dict=True)
        self._sites: dict[Locus, Sites] = {}
        for key, strand_loci in by_strand.items():
            part = parts.get(key, table.clear())
            records = np.zeros(part.height, SITE)
            for column in part.drop("chrom", "strand"):
                records[column.name] = column.to_numpy()
            spans = np.searchsorted(records["offset"], [(locus.start0, locus.end0) for locus in strand_loci])
            for locus, (first, last) in zip(strand_loci, spans, strict=True):
                inside = records[first:last].copy()
                inside["offset"] = locus.offsets(inside["offset"])
                self._sites[locus] = inside

    def sites(self, locus: Locus) -> Sites:
        """`SITE` records of one locus, unannotated sites with junction reads included."""
        if locus not in self._sites:
            raise ValueError(f"{locus} is not one of the loci prepared for evaluation")
        return self._sites[locus]
