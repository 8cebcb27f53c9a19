"""Donor and acceptor motifs, with base frequencies close to those of human introns."""

import numpy as np
from numpy.typing import NDArray

from metasplice.simulation.genes import Site, SpliceType

_PYRIMIDINE_TRACT = [(10, 29, 11, 50)] * 8 + [(8, 32, 7, 53)] * 8
_BRANCH_POINT = [(10, 55, 10, 25), (5, 10, 5, 80), (30, 25, 30, 15), (91, 3, 3, 3), (10, 55, 10, 25)]

# Percent A, C, G and T at each position.
_PERCENT: dict[SpliceType, list[tuple[int, int, int, int]]] = {
    "donor": [
        *[(33, 37, 18, 12), (63, 11, 12, 14), (10, 3, 80, 7)],
        *[(0, 0, 100, 0), (0, 0, 0, 100)],
        *[(60, 3, 34, 3), (70, 7, 12, 11), (9, 5, 78, 8), (18, 15, 19, 48)],
    ],
    "acceptor": [
        *_BRANCH_POINT,
        *_PYRIMIDINE_TRACT,
        *[(24, 27, 21, 28), (6, 64, 1, 29)],
        *[(100, 0, 0, 0), (0, 0, 100, 0)],
        *[(25, 14, 50, 11), (25, 19, 19, 37)],
    ],
}
_BASES_BEFORE_SITE = {"donor": 2, "acceptor": len(_PERCENT["acceptor"]) - 2}


def footprint(site: Site) -> NDArray[np.int64]:
    """The offsets that a site's motif covers."""
    return site.offset - _BASES_BEFORE_SITE[site.splice_type] + np.arange(len(_PERCENT[site.splice_type]))


def draw_motif(rng: np.random.Generator, splice_type: SpliceType, strength: float) -> NDArray[np.uint8]:
    """Bases for a footprint. `strength` is an inverse temperature, which leaves the GT or AG fixed."""
    percent = np.array(_PERCENT[splice_type], float)
    return draw_bases(rng, np.where(percent > 0, percent**strength, 0))


def draw_bases(rng: np.random.Generator, weights: NDArray[np.float64]) -> NDArray[np.uint8]:
    """One base code for each row of [L, 4] weights."""
    cumulative = weights.cumsum(axis=1)
    return (rng.random((len(weights), 1)) * cumulative[:, -1:] > cumulative).sum(axis=1).astype(np.uint8)
