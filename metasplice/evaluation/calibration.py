"""Do scores read as probabilities? Canonical sites are masked, since they would fill the top bin and hide the rest."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from metasplice.evaluation.histogram import GRID, logit, sigmoid
from metasplice.evaluation.protocols import ALT, is_positive
from metasplice.evaluation.tallies import Tally

# A bin counts towards the calibration error from this score up, if it holds this many calls.
JUDGED_FROM = 0.1
JUDGED_CALLS = 50


class ScoreBin(NamedTuple):
    """Positions whose probability is in [low, high)."""

    low: float
    high: float
    calls: int
    positives: int
    predicted: float  # their mean probability

    @property
    def observed(self) -> float:
        return self.positives / self.calls


def score_bins(tally: Tally, site_types: Iterable[int] = (0, 1)) -> list[ScoreBin]:
    """The occupied bins of the alternative sites and the negatives, from the grid's lowest point up."""
    edges = logit(GRID)
    sites = tally.sites[is_positive(tally.sites, ALT)]
    true_scores, negatives = [], []
    for site_type in site_types:
        true_scores.append(sites["score"][sites["site_type"] == site_type])
        bins, _ = tally.negatives(site_type)
        negatives.append(bins[bins["score"] >= edges[0]])
    scores = np.concatenate([*true_scores, *(bins["score"] for bins in negatives)])
    true_count = sum(map(len, true_scores))
    counts = np.concatenate([np.ones(true_count), *(bins["count"] for bins in negatives)])
    levels = np.searchsorted(edges, scores, side="right")
    calls = np.bincount(levels, counts, len(GRID) + 1)
    mass = np.bincount(levels, counts * sigmoid(scores), len(GRID) + 1)
    positives = np.bincount(levels[:true_count], minlength=len(GRID) + 1)
    return [
        ScoreBin(low, high, int(calls[level]), int(positives[level]), float(mass[level] / calls[level]))
        for level, (low, high) in enumerate(pairwise((*GRID, 1.0)), start=1)
        if calls[level]
    ]


def calibration_error(bins: Iterable[ScoreBin]) -> float | None:
    """The widest gap between predicted and observed precision. None if no bin is high and full enough to judge."""
    judged = (found for found in bins if found.low >= JUDGED_FROM and found.calls >= JUDGED_CALLS)
    return max((abs(found.predicted - found.observed) for found in judged), default=None)
