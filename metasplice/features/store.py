"""The feature store: for each shard of loci, a sequence layer, a layer of base scores and a layer per channel."""

import resource
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.layers import Layer
from metasplice.features.loci import Locus
from metasplice.storage import MANIFEST, PARTIAL

SEQUENCE = "sequence"
BASE = "base"

#: Real flanking bases that every layer holds on each side of a locus, so that no score depends on where a locus ends.
MARGIN = 512
#: Further flanking bases in the sequence layer: half of the longest context of a base model.
BASE_FLANK = 5000

_STEPS_PER_LOG_ODDS = 1600


def pack_base_scores(probabilities: NDArray[np.float32]) -> NDArray[np.int16]:
    """[L, 3] to the stored [L, 2]: log(donor / neither) and log(acceptor / neither), in fixed point."""
    logs = np.log(np.maximum(probabilities, 1e-30))
    return np.rint((logs[:, :2] - logs[:, 2:]).clip(-20, 20) * _STEPS_PER_LOG_ODDS).astype(np.int16)


def unpack_base_scores(stored: NDArray[np.int16]) -> NDArray[np.float32]:
    return stored * np.float32(1 / _STEPS_PER_LOG_ODDS)


class Features(NamedTuple):
    """What MetaSpliceModel reads, in the direction of transcription."""

    bases: NDArray[np.uint8]  # [B, L]
    base_log_odds: NDArray[np.float32]  # [B, L, 2]
    channels: NDArray[np.float16]  # [B, L, columns]


class Flanks(NamedTuple):
    base_scores: int
    others: int


class Store:
    """Layers, given as their folders in any order. `loci` is sorted, so nothing depends on the sharding."""

    def __init__(self, folders: Iterable[Path]) -> None:
        folders = list(folders)
        _allow_open_files(3 * len(folders) + 256)
        shards: dict[str, dict[str, Layer]] = {}
        for layer in map(Layer, folders):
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
    def open(cls, folder: Path) -> "Store":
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
        shards, parts = self._shard[loci], []
        for shard in np.unique(shards):
            layer = self._shards[shard][name]
            first_rows = self._bases_before[loci] + (2 * self._rank[loci] + 1) * layer.margin + offsets
            parts.append(layer.read(first_rows[shards == shard], length))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)[np.argsort(np.argsort(shards, kind="stable"))]

    def read_locus(self, name: str, locus: int, flank: int = 0) -> NDArray[Any]:
        """[length + 2 * flank, columns] of a layer."""
        return self.read(name, np.array([locus]), np.array([-flank]), self.loci[locus].length + 2 * flank)[0]

    def windows(
        self, loci: NDArray[np.int64], offsets: NDArray[np.int64], length: int, channels: Sequence[str], flanks: Flanks
    ) -> Features:
        """A batch of windows, placed as for `read`, with their flanks."""

        def flanked(name: str, flank: int) -> NDArray[Any]:
            return self.read(name, loci, offsets - flank, length + 2 * flank)

        bases = flanked(SEQUENCE, flanks.others)
        return Features(
            bases[..., 0],
            unpack_base_scores(flanked(BASE, flanks.base_scores)),
            side_by_side([flanked(name, flanks.others) for name in channels], bases.shape[:2]),
        )

    def whole_locus(self, locus: int, channels: Sequence[str], flank: int) -> Features:
        """One locus with its flanks, and with no batch axis."""
        batch = self.windows(np.array([locus]), np.array([0]), self.loci[locus].length, channels, Flanks(flank, flank))
        return Features(*(array[0] for array in batch))


def _allow_open_files(count: int) -> None:
    """Each mapped array holds its file open, and a genome's layers need more than the usual soft limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def side_by_side(channels: Sequence[NDArray[Any]], shape: tuple[int, ...]) -> NDArray[np.float16]:
    """The columns of any number of channels, each [*shape, columns], as one array."""
    return np.concatenate([np.empty((*shape, 0), np.float16), *channels], axis=-1)
