"""One epoch's windows as batches, each in parts for the cores and the processes to share."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import repeat

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.training.ranks import Ranks
from metasplice.training.step import Lesson
from metasplice.training.windows import SequenceLevelDataset

#: On a CPU a batch is run in parts of this many windows, whatever the number of cores, so that results repeat.
_PART = 128
#: Reading costs much the same for a few windows as for many, so several batches are read at once.
_WINDOWS_AT_ONCE = 4096


class Epoch:
    def __init__(
        self,
        dataset: SequenceLevelDataset,
        rng: np.random.Generator,
        batch_size: int,
        device: torch.device,
        ranks: Ranks,
    ) -> None:
        self._dataset, self._rng, self._ranks = dataset, rng, ranks
        windows = dataset.draw(rng)
        self.steps = max(len(windows) // batch_size, 1)
        self._batches = np.array_split(windows, self.steps)
        self._at_once = max(_WINDOWS_AT_ONCE // batch_size, 1)
        own_parts = -(-len(self._batches[-1]) // (_PART * ranks.size)) if device.type == "cpu" else 1
        self._parts = ranks.size * min(own_parts, -(-batch_size // (_PART * ranks.size)))

    def batches(self, pool: Executor, streams_from: int = 0) -> Iterator[Sequence[Lesson]]:
        """This process's parts of each batch. Those before the step `streams_from` may lack what only streams read."""

        def load(job: tuple[Sequence[NDArray[np.int64]], np.random.Generator], streams: bool) -> list[Lesson]:
            parts, rng = job
            return self._dataset.lesson(np.concatenate(parts), rng, streams).split(list(map(len, parts)))

        for first in range(0, self.steps, self._at_once):
            cut = [np.array_split(batch, self._parts) for batch in self._batches[first : first + self._at_once]]
            jobs = list(zip(zip(*cut, strict=True), self._rng.spawn(self._parts), strict=True))
            streams = repeat(first + len(cut) > streams_from)
            yield from zip(*pool.map(load, self._ranks.share(jobs), streams), strict=True)
