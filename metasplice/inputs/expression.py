"""Gene expression by tissue or sample: a GCT such as GTEx's median TPM, or a plain table with a row for each gene."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import median_high

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.annotation import without_version
from metasplice.inputs.delimited import open_table
from metasplice.inputs.text import is_garbled
from metasplice.progress import first_few

log = logging.getLogger("metasplice")

Gene = Sequence[str]  # the names that one gene goes by: its id, its symbol or both
Row = tuple[int, list[str]]  # line number, cells

MOST_FACTORS = 5000
#: Of the genes that are asked for. GTEx's medians have a million for the protein-coding genes.
MOST_VALUES = 10_000_000

_SAMPLED_LINES = 40
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", ".")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_NUMERAL = re.compile(rf"{_NUMBER.pattern}|\d[\d.,'\s]*", re.IGNORECASE)  # in any country's style
_HEADING = re.compile(r"(ensembl|hgnc)?[ _.]?(gene|factor)?[ _.]?(id|name|symbol)?s?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Expression:
    """The rows of the genes that were asked for. Cells stay text until their column is used."""

    path: Path
    columns: list[str]
    genes: list[Gene]  # as they were asked for, with any other name that the table gives them
    rows: list[list[Row]]  # for each gene; none where the table lacks it

    @cached_property
    def _cells(self) -> pl.DataFrame:
        schema = {str(number): pl.String for number in range(len(self.columns))}
        return pl.DataFrame([cells for gene in self.rows for _, cells in gene], schema, orient="row")

    @cached_property
    def _owners(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.rows)), list(map(len, self.rows)))

    @property
    def samples(self) -> list[str]:
        """The columns that hold mostly numbers."""
        shares = self._cells.select(pl.all().str.contains(f"(?i)^(?:{_NUMERAL.pattern})$").mean()).row(0)
        return [name for name, share in zip(self.columns[1:], shares[1:], strict=True) if name and share >= 0.5]

    def tpm(self, sample: str) -> NDArray[np.float64]:
        """[genes], with NaN where there is no value. Genes that share a symbol are added up."""
        if self.columns.count(sample) > 1:
            raise ValueError(f"{self.path} has two columns headed {sample!r}; give each its own name")
        cells = self._cells.to_series(self.columns.index(sample))
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        others = np.flatnonzero(~((values >= 0) & (values <= 1e6)))
        if (wrong := others[~cells[others].str.to_lowercase().is_in(_NO_VALUE).to_numpy()]).size:
            line, _ = [*chain(*self.rows)][wrong[0]]
            raise ValueError(
                f"{self.path}, line {line}: {sample} is {cells[int(wrong[0])]!r}; give TPM, from 0 to a million, "
                "with a decimal point and no log taken"
            )
        totals = np.bincount(self._owners, values, len(self.rows))
        return np.where(np.bincount(self._owners, minlength=len(self.rows)), totals, np.nan)


def read_expression(path: Path, factors: Sequence[Gene] | None = None) -> Expression:
    """As `read_genes`, for splicing factors, of which there can be only so many."""
    if len(factors or ()) > MOST_FACTORS:
        raise ValueError(f"{len(factors or ()):,} factors are listed for {path}; list at most {MOST_FACTORS:,}")
    return read_genes(path, factors)


def read_genes(path: Path, genes: Sequence[Gene] | None) -> Expression:
    """Find `genes` by id, in any version, or by symbol, in the first two columns. With None, take every row."""
    rows = _rows(path)
    _, columns = next(rows)
    names = [list(gene) for gene in genes or ()]
    found: list[list[Row]] = [[] for _ in names]
    places: dict[str, list[int]] = {}
    values = 0
    for place, gene in enumerate(names):
        for name in gene:
            places.setdefault(_key(name), []).append(place)
    for line, cells in rows:
        own = [cells[0], *(cell for cell in cells[1:2] if cell.lower() not in _NO_VALUE and not _NUMBER.match(cell))]
        if genes is None and _key(cells[0]) not in places:
            if len(names) == MOST_FACTORS:
                raise ValueError(f"{path} has over {MOST_FACTORS:,} genes; name the factors in tissues.factors")
            places[_key(cells[0])] = [len(names)]
            names.append([cells[0]])
            found.append([])
        for place in {place for key in map(_key, own) for place in places.get(key, ())}:
            earlier = next((row for row in found[place] if row[1][0] == cells[0]), None)
            if earlier is None:
                if (values := values + len(cells)) > MOST_VALUES:
                    raise ValueError(f"{path} has over {MOST_VALUES:,} values to read; give each tissue's median")
                found[place].append((line, cells))
                names[place] += [name for name in own if _key(name) not in map(_key, names[place])]
            elif earlier[1] != cells:
                raise ValueError(f"{path}, line {line}: {cells[0]!r} is also on line {earlier[0]}; keep one of them")
    if not any(found):
        example = f", such as {names[0][0]!r}" if names else ""
        raise ValueError(f"{path} has none of the genes{example}; give a row to each gene, with its id or symbol first")
    for asked, its_rows in zip(genes or (), found, strict=False):
        # A gene that is found by its id must not take in others that share its symbol.
        its_rows[:] = [row for row in its_rows if _key(row[1][0]) in map(_key, asked)] or its_rows
    if shared := [gene[0] for gene, its_rows in zip(names, found, strict=True) if len(its_rows) > 1]:
        log.warning("%s has several rows for %s: they are added up", path.name, first_few(shared, 10))
    return Expression(path, columns, list(names), found)


def _key(name: str) -> str:
    return without_version(name.upper().removesuffix("_PAR_Y"))  # one gene, on both X and Y


def _rows(path: Path) -> Iterator[Row]:
    """The header, then each gene's row, all of one width."""
    with open_table(path) as text:
        first = list(islice(text, _SAMPLED_LINES))
        table = [line for line in first if line.strip() and not line.startswith("#")]
        separator = next((each for each in "\t;," if 2 * sum(each in line for line in table) > len(table)), None)
        if separator is None:
            raise ValueError(f"{path} is not a table of expression; give a GCT, or UTF-8 text with tabs or commas")
        reader = csv.reader(chain(first, text), delimiter=separator, skipinitialspace=True, strict=True)
        rows = ((reader.line_num, cells) for row in reader if (cells := _trimmed(row)))
        leading = list(islice(rows, _SAMPLED_LINES))
        width = median_high([len(cells) for _, cells in leading if not cells[0].startswith("#")] or [0])
        start = next((index for index, (_, cells) in enumerate(leading) if _is_header(cells, width)), None)
        if start is None:
            raise ValueError(f"{path} has no header; add a line that names the gene column and each sample")
        line, header = leading[start]
        # Over numbers, a heading such as `gene` shows that it is the last column that has none.
        heads_genes = header[0] and _HEADING.fullmatch(header[0].strip("# "))
        seconds = (cells[1] for _, cells in leading[start + 1 :] if cells[1:])
        if len(header) < width and heads_genes and any(map(_NUMERAL.fullmatch, seconds)):
            raise ValueError(f"{path}, line {line}: the rows have more cells than the header; head every column")
        header = [""] * (width - len(header)) + header  # R heads no column of row names
        if is_garbled("".join(header)):
            raise ValueError(f"{path}, line {line}: the header is not UTF-8; save the file as UTF-8 text")
        if any(_NUMBER.fullmatch(cell) and "." in cell for cell in header):
            raise ValueError(f"{path}, line {line}: it holds values; add a header above it that names each sample")
        yield line, header
        count = 0
        for line, cells in chain(leading[start + 1 :], rows):
            if cells[0].startswith("#") or cells == header:
                continue
            if len(cells) > len(header):
                raise ValueError(f"{path}, line {line}: it has more cells than the header; quote any that hold a comma")
            if separator == ";":  # spreadsheets use it where the comma marks decimals
                cells = [cell.replace(",", ".") for cell in cells]
            count += 1
            yield line, cells + [""] * (len(header) - len(cells))
        if leading[0][1][0] == "#1.2" and (stated := leading[1][1][0]).isdecimal() and count < int(stated):
            raise ValueError(f"{path} has {count:,} genes, and its second line says {stated}; it is cut off or edited")


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_header(cells: list[str], width: int) -> bool:
    """Not a title, a comment or a GCT's dimensions."""
    is_comment = cells[0].startswith("#") and not _HEADING.fullmatch(cells[0].strip("# "))
    return len(cells) >= max(width - 1, 2) and not is_comment and not cells[0].isdecimal()
