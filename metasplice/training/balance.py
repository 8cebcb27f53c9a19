"""How much each tissue counts in training, so that neither near copies nor deep sequencing outvote the rest."""

import numpy as np
from numpy.typing import NDArray

from metasplice.labeler import ACTIVE, INACTIVE
from metasplice.labeler.tissues import switches

#: Two tissues are one where they disagree this share as often as a distant pair, and apart from twice that.
_ALIKE = 0.25
_DISTANT_QUANTILE = 0.9
_LEAST_SHARED_SITES = 20
#: A tissue with very few labels must not have each of them count without bound.
_MOST_CORRECTION = 4.0


def tissue_chances(states: NDArray[np.int8]) -> NDArray[np.float64]:
    """[tissues], adding up to 1, from [sites, tissues]. Tissues whose labels hardly differ share one chance."""
    switching = states[switches(states)]
    active, inactive = ((switching == state).astype(np.float64) for state in (ACTIVE, INACTIVE))
    shared = (active + inactive).T @ (active + inactive)
    distance = (active.T @ inactive + inactive.T @ active) / np.maximum(shared, 1)
    compared = (shared >= _LEAST_SHARED_SITES) & ~np.eye(len(shared), dtype=bool)
    copies = np.ones(len(shared))
    if compared.any() and (distant := np.quantile(distance[compared], _DISTANT_QUANTILE)):
        copies += ((2 - distance / distant / _ALIKE).clip(0, 1) * compared).sum(axis=1)
    return 1 / copies / (1 / copies).sum()


def depth_corrections(states: NDArray[np.int8]) -> NDArray[np.float32]:
    """[2, tissues]: weights for inactive and for active labels, which give every tissue the same amount of each.

    Deeper sequencing labels more sites, and above all more inactive ones, which would otherwise pass for biology.
    """
    counts = np.array([(states == state).sum(axis=0) for state in (INACTIVE, ACTIVE)]) + 1
    return (np.median(counts, axis=1, keepdims=True) / counts).clip(1 / _MOST_CORRECTION, _MOST_CORRECTION).astype("f4")
