"""One epoch's windows as batches, each in parts for the cores and the processes to share."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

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

    def batches(self, streams_from: int = 0) -> Iterator[Sequence[Lesson]]:
        """This process's parts of each batch. Those before the step `streams_from` may lack what only streams read.

        A step leaves cores idle while it updates the weights, so a thread reads the next batches meanwhile.
        """
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._read, 0, streams_from)
            for following in range(self._at_once, self.steps, self._at_once):
                batches, coming = coming.result(), reader.submit(self._read, following, streams_from)
                yield from batches
            yield from coming.result()

    def _read(self, first: int, streams_from: int) -> list[Sequence[Lesson]]:
        """A few batches from the step `first` on, as one lesson that is then cut up."""
        cut = [np.array_split(batch, self._parts) for batch in self._batches[first : first + self._at_once]]
        own = self._ranks.share(list(zip(*cut, strict=True)))
        lots = _Lots(self._ranks.share(self._rng.spawn(self._parts)), [sum(map(len, part)) for part in own])
        pieces = list(chain.from_iterable(own))
        lesson = self._dataset.lesson(np.concatenate(pieces), lots, first + len(cut) > streams_from)
        lessons = lesson.split(list(map(len, pieces)))
        return [lessons[step :: len(cut)] for step in range(len(cut))]


class _Lots(NamedTuple):
    """Each part has a generator of its own, so that its lots do not depend on which process reads it."""

    generators: Sequence[np.random.Generator]
    sizes: Sequence[int]

    def random(self, windows: int, /) -> NDArray[np.float64]:
        return np.concatenate([each.random(size) for each, size in zip(self.generators, self.sizes, strict=True)])
