"""Running unpadded networks over sequences of any length, tile by tile."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from metasplice.networks.devices import workers

#: Arrays with a row for each base of one sequence and of its context.
Arrays = Sequence[NDArray[Any]]

#: One gene is too little work for a GPU, so it gets sequences end to end, this many bases at a time.
_PACK = {"cpu": 0, "cuda": 8_000_000}
#: How often the longest standard tile is halved to give the shortest.
HALVINGS = 4


def even_tiles(length: int, longest: int) -> list[tuple[int, int]]:
    """(start, end) of the fewest tiles of at most `longest` that cover `length`, all of about one size."""
    count = -(-length // longest)
    return [(length * index // count, length * (index + 1) // count) for index in range(count)]


def standard_tiles(length: int, longest: int) -> list[tuple[int, int]]:
    """(start, end) of tiles of `longest`, then of its halves, down to a 16th. The last may overlap the one before.

    Only a length below that gets smaller halves. A convolution is compiled for each new length and kept, which for
    arbitrary lengths costs time and gigabytes.
    """
    tiles, done = [], 0
    while longest >> HALVINGS > length:
        longest >>= 1
    sizes = [size for halvings in range(HALVINGS + 1) if 0 < (size := longest >> halvings) <= length]
    while done < length:
        size = next((size for size in sizes if size <= length - done), sizes[-1])
        done = min(done + size, length)
        tiles.append((done - size, done))
    return tiles


def scan(
    networks: Sequence[Callable[..., Tensor]],
    sequences: Iterable[Arrays],
    context: int,
    tiling: Callable[[int], list[tuple[int, int]]],
    device: torch.device,
) -> Iterator[NDArray[np.float32]]:
    """For each sequence of L + `context` rows, in order, the mean of the networks' outputs [L, columns]."""

    @torch.inference_mode()
    def run(network: Callable[..., Tensor], arrays: Arrays, start: int, end: int, done: int) -> Tensor:
        inputs = (torch.tensor(array[start : end + context], device=device) for array in arrays)
        return network(*inputs)[done - start :]

    def finish(lengths: list[int], futures: list[Future[Tensor]]) -> Iterator[NDArray[np.float32]]:
        tiles = torch.cat([future.result() for future in futures])
        mean = tiles.unflatten(0, (len(networks), -1)).mean(0).cpu().numpy()
        for end, length in zip(np.cumsum(lengths), lengths, strict=True):
            yield mean[end - length : end - context]

    # Read only as far ahead as keeps every core busy.
    ahead = 2 * torch.get_num_threads() if device.type == "cpu" else 1
    pending: deque[tuple[list[int], list[Future[Tensor]]]] = deque()
    with workers(device) as pool:
        for pack in packs(sequences, _PACK[device.type]):
            arrays = [np.concatenate(parts) for parts in zip(*pack, strict=True)] if len(pack) > 1 else pack[0]
            tiles = list(pairwise([(0, 0), *tiling(len(arrays[0]) - context)]))
            futures = [pool.submit(run, each, arrays, *tile, done) for each in networks for (_, done), tile in tiles]
            pending.append(([len(sequence[0]) for sequence in pack], futures))
            while sum(len(waiting) for _, waiting in pending) - len(pending[0][1]) >= ahead:
                yield from finish(*pending.popleft())
        while pending:
            yield from finish(*pending.popleft())


def packs[Packed: Sequence[Any]](sequences: Iterable[Packed], least: int) -> Iterator[list[Packed]]:
    """Runs of sequences whose first arrays add up to `least` rows. The last run may have fewer."""
    pack, rows = [], 0
    for sequence in sequences:
        pack.append(sequence)
        rows += len(sequence[0])
        if rows >= least:
            yield pack
            pack, rows = [], 0
    if pack:
        yield pack
