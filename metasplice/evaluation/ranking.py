"""Where a protocol's positives stand among the negatives, in the loci as they are or in resamples of them.

Counts have one row per sample of the loci. The loci as they are make a single row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metasplice.evaluation.histogram import GRID, logit
from metasplice.evaluation.protocols import is_positive
from metasplice.evaluation.tallies import Tally

Counts = NDArray[np.float64]
Scores = NDArray[np.float32]

_LOCI_PER_BLOCK = 500
_CELLS_PER_E_FOLD = 64


def ratio(numerator: Counts, denominator: Counts | NDArray[np.int64]) -> Counts:
    """NaN where the denominator is zero."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _just_above(scores: Scores) -> Scores:
    return np.nextafter(scores, np.float32(np.inf))


@dataclass(frozen=True)
class Samples:
    """Samples of one tally's loci, with their false positives at every threshold that a metric asks about."""

    tally: Tally
    weights: Counts  # [sample, locus]: how often each locus is drawn
    thresholds: Scores  # rising
    cells: NDArray[np.int64]  # each threshold's column in `false_positives`
    false_positives: Counts  # [site type, sample, cell]: negatives that reach the threshold

    @classmethod
    def observed(cls, tally: Tally) -> Samples:
        scores = tally.sites["score"]
        thresholds = np.unique(np.concatenate([scores, _just_above(scores), logit(GRID)]))
        reached = np.zeros((2, 1, len(thresholds) + 1))
        for site_type, _, _, levels, counts in _blocks(tally, thresholds):
            reached[site_type, 0] += np.bincount(levels, counts, len(thresholds) + 1)
        weights = np.ones((1, len(tally.loci)))
        return cls(tally, weights, thresholds, np.arange(len(thresholds)), _at_or_above(reached))

    def resampled(self, weights: Counts) -> Samples:
        """The observed loci under other weights.

        Thresholds whose observed false positives differ by under 1.6% share a cell. That bounds the work by the
        logarithm of the genome's size, and moves an interval far less than its width.
        """
        steps = np.floor(np.log1p(self.false_positives[:, 0]) * _CELLS_PER_E_FOLD)
        on_grid = np.isin(self.thresholds, logit(GRID))
        opens_cell = np.r_[True, np.diff(steps).any(axis=0) | on_grid[1:] | on_grid[:-1]]
        bounds = np.r_[np.flatnonzero(opens_cell), len(opens_cell)]
        middles = self.thresholds[(bounds[:-1] + bounds[1:]) // 2]
        width = len(middles) + 1
        reached = np.zeros((2, len(weights), width))
        for site_type, loci, sizes, levels, counts in _blocks(self.tally, middles):
            rows = np.repeat(np.arange(len(sizes)) * width, sizes)
            # Whole numbers add exactly in float64, so the result does not depend on the number of threads.
            by_locus = np.bincount(rows + levels, counts, len(sizes) * width).reshape(-1, width)
            reached[site_type] += weights[:, loci] @ by_locus
        return Samples(self.tally, weights, self.thresholds, np.cumsum(opens_cell) - 1, _at_or_above(reached))

    def rows(self, rows: slice) -> Samples:
        return Samples(self.tally, self.weights[rows], self.thresholds, self.cells, self.false_positives[:, rows])

    def cell(self, scores: Scores) -> NDArray[np.int64]:
        """Columns of `false_positives` for scores of sites, the numbers just above them, or points of the grid."""
        return self.cells[np.searchsorted(self.thresholds, scores)]

    def cutoff(self, false_positives_per_mb: float) -> Scores:
        """Each sample's lowest threshold at which donor and acceptor calls together keep within the rate."""
        allowed = self.weights @ self.tally.positions * false_positives_per_mb / 1e6
        cells_over = (self.false_positives.sum(axis=0) > allowed[:, None]).sum(axis=1)
        return np.append(self.thresholds, np.float32(np.inf))[np.searchsorted(self.cells, cells_over)]


def _blocks(
    tally: Tally, thresholds: Scores
) -> Iterator[tuple[int, slice, NDArray[np.int64], NDArray[np.int64], NDArray[np.uint32]]]:
    """(site type, loci, bins per locus, thresholds that each bin reaches, its count), a few loci at a time."""
    for first in range(0, len(tally.loci), _LOCI_PER_BLOCK):
        loci = slice(first, first + _LOCI_PER_BLOCK)
        for site_type in (0, 1):
            bins, sizes = tally.negatives(site_type, loci)
            yield site_type, loci, sizes, np.searchsorted(thresholds, bins["score"], side="right"), bins["count"]


def _at_or_above(reached: Counts) -> Counts:
    return np.ascontiguousarray(np.cumsum(reached[..., :0:-1], axis=-1)[..., ::-1])


class Positives:
    """Some of a tally's sites, all of one type, from the highest score down. Equal scores form one step."""

    def __init__(self, samples: Samples, chosen: NDArray[np.bool_], site_type: int) -> None:
        sites = samples.tally.sites
        rows = np.flatnonzero(chosen & (sites["site_type"] == site_type))
        rows = rows[np.argsort(-sites["score"][rows], kind="stable")]
        self.site_type = site_type
        self.loci = samples.tally.site_loci[rows]
        negated, sizes = np.unique(-sites["score"][rows], return_counts=True)
        self.scores = -negated
        self.bounds = np.r_[0, np.cumsum(sizes)]
        self.cells = samples.cell(self.scores)
        self.cells_above = samples.cell(_just_above(self.scores))

    def __len__(self) -> int:
        return len(self.loci)


class Ranking:
    """The counts down the steps of `positives` in each sample, and the metrics that follow from them."""

    def __init__(self, positives: Positives, samples: Samples) -> None:
        self.site_type = positives.site_type
        self._positives = positives
        self._samples = samples
        self._false_positives = samples.false_positives[positives.site_type]
        running = np.zeros((len(samples.weights), len(positives) + 1))
        np.cumsum(samples.weights.take(positives.loci, axis=1), axis=1, out=running[:, 1:])
        self.true_positives: Counts = np.take(running, positives.bounds, axis=1)  # before any step, then after each
        self.total = self.true_positives[:, -1]

    @cached_property
    def calls(self) -> Counts:
        return self.true_positives[:, 1:] + self._false_positives.take(self._positives.cells, axis=1)

    @cached_property
    def precision(self) -> Counts:
        return self.true_positives[:, 1:] / np.maximum(self.calls, 1)

    def average_precision(self) -> Counts:
        return ratio((np.diff(self.true_positives) * self.precision).sum(axis=1), self.total)

    def top_k(self) -> Counts:
        """The share of positives among as many top calls as there are positives. A tie at the edge counts pro rata."""
        sample = np.arange(len(self.total))
        step = np.minimum((self.calls < self.total[:, None]).sum(axis=1), self.calls.shape[1] - 1)
        before, after = self.true_positives[sample, step], self.true_positives[sample, step + 1]
        calls_before = before + self._false_positives[sample, self._positives.cells_above[step]]
        share = np.clip((self.total - calls_before) / np.maximum(self.calls[sample, step] - calls_before, 1), 0, 1)
        return ratio(before + share * (after - before), self.total)

    def found(self, cutoffs: Scores) -> Counts:
        """Positives that reach each sample's cutoff, or one cutoff for all."""
        steps = np.searchsorted(-self._positives.scores, -cutoffs, side="right")
        return self.true_positives[np.arange(len(self.total)), steps]

    def precision_at(self, threshold: Scores) -> Counts:
        """At one point of the grid, given as an array of one."""
        found = self.found(threshold)
        return ratio(found, found + self._false_positives[:, self._samples.cell(threshold)[0]])


def by_site_type(samples: Samples, chosen: NDArray[np.bool_]) -> list[Positives]:
    """The chosen donors and the chosen acceptors, less a type of which there are none."""
    return [positives for site_type in (0, 1) if (positives := Positives(samples, chosen, site_type))]


def rankings(observed: Samples, protocol: str) -> list[Ranking]:
    chosen = is_positive(observed.tally.sites, protocol)
    return [Ranking(positives, observed) for positives in by_site_type(observed, chosen)]


def average_precision(tally: Tally, protocol: str) -> float:
    """The mean AP of donors and acceptors, with no interval. NaN if the protocol has no positives."""
    values = [ranking.average_precision()[0] for ranking in rankings(Samples.observed(tally), protocol)]
    return float(np.mean(values)) if values else float("nan")
