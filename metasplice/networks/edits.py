"""Base scores of many small edits to one sequence, which share the activations of the unedited sequence.

After each unit, an edit has reached only the rows within the network's reach so far, and only the rows within the
remaining reach of the wanted outputs still matter. Each edit computes the overlap of those two cones. Its other rows
are those of the unedited sequence, shifted beyond an insertion or a deletion.
"""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from metasplice.networks.devices import workers
from metasplice.networks.member import Member, through
from metasplice.networks.tiling import packs

Scores = NDArray[np.float32]

#: Edits that go through a unit together: on a CPU, as many as keep their activations in the cache.
_AT_ONCE = {"cpu": 8, "cuda": 128}
#: A lone edit is too little work for a GPU, so it gets sequences end to end. Each base keeps 2 kB of activations.
_PACK = {"cpu": 0, "cuda": 1_000_000}


class Edit(NamedTuple):
    """`bases` take the place of [start, end). Scores are wanted there, and at `before` and `after` bases beside it.

    The sequence must reach half the model's context beyond those.
    """

    start: int
    end: int
    bases: NDArray[np.uint8]
    before: int
    after: int


def score_edits(
    members: Sequence[Member], sequences: Iterable[tuple[NDArray[np.uint8], Sequence[Edit]]], device: torch.device
) -> list[tuple[Scores, Scores]]:
    """For each edit, the members' mean probabilities over its wanted bases, without it and with it."""
    results = []
    with workers(device) as pool:
        joined = map(_end_to_end, packs(sequences, _PACK[device.type]))
        jobs = [[pool.submit(_score, member, *each, device) for member in members] for each in joined]
        while jobs:
            for pairs in zip(*(job.result() for job in jobs.pop(0)), strict=True):
                unedited, edited = (np.mean(scores, axis=0) for scores in zip(*pairs, strict=True))
                results.append((unedited, edited))
    return results


def _end_to_end(sequences: list[tuple[NDArray[np.uint8], Sequence[Edit]]]) -> tuple[NDArray[np.uint8], list[Edit]]:
    """No wanted score sees beyond its own sequence, so neighbours change nothing."""
    edits, offset = [], 0
    for codes, own in sequences:
        edits += [edit._replace(start=edit.start + offset, end=edit.end + offset) for edit in own]
        offset += len(codes)
    return np.concatenate([codes for codes, _ in sequences]), edits


@torch.inference_mode()
def _score(
    member: Member, codes: NDArray[np.uint8], edits: Sequence[Edit], device: torch.device
) -> list[tuple[Scores, Scores]]:
    reference = _Reference(member, torch.tensor(codes, device=device).int())
    order = sorted(range(len(edits)), key=lambda index: len(edits[index].bases))
    edited: dict[int, Scores] = {}
    for batch in batched(order, _AT_ONCE[device.type]):
        edited.update(zip(batch, reference.edited([edits[index] for index in batch]), strict=True))
    flank = member.context // 2
    return [
        (reference.scores[edit.start - edit.before - flank : edit.end + edit.after - flank], edited[index])
        for index, edit in enumerate(edits)
    ]


class _Reference:
    """The unedited sequence: each unit's input, and each readout's share of the logits. All have the same centre."""

    def __init__(self, member: Member, codes: Tensor) -> None:
        self._member, self._codes = member, codes
        hidden = member.embedding.index_select(0, codes)
        self._inputs, self._logits = [], [(member.base_logits + member.bias).index_select(0, codes)]
        for units, readout in member.groups:
            for unit in units:
                self._inputs.append(hidden)
                hidden = through([unit], hidden[None])[0]
            self._logits.append(hidden @ readout)
        length = len(hidden)
        logits = torch.stack([part.narrow(0, (len(part) - length) // 2, length) for part in self._logits]).sum(0)
        self.scores: Scores = logits.T.softmax(0).T.cpu().numpy()

    def edited(self, edits: Sequence[Edit]) -> list[Scores]:
        member, device = self._member, self._codes.device
        # Rows are counted along the edited sequence, from the start of the edit.
        width, before = max(len(edit.bases) for edit in edits), max(edit.before for edit in edits)
        wanted = -before, width + max(edit.after for edit in edits)
        starts = torch.tensor([[edit.start] for edit in edits], device=device)
        shifts = torch.tensor([[edit.end - edit.start - len(edit.bases)] for edit in edits], device=device)

        def unedited(values: Tensor, low: int, high: int) -> Tensor:
            rows = torch.arange(low, high, device=device)
            rows = starts + rows + shifts * (rows >= 0) - (len(self._codes) - len(values)) // 2
            # Rows beyond the ends only fill up a batch.
            return values.index_select(0, rows.clamp_(0, len(values) - 1).flatten()).unflatten(0, rows.shape)

        def spliced(values: Tensor, changed: Tensor, changed_from: int, low: int, high: int) -> Tensor:
            first, last = max(low, changed_from), min(high, changed_from + changed.shape[1])
            middle = changed[:, first - changed_from : last - changed_from]
            if (first, last) == (low, high):
                return middle
            return torch.cat([unedited(values, low, first), middle, unedited(values, last, high)], dim=1)

        codes = unedited(self._codes, 0, width)
        for row, edit in zip(codes, edits, strict=True):
            row[: len(edit.bases)] = torch.tensor(edit.bases, device=device)
        inputs, parts = iter(self._inputs), iter(self._logits)
        hidden, low, high, remaining = member.embedding[codes], 0, width, member.context // 2
        logits = spliced(next(parts), (member.base_logits + member.bias)[codes], low, *wanted)
        for units, readout in member.groups:
            for unit in units:
                changed_from, remaining = low, remaining - unit.reach
                low, high = max(low - unit.reach, wanted[0] - remaining), min(high + unit.reach, wanted[1] + remaining)
                hidden = spliced(next(inputs), hidden, changed_from, low - unit.reach, high + unit.reach)
                hidden = through([unit], hidden)
            logits = logits + spliced(next(parts), hidden @ readout, low, *wanted)
        scores = logits.transpose(1, 2).softmax(1).transpose(1, 2).cpu().numpy()
        return [
            own[before - edit.before : before + len(edit.bases) + edit.after]
            for own, edit in zip(scores, edits, strict=True)
        ]
