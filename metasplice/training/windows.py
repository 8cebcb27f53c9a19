"""Short windows drawn towards sites and hard negatives, weighted so that the loss is that of whole loci."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.junction_channel import in_model_order
from metasplice.features.store import BASE, SEQUENCE, Flanks, Store, unpack_base_scores
from metasplice.inputs.genome import N
from metasplice.labeler import NEITHER, SiteIndex, SiteTable, TierWeighting, Weighting, soft_targets
from metasplice.networks.meta import MetaSpliceModel
from metasplice.progress import log
from metasplice.training.losses import TOP_RANK, Targets
from metasplice.training.presets import Preset
from metasplice.training.step import Batch, Lesson

#: A window's chance of being drawn in an epoch is 2 ** -rarity.
_RAREST = 8
_CANONICAL_RARITY = 2
#: A genome has 150 million windows. Any multiple of 4 draws the same lots.
_LOTS_AT_ONCE = 1 << 20
#: With the streams and without, when a model reads only each position's own channels.
_FLANKS = {
    True: Flanks(MetaSpliceModel.base_reach, MetaSpliceModel.reach, MetaSpliceModel.reach),
    False: Flanks(MetaSpliceModel.base_reach, MetaSpliceModel.reach, 0),
}
#: This share of training windows loses its gene context, so that the model also serves outside the canonical genes.
_WITHOUT_GENE = 0.1


def rank_index(table: SiteTable, labels: str | Sequence[str]) -> SiteIndex:
    """With its rank as each site's weight, one index gives both its type and its tier."""
    return SiteIndex(table, labels, TierWeighting(tier0=TOP_RANK, tier1=TOP_RANK - 1, tier2=TOP_RANK - 2))


class Labels(NamedTuple):
    """What a model is taught. `canonical` is None where the labels hold no other sites to set them against.

    `ranks` are for the losses that tell tiers apart. With `soften`, a site's weight sets its target instead.
    """

    taught: SiteIndex
    canonical: SiteIndex | None
    with_reads: SiteIndex | None
    ranks: SiteIndex | None = None
    soften: Callable[[NDArray[np.int8], NDArray[np.float32]], NDArray[np.float32]] | None = None

    @classmethod
    def of(cls, table: SiteTable, labels: str | Sequence[str], weighting: str | Weighting) -> "Labels":
        only_canonical = labels == "canonical" or list(labels) == ["canonical"]
        return cls(
            SiteIndex(table, labels, weighting),
            None if only_canonical else SiteIndex(table, "canonical", "uniform"),
            SiteIndex(table, "junctions", "uniform", support_reads=1) if table.tissues else None,
        )

    @classmethod
    def for_preset(cls, table: SiteTable, preset: Preset) -> "Labels":
        soften = partial(soft_targets, least=preset.soft_least, gain=preset.soft_gain, spread=preset.soft_spread)
        return cls.of(table, preset.sources, preset.weights())._replace(
            ranks=rank_index(table, preset.sources) if preset.loss in ("ordinal", "pu") else None,
            soften=soften if preset.loss == "soft" else None,
        )


class SequenceLevelDataset(Dataset[Batch]):
    """The windows that tile some of a store's loci. An item is a `Batch` with no batch axis.

    `draw` picks one epoch's windows. The weights in a batch make up for how rarely each is picked, and canonical sites
    count for `canonical_share` of their weight, since they outnumber the alternative sites and are far easier.
    """

    #: Base log-odds from which a position is a hard negative and always drawn. Below, its chance falls with its odds.
    hard_log_odds = -5.5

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
        self._rarity = np.empty(self._first_window[-1], np.uint8)
        marked = [np.zeros(0, np.int64)]
        for index, (first, last) in zip(self.loci, pairwise(self._first_window), strict=True):
            self._rarity[first:last], own = self._survey(index)
            marked.append(first + own)
        self._marked = np.concatenate(marked)

    def _survey(self, index: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """The rarity of each window of a locus, and those that may hold more than negatives of weight 1."""
        locus = self.store.loci[index]
        log_odds = unpack_base_scores(np.maximum(*self.store.read_locus(BASE, index).T))
        rarity = ((self.hard_log_odds - log_odds) / np.log(2)).clip(0, _RAREST).astype(np.uint8)
        if self.labels.with_reads is not None:
            rarity[self.labels.with_reads.window(*locus)[0] != NEITHER] = 0
        labels, weights = self.labels.taught.window(*locus)
        taught = labels != NEITHER
        rarity[taught] = 0
        marked = taught | (weights != 1)
        if self.labels.canonical is not None:
            canonical = self.labels.canonical.window(*locus)[0] != NEITHER
            rarity[canonical] = _CANONICAL_RARITY if self.canonical_share <= 2**-_CANONICAL_RARITY else 0
            marked |= canonical
        marked[-1] = True  # the last window is moved back to fit, and so may hold its neighbour's sites
        starts = np.arange(0, locus.length, self.window)
        return np.minimum.reduceat(rarity, starts), np.unique(np.flatnonzero(marked) // self.window)

    def __len__(self) -> int:
        return len(self._rarity)

    def __getitem__(self, index: int) -> Batch:
        """The window by itself, with weights that make up for no sampling."""
        index = range(len(self))[index]
        batch = self.batch(np.array([index]))
        return Batch(*(tensor[0] for tensor in batch._replace(weights=batch.weights / 2 ** int(self._rarity[index]))))

    def draw(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """The numbers of one epoch's windows, shuffled."""
        drawn = []
        for first in range(0, len(self), _LOTS_AT_ONCE):
            rarity = self._rarity[first : first + _LOTS_AT_ONCE]
            lots = rng.integers(2**_RAREST, size=len(rarity), dtype=np.uint8)
            drawn.append(first + np.flatnonzero(lots >> (_RAREST - rarity) == 0))
        return rng.permutation(np.concatenate([np.zeros(0, np.int64), *drawn]))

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

    def bases_around(self, sites: NDArray[np.int64], reach: int) -> NDArray[np.uint8]:
        """[sites, 1 + 2 * reach]: the codes centred on rows of `find`."""
        if not len(sites):
            return np.zeros((0, 1 + 2 * reach), np.uint8)
        loci, offsets, _ = self._places(sites[:, 0])
        return self.store.read(SEQUENCE, loci, offsets + sites[:, 1] - reach, 1 + 2 * reach)[..., 0]

    def batch(self, windows: NDArray[np.int64]) -> Batch:
        """The tensors of drawn windows."""
        inputs, targets = self.lesson(windows)
        return Batch._make((*inputs, targets.labels, targets.weights))

    def lesson(
        self, windows: NDArray[np.int64], rng: np.random.Generator | None = None, streams: bool = True
    ) -> Lesson:
        """As `batch`, with all that any loss needs. Given `rng`, it is to learn from, and some inputs are hidden."""
        numbers, offsets, own_starts = self._places(windows)
        features = self.store.windows(numbers, offsets, self.window, self.channels, _FLANKS[streams])
        counted = features.bases[:, MetaSpliceModel.reach : -MetaSpliceModel.reach] != N
        if self.channels[-1:] == [GENE_CONTEXT]:
            context = features.channels[..., -len(self.store.channels[GENE_CONTEXT]) :]
            if self.labels.canonical is None:
                # No canonical site lies outside the canonical genes, so there a lack of context would give the label.
                flank = (context.shape[1] - self.window) // 2
                counted &= context[:, flank : flank + self.window, 0] > 0
            if rng:
                context[rng.random(len(windows)) < _WITHOUT_GENE] = 0
        # Most windows hold no site, and looking one up costs as much as reading it.
        marked = self._marked[self._marked.searchsorted(windows)] == windows
        loci = [self.store.loci[index] for index in numbers[marked].tolist()]
        starts0 = [
            locus.start0 + offset if locus.strand == "+" else locus.end0 - offset - self.window
            for locus, offset in zip(loci, offsets[marked].tolist(), strict=True)
        ]
        place = [locus.chrom for locus in loci], starts0, self.window, [locus.strand for locus in loci]

        def drawn(sites: SiteIndex) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
            shape = len(windows), self.window
            labels, weights = np.full(shape, NEITHER, np.int8), np.ones(shape, np.float32)
            labels[marked], weights[marked] = sites.windows(*place)
            return labels, weights

        labels, weights = drawn(self.labels.taught)
        ranks = soft = None
        if self.labels.ranks is not None:
            ranks = torch.from_numpy(drawn(self.labels.ranks)[1] * (labels != NEITHER))
        if self.labels.soften is not None:
            soft, weights = torch.from_numpy(self.labels.soften(labels, weights)), np.sign(weights)
        if self.labels.canonical is not None:
            weights[drawn(self.labels.canonical)[0] != NEITHER] *= self.canonical_share
        weights *= np.exp2(self._rarity[windows], dtype=np.float32)[:, None]
        weights *= offsets[:, None] + np.arange(self.window) >= own_starts[:, None]
        weights *= counted
        targets = Targets(torch.from_numpy(labels), torch.from_numpy(weights), ranks, soft)
        return Lesson([*map(torch.from_numpy, features)], targets)

    def _places(self, windows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Each window's locus, its offset there, and the offset from which its positions count.

        The last window of a locus is moved back to fit, and what it then shares with its neighbour is left out.
        """
        rank = np.searchsorted(self._first_window, windows, side="right") - 1
        own_starts = (windows - self._first_window[rank]) * self.window
        return self.loci[rank], np.minimum(own_starts, self._lengths[rank] - self.window), own_starts
