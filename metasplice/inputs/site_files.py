"""Site tables as files: splice_sites_enhanced.tsv, its older spelling, and Parquet."""

from pathlib import Path

import polars as pl

from metasplice.inputs.delimited import Header, find_header

# Names repeat on millions of rows. As categories they take a quarter of the memory and compare as integers.
SITE_COLUMNS: dict[str, pl.DataType] = {
    "chrom": pl.String(),
    "start": pl.Int64(),
    "end": pl.Int64(),
    "position": pl.Int64(),
    "strand": pl.String(),
    "splice_type": pl.String(),
    "gene_id": pl.Categorical(),
    "transcript_id": pl.Categorical(),
    "gene_name": pl.Categorical(),
    "gene_biotype": pl.Categorical(),
    "transcript_biotype": pl.Categorical(),
    "exon_id": pl.String(),
    "exon_number": pl.Int32(),
    "exon_rank": pl.Int32(),
}
DETAIL_COLUMNS: dict[str, pl.DataType] = {"curation": pl.Enum(["manual", "automatic"]), "support_level": pl.Int8()}
SITE_KEY = ["chrom", "position", "strand", "splice_type"]
LAST_POSITION = 2**32 - 1

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA = r"'*(?:[=@]|[+\-].)"

_NEEDED = {name: [name] for name in SITE_KEY} | {"splice_type": ["splice_type", "site_type"]}


def read_site_file(path: Path) -> pl.DataFrame | None:
    """The file's sites, checked and sorted, or None if it is not a table of sites."""
    try:
        if path.suffix.lower() == ".parquet":
            table = pl.read_parquet(path, glob=False).with_columns(pl.row_index("line") + 1)
            if "splice_type" not in table.columns:
                table = table.rename({"site_type": "splice_type"})
            return _checked(table, f"{path}, row")
        header = find_header(path, _NEEDED)
        return _checked(_read_text(path, header), f"{path}, line") if header else None
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"{path} cannot be read as a table with {', '.join(SITE_KEY)}: {reason}") from error


def _read_text(path: Path, header: Header) -> pl.DataFrame:
    known = SITE_COLUMNS | DETAIL_COLUMNS
    names = [
        name if name in known and header.names.index(name) == at else f"_{at}" for at, name in enumerate(header.names)
    ]
    table = pl.read_csv(
        path,
        separator=header.separator,
        skip_lines=header.line - 1,
        new_columns=names,
        infer_schema=False,
        raise_if_empty=False,
        glob=False,
    )
    cells = pl.col(name for name in names if name in known)
    return (
        table.select(cells.str.strip_chars().str.replace(f"^'({FORMULA})", "$1").replace("", None))
        .with_columns(pl.row_index("line") + header.line + 1)
        .filter(pl.any_horizontal(cells.is_not_null()), ~pl.first().str.starts_with("#").fill_null(False))
    )


def _checked(table: pl.DataFrame, where: str) -> pl.DataFrame:
    number = pl.col("position").cast(pl.Float64, strict=False)
    strand, splice_type = pl.col("strand").cast(pl.String), pl.col("splice_type").cast(pl.String).str.to_lowercase()
    rules = {
        "chrom": (pl.col("chrom").is_not_null(), "a contig's name"),
        "position": (number.is_between(1, LAST_POSITION) & (number % 1 == 0), f"a whole number, 1 to {LAST_POSITION}"),
        "strand": (strand.is_in(["+", "-"]), "+ or -"),
        "splice_type": (splice_type.is_in(["donor", "acceptor"]), "donor or acceptor"),
    }
    for name, (holds, remedy) in rules.items():
        for line, value in table.lazy().filter(~holds.fill_null(False)).select("line", name).head(1).collect().rows():
            raise ValueError(f"{where} {line}: the {name} is {value or ''!r}; it must be {remedy}")
    table = table.with_columns(splice_type, start=number, end=number, position=number)

    def typed(name: str, dtype: pl.DataType) -> pl.Expr:
        column = pl.col(name) if name in table.columns else pl.lit(None).alias(name)
        return column.cast(pl.Float64 if dtype.is_integer() else pl.String, strict=False).cast(dtype, strict=False)

    columns = (typed(name, dtype) for name, dtype in (SITE_COLUMNS | DETAIL_COLUMNS).items())
    return table.select(columns).sort(SITE_KEY, maintain_order=True)
