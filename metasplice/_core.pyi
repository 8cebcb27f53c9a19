"""The Rust core. Strands are coded 0 for plus, 1 for minus and 2 for unknown."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypedDict, final

import numpy as np
from numpy.typing import NDArray

__all__ = ["Painter", "count_usage", "junction_header", "read_annotation", "read_junctions"]

type _Path = str | PathLike[str]
type _Text = tuple[bytes, NDArray[np.uint32]]  # the distinct values as lines, and each row's line
type _Tissues = int | list[int | None] | dict[int, int]  # of a whole file, by column, or by sample id

class _Annotation(TypedDict):
    text: dict[str, _Text]
    transcripts: dict[str, NDArray[Any]]
    sites: dict[str, NDArray[Any]]
    exon_ids: bytes
    skipped: dict[str, int]

class _Junctions(TypedDict):
    chrom: _Text
    start0: NDArray[np.uint32]
    end0: NDArray[np.uint32]
    strand: NDArray[np.uint32]
    reads: NDArray[np.uint32]
    samples: NDArray[np.uint32]
    rows_so_far: list[int]  # after each file; rows are in the order first seen
    dropped: dict[str, int]

def read_annotation(path: _Path) -> _Annotation:
    """A GTF or GFF3 file's transcripts, and its sites, each with the row of its transcript."""

def junction_header(path: _Path) -> tuple[str, list[str]] | None:
    """A junction file's format and the samples that head its columns. None for any other file."""

def read_junctions(
    files: Sequence[tuple[_Path, _Tissues]],
    tissues: int,
    min_overhang: int,
    min_reads: int,
    advance: Callable[[float], None],
) -> _Junctions:
    """The distinct junctions of the files, with reads as [junctions, tissues]. `advance` gets the bytes read."""

def count_usage(
    sites: tuple[NDArray[np.int64], NDArray[np.bool_]],
    junctions: tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint32]],
    own: NDArray[np.uint32],
    competing: NDArray[np.uint32],
) -> None:
    """Add to two [sites, tissues] arrays, given (bases0, is_left) and (starts0, ends0, reads) on one axis."""

@final
class Painter:
    """Sites at ascending, distinct points of one axis."""

    def __new__(cls, bases0: NDArray[np.int64], labels: NDArray[np.int8], weights: NDArray[np.float32]) -> Painter: ...
    def paint(self, windows: list[tuple[int, bool]], labels: NDArray[np.int8], weights: NDArray[np.float32]) -> None:
        """Fill a row of each array for each (start0, reversed)."""
