"""A locus's negatives as a sparse histogram of log-odds.

On a fixed grid alone, a site and a negative in one cell cannot be told from a tie, and a few such pairs near the top
move AP by more than 1e-3. So the grid's cells are cut further by rank: no bin of unequal scores holds more than 1/128
of the negatives above it. A bin stands at its median, so a count of false positives is off by at most 1/256 at any
threshold, and a precision by at most a quarter of that.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

BIN = np.dtype([("score", "<f4"), ("count", "<u4")])
Histogram = NDArray[np.void]

# No bin straddles one of these probabilities, so counts at them are exact.
GRID = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

_RANKS_PER_BIN_WIDTH = 128


def logit(probability: ArrayLike) -> NDArray[np.float32]:
    values = np.asarray(probability, np.float64)
    return np.log(values / (1 - values)).astype(np.float32)


def sigmoid(log_odds: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.exp(-np.logaddexp(0, -log_odds.astype(np.float64)))


@cache
def _cut_ranks() -> NDArray[np.int64]:
    ranks = [1]
    while ranks[-1] < 2**32:
        ranks.append(ranks[-1] + max(1, ranks[-1] // _RANKS_PER_BIN_WIDTH))
    return np.array(ranks)


def histogram(log_odds: NDArray[np.float32]) -> Histogram:
    """`BIN` records in rising order of score."""
    ordered = np.sort(log_odds)
    total = len(ordered)
    ranks = _cut_ranks()
    at_cuts = ordered[total - ranks[ranks <= total]]
    starts, ends = np.searchsorted(ordered, at_cuts), np.searchsorted(ordered, at_cuts, side="right")
    # A run of ties that meets a cut becomes a bin of its own, whatever its size.
    tie_ends = ends[ends - starts > 1]
    cuts = np.sort(np.concatenate([[0, total], starts, tie_ends, np.searchsorted(ordered, logit(GRID))]))
    counts = np.diff(cuts)
    firsts, counts = cuts[:-1][counts > 0], counts[counts > 0]
    bins = np.empty(len(counts), BIN)
    bins["score"], bins["count"] = ordered[firsts + counts // 2], counts
    return bins
