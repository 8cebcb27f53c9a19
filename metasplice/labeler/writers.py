"""Tables as TSV, CSV or Parquet."""

from pathlib import Path

import polars as pl
import polars.selectors as cs

from metasplice.inputs.site_files import FORMULA
from metasplice.storage import atomic

_TABLE_ENDINGS = (".tsv", ".tsv.gz", ".csv", ".csv.gz", ".parquet")


def check_ending(path: Path, endings: tuple[str, ...] = _TABLE_ENDINGS) -> None:
    if not path.name.lower().endswith(endings):
        raise ValueError(f"the name {path} does not say which format to write; end it in {', '.join(endings)}")


def write_table(table: pl.DataFrame, path: str | Path) -> None:
    """Write in the format that the name ends in. Text that a spreadsheet would run as a formula gets an apostrophe."""
    path = Path(path)
    check_ending(path)
    name = path.name.lower()
    with atomic(path) as draft:
        if name.endswith(".parquet"):
            table.write_parquet(draft)
            return
        text = (cs.string() | cs.categorical()).cast(pl.String)
        table.lazy().with_columns(text.str.replace(f"^({FORMULA})", "'$1")).sink_csv(
            draft,
            separator="," if name.removesuffix(".gz").endswith(".csv") else "\t",
            compression="gzip" if name.endswith(".gz") else "uncompressed",
            check_extension=False,
        )
