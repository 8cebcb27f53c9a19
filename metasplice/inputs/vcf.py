"""VCF as a stream of lines, so that all but the INFO fields we add comes out exactly as it went in.

htslib would refuse to write a record whose contig the header lacks, and would reword numbers.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

from metasplice.inputs.delimited import unquoted
from metasplice.inputs.text import as_text, chunks
from metasplice.storage import atomic

#: Stands for standard input or standard output.
STANDARD = Path("-")
#: Enough for the genotypes of a million samples.
LONGEST_VCF_LINE = 128 << 20

_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_INFO = _COLUMNS.index("INFO")
_CONTIG = re.compile(r"##contig=<(?=(?:.*,)?ID=([^,>]+))(?:(?:.*,)?length=(\d+))?")
_POSITION = re.compile(r"[0-9]{1,15}")
_RESERVED = re.compile(r"[%;=,|\s]")


class Record(NamedTuple):
    """`columns` are the eight fixed ones, then any others as one piece of text."""

    columns: list[str]

    @property
    def chrom(self) -> str:
        return self.columns[0].strip()

    @property
    def position(self) -> int:
        return int(self.columns[1])

    @property
    def ref(self) -> str:
        return self.columns[3].strip()

    @property
    def alts(self) -> list[str]:
        return [alt.strip() for alt in self.columns[4].split(",")]

    def line(self, info: dict[str, list[str]] | None = None) -> str:
        """The record, with `info` in place of any values that it had under those keys."""
        if info is None:
            return "\t".join(self.columns)
        kept = [each for each in self.columns[_INFO].split(";") if each.partition("=")[0] not in (*info, "", ".")]
        added = [f"{key}={','.join(values)}" for key, values in info.items() if values]
        return "\t".join([*self.columns[:_INFO], ";".join(kept + added) or ".", *self.columns[_INFO + 1 :]])


def escape(text: str) -> str:
    """Text as one part of an INFO value, percent-encoded as VCF 4.3 has it."""
    return _RESERVED.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)


class Vcf:
    """`header` holds the lines down to #CHROM. Iterating gives the records, once."""

    def __init__(self, name: str, lines: Iterable[str]) -> None:
        self.name, self.header = name, []
        self._lines = ((number, _tidy(line)) for number, line in enumerate(lines, 1) if line.strip())
        for number, line in self._lines:
            self.header.append(line)
            if line.split("\t")[: len(_COLUMNS)] == _COLUMNS:
                self._tabs = line.rstrip().count("\t")
                return
            if not line.startswith("##"):
                raise ValueError(
                    f"{name}, line {number}: {line[:40]!r} is no VCF header line. Above the records there must be "
                    f"only ## lines and then, separated by tabs, {' '.join(_COLUMNS)}"
                )
        raise ValueError(f"{name} has no #CHROM line: it is empty, cut off or not a VCF")

    @property
    def contig_lengths(self) -> dict[str, int | None]:
        """The contigs that the header declares."""
        return {found[1]: int(found[2]) if found[2] else None for found in map(_CONTIG.match, self.header) if found}

    def __iter__(self) -> Iterator[Record]:
        for number, line in self._lines:
            if (tabs := line.count("\t")) < self._tabs:
                raise ValueError(
                    f"{self.name}, line {number}: {line[:40]!r} has {tabs + 1} of the header's {self._tabs + 1} "
                    "columns: separate them by tabs, and check that the file is not cut off"
                )
            columns = line.split("\t", len(_COLUMNS))
            if not _POSITION.fullmatch(columns[1].strip()):
                raise ValueError(f"{self.name}, line {number}: POS is {columns[1][:40]!r}, and must be a whole number")
            yield Record(columns)


@contextmanager
def read_vcf(path: Path) -> Iterator[tuple[Vcf, Callable[[], float] | None]]:
    """A plain, gzip or bgzip file or pipe, and for a file a function that says what share of it has been read."""
    name = "standard input" if path == STANDARD else str(path)
    with ExitStack() as stack:
        raw = stack.enter_context(os.fdopen(0, "rb", closefd=False) if path == STANDARD else path.open("rb"))
        size = path.stat().st_size if path != STANDARD and path.is_file() else 0
        text = as_text(chunks(raw, name, LONGEST_VCF_LINE), newline=None)
        yield Vcf(name, text), (lambda: raw.tell() / size) if size else None


def _tidy(line: str) -> str:
    """A spreadsheet quotes the cells that hold a comma, and pads the ## lines with tabs."""
    line = line.rstrip("\n ")
    if '"' in line:
        line = "\t".join(map(unquoted, line.split("\t")))
    return "\t".join(map(str.strip, line.split("\t"))).rstrip() if line.startswith("#") else line


def is_stream(path: Path) -> bool:
    """Whether an output is written into as it stands, rather than replaced by a finished file."""
    return path == STANDARD or path.parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")) or path.is_fifo()


def write_vcf(path: Path, lines: Iterable[str]) -> None:
    """A name that ends in .gz or .bgz gets bgzip, which tabix can index. A file appears only once it is whole."""
    from Bio.bgzf import BgzfWriter

    with ExitStack() as stack:
        target = path if is_stream(path) else stack.enter_context(atomic(path))
        raw = sys.stdout.buffer if path == STANDARD else stack.enter_context(target.open("ab"))
        packed = BgzfWriter(fileobj=raw) if path.suffix.lower() in (".gz", ".bgz") else None
        for line in lines:
            (packed or raw).write(f"{line}\n".encode(errors="surrogateescape"))
        if packed:
            packed.close()  # not after an error, since the end marker says that a stream is whole
        else:
            raw.flush()


def split_vcf(path: Path, folder: Path, records: int) -> list[Path]:
    """Write each run of so many `records`, under the header, to its own file. There is always at least one."""
    if records < 1:
        raise ValueError(f"a shard must hold at least one record, not {records}")
    shards: list[Path] = []
    with read_vcf(path) as (vcf, _):
        lines = (record.line() for record in vcf)
        for number in count():
            first = list(islice(lines, 1))
            if shards and not first:
                break
            shards.append(folder / f"shard-{number:06}.vcf.gz")
            write_vcf(shards[-1], chain(vcf.header, first, islice(lines, records - 1)))
    return shards


def merge_vcfs(parts: Sequence[Path], out: Path) -> None:
    """Join files with the same header, in the order given."""

    def lines() -> Iterator[str]:
        header = None
        for part in parts:
            with read_vcf(part) as (vcf, _):
                if header is None:
                    yield from (header := vcf.header)
                if vcf.header != header:
                    raise ValueError(f"{part} and {parts[0]} have different headers, so they are not of one run")
                yield from (record.line() for record in vcf)

    write_vcf(out, lines())
