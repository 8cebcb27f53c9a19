"""Tables that people keep in spreadsheets: sample sheets, sample attributes and site tables."""

import csv
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TextIO

from metasplice.inputs.text import is_garbled, open_text

log = logging.getLogger("metasplice")

MOST_LINES_ABOVE_HEADER = 20
TOO_MANY_CELLS = "more cells than the header; quote any that hold a comma, and head any column of row names"

_SEPARATORS = "\t,;"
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
def open_table(path: Path) -> Iterator[TextIO]:
    """Text for the `csv` module, whose errors then name the file."""
    try:
        with open_text(path) as text:
            yield text
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table ({error}); look for a quote that is not closed") from error


def unquoted(cell: str) -> str:
    """A cell of tab-separated text, without the quotes that a spreadsheet or R gave it."""
    found = _QUOTED.match(cell)
    return found[1].replace('""', '"') if found else cell


def polars_fault(error: Exception) -> str:
    reason = str(error).splitlines()[0]
    return f"a row has {TOO_MANY_CELLS}" if "more fields" in reason else reason


def _heading(cell: str) -> str:
    return "_".join(cell.strip('#" \r\n').lower().split())


def find_header(path: Path, needed: Spellings) -> Header | None:
    """The first line that heads all the needed columns, with whichever separator makes it do so."""
    with open_text(path) as text:
        for number, line in enumerate(islice(text, MOST_LINES_ABOVE_HEADER + 1), 1):
            for separator in _SEPARATORS if len(line) <= _LONGEST_HEADER else "":
                names = list(map(_heading, line.split(separator)))
                found = [next((each for each in spellings if each in names), "") for spellings in needed.values()]
                if all(found):
                    own = dict(zip(found, needed, strict=True))
                    if twice := [heading for heading in found if names.count(heading) > 1]:
                        raise ValueError(f"{path}, line {number}: two columns are headed {twice[0]!r}; keep one")
                    names = [own.get(name, "" if name in needed else name) for name in names]
                    return Header(number, separator, "\r" if line.endswith("\r") else "\n", names)
    return None


def read_rows(path: Path, needed: Spellings) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the needed cells of each row that is not blank, a comment or the header again."""
    header = find_header(path, needed)
    if header is None:
        headings = ", ".join(" or ".join(spellings) for spellings in needed.values())
        raise ValueError(f"{path} has no header with the columns {headings}; separate them by tabs or commas")
    columns = {name: header.names.index(name) for name in needed}
    with open_table(path) as text:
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
            row = list(map(unquoted, row)) if is_tabbed else row
            cells = {name: row[column].strip() if column < len(row) else "" for name, column in columns.items()}
            if not "".join(row).strip() or all(_heading(cells[name]) in needed[name] for name in needed):
                continue
            if row[0].startswith("#"):
                if all(cells.values()):
                    _warn_once(f"{path}, line {line}: {row[0][:40]!r} starts with #, so the row is left out")
                continue
            if any(cell.strip() for cell in row[len(header.names) :]):
                raise ValueError(f"{path}, line {line}: it has {TOO_MANY_CELLS}")
            for cell in filter(is_garbled, cells.values()):
                raise ValueError(f"{path}, line {line}: {cell!r} is not UTF-8; save the file as UTF-8 text")
            yield line, cells


@cache
def _warn_once(message: str) -> None:
    """A sheet is read by several stages."""
    log.warning(message)
