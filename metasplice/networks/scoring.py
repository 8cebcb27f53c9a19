"""Running MetaSpliceModel over sequences of any length."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from metasplice.networks.fused import fused
from metasplice.networks.meta import MetaSpliceModel
from metasplice.networks.tiling import Arrays, scan, standard_tiles

#: On a CPU, a tile's activations should stay in the last cache, and be worth the calls that they take.
_TILE = {"cpu": 16384, "cuda": 1 << 19}


def score_logits(
    model: MetaSpliceModel, sequences: Iterable[Arrays], tile: int | None = None, tissues: Tensor | None = None
) -> Iterator[NDArray[np.float32]]:
    """`model.logits` [L, 2] for each (bases, base log-odds, channels), all over L + 2 * base_reach positions.

    With the vectors [T, d] of `tissues`, each is [L, T, 2], and the networks still run once.
    """
    streams = any(head is not None and head.weight.any() for head in (model.head, model.tissue_head))  # else untrained
    device, model = model.alpha.device, fused(model) if streams else model

    def logits(*inputs: Tensor) -> Tensor:
        return model.logits(*(tensor[None] for tensor in inputs), streams=streams, tissues=tissues)[0]

    tiling = partial(standard_tiles, longest=tile or _TILE[device.type])
    return scan([logits], sequences, 2 * model.base_reach, tiling, device)


def against_rest(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """From log-odds against neither [..., 2] to the log-odds of each class's own probability."""
    other = logits[..., ::-1].copy()
    return logits - np.maximum(other, 0) - np.log1p(np.exp(-np.abs(other)))


def as_probabilities(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """From log-odds against neither [..., 2] to the probabilities of donor and acceptor."""
    return np.exp(-np.logaddexp(0, -against_rest(logits)))
