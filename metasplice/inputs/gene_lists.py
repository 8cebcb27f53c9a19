"""Genes as users name them: by id in any version, or by name in any case."""

import logging
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from metasplice.inputs.annotation import without_versions
from metasplice.inputs.delimited import MOST_LINES_ABOVE_HEADER
from metasplice.inputs.text import is_garbled, open_text

log = logging.getLogger("metasplice")

_HEADING = re.compile(
    r"(?i)(?=.*(gene|symbol|paralog|(hgnc|ensembl).?id))"
    r"((gene|symbol|paralog(ue)?|hgnc|ensembl|human|external|approved|associated|stable|id|name|version)s?[ _.]?)+"
)
_LONGEST_HEADING = 60
_CELL = re.compile(r'("[^"]*"|[^\t,;]*)[\t,;]')
_WORD = re.compile(r"[^\s\0-\x1f,;\"']+")
# What a spreadsheet makes of SEPT2, MARCH1, DEC1 and OCT4.
_DATE = re.compile(r"\d\d?-(Sep|Mar|Dec|Oct)(-\d+)?|(Sep|Mar|Dec|Oct)-\d\d|\d{1,4}([/-])\d\d?\4\d{1,4}")


def read_gene_list(path: Path) -> list[str]:
    """Every word of a text file, less its comments. Of a table with a header, only the columns of genes are read."""
    with open_text(path) as text:
        lines = {number: line for number, each in enumerate(text, 1) if (line := each.partition("#")[0]).strip()}
    rows = {number: [cell.strip().strip('"') for cell in _CELL.findall(f"{line}\t")] for number, line in lines.items()}
    words = []
    for number, cells in _gene_cells(path, rows).items():
        for word in _WORD.findall(" ".join(cells)):
            if is_garbled(word):
                raise ValueError(f"{path}, line {number}: {word[:40]!r} is not UTF-8; save the file as UTF-8 text")
            if _DATE.fullmatch(word):
                raise ValueError(f"{path}, line {number}: a spreadsheet has made a gene the date {word}; give its id")
            words.append(word)
    return list(dict.fromkeys(words))


def _gene_cells(path: Path, rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """A description's words must not count: STAR and CAT are genes too."""

    def headings(cells: list[str]) -> list[int]:
        return [at for at, cell in enumerate(cells) if len(cell) < _LONGEST_HEADING and _HEADING.fullmatch(cell)]

    first = next((number for number in islice(rows, MOST_LINES_ABOVE_HEADER + 1) if headings(rows[number])), None)
    if first is None:
        for number, (cell, *_) in islice(rows.items(), 1):
            if len(words := _WORD.findall(cell)) > 1 and headings(words):
                raise ValueError(f"{path}, line {number}: spaces separate these headings; use tabs or commas")
        return rows
    header, kept = rows[first], headings(rows[first])
    if len(header) == 1:
        return {number: cells for number, cells in rows.items() if cells != header}
    if others := [cell for at, cell in enumerate(header) if cell and at not in kept]:
        log.warning("%s: these columns are not headed as genes are, and are not read: %s", path, ", ".join(others))
    below = {number: cells for number, cells in rows.items() if number > first and cells != header}
    shift = all(len(cells) == len(header) + 1 and cells[-1] for cells in below.values())  # R heads no row names
    return {number: [cell for at, cell in enumerate(cells) if at - shift in kept] for number, cells in below.items()}


def find_genes(genes: pl.DataFrame, words: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """The rows of `genes` that the words name, each with its `word`, and the words that name none."""

    def keyed(table: pl.DataFrame, column: str) -> pl.DataFrame:
        return table.with_columns(key=without_versions(pl.col(column).str.to_uppercase()))

    asked = keyed(pl.DataFrame({"word": words}, {"word": pl.String}), "word")
    known = pl.concat(keyed(genes, column) for column in ("gene_id", "gene_name"))
    found = asked.join(known, on="key", maintain_order="left_right").drop("key").unique(maintain_order=True)
    named = set(found["word"])
    return found, [word for word in words if word not in named]
