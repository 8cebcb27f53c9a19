"""Soft targets, for a KL loss: a doubtful site keeps part of its probability on "neither"."""

import numpy as np
from numpy.typing import NDArray

from metasplice.labeler.index import NEITHER


def soft_targets(
    labels: NDArray[np.int8],
    weights: NDArray[np.float32],
    *,
    least: float = 0.6,
    gain: float = 0.3,
    spread: bool = False,
) -> NDArray[np.float32]:
    """[..., 3] probabilities from labels and weights. A donor gets [c, 0, 1 - c], with c = least + gain × weight.

    With `spread`, the other two classes share 1 - c equally. Ignored positions are "neither": mask them by weight.
    """
    if not (least >= 0 and gain >= 0 and least + gain <= 1):
        raise ValueError(f"least is {least} and gain is {gain}; neither may be negative, nor their sum over 1")
    targets = np.zeros((labels.size, 3), np.float32)
    targets[:, NEITHER] = 1
    sites = np.flatnonzero(labels != NEITHER)
    classes, confidence = labels.ravel()[sites], least + gain * np.minimum(weights.ravel()[sites], 1, dtype=np.float64)
    other_site = (1 - confidence) / 2 * spread
    targets[sites, classes] = confidence
    targets[sites, 1 - classes] = other_site
    targets[sites, NEITHER] = 1 - confidence - other_site
    return targets.reshape(*labels.shape, 3)
