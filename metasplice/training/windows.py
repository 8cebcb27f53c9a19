"""Short windows drawn towards sites and hard negatives, weighted so that the loss is that of whole loci."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from metasplice.features.junction_channel import in_model_order
from metasplice.features.store import BASE, Flanks, Store, unpack_base_scores
from metasplice.inputs.genome import N
from metasplice.labeler import NEITHER, SiteIndex, SiteTable, Weighting
from metasplice.networks.meta import MetaSpliceModel
from metasplice.progress import log
from metasplice.training.step import Batch

#: A window's chance of being drawn in an epoch is 2 ** -rarity.
_RAREST = 8
_CANONICAL_RARITY = 2
#: Base log-odds from which a position is a hard negative and always drawn. Below, its chance falls with its odds.
_HARD_LOG_ODDS = -5.5
_FLANKS = Flanks(MetaSpliceModel.base_reach, MetaSpliceModel.reach)


class Labels(NamedTuple):
    """What a model is taught. `canonical` is None where the labels hold no other sites to set them against."""

    taught: SiteIndex
    canonical: SiteIndex | None
    with_reads: SiteIndex | None

    @classmethod
    def of(cls, table: SiteTable, labels: str, weighting: str | Weighting) -> "Labels":
        return cls(
            SiteIndex(table, labels, weighting),
            SiteIndex(table, "canonical", "uniform") if labels != "canonical" else None,
            SiteIndex(table, "junctions", "uniform", support_reads=1) if table.tissues else None,
        )


class SequenceLevelDataset(Dataset[Batch]):
    """The windows that tile some of a store's loci. An item is a `Batch` with no batch axis.

    `draw` picks one epoch's windows. The weights in a batch make up for how rarely each is picked, and canonical sites
    count for `canonical_share` of their weight, since they outnumber the alternative sites and are far easier.
    """

    def __init__(
        self,
        store: Store,
        labels: Labels,
        loci: Sequence[int] | None = None,
        channels: Sequence[str] | None = None,
        window: int = 8,
        canonical_share: float = 1.0,
    ) -> None:
        self.store, self.labels, self.window, self.canonical_share = store, labels, window, canonical_share
        self.channels = in_model_order(store.channels) if channels is None else list(channels)
        chosen = range(len(store.loci)) if loci is None else loci
        self.loci = np.array([index for index in chosen if store.loci[index].length >= window], np.int64)
        if len(self.loci) < len(chosen):
            log.warning(
                "%d loci are shorter than a window of %d, and are left out", len(chosen) - len(self.loci), window
            )
        self._lengths = np.array([store.loci[index].length for index in self.loci], np.int64)
        self.bases = int(self._lengths.sum())
        self._first_window = np.append(0, np.cumsum(-(-self._lengths // window)))
        self._rarity = np.concatenate([np.zeros(0, np.uint8), *map(self._rarities, self.loci)])

    def _rarities(self, index: int) -> NDArray[np.uint8]:
        locus = self.store.loci[index]
        log_odds = unpack_base_scores(np.maximum(*self.store.read_locus(BASE, index).T))
        rarity = ((_HARD_LOG_ODDS - log_odds) / np.log(2)).clip(0, _RAREST).astype(np.uint8)
        canonical_rarity = _CANONICAL_RARITY if self.canonical_share <= 2**-_CANONICAL_RARITY else 0
        for sites, value in (
            (self.labels.with_reads, 0),
            (self.labels.taught, 0),
            (self.labels.canonical, canonical_rarity),
        ):
            if sites is not None:
                rarity[sites.window(*locus)[0] != NEITHER] = value
        return np.minimum.reduceat(rarity, np.arange(0, locus.length, self.window))

    def __len__(self) -> int:
        return len(self._rarity)

    def __getitem__(self, index: int) -> Batch:
        """The window by itself, with weights that make up for no sampling."""
        index = range(len(self))[index]
        batch = self.batch(np.array([index]))
        return Batch(*(tensor[0] for tensor in batch._replace(weights=batch.weights / 2 ** int(self._rarity[index]))))

    def draw(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """The numbers of one epoch's windows, shuffled."""
        lots = rng.integers(2**_RAREST, size=len(self), dtype=np.uint8)
        return rng.permutation(np.flatnonzero(lots >> (_RAREST - self._rarity) == 0))

    def find(self, sites: SiteIndex) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Where the labels of `sites` lie, as rows of (window, position within it, label), and their weights."""
        rows, weights = [], []
        for index, first_window, length in zip(self.loci, self._first_window, self._lengths, strict=False):
            labels, locus_weights = sites.window(*self.store.loci[index])
            offsets = np.flatnonzero(labels != NEITHER)
            windows = offsets // self.window
            starts = np.minimum(windows * self.window, length - self.window)
            rows.append(np.column_stack([first_window + windows, offsets - starts, labels[offsets]]))
            weights.append(locus_weights[offsets])
        return np.concatenate(rows), np.concatenate(weights)

    def batch(self, windows: NDArray[np.int64]) -> Batch:
        """The tensors of drawn windows."""
        rank = np.searchsorted(self._first_window, windows, side="right") - 1
        own_start = (windows - self._first_window[rank]) * self.window
        # The last window of a locus is moved back to fit, and what it then shares with its neighbour is left out.
        offsets = np.minimum(own_start, self._lengths[rank] - self.window)
        features = self.store.windows(self.loci[rank], offsets, self.window, self.channels, _FLANKS)
        loci = [self.store.loci[index] for index in self.loci[rank]]
        starts0 = [
            locus.start0 + offset if locus.strand == "+" else locus.end0 - offset - self.window
            for locus, offset in zip(loci, offsets.tolist(), strict=True)
        ]
        place = [locus.chrom for locus in loci], starts0, self.window, [locus.strand for locus in loci]
        labels, weights = self.labels.taught.windows(*place)
        if self.labels.canonical is not None:
            weights[self.labels.canonical.windows(*place)[0] != NEITHER] *= self.canonical_share
        weights *= np.exp2(self._rarity[windows], dtype=np.float32)[:, None]
        weights *= offsets[:, None] + np.arange(self.window) >= own_start[:, None]
        weights *= features.bases[:, _FLANKS.others : -_FLANKS.others] != N
        return Batch(*map(torch.from_numpy, (*features, labels, weights)))
