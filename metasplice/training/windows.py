"""Short windows drawn towards sites and hard negatives, weighted so that the loss is that of whole loci."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.gene_expression import GENE_EXPRESSION
from metasplice.features.junction_channel import in_model_order
from metasplice.features.layers import spelled_out
from metasplice.features.loci import Locus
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
_GENE_CHANNELS = (GENE_CONTEXT, GENE_EXPRESSION)
#: This share of training windows loses those channels, so that the model also serves outside the canonical genes.
_WITHOUT_GENE = 0.1
_PART = 256


def in_parts(rows: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Windows, or sites, in lots for the cores to score."""
    return [rows[start : start + _PART] for start in range(0, len(rows), _PART)]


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
    def of(cls, table: SiteTable, labels: str | Sequence[str], weighting: str | Weighting) -> Labels:
        only_canonical = labels == "canonical" or list(labels) == ["canonical"]
        return cls(
            SiteIndex(table, labels, weighting),
            None if only_canonical else SiteIndex(table, "canonical", "uniform"),
            SiteIndex(table, "junctions", "uniform", support_reads=1) if table.tissues else None,
        )

    @classmethod
    def for_preset(cls, table: SiteTable, preset: Preset) -> Labels:
        soften = partial(soft_targets, least=preset.soft_least, gain=preset.soft_gain, spread=preset.soft_spread)
        return cls.of(table, preset.sources, preset.weights())._replace(
            ranks=rank_index(table, preset.sources) if preset.loss in ("ordinal", "pu") else None,
            soften=soften if preset.loss == "soft" else None,
        )


class Lots(Protocol):
    """A source of chance, such as a numpy Generator."""

    def random(self, windows: int, /) -> NDArray[np.float64]:
        """A number in [0, 1) for each of a lesson's windows."""


class _Marks(NamedTuple):
    """The bases at which a site index has more than a negative of weight 1, counted along loci laid end to end."""

    places: NDArray[np.int64]
    labels: NDArray[np.int8]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, sites: SiteIndex, loci: Iterable[Locus]) -> _Marks:
        parts, first = [(np.zeros(0, np.int64), np.zeros(0, np.int8), np.zeros(0, np.float32))], 0
        for locus in loci:
            labels, weights = sites.window(*locus)
            offsets = np.flatnonzero((labels != NEITHER) | (weights != 1))
            parts.append((first + offsets, labels[offsets], weights[offsets]))
            first += locus.length
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def windows(self, starts: NDArray[np.int64], length: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
        """As `SiteIndex.windows`, which would take as long to find a short window as the store to read it."""
        shape = len(starts), length
        labels, weights = np.full(shape, NEITHER, np.int8), np.ones(shape, np.float32)
        rows, marks = spelled_out(*self.places.searchsorted([starts, starts + length]))
        cells = rows, self.places[marks] - starts[rows]
        labels[cells], weights[cells] = self.labels[marks], self.weights[marks]
        return labels, weights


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
        ends = pairwise(accumulate((len(store.channels[name]) for name in self.channels), initial=0))
        self._of_genes = [slice(*own) for name, own in zip(self.channels, ends, strict=True) if name in _GENE_CHANNELS]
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
        for index, (first, last) in zip(self.loci.tolist(), pairwise(self._first_window), strict=True):
            self._rarity[first:last] = self._rarities(index)
        self._first_base = np.zeros(len(store.loci), np.int64)
        self._first_base[self.loci] = np.cumsum(self._lengths) - self._lengths
        self._marks = {
            sites: _Marks.of(sites, (store.loci[index] for index in self.loci))
            for sites in (labels.taught, labels.canonical, labels.ranks)
            if sites is not None
        }

    def _rarities(self, index: int) -> NDArray[np.uint8]:
        """Of each window of a locus."""
        locus = self.store.loci[index]
        log_odds = unpack_base_scores(np.maximum(*self.store.read_locus(BASE, index).T))
        rarity = ((self.hard_log_odds - log_odds) / np.log(2)).clip(0, _RAREST).astype(np.uint8)
        if self.labels.with_reads is not None:
            rarity[self.labels.with_reads.window(*locus)[0] != NEITHER] = 0
        rarity[self.labels.taught.window(*locus)[0] != NEITHER] = 0
        if self.labels.canonical is not None:
            canonical = self.labels.canonical.window(*locus)[0] != NEITHER
            rarity[canonical] = _CANONICAL_RARITY if self.canonical_share <= 2**-_CANONICAL_RARITY else 0
        return np.minimum.reduceat(rarity, np.arange(0, locus.length, self.window))

    def __len__(self) -> int:
        return len(self._rarity)

    def __getitem__(self, index: int) -> Batch:
        """The window by itself, with weights that make up for no sampling."""
        index = range(len(self))[index]
        batch = self.batch(np.array([index]))
        return Batch(*(tensor[0] for tensor in batch._replace(weights=batch.weights / 2 ** int(self._rarity[index]))))

    def without_canonical(self) -> Self:
        """The same windows, in which canonical sites have no weight if the labels hold other sites."""
        masked = copy(self)
        masked.canonical_share = 0
        return masked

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
        inputs, targets = SequenceLevelDataset.lesson(self, windows)  # a subclass's lessons may have further axes
        return Batch._make((*inputs, targets.labels, targets.weights))

    def lesson(self, windows: NDArray[np.int64], rng: Lots | None = None, streams: bool = True) -> Lesson:
        """As `batch`, with all that any loss needs. Given `rng`, it is to learn from, and some inputs are hidden."""
        numbers, offsets, own_starts = self._places(windows)
        features = self.store.windows(numbers, offsets, self.window, self.channels, _FLANKS[streams])
        counted = features.bases[:, MetaSpliceModel.reach : -MetaSpliceModel.reach] != N
        if self.channels[-1:] == [GENE_CONTEXT] and self.labels.canonical is None:
            # No canonical site lies outside the canonical genes, so there a lack of context would give the label.
            flank = (features.channels.shape[1] - self.window) // 2
            counted &= features.channels[:, flank : flank + self.window, -len(self.store.channels[GENE_CONTEXT])] > 0
        if rng and self._of_genes:
            hidden = np.flatnonzero(rng.random(len(windows)) < _WITHOUT_GENE)
            for columns in self._of_genes:
                features.channels[hidden, :, columns] = 0

        def drawn(sites: SiteIndex) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
            return self._marks[sites].windows(self._first_base[numbers] + offsets, self.window)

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

    def loci_of(self, windows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The store's number of each window's locus."""
        return self._places(windows)[0]

    def _places(self, windows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Each window's locus, its offset there, and the offset from which its positions count.

        The last window of a locus is moved back to fit, and what it then shares with its neighbour is left out.
        """
        rank = np.searchsorted(self._first_window, windows, side="right") - 1
        own_starts = (windows - self._first_window[rank]) * self.window
        return self.loci[rank], np.minimum(own_starts, self._lengths[rank] - self.window), own_starts
