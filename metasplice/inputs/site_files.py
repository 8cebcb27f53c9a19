"""Site tables as files: splice_sites_enhanced.tsv, its older spelling, and Parquet."""

from pathlib import Path

import polars as pl

from metasplice.inputs.delimited import Header, find_header, polars_fault
from metasplice.inputs.text import read_bytes

# A gene's names repeat on hundreds of rows. As categories they take a quarter of the memory.
SITE_COLUMNS: dict[str, pl.DataType] = {
    "chrom": pl.String(),
    "start": pl.Int64(),
    "end": pl.Int64(),
    "position": pl.Int64(),
    "strand": pl.String(),
    "splice_type": pl.String(),
    "gene_id": pl.Categorical(),
    "transcript_id": pl.String(),
    "gene_name": pl.Categorical(),
    "gene_biotype": pl.Categorical(),
    "transcript_biotype": pl.Categorical(),
    "exon_id": pl.String(),
    "exon_number": pl.Int32(),
    "exon_rank": pl.Int32(),
}
DETAIL_COLUMNS: dict[str, pl.DataType] = {"curation": pl.Enum(["manual", "automatic"]), "support_level": pl.Int8()}
SITE_TYPES = ("donor", "acceptor")
SITE_KEY = ["chrom", "position", "strand", "splice_type"]
LAST_POSITION = 2**32 - 1

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA = r"'*(?:[=@]|[+\-].)"

_NEEDED = {name: [name] for name in SITE_KEY} | {"splice_type": ["splice_type", "site_type"]}
# These tell a site table that lacks a column from a GTF.
_SIGNS = {"place": ["position", "chrom"], "kind": ["splice_type", "site_type", "gene_id"]}


def read_site_file(path: Path) -> pl.DataFrame | None:
    """The file's sites, checked and sorted, or None if it is not a table of sites."""
    try:
        if path.suffix.lower() == ".parquet":
            table = check_sites(pl.read_parquet(path, glob=False), f"{path}, row")
        elif header := find_header(path, _NEEDED):
            table = check_sites(*_read_text(path, header))
        elif header := find_header(path, _SIGNS):
            raise ValueError(
                f"{path}, line {header.line}: a table of sites needs {', '.join(SITE_KEY)}; add what it lacks"
            )
        else:
            return None
        return table.sort(SITE_KEY, maintain_order=True)
    except pl.exceptions.PolarsError as error:
        reason = polars_fault(error)
        raise ValueError(f"{path} cannot be read as a table with {', '.join(SITE_KEY)}: {reason}") from error
    except OSError as error:
        if error.errno or isinstance(error, FileNotFoundError):
            raise
        # Polars reports a damaged file with no errno and no file name.
        raise ValueError(f"{path} is cut off or damaged ({error}); write or fetch it again") from error


def _read_text(path: Path, header: Header) -> tuple[pl.DataFrame, str, pl.Series]:
    known = SITE_COLUMNS | DETAIL_COLUMNS
    names = [
        name if name in known and header.names.index(name) == at else f"_{at}" for at, name in enumerate(header.names)
    ]
    table = pl.read_csv(
        read_bytes(path),
        separator=header.separator,
        eol_char=header.line_end,
        skip_lines=header.line - 1,
        new_columns=names,
        infer_schema=False,
        raise_if_empty=False,
    )
    cells = pl.col(name for name in names if name in known)
    table = (
        table.select(cells.str.strip_chars().str.replace(f"^'({FORMULA})", "$1").replace("", None))
        .with_columns(pl.row_index("line") + header.line + 1)
        .filter(pl.any_horizontal(cells.is_not_null()), ~pl.first().str.starts_with("#").fill_null(False))
        .filter(pl.col("strand").ne_missing("strand"))  # files that were joined repeat their header
    )
    return table, f"{path}, line", table["line"]


def check_sites(table: pl.DataFrame, where: str, lines: pl.Series | None = None) -> pl.DataFrame:
    """The table with every column of a site table, in its type. Errors name `where`, then the line or else the row."""
    if "splice_type" not in table:
        table = table.rename({"site_type": "splice_type"}, strict=False)
    if missing := [name for name in SITE_KEY if name not in table]:
        raise ValueError(f"{where} 1: there is no {missing[0]}; a table of sites has {', '.join(SITE_KEY)}")

    def typed(name: str, dtype: pl.DataType) -> pl.Expr:
        column = pl.col(name) if name in table else pl.lit(None, dtype).alias(name)
        if table.schema.get(name, dtype) == dtype:
            return column
        if not dtype.is_integer():
            return column.cast(pl.String).cast(dtype, strict=False)
        number = column.cast(pl.Float64, strict=False)  # spreadsheets and pandas write 12.0
        return pl.when(number % 1 == 0).then(number.cast(dtype, strict=False))

    sites = table.select(typed(name, dtype) for name, dtype in (SITE_COLUMNS | DETAIL_COLUMNS).items())
    types = pl.col("splice_type").is_in(SITE_TYPES)
    if not sites.select(types.all()).item():
        sites = sites.with_columns(pl.col("splice_type").str.to_lowercase())
    rules = {
        "chrom": (pl.col("chrom").is_not_null(), "a contig's name"),
        "position": (pl.col("position").is_between(1, LAST_POSITION), f"a whole number from 1 to {LAST_POSITION}"),
        "strand": (pl.col("strand").is_in(["+", "-"]), "+ or -"),
        "splice_type": (types, "donor or acceptor"),
    }
    for name, (holds, remedy) in rules.items():
        for row in sites.select(holds.fill_null(False).not_().arg_true().head(1)).to_series():
            line, value = row + 1 if lines is None else lines[row], table[row, name]
            raise ValueError(f"{where} {line}: the {name} is {'' if value is None else value!r}; it must be {remedy}")
    return sites.with_columns(start="position", end="position")
