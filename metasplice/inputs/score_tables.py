"""Another tool's scores, read a batch at a time, so that a table may be far larger than memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from metasplice.inputs.contigs import with_contig_keys
from metasplice.inputs.delimited import Spellings, find_header, polars_fault
from metasplice.inputs.site_files import LAST_POSITION, SITE_TYPES
from metasplice.inputs.text import open_text

_PLACE = {
    "chrom": ["chrom", "chr", "chromosome", "contig", "seqname", "seqnames"],
    "position": ["position", "pos"],
    "strand": ["strand"],
}
_LAYOUTS: tuple[Spellings, ...] = (
    _PLACE | {name: [name, f"{name}_score", f"{name}_prob", f"{name}_probability"] for name in SITE_TYPES},
    _PLACE | {"splice_type": ["splice_type", "site_type", "type"], "score": ["score", "probability", "prob"]},
)
_NEEDS = "the columns chrom, position and strand, then donor and acceptor, or else splice_type and score"
_NO_SCORE = ["", ".", "-", "na", "n/a", "#n/a", "nan", "none", "null"]
_LETTERS_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 1 << 17


class Convention(NamedTuple):
    """How a table counts positions, which base stands for a site, and whether its scores are probabilities."""

    first_position: Literal[0, 1] = 1
    site_base: Literal["exon", "intron"] = "exon"
    scale: Literal["probability", "rank"] = "probability"

    def shift(self, is_minus: bool, is_acceptor: bool) -> int:
        """What to add to one of the table's positions to give the 1-based position of the site's exon base."""
        intron_lies_after = is_minus == is_acceptor
        return 1 - self.first_position + (self.site_base == "intron") * (-1 if intron_lies_after else 1)


def read_scores(path: Path, convention: Convention) -> Iterator[pl.DataFrame]:
    """Batches of chrom (style-free), strand, position0 (the exon's base), is_acceptor and score."""
    is_parquet = path.suffix.lower() == ".parquet"
    shifts = pl.Series([convention.shift(minus, acceptor) for minus in (False, True) for acceptor in (False, True)])
    try:
        for batch in _parquet_batches(path) if is_parquet else _text_batches(path):
            table = _checked(batch, f"{path}, {'row' if is_parquet else 'line'}", convention)
            kind = 2 * (table["strand"] == "-").to_numpy() + table["is_acceptor"].to_numpy()
            moved = table["position"] - 1 + shifts.gather(kind)
            yield with_contig_keys(table.select("chrom", "strand", "is_acceptor", "score", position0=moved))
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} cannot be read as a table of scores: {polars_fault(error)}") from error


def _parquet_batches(path: Path) -> Iterator[pl.DataFrame]:
    table = pl.scan_parquet(path, glob=False)
    headings = {name.lower(): name for name in table.collect_schema()}
    for layout in _LAYOUTS:
        found = {name: [headings[each] for each in spellings if each in headings] for name, spellings in layout.items()}
        if all(found.values()):
            chosen = table.select(**{name: pl.col(own[0]) for name, own in found.items()})
            yield from chosen.with_row_index("line", 1).collect_batches(chunk_size=_ROWS_AT_ONCE)
            return
    raise ValueError(f"{path} needs {_NEEDS}")


def _text_batches(path: Path) -> Iterator[pl.DataFrame]:
    for layout in _LAYOUTS:
        if header := find_header(path, layout):
            break
    else:
        raise ValueError(f"{path} has no header with {_NEEDS}; separate them by tabs or commas")
    # A heading above each batch fixes the number of columns, whatever the batch's first line is.
    heading = header.separator.join(f"_{at}" for at in range(len(header.names))) + header.line_end
    with open_text(path) as text:
        for _ in range(line := header.line):
            text.readline()
        while lines := text.read(_LETTERS_AT_ONCE) + text.readline():
            table = pl.read_csv(
                (heading + lines).encode(errors="replace"),
                separator=header.separator,
                eol_char=header.line_end,
                infer_schema=False,
            )
            cells = {name: pl.nth(header.names.index(name)).str.strip_chars().fill_null("") for name in layout}
            is_comment = pl.first().str.starts_with("#").fill_null(False)
            batch = table.select(**cells, line=pl.row_index().cast(pl.Int64) + line + 1, comment=is_comment)
            batch = batch.filter(pl.any_horizontal(pl.col(list(layout)) != ""), comment=False)
            if batch["strand"].str.len_bytes().max() != 1:  # files that were joined repeat their header
                batch = batch.filter(pl.col("strand").str.to_lowercase() != "strand")
            if header.separator == ";":  # as spreadsheets save where the comma is the decimal mark
                batch = batch.with_columns(
                    pl.col({*layout} & {*SITE_TYPES, "score"}).str.replace(",", ".", literal=True)
                )
            line += table.height
            yield batch


def _checked(batch: pl.DataFrame, where: str, convention: Convention) -> pl.DataFrame:
    """A row for each score that the batch gives, once all of its cells are seen to be what their columns need."""

    def require(holds: pl.Series, name: str, remedy: str) -> None:
        for row in holds.fill_null(False).not_().arg_true().head(1):
            raise ValueError(f"{where} {batch[row, 'line']}: the {name} is {batch[row, name]!r}; it must be {remedy}")

    chrom, strand = batch["chrom"].cast(pl.String), batch["strand"].cast(pl.String)
    position = batch["position"].cast(pl.Float64, strict=False)  # spreadsheets and pandas write 12.0
    require(chrom != "", "chrom", "a contig's name")
    require((position % 1 == 0) & position.is_between(0, LAST_POSITION), "position", "a whole number from 0 up")
    require(strand.is_in(["+", "-"]), "strand", "+ or -")
    places = pl.DataFrame([chrom, strand, position.cast(pl.Int64)])
    kinds: dict[str, bool | pl.Series] = {"donor": False, "acceptor": True}
    if "splice_type" in batch:
        types = batch["splice_type"].cast(pl.String).str.to_lowercase()
        require(types.is_in(SITE_TYPES), "splice_type", "donor or acceptor")
        kinds = {"score": types == "acceptor"}
    tables = []
    for name, is_acceptor in kinds.items():
        score = batch[name].cast(pl.Float64, strict=False).fill_nan(None)
        if batch[name].dtype == pl.String and score.has_nulls():
            require(
                score.is_not_null() | batch[name].fill_null("").str.to_lowercase().is_in(_NO_SCORE),
                name,
                "a number, or empty",
            )
        if convention.scale == "probability":
            require(score.is_between(0, 1) | score.is_null(), name, "from 0 to 1, unless you set `scale: rank`")
        tables.append(places.with_columns(is_acceptor=is_acceptor, score=score).drop_nulls("score"))
    return pl.concat(tables)
