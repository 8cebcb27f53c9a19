"""The site table cut by locus: prepared once, then shared by every scorer and epoch."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.site_files import SITE_KEY

#: Stand-ins for a tier: a site that only junctions use, and such a site that held-back samples confirm.
UNANNOTATED, CONFIRMED = -1, -2
BIOTYPES = ("unknown_biotype", "protein_coding", "lncrna", "pseudogene", "other_biotype")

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
        ("biotype", "u1"),  # of its gene, as an index into BIOTYPES
        ("score", "<f4"),
    ]
)
Sites = NDArray[np.void]

_COLUMNS = (*SITE_KEY, "canonical", "curated", "comprehensive", "tier", "reads")
# The second spellings are those of GENCODE before release 31, and of RefSeq.
_BIOTYPE_PATTERNS = {
    "protein_coding": "^(protein_coding|mRNA)$",
    "lncrna": "(?i)l(i)?nc_?RNA|^(antisense|sense_|processed_transcript|3prime_overlapping)",
    "pseudogene": "pseudogene",
    "other_biotype": ".",
}


class Truth:
    """The sites within each of `loci`, from a table with one row per distinct site and 1-based positions.

    `novel` has the positives of Eval-Novel, where samples were held back.
    """

    def __init__(self, sites: pl.DataFrame, loci: Iterable[Locus], novel: pl.DataFrame | None = None) -> None:
        if missing := [column for column in _COLUMNS if column not in sites.columns]:
            raise ValueError(f"the site table lacks the columns {', '.join(missing)}")
        self.has_novel = novel is not None
        sites = sites.select(*_COLUMNS, biotype=_biotype() if "gene_biotype" in sites else 0)
        if novel is not None:
            confirmed = novel.select(SITE_KEY).cast(dict(sites.select(SITE_KEY).schema))  # type: ignore[arg-type]
            sites = sites.update(confirmed.with_columns(tier=pl.lit(CONFIRMED, pl.Int8)), on=SITE_KEY, how="full")
        table = sites.select(
            pl.col("chrom", "strand").cast(pl.String),
            pl.col("canonical", "curated", "comprehensive").fill_null(False),
            pl.col("biotype").fill_null(0),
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


def _biotype() -> pl.Expr:
    text = pl.col("gene_biotype").cast(pl.String)
    return pl.coalesce(
        pl.when(text.str.contains(pattern)).then(BIOTYPES.index(name)) for name, pattern in _BIOTYPE_PATTERNS.items()
    )
