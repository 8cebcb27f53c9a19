"""Running MetaSpliceModel over sequences of any length."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.networks.devices import even_tiles, map_groups
from metasplice.networks.meta import MetaSpliceModel

#: On a CPU, a tile's activations should stay in the cache.
_TILE = {"cpu": 4096, "cuda": 500_000}

Inputs = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def score_logits(
    model: MetaSpliceModel, sequences: Iterable[Inputs], tile: int | None = None
) -> Iterator[NDArray[np.float32]]:
    """`model.logits` [L, 2] for each (bases, base log-odds, channels), all over L + 2 * base_reach positions."""
    device, context = model.alpha.device, 2 * model.base_reach

    def pieces(inputs: Inputs) -> list[list[NDArray[Any]]]:
        tiles = even_tiles(len(inputs[0]) - context, tile or _TILE[device.type])
        return [[array[start : end + context] for array in inputs] for start, end in tiles]

    @torch.inference_mode()
    def run(piece: list[NDArray[Any]]) -> NDArray[np.float32]:
        return model.logits(*(torch.tensor(array[None], device=device) for array in piece))[0].cpu().numpy()

    return map(np.concatenate, map_groups(run, map(pieces, sequences), device))


def against_rest(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """From log-odds against neither [L, 2] to the log-odds of each class's own probability."""
    other = logits[:, ::-1].copy()
    return logits - np.maximum(other, 0) - np.log1p(np.exp(-np.abs(other)))
