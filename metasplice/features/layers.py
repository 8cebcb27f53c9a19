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

    def towards(self, strand: str) -> Runs:
        """From genomic order to the direction of transcription."""
        return self if strand == "+" else Runs(self.values[::-1], None if self.lengths is None else self.lengths[::-1])


def starts_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of some lengths starts when they are laid end to end, and where the last ends."""
    starts = np.append(np.int64(0), lengths)
    return starts.cumsum(out=starts)


def spelled_out(firsts: NDArray[np.int64], ends: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each number in each range [first, end), in order: which range it is in, and the number."""
    counts = ends - firsts
    ranges = np.arange(len(counts)).repeat(counts)
    return ranges, np.arange(len(ranges)) + (ends - counts.cumsum())[ranges]


def runs_within(
    starts: NDArray[np.int64], firsts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """For each piece of a run in a range [first, end): the range, the run and the length. `starts` bound the runs."""
    ranges, runs = spelled_out(starts.searchsorted(firsts, "right") - 1, starts.searchsorted(ends))
    return ranges, runs, np.minimum(starts[runs + 1], ends[ranges]) - np.maximum(starts[runs], firsts[ranges])


def joined(blocks: Sequence[Runs], rows: int) -> Runs:
    """Blocks of so many `rows` in all as one: as runs or base by base, whichever is smaller."""
    row_bytes = blocks[0].values[0].nbytes
    if sum(len(block.values) for block in blocks) * (row_bytes + 8) >= rows * row_bytes:
        return Runs(_concatenated([block.dense() for block in blocks]))
    lengths = [np.ones(len(values), np.int32) if lengths is None else lengths for values, lengths in blocks]
    return Runs(_concatenated([block.values for block in blocks]), _concatenated(lengths))


def _concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(arrays) if len(arrays) > 1 else np.ascontiguousarray(arrays[0])


def write_layer(
    folder: Path, name: str, loci: Sequence[Locus], margin: int, blocks: Sequence[Runs], /, **fields: Any
) -> None:
    """Store `blocks` that cover length + 2 * margin bases for each locus in turn."""
    rows = sum(locus.length for locus in loci) + 2 * margin * len(loci)
    values, lengths = joined(blocks, rows)
    folder.mkdir(parents=True, exist_ok=True)
    if lengths is not None:
        save_array(folder / "starts.npy", starts_of(lengths))
    save_array(folder / "values.npy", values)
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
            ends = self._starts[1:]
            firsts = ends.searchsorted(first_rows, "right")
            runs, (mixed,) = firsts[:, None].repeat(length, 1), (ends[firsts] - first_rows < length).nonzero()
            runs[mixed] = ends.searchsorted(first_rows[mixed, None] + _FEW_ROWS[:length], "right")
            return values.take(runs, axis=0)
        _, runs, lengths = runs_within(self._starts, first_rows, first_rows + length)
        return values.take(runs, axis=0).repeat(lengths, axis=0).reshape(len(first_rows), length, -1)
