"""bigWig signal tracks."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyBigWig
from numpy.typing import NDArray

from metasplice.inputs.contigs import by_key, contig_key


def _open(path: Path) -> Any:
    try:
        # An absolute path cannot be taken for a URL.
        file = pyBigWig.open(str(path.absolute()))
    except RuntimeError as error:
        raise ValueError(f"{path} is not a bigWig file, or is cut off") from error
    if not file.isBigWig():
        raise ValueError(f"{path} is a bigBed file: a track must be a bigWig")
    return file


def has_signal(path: Path, chrom: str) -> bool:
    """Whether a bigWig has any value on a contig. Its header may list contigs on which it has none."""
    with _open(path) as file:
        name = by_key(file.chroms()).get(contig_key(chrom))
        if name is None:
            return False
        # A query reads all that it spans, so the spans start small.
        length, ends = file.chroms(name), (1 << bits for bits in range(16, 34, 2))
        try:
            return any(file.stats(name, 0, min(end, length), "max", exact=True)[0] is not None for end in ends)
        except RuntimeError as error:
            raise ValueError(f"{path} is damaged or cut off in {name}") from error


class Track:
    """A bigWig file, checked against the contig lengths of the genome named `genome`."""

    def __init__(self, path: Path, genome: str, contig_lengths: Mapping[str, int]) -> None:
        self.path = path
        self._file = _open(path)
        self._lengths: dict[str, int] = self._file.chroms()
        self._names = by_key(self._lengths)
        shared = {chrom: self._names[contig_key(chrom)] for chrom in contig_lengths if contig_key(chrom) in self._names}
        if not shared:
            raise ValueError(f"{path} has none of the contigs of the loci in {genome}")
        for chrom, name in shared.items():
            if self._lengths[name] != contig_lengths[chrom]:
                raise ValueError(
                    f"{path} and {genome} are of different genome builds: {chrom} has "
                    f"{self._lengths[name]:,} bases in the first and {contig_lengths[chrom]:,} in the second"
                )

    def length(self, chrom: str) -> int:
        """0 for a contig that the file lacks."""
        return self._lengths.get(self._names.get(contig_key(chrom), ""), 0)

    def values(self, chrom: str, start0: int, end0: int) -> NDArray[np.float32]:
        """The signal over [start0, end0) in genomic order, with NaN wherever the file has none."""
        first, last = max(start0, 0), min(end0, self.length(chrom))
        if first >= last:
            return np.full(end0 - start0, np.nan, np.float32)
        values = self._read(self._file.values, chrom, first, last, numpy=True)
        margins = first - start0, end0 - last
        return np.pad(values, margins, constant_values=np.nan) if any(margins) else values

    def intervals(self, chrom: str, start0: int, end0: int) -> tuple[tuple[int, int, float], ...]:
        """(start0, end0, value) of those that overlap [start0, end0), which must lie within the contig's `length`."""
        return self._read(self._file.intervals, chrom, start0, end0) or ()

    def _read(self, read: Callable[..., Any], chrom: str, start0: int, end0: int, **how: bool) -> Any:
        name = self._names[contig_key(chrom)]
        try:
            return read(name, start0, end0, **how)
        except RuntimeError as error:
            raise ValueError(f"{self.path} is damaged or cut off at {name}:{start0 + 1}-{end0}") from error
