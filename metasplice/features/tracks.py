"""Reading tracks over many spans. Sparse ones, such as peak calls, are read as intervals, so that gaps are free."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.layers import Runs, runs_within
from metasplice.features.loci import Locus
from metasplice.inputs.tracks import Track

#: Spans that overlap are read together, up to this length, since a read unpacks whole blocks of the file.
_TOGETHER = 1 << 18
#: One read of intervals costs as much as passing over a gap this long in a sparse track.
_BRIDGED = 1 << 17
#: An interval comes as a Python tuple, and takes about as long as so many bases read as an array.
_BASES_PER_INTERVAL = 500
_SPARE_INTERVALS = 200
#: Reads of intervals double in length from the first of these to the second, so that a dense track shows itself early.
_SHORTEST_READ, _LONGEST_READ = 1 << 13, 1 << 20
#: Contigs are laid this far apart on one axis. bigWig's positions have 32 bits.
_CONTIG = 1 << 34


class Stretch(NamedTuple):
    """[start0, end0) of a contig, which holds some `spans`."""

    chrom: str
    start0: int
    end0: int
    spans: list[Locus]


def stretches_of(spans: Sequence[Locus], gap: int = 0, longest: int = _TOGETHER) -> Iterator[Stretch]:
    """From sorted spans. Those up to `gap` apart may share one."""
    held: list[Locus] = []
    chrom, start0, end0, _ = spans[0]
    for span in spans:
        if held and (span.chrom != chrom or span.start0 > end0 + gap or span.end0 - start0 > longest):
            yield Stretch(chrom, start0, end0, held)
            (chrom, start0, end0, _), held = span, []
        held.append(span)
        end0 = max(end0, span.end0)
    yield Stretch(chrom, start0, end0, held)


def _intervals(track: Track, stretches: Iterable[Stretch], origins: Mapping[str, int]) -> NDArray[np.float64] | None:
    """Rows of (start, end, value) on the axis, after one that covers nothing. None if they are too many."""
    found: list[Sequence[tuple[int, int, float]]] = [[(0, 0, 0.0)]]
    shifts, count = [-_CONTIG], 0
    for chrom, start0, end0, bases in _reads(track, stretches):
        own = track.intervals(chrom, start0, end0)
        if own and (origins[chrom], own[0]) == (shifts[-1], found[-1][-1]):  # it reached into the last read
            own = own[1:]
        if (count := count + len(own)) > _SPARE_INTERVALS + bases // _BASES_PER_INTERVAL:
            return None
        if own:
            found.append(own)
            shifts.append(origins[chrom])
    rows = np.fromiter(chain.from_iterable(chain.from_iterable(found)), np.float64).reshape(-1, 3)
    rows[:, :2] += np.repeat(shifts, list(map(len, found)))[:, None]
    return None if (rows[1:, 0] < rows[:-1, 1]).any() else rows  # overlaps are for `Track.values` to settle


def _reads(track: Track, stretches: Iterable[Stretch]) -> Iterator[tuple[str, int, int, int]]:
    """Pieces that cover the stretches once, within the file's contigs, each with the number of bases so far."""
    bases, done = 0, defaultdict[str, int](int)
    for chrom, start0, end0, _ in stretches:
        last = min(end0, track.length(chrom))
        while (start0 := max(start0, done[chrom])) < last:
            done[chrom] = min(start0 + min(max(bases, _SHORTEST_READ), _LONGEST_READ), last)
            bases += done[chrom] - start0
            yield chrom, start0, done[chrom], bases


def sparse_maximum(tracks: Sequence[Track], spans: Sequence[Locus]) -> Runs | None:
    """The tracks' maximum, or NaN, along sorted spans laid end to end. None if any is too dense to be read this way."""
    chroms, starts0, ends0, strands = zip(*spans, strict=True)
    origins = {chrom: number * _CONTIG for number, chrom in enumerate(dict.fromkeys(chroms))}
    starts, ends = np.array([starts0, ends0]) + np.array([origins[chrom] for chrom in chroms])
    tables, stretches = [], list(stretches_of(spans, _BRIDGED, _LONGEST_READ))
    for track in tracks:
        if (rows := _intervals(track, stretches, origins)) is None:
            return None
        tables.append(rows)
    edges = np.sort(np.concatenate([*(rows[:, :2].ravel() for rows in tables), [ends.max()]])).astype(np.int64)
    edges = edges[np.append(True, edges[1:] != edges[:-1])]
    signal = np.full(len(edges), np.nan, np.float32)
    for rows in tables:
        _, own_ends, values = rows[rows[:, 0].searchsorted(edges, "right") - 1].T
        np.fmax(signal, values, out=signal, where=edges < own_ends)
    numbers, runs, lengths = runs_within(edges, starts, ends)
    on_minus = (np.array(strands) == "-")[numbers]
    transcribed = np.lexsort([np.where(on_minus, -runs, runs), numbers])
    return Runs(signal[runs[transcribed]], lengths[transcribed])
