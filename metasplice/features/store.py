"""The feature store: for each shard of loci, a sequence layer, a layer of base scores and a layer per channel."""

import resource
from collections.abc import Iterable, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.layers import Layer, loci_digest
from metasplice.features.loci import Locus
from metasplice.storage import MANIFEST, PARTIAL, require_fields

SEQUENCE = "sequence"
BASE = "base"

#: Real flanking bases that every layer holds on each side of a locus, so that no score depends on where a locus ends.
MARGIN = 512
#: Further flanking bases in the sequence layer: half of the longest context of a base model.
BASE_FLANK = 5000

_STEPS_PER_LOG_ODDS = 1600
_UNPACKED_AT_ONCE = 32


def pack_base_scores(probabilities: NDArray[np.float32]) -> NDArray[np.int16]:
    """[L, 3] to the stored [L, 2]: log(donor / neither) and log(acceptor / neither), in fixed point."""
    logs = np.log(np.maximum(probabilities, 1e-30))
    return np.rint((logs[:, :2] - logs[:, 2:]).clip(-20, 20) * _STEPS_PER_LOG_ODDS).astype(np.int16)


def unpack_base_scores(stored: NDArray[np.int16]) -> NDArray[np.float32]:
    return stored * np.float32(1 / _STEPS_PER_LOG_ODDS)


def as_stored(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    """[L, 3] to log-odds [L, 2], rounded as in the store that a model was trained on."""
    return unpack_base_scores(pack_base_scores(probabilities))


class Features(NamedTuple):
    """What MetaSpliceModel reads, in the direction of transcription."""

    bases: NDArray[np.uint8]  # [B, L]
    base_log_odds: NDArray[np.float32]  # [B, L, 2]
    channels: NDArray[np.float16]  # [B, L, columns]


class Flanks(NamedTuple):
    base_scores: int
    bases: int
    channels: int


class _Places(NamedTuple):
    """Windows in the order in which they are stored, which is the quickest to read."""

    shares: dict[int, slice]  # of each shard
    bases: NDArray[np.int64]  # before each window in its shard
    margins: NDArray[np.int64]  # likewise
    order: NDArray[np.int64]  # where each stood among those asked for
    asked: NDArray[np.int64] | slice  # puts them back in the order in which they were asked for


class Store:
    """Layers, given as their folders in any order. `loci` is sorted, so nothing depends on the sharding."""

    def __init__(self, folders: Iterable[Path]) -> None:
        folders = list(folders)
        _allow_open_files(3 * len(folders) + 256)
        shards: dict[str, dict[str, Layer]] = {}
        for layer in map(_checked_layer, folders):
            shards.setdefault(layer.manifest["shard"], {})[layer.name] = layer
        self._shards = list(shards.values())
        names = sorted({name for shard in self._shards for name in shard} | {SEQUENCE})
        for name in names:
            if not self._shards or any(name not in shard for shard in self._shards):
                raise ValueError(f"the feature store is incomplete: a shard lacks its {name} layer")
        #: The columns of each channel.
        self.channels: dict[str, list[str]] = {
            name: self.manifest(name)["columns"] for name in names if name not in (SEQUENCE, BASE)
        }
        places = []
        for number, shard in enumerate(self._shards):
            bases_before = 0
            for rank, fields in enumerate(shard[SEQUENCE].manifest["loci"]):
                places.append((Locus(*fields), number, rank, bases_before))
                bases_before += places[-1][0].length
        places.sort()
        self.loci: list[Locus] = [place[0] for place in places]
        self._shard, self._rank, self._bases_before = np.array([place[1:] for place in places]).T

    @classmethod
    def open(cls, folder: Path) -> Store:
        """Every layer below `folder`, such as a run's store/."""
        return cls(path.parent for path in folder.rglob(MANIFEST) if PARTIAL not in str(path.relative_to(folder)))

    def manifest(self, name: str) -> dict[str, Any]:
        """A layer's manifest in one shard, for the fields that all shards share."""
        return self._shards[0][name].manifest

    def covered_bases(self, channel: str) -> NDArray[np.int64]:
        """For each locus, at how many of its bases the channel has a value other than zero."""
        covered = [shard[channel].manifest["covered_bases"] for shard in self._shards]
        return np.array([covered[shard][rank] for shard, rank in zip(self._shard, self._rank, strict=True)])

    def read(self, name: str, loci: NDArray[np.int64], offsets: NDArray[np.int64], length: int) -> NDArray[Any]:
        """[B, length, columns] of a layer, from `offsets` (negative within the margin) in the loci numbered `loci`."""
        places = self._places(loci, offsets)
        return self._read(name, places, 0, length)

    def read_locus(self, name: str, locus: int, flank: int = 0) -> NDArray[Any]:
        """[length + 2 * flank, columns] of a layer."""
        return self.read(name, np.array([locus]), np.array([-flank]), self.loci[locus].length + 2 * flank)[0]

    def windows(
        self, loci: NDArray[np.int64], offsets: NDArray[np.int64], length: int, channels: Sequence[str], flanks: Flanks
    ) -> Features:
        """A batch of windows, placed as for `read`, with their flanks."""
        places = self._places(loci, offsets)

        def flanked(name: str, flank: int) -> NDArray[Any]:
            return self._read(name, places, -flank, length + 2 * flank)

        # Base scores are most of the bytes, so a few windows at a time are unpacked while they are in the cache.
        base_log_odds = np.empty((len(loci), length + 2 * flanks.base_scores, 2), np.float32)
        first_rows = self._first_rows(BASE, places) - flanks.base_scores
        for shard, own in places.shares.items():
            for first in range(own.start, own.stop, _UNPACKED_AT_ONCE):
                few = slice(first, min(first + _UNPACKED_AT_ONCE, own.stop))
                stored = self._shards[shard][BASE].read(first_rows[few], base_log_odds.shape[1])
                base_log_odds[places.order[few]] = unpack_base_scores(stored)
        columns = [flanked(name, flanks.channels) for name in channels]
        return Features(
            flanked(SEQUENCE, flanks.bases)[..., 0],
            base_log_odds,
            side_by_side(columns, (len(loci), length + 2 * flanks.channels)),
        )

    def whole_locus(self, locus: int, channels: Sequence[str], flank: int) -> Features:
        """One locus with its flanks, and with no batch axis."""
        flanks = Flanks(flank, flank, flank)
        batch = self.windows(np.array([locus]), np.array([0]), self.loci[locus].length, channels, flanks)
        return Features(*(array[0] for array in batch))

    def _places(self, loci: NDArray[np.int64], offsets: NDArray[np.int64]) -> _Places:
        shards, bases = self._shard[loci], self._bases_before[loci] + offsets
        order = np.argsort((shards << 40) + bases)
        numbers, firsts = np.unique(shards[order], return_index=True)
        shares = dict(zip(numbers.tolist(), starmap(slice, pairwise([*firsts.tolist(), len(loci)])), strict=True))
        asked = np.argsort(order) if len(loci) > 1 else slice(None)
        return _Places(shares, bases[order], 2 * self._rank[loci[order]] + 1, order, asked)

    def _first_rows(self, name: str, places: _Places) -> NDArray[np.int64]:
        return places.bases + places.margins * self._shards[0][name].margin

    def _read(self, name: str, places: _Places, shift: int, length: int) -> NDArray[Any]:
        first_rows = self._first_rows(name, places) + shift
        parts = [self._shards[shard][name].read(first_rows[own], length) for shard, own in places.shares.items()]
        return (np.concatenate(parts) if len(parts) > 1 else parts[0])[places.asked]


def _checked_layer(folder: Path) -> Layer:
    layer = Layer(folder)
    own: dict[str, dict[str, type]] = {SEQUENCE: {"loci": list, "contig_lengths": dict}, BASE: {"base_model": str}}
    require_fields(folder, layer.manifest, **own.get(layer.name, {"columns": list, "covered_bases": list}))
    if layer.name == SEQUENCE and loci_digest(layer.manifest["loci"]) != layer.manifest["shard"]:
        raise ValueError(f"{folder / MANIFEST} is damaged: its loci are not those of its shard")
    return layer


def _allow_open_files(count: int) -> None:
    """Each mapped array holds its file open, and a genome's layers need more than the usual soft limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def side_by_side(channels: Sequence[NDArray[Any]], shape: tuple[int, ...]) -> NDArray[np.float16]:
    """The columns of any number of channels, each [*shape, columns], as one array."""
    return np.concatenate([np.empty((*shape, 0), np.float16), *channels], axis=-1)
