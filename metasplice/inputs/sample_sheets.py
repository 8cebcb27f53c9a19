"""Which tissue each sample is from: sheets that list a file for each sample, and attribute files for matrices."""

import posixpath
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from metasplice.inputs.delimited import find_header, read_rows

_MISSING = ("", "NA", "#N/A")  # as R and spreadsheets write an empty cell
_SHEET = {"sample": ["sample"], "tissue": ["tissue"], "path": ["path"]}


class Sample(NamedTuple):
    name: str
    tissue: str
    path: str
    line: int


def is_sample_sheet(path: Path) -> bool:
    return find_header(path, _SHEET) is not None


def read_sample_sheet(path: Path) -> list[Sample]:
    """The rows in order, with paths as written, but for Windows' backslashes."""
    samples = []
    seen: dict[tuple[str, str], int] = {}
    for line, cells in read_rows(path, _SHEET):
        cells["path"] = cells["path"].replace("\\", "/")
        for column, value in cells.items():
            if not value:
                raise ValueError(f"{path}, line {line}: the {column} is empty; fill it in or delete the row")
            key = posixpath.normpath(value) if column == "path" else value
            if column != "tissue" and (first := seen.setdefault((column, key), line)) != line:
                raise ValueError(f"{path}, line {line}: the {column} {value!r} is also on line {first}; list it once")
        samples.append(Sample(cells["sample"], _composed(cells["tissue"]), cells["path"], line))
    if not samples:
        raise ValueError(f"{path} lists no samples; add a row with the sample, tissue and path of each")
    _check_spellings(path, [(sample.line, sample.tissue) for sample in samples])
    return samples


def read_tissues(path: Path, *, by_rail_id: bool = False) -> dict[str, str]:
    """Each sample's tissue, from GTEx's or recount3's attributes, or from `sample` and `tissue` columns."""
    needed = {"sample": ["rail_id", "sample"] if by_rail_id else ["sampid", "sample"], "tissue": ["smtsd", "tissue"]}
    tissues: dict[str, str] = {}
    rows = [
        (line, cells["sample"], _composed(cells["tissue"]))
        for line, cells in read_rows(path, needed)
        if cells["sample"] and cells["tissue"] not in _MISSING
    ]
    for line, sample, tissue in rows:
        if tissues.setdefault(sample, tissue) != tissue:
            raise ValueError(f"{path}, line {line}: {sample!r} is in {tissue!r} and {tissues[sample]!r}; keep one")
        if by_rail_id and not (sample.isdecimal() and len(sample) < 10):
            raise ValueError(f"{path}, line {line}: the sample is {sample!r}; Snaptron knows samples by their rail_id")
    _check_spellings(path, [(line, tissue) for line, _, tissue in rows])
    return tissues


def _composed(tissue: str) -> str:
    """macOS may store an accent as a letter of its own."""
    return unicodedata.normalize("NFC", tissue)


def _check_spellings(path: Path, tissues: list[tuple[int, str]]) -> None:
    """`Liver` beside `liver` would split one tissue's reads in two."""
    spellings: dict[str, str] = {}
    for line, tissue in tissues:
        # Signs stay, since CD4+ is not CD4-. Every kind of dash is the same sign.
        plain = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", tissue).casefold())
        words = re.findall(r"[^\W_]+|[+-]", plain)
        if (first := spellings.setdefault(" ".join(words), tissue)) != tissue:
            raise ValueError(f"{path}, line {line}: the tissue {tissue!r} is also spelled {first!r}; use one spelling")
