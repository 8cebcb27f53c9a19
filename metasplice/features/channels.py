"""Channels: the evidence beside the sequence, as columns of values for any stretch of a strand.

A value depends on its position alone, never on the locus around it. Where a source has nothing, the value is 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.layers import Runs
from metasplice.features.loci import Locus
from metasplice.features.tracks import sparse_maximum, stretches_of
from metasplice.inputs.bed import read_peaks
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.tracks import Track

_LARGEST = np.finfo(np.float32).max


class Channel(Protocol):
    columns: list[str]

    def runs(self, span: Locus) -> Runs:
        """Float16 values [runs, columns] over `span`, in the direction of transcription."""


class TrackChannel:
    """The maximum over bigWig files, as asinh(signal): linear near zero, and logarithmic for tall peaks."""

    def __init__(self, name: str, files: Sequence[Path], genome: str, contig_lengths: Mapping[str, int]) -> None:
        self.columns = [name]
        self._tracks = [Track(path, genome, contig_lengths) for path in files]

    def runs(self, span: Locus) -> Runs:
        return next(self._by_bases([span]))

    def blocks(self, spans: Sequence[Locus]) -> Iterator[Runs]:
        """`runs` of sorted spans in turn, more quickly. Those of sparse files come as one block."""
        if sparse := sparse_maximum(self._tracks, spans):
            return iter([Runs(_squashed(sparse.values), sparse.lengths)])
        return self._by_bases(spans)

    def _by_bases(self, spans: Sequence[Locus]) -> Iterator[Runs]:
        for chrom, start0, end0, held in stretches_of(spans):
            signal, *others = (track.values(chrom, start0, end0) for track in self._tracks)
            for other in others:
                np.fmax(signal, other, out=signal)
            for span in held:
                yield _as_runs(signal[span.start0 - start0 : span.end0 - start0]).towards(span.strand)


def _as_runs(signal: NDArray[np.float32]) -> Runs:
    bits = signal.view(np.uint32)  # unlike NaN, its bits equal themselves
    changes = np.empty(len(bits) + 1, np.bool_)
    changes[0] = changes[-1] = True
    np.not_equal(bits[1:], bits[:-1], out=changes[1:-1])
    if 2 * np.count_nonzero(changes) > len(changes):  # too many runs to be worth finding
        return Runs(_squashed(signal))
    (edges,) = changes.nonzero()
    return Runs(_squashed(signal.take(edges[:-1])), np.subtract(edges[1:], edges[:-1], dtype=np.int32))


def _squashed(signal: NDArray[np.float32]) -> NDArray[np.float16]:
    """[L, 1]. Infinity counts as the largest float32."""
    if not np.isfinite(signal).all():
        signal = np.where(np.isnan(signal), 0, signal.clip(-_LARGEST, _LARGEST))
    return np.arcsinh(signal).astype(np.float16)[:, None]


class PeakChannel:
    """log(1 + the number of peaks that cover a base). A peak counts on its own strand, or on both if it has none."""

    def __init__(self, name: str, files: Sequence[Path], genome: str, contig_lengths: Mapping[str, int]) -> None:
        self.columns = [name]
        tables = [read_peaks(path, genome, contig_lengths) for path in files]
        #: The files with no peak on any of the contigs.
        self.unused = [path for path, table in zip(files, tables, strict=True) if table.is_empty()]
        peaks = pl.concat(tables)
        if peaks.is_empty():
            raise ValueError(f"the channel {name} has no peak on any contig of the loci: check {files[0]}")
        self._depth = Depth(peaks.with_columns(count=1))

    def runs(self, span: Locus) -> Runs:
        starts0 = np.union1d(self._depth.changes(span), span.start0)
        return runs_over(span, starts0 - span.start0, np.log1p(self._depth.at(span, starts0))[:, None])


class Depth:
    """The sum of `count` over the intervals that cover a position, from columns chrom, start0, end0 and strand."""

    def __init__(self, intervals: pl.DataFrame) -> None:
        count = pl.col("count").cast(pl.Int64)
        steps = pl.concat(
            intervals.filter(pl.col("strand").is_in([strand, "."])).select(
                "chrom", strand=pl.lit(strand), position0=end, step=sign * count
            )
            for strand in "+-"
            for end, sign in (("start0", 1), ("end0", -1))
        )
        self._steps = {
            key: (part["position0"].to_numpy(), np.append(0, part["step"].cum_sum()))
            for key, part in steps.sort("position0").partition_by("chrom", "strand", as_dict=True).items()
        }

    def _on(self, span: Locus) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self._steps.get((contig_key(span.chrom), span.strand), (np.zeros(0, np.int64), np.zeros(1, np.int64)))

    def changes(self, span: Locus) -> NDArray[np.int64]:
        """The positions within `span` at which the depth may change."""
        positions0 = self._on(span)[0]
        return positions0[slice(*np.searchsorted(positions0, (span.start0, span.end0)))]

    def at(self, span: Locus, positions0: NDArray[np.int64]) -> NDArray[np.int64]:
        changes0, depths = self._on(span)
        return depths[np.searchsorted(changes0, positions0, side="right")]


def runs_over(span: Locus, starts: NDArray[np.int64], values: NDArray[Any]) -> Runs:
    """From runs that begin at `starts`, counted from the span's lowest position."""
    lengths = np.concatenate([starts[1:], [span.length]]) - starts
    return Runs(values.astype(np.float16), lengths.astype(np.int32)).towards(span.strand)
