"""Tables that people keep in spreadsheets: sample sheets, sample attributes and site tables."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

_SEPARATORS = "\t,;"
_MOST_LINES_ABOVE_HEADER = 20
_LONGEST_HEADER = 1 << 20
_QUOTED = re.compile('^"(.*)"$')

Spellings = Mapping[str, Sequence[str]]  # the name of each column that is needed, and the headings it may have


@dataclass(frozen=True)
class Header:
    """`names` are in lower case, with underscores for spaces, and the needed columns have their own names."""

    line: int
    separator: str
    line_end: str
    names: list[str]


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open plain or gzipped UTF-8. A stream that is cut off raises a ValueError that names the file."""
    if path.is_fifo():
        raise ValueError(f"{path} is a pipe, and it has to be read more than once; give a file, packed or not")
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
                yield text
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path}: the gzip stream is cut off or damaged ({error}); fetch it again") from error
        except csv.Error as error:
            raise ValueError(f"{path} cannot be read as a table ({error}); save it as UTF-8 text") from error


def find_header(path: Path, needed: Spellings) -> Header | None:
    """The first line that heads all the needed columns, with whichever separator makes it do so."""
    with open_text(path) as text:
        lines = iter(lambda: text.readline(_LONGEST_HEADER), "")
        for number, line in enumerate(islice(lines, _MOST_LINES_ABOVE_HEADER + 1), 1):
            for separator in _SEPARATORS:
                names = ["_".join(cell.strip('#" \r\n').lower().split()) for cell in line.split(separator)]
                found = [next((each for each in spellings if each in names), "") for spellings in needed.values()]
                if all(found):
                    own = dict(zip(found, needed, strict=True))
                    if twice := [heading for heading in found if names.count(heading) > 1]:
                        raise ValueError(f"{path}, line {number}: two columns are headed {twice[0]!r}; keep one")
                    names = [own.get(name, "" if name in needed else name) for name in names]
                    return Header(number, separator, "\r" if line.endswith("\r") else "\n", names)
    return None


def read_rows(path: Path, needed: Spellings) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the needed cells of each row that is neither blank nor a comment."""
    header = find_header(path, needed)
    if header is None:
        headings = ", ".join(" or ".join(spellings) for spellings in needed.values())
        raise ValueError(f"{path} has no header with the columns {headings}; add one, and save it as UTF-8 text")
    columns = {name: header.names.index(name) for name in needed}
    with open_text(path) as text:
        # Tab-separated files are written unquoted, so a stray quote in a free-text column must not swallow rows.
        is_tabbed = header.separator == "\t"
        rows = csv.reader(
            islice(text, header.line, None),
            delimiter=header.separator,
            quoting=csv.QUOTE_NONE if is_tabbed else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
        )
        for row in rows:
            line = header.line + rows.line_num
            row = [_QUOTED.sub(r"\1", cell).replace('""', '"') for cell in row] if is_tabbed else row
            if not "".join(row).strip() or row[0].startswith("#"):
                continue
            if any(cell.strip() for cell in row[len(header.names) :]):
                raise ValueError(f"{path}, line {line}: it has more cells than the header; quote any that hold a comma")
            cells = {name: row[column].strip() if column < len(row) else "" for name, column in columns.items()}
            if garbled := [cell for cell in cells.values() if any("\udc80" <= letter <= "\udcff" for letter in cell)]:
                raise ValueError(f"{path}, line {line}: {garbled[0]!r} is not UTF-8; save the file as UTF-8 text")
            yield line, cells
