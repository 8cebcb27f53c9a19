"""bigWig signal tracks."""

from collections.abc import Mapping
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

    def values(self, chrom: str, start0: int, end0: int) -> NDArray[np.float32]:
        """The signal over [start0, end0) in genomic order, with NaN wherever the file has none."""
        values = np.full(end0 - start0, np.nan, np.float32)
        name = self._names.get(contig_key(chrom))
        if name is not None:
            first, last = max(start0, 0), min(end0, self._lengths[name])
            try:
                values[first - start0 : last - start0] = self._file.values(name, first, last, numpy=True)
            except RuntimeError as error:
                raise ValueError(f"{self.path} is damaged or cut off at {name}:{first + 1}-{last}") from error
        return values
