"""Sequences with no place in a genome, as people paste them: of any line length, in any case, as DNA or as RNA."""

import re
import tempfile
from pathlib import Path

from Bio.SeqIO.FastaIO import SimpleFastaParser

from metasplice.inputs.genome import LONGEST_FASTA_LINE, Genome
from metasplice.inputs.text import open_text

_NOT_A_BASE = re.compile("[^ACGTRYSWKMBDHVN]")


def as_dna(letters: str, source: str) -> str:
    """Upper case, with T for U and no white space. Anything but IUPAC codes is refused, since it would count as N."""
    dna = "".join(letters.split()).upper().replace("U", "T")
    if not dna:
        raise ValueError(f"{source} has no bases")
    if odd := _NOT_A_BASE.search(dna):
        raise ValueError(f"{source} has {odd[0]!r} at base {odd.end():,}: give only the letters of DNA or RNA")
    return dna


class Sequences(Genome):
    """The records of a FASTA file, read through a tidy copy. Each is named by the first word of its header."""

    def __init__(self, path: Path) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="metasplice-sequences-")
        copy, names = Path(self._scratch.name) / "sequences.fa", set()
        with open_text(path, LONGEST_FASTA_LINE) as text, copy.open("w", encoding="utf-8", errors="replace") as tidy:
            for number, (header, letters) in enumerate(SimpleFastaParser(text), 1):
                name = "".join(header.split()[:1])
                if not name or name in names:
                    raise ValueError(f"{path}, record {number}: the header {header!r} needs a first word of its own")
                names.add(name)
                tidy.write(f">{name}\n{as_dna(letters, f'{name} in {path}')}\n")
        if not names:
            raise ValueError(f"{path} is not FASTA: put a line such as >name above each sequence")
        super().__init__(copy)
        self.path = path
