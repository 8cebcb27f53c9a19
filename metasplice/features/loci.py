"""A locus is a merged span of genes on one strand, so that each (position, strand) is scored once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Locus(NamedTuple):
    """[start0, end0) on one strand. Arrays over a locus run in the direction of transcription."""

    chrom: str
    start0: int
    end0: int
    strand: str

    @property
    def length(self) -> int:
        return self.end0 - self.start0

    def offsets(self, positions0: NDArray[np.int64]) -> NDArray[np.int64]:
        """Indices into the locus's arrays of 0-based genomic positions."""
        return positions0 - self.start0 if self.strand == "+" else self.end0 - 1 - positions0

    def positions0(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """0-based genomic positions of indices into the locus's arrays."""
        return self.start0 + offsets if self.strand == "+" else self.end0 - 1 - offsets


def merge(spans: Iterable[Locus]) -> list[Locus]:
    """Join spans that overlap on one strand. The result is sorted."""
    merged: list[Locus] = []
    for span in sorted(spans, key=lambda span: (span.chrom, span.strand, span.start0)):
        last = merged[-1] if merged else None
        if last and (last.chrom, last.strand) == (span.chrom, span.strand) and span.start0 < last.end0:
            merged[-1] = last._replace(end0=max(last.end0, span.end0))
        else:
            merged.append(span)
    return sorted(merged)
