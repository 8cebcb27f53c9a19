"""One layer of one shard: a row of values for each base of its loci. docs/formats.md specifies the files."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.storage import MANIFEST, Format, save_array, undamaged

LAYER = Format("feature layer", 1)
#: In windows this short, looking up each row is quicker than unpacking runs.
_FEW_ROWS = np.arange(8)
_REMEDY = "copy the store again, or run its experiment again"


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
    row_bytes = blocks[0].values[0].nbytes
    folder.mkdir(parents=True, exist_ok=True)
    if sum(len(block.values) for block in blocks) * (row_bytes + 8) < rows * row_bytes:
        lengths = [np.ones(len(values), np.int32) if lengths is None else lengths for values, lengths in blocks]
        save_array(folder / "starts.npy", np.cumsum(np.concatenate([[0], *lengths]), dtype=np.int64))
        save_array(folder / "values.npy", np.concatenate([block.values for block in blocks]))
    else:
        save_array(folder / "values.npy", np.concatenate([block.dense() for block in blocks]))
    LAYER.write(folder, name=name, shard=loci_digest(loci), margin=margin, rows=rows, **fields)


class Layer:
    """A stored layer, memory-mapped."""

    def __init__(self, folder: Path) -> None:
        self.manifest = LAYER.read(folder, name=str, shard=str, margin=int, rows=int)
        self.name: str = self.manifest["name"]
        self.margin: int = self.manifest["margin"]
        with undamaged(folder / "values.npy", _REMEDY) as path:
            self._values = np.asarray(np.load(path, mmap_mode="r"))
            stored_rows, _ = self._values.shape
        self._starts = None
        if stored_rows != self.manifest["rows"]:
            with undamaged(folder / "starts.npy", _REMEDY) as path:
                self._starts = np.asarray(np.load(path, mmap_mode="r"))
            if self._starts.shape != (stored_rows + 1,) or self._starts[-1] != self.manifest["rows"]:
                raise ValueError(f"values.npy, starts.npy and {MANIFEST} in {folder} do not belong together: {_REMEDY}")

    def read(self, first_rows: NDArray[np.int64], length: int) -> NDArray[Any]:
        """[B, length, columns]: the rows from each of `first_rows` on."""
        values = self._values
        if self._starts is None:  # a view of every window, which sliding_window_view takes ten times as long to make
            shape, strides = (len(values) - length + 1, length, values.shape[1]), (values.strides[0], *values.strides)
            return np.ndarray(shape, values.dtype, values, 0, strides)[first_rows]
        if length <= len(_FEW_ROWS):
            return values.take(self._starts[1:].searchsorted(first_rows[:, None] + _FEW_ROWS[:length], "right"), axis=0)
        first_runs = np.searchsorted(self._starts, first_rows, side="right") - 1
        counts = np.searchsorted(self._starts, first_rows + length) - first_runs
        runs = np.arange(counts.sum()) + np.repeat(first_runs - (np.cumsum(counts) - counts), counts)
        begins = np.repeat(first_rows, counts)
        lengths = np.minimum(self._starts[runs + 1], begins + length) - np.maximum(self._starts[runs], begins)
        return np.repeat(values[runs], lengths, axis=0).reshape(len(first_rows), length, -1)
