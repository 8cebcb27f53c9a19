"""One layer of one shard: a row of values for each base of its loci. docs/formats.md specifies the files."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.storage import Format

LAYER = Format("feature layer", 1)


def loci_digest(loci: Sequence[Locus]) -> str:
    return hashlib.sha256(json.dumps(loci).encode()).hexdigest()


class Runs(NamedTuple):
    """Rows `values` [runs, columns], each repeated over `lengths` [runs] bases, or over one base if that is None."""

    values: NDArray[Any]
    lengths: NDArray[np.integer] | None = None

    def dense(self) -> NDArray[Any]:
        return self.values if self.lengths is None else np.repeat(self.values, self.lengths, axis=0)

    def towards(self, strand: str) -> "Runs":
        """From genomic order to the direction of transcription."""
        return self if strand == "+" else Runs(self.values[::-1], None if self.lengths is None else self.lengths[::-1])


def write_layer(
    folder: Path, name: str, loci: Sequence[Locus], margin: int, blocks: Sequence[Runs], /, **fields: Any
) -> None:
    """Store a block of length + 2 * margin bases for each locus, as runs or base by base, whichever is smaller."""
    rows = sum(locus.length + 2 * margin for locus in loci)
    lengths = [block.lengths for block in blocks if block.lengths is not None]
    row_bytes = blocks[0].values[0].nbytes
    folder.mkdir(parents=True, exist_ok=True)
    if lengths and sum(map(len, lengths)) * (row_bytes + 8) < rows * row_bytes:
        np.save(folder / "starts.npy", np.cumsum(np.concatenate([[0], *lengths]), dtype=np.int64))
        np.save(folder / "values.npy", np.concatenate([block.values for block in blocks]))
    else:
        np.save(folder / "values.npy", np.concatenate([block.dense() for block in blocks]))
    LAYER.write(folder, name=name, shard=loci_digest(loci), margin=margin, rows=rows, **fields)


class Layer:
    """A stored layer, memory-mapped."""

    def __init__(self, folder: Path) -> None:
        self.manifest = LAYER.read(folder)
        self.name: str = self.manifest["name"]
        self.margin: int = self.manifest["margin"]
        try:
            self._values = np.asarray(np.load(folder / "values.npy", mmap_mode="r"))
            dense = len(self._values) == self.manifest["rows"]
            self._starts = None if dense else np.asarray(np.load(folder / "starts.npy", mmap_mode="r"))
        except (ValueError, EOFError) as error:
            raise ValueError(f"the feature layer {folder} is cut off or damaged") from error

    def read(self, first_rows: NDArray[np.int64], length: int) -> NDArray[Any]:
        """[B, length, columns]: the rows from each of `first_rows` on."""
        if self._starts is None:
            windows = np.lib.stride_tricks.sliding_window_view(self._values, length, axis=0)
            return windows.transpose(0, 2, 1)[first_rows]
        first_runs = np.searchsorted(self._starts, first_rows, side="right") - 1
        counts = np.searchsorted(self._starts, first_rows + length) - first_runs
        runs = np.arange(counts.sum()) + np.repeat(first_runs - (np.cumsum(counts) - counts), counts)
        begins = np.repeat(first_rows, counts)
        lengths = np.minimum(self._starts[runs + 1], begins + length) - np.maximum(self._starts[runs], begins)
        return np.repeat(self._values[runs], lengths, axis=0).reshape(len(first_rows), length, -1)
