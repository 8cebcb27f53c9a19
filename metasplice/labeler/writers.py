"""Tables as TSV, CSV or Parquet."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from metasplice.inputs.site_files import FORMULA
from metasplice.storage import atomic

TABLE_ENDINGS = (".tsv", ".tsv.gz", ".csv", ".csv.gz", ".parquet")


def check_ending(path: Path, endings: tuple[str, ...] = TABLE_ENDINGS) -> None:
    if not path.name.lower().endswith(endings):
        raise ValueError(f"the name {path} does not say which format to write; end it in {', '.join(endings)}")


def write_table(table: pl.DataFrame, path: str | Path) -> None:
    """Write in the format that the name ends in. Text that a spreadsheet would run as a formula gets an apostrophe."""
    path = Path(path)
    check_ending(path)
    with atomic(path) as draft:
        if _is_parquet(path):
            table.write_parquet(draft)
        else:
            _write_text(table, draft, path.name.lower())


def write_tables(tables: Iterable[pl.DataFrame], path: Path) -> None:
    """As `write_table` for the rows of one or more tables, of which only one is in memory at a time."""
    check_ending(path)
    with atomic(path) as draft:
        if _is_parquet(path):  # it cannot be appended to
            pl.scan_parquet(write_parts(tables, draft.with_suffix(".parts")), glob=False).sink_parquet(draft)
            return
        with draft.open("wb", buffering=0) as file:
            for index, table in enumerate(tables):
                _write_text(table, file, path.name.lower(), header=index == 0)


def write_parts(tables: Iterable[pl.DataFrame], folder: Path) -> list[Path]:
    """A Parquet file for each table, named so that they sort in order."""
    folder.mkdir(exist_ok=True)
    parts = []
    for index, table in enumerate(tables):
        parts.append(folder / f"{index:09}.parquet")
        table.write_parquet(parts[-1])
    return parts


def _is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(".parquet")


def _write_text(table: pl.DataFrame, target: Path | BinaryIO, name: str, header: bool = True) -> None:
    text = (cs.string() | cs.categorical()).cast(pl.String)
    headings = {name: f"'{name}" for name in table.columns if re.match(FORMULA, name)}
    table.lazy().with_columns(text.str.replace(f"^({FORMULA})", "'$1")).rename(headings).sink_csv(
        target,
        include_header=header,
        separator="," if name.removesuffix(".gz").endswith(".csv") else "\t",
        compression="gzip" if name.endswith(".gz") else "uncompressed",
        check_extension=False,
    )
