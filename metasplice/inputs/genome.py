"""A FASTA genome as base codes: A 0, C 1, G 2, T 3, and 4 for any other letter. U is T."""

import shutil
import tempfile
import weakref
from pathlib import Path

import numpy as np
import pyfaidx
from numpy.typing import NDArray

from metasplice.inputs.contigs import by_key, contig_key
from metasplice.inputs.text import is_packed, open_chunks, require_whole

#: Any human chromosome fits on one line.
LONGEST_FASTA_LINE = 256 << 20

A, C, G, T, N = range(5)
LETTERS = np.frombuffer(b"ACGTN", np.uint8)
_CODES = bytes({"A": A, "C": C, "G": G, "T": T, "U": T}.get(chr(byte).upper(), N) for byte in range(256))
_COMPLEMENT = np.array([T, G, C, A, N], np.uint8)


def encode(letters: str) -> NDArray[np.uint8]:
    return np.frombuffer(letters.encode().translate(_CODES), np.uint8)


def reverse_complement(codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return _COMPLEMENT[codes[::-1]]


def index_files(fasta: Path) -> list[Path]:
    """The indexes beside a FASTA file that are not older than it."""
    indexes = (Path(f"{fasta}.fai"), Path(f"{fasta}.gzi"))
    return [path for path in indexes if path.exists() and int(path.stat().st_mtime) >= int(fasta.stat().st_mtime)]


class Genome:
    """Random access to a plain, gzip or bgzip FASTA file. Nothing is written beside it."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FileNotFoundError(f"there is no genome file {path}")
        self.path = path
        scratch = Path(tempfile.mkdtemp(prefix="metasplice-genome-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        copy = str(_seekable_copy(path, scratch))
        try:
            self._fasta = pyfaidx.Faidx(copy, as_raw=True, rebuild=False)
        except (pyfaidx.FastaIndexingError, ValueError) as error:
            also = ", or its index is damaged" if index_files(path) else ""
            reason = str(error).replace(copy, path.name)
            remedy = " Remove any blank lines, and wrap the others at one length" * ("Line length" in reason)
            raise ValueError(f"{path} cannot be read as FASTA{also}: {reason}{remedy}") from error
        self.lengths: dict[str, int] = {name: record.rlen for name, record in self._fasta.index.items()}
        if not any(self.lengths.values()):
            raise ValueError(f"{path} cannot be read as FASTA: no bases were found; check its line ends and any index")
        self._names = by_key(self.lengths)

    def name(self, contig: str) -> str | None:
        """This genome's name for a contig spelled in any style, if it has it."""
        return contig if contig in self.lengths else self._names.get(contig_key(contig))

    def fetch(self, chrom: str, start0: int, end0: int, strand: str = "+") -> NDArray[np.uint8]:
        """Codes of [start0, end0) in the direction of `strand`, with N beyond the ends of the contig."""
        codes = np.full(end0 - start0, N, np.uint8)
        first, last = max(start0, 0), min(end0, self.lengths[chrom])
        if first < last:
            letters = self._fasta.fetch(chrom, first + 1, last)
            if " " in letters or "\t" in letters:
                raise ValueError(f"{self.path} has spaces in the lines of {chrom}, which shift its bases: remove them")
            found = encode(letters)
            if len(found) != last - first:
                raise ValueError(f"{self.path} is cut off within {chrom}, or its .fai index is another file's")
            codes[first - start0 : last - start0] = found
        return reverse_complement(codes) if strand == "-" else codes


def _seekable_copy(path: Path, scratch: Path) -> Path:
    """Link the genome and its indexes into `scratch`. One that cannot be indexed as it is, is written there as text."""
    indexes = index_files(path)
    with path.open("rb") as raw:
        require_whole(raw, str(path))
        compressed = is_packed(raw)
    link = scratch / "genome.fa"
    if compressed and len(indexes) == 2:
        link = link.with_suffix(".fa.gz")
    elif compressed or not (indexes or _is_plain_text(path)):
        with open_chunks(path, LONGEST_FASTA_LINE) as parts, link.open("wb") as plain:
            plain.writelines(parts)
        return link
    link.symlink_to(path.resolve(strict=True))
    for index in indexes:
        shutil.copy(index, f"{link}{index.suffix}")
    return link


def _is_plain_text(path: Path) -> bool:
    """Whether it has no byte-order mark. Reading it also keeps an endless line from the indexer."""
    with open_chunks(path, LONGEST_FASTA_LINE) as parts:
        return sum(map(len, parts)) == path.stat().st_size
