"""Windows paired with tissues. A tissue's reads set its labels and their weights, and nothing that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.features.store import Store
from metasplice.labeler import ACTIVE, NEITHER, UNDECIDED, SiteIndex, SiteTable, Weighting
from metasplice.labeler.tissue_labels import TissueLabels
from metasplice.training.balance import depth_corrections, tissue_chances
from metasplice.training.losses import Targets
from metasplice.training.presets import Preset
from metasplice.training.step import Lesson
from metasplice.training.windows import Labels, Lots, SequenceLevelDataset

#: The most tissues drawn for each window. The networks run once for all of them.
_PAIRS = 16
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, kw_only=True)
class _RowNumbers(Weighting):
    """With its row, from 1, as each site's weight, an index finds the tissues' states under any window."""

    def _weights(self, table: SiteTable) -> NDArray[np.float64]:
        return np.arange(1.0, table.sites.height + 1)


class TissueDataset(SequenceLevelDataset):
    """A `lesson` has labels and weights [windows, positions, pairs]. A `batch` has the annotation's, with no tissue.

    Windows are drawn by the annotation and the base scores alone.
    """

    hard_log_odds = -3.0  # only sites teach how tissues differ, so they get more of each epoch

    def __init__(
        self,
        store: Store,
        labels: Labels,
        states: NDArray[np.int8],
        loci: Sequence[int],
        channels: Sequence[str],
        canonical_share: float,
        balanced_like: TissueDataset | None = None,
    ) -> None:
        """`labels.ranks` gives each site's row in `states`."""
        super().__init__(store, labels, loci, channels, canonical_share=canonical_share)
        assert labels.ranks is not None
        self._states, self._pairs = states, min(_PAIRS, states.shape[1])
        if balanced_like is None:
            own = states[self.find(labels.ranks)[1].astype(np.int64) - 1]
            self.chances, self.corrections = tissue_chances(own), depth_corrections(own)
        else:
            self.chances, self.corrections = balanced_like.chances, balanced_like.corrections

    def lesson(self, windows: NDArray[np.int64], rng: Lots | None = None, streams: bool = True) -> Lesson:
        """Without `rng`, a window always has the same tissues."""
        plain, pairs = super().lesson(windows, rng, streams), self._pairs
        assert plain.targets.ranks is not None
        # Evenly spaced lots, so that each window's tissues are in proportion to their chances.
        shifts = rng.random(len(windows)) if rng else windows * _GOLDEN_RATIO % 1
        tissues = np.searchsorted(self.chances.cumsum()[:-1], (np.arange(pairs) + shifts[:, None]) / pairs, "right")
        labels, weights = (np.repeat(each.numpy()[..., None], pairs, axis=2) for each in plain.targets[:2])
        rows = plain.targets.ranks.numpy().astype(np.int64) - 1
        sites = np.nonzero(rows >= 0)
        states = self._states[rows[sites][:, None], tissues[sites[0]]]
        labels[sites] = np.where(states == ACTIVE, labels[sites], NEITHER)
        weights[sites] *= self.corrections[(states == ACTIVE).astype(np.intp), tissues[sites[0]]] * (
            states != UNDECIDED
        )
        targets = Targets(torch.from_numpy(labels), torch.from_numpy(weights / pairs))
        return Lesson([*plain.inputs, torch.from_numpy(tissues)], targets)


def tissue_datasets(
    store: Store,
    tissues: TissueLabels,
    loci: tuple[Sequence[int], Sequence[int]],
    channels: Sequence[str],
    preset: Preset,
    canonical_share: float,
    seed: int,
) -> tuple[TissueDataset, TissueDataset]:
    """For training and for validation. The training loci alone balance the tissues."""
    table, states = tissues.table, tissues.states
    if preset.shuffled:
        states = np.random.default_rng(seed).permuted(states, axis=1)
    labels = Labels(
        SiteIndex(table, preset.sources, preset.weights()),
        canonical=None if preset.sources == ["canonical"] else SiteIndex(table, "canonical", "uniform"),
        with_reads=None,
        ranks=SiteIndex(table, preset.sources, _RowNumbers()),
    )
    training = TissueDataset(store, labels, states, loci[0], channels, canonical_share)
    return training, TissueDataset(store, labels, states, loci[1], channels, canonical_share, training)
