"""Finding the genes that overlap a stretch of a strand."""

import numpy as np
import polars as pl

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key


class GeneSpans:
    """`genes` has chrom, start0, end0 and strand."""

    def __init__(self, genes: pl.DataFrame) -> None:
        spans = genes.select(pl.col("chrom", "strand").cast(pl.String), "start0", "end0").with_row_index("row")
        along = pl.when(pl.col("strand") == "+").then("start0").otherwise(-pl.col("end0"))
        spans = spans.sort(pl.col("start0") - pl.col("end0"), along, "row")
        self._genes = {
            (contig_key(str(chrom)), strand): part.select("start0", "end0", "row").to_numpy()
            for (chrom, strand), part in spans.partition_by("chrom", "strand", as_dict=True).items()
        }

    def covers(self, chrom: str) -> bool:
        return any((contig_key(chrom), strand) in self._genes for strand in "+-")

    def overlapping(self, span: Locus) -> dict[Locus, int]:
        """Each with its row in `genes`, longest first. Of those with the same ends, the last counts."""
        ends = self._genes.get((contig_key(span.chrom), span.strand), np.zeros((0, 3), np.int64))
        found = ends[(ends[:, 0] < span.end0) & (ends[:, 1] > span.start0)]
        return {span._replace(start0=start0, end0=end0): row for start0, end0, row in found.tolist()}
