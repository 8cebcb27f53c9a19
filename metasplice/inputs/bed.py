"""BED files of regions and of peaks."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from metasplice.inputs.contigs import contig_key, with_contig_keys
from metasplice.inputs.text import open_text

_HEADER = r"^(#|(track|browser)(\s|$)|(?i:chr(om(osome)?)?|seqnames?)[\s\"]+(?i:(chrom)?start))"
_SPREADSHEET_ROW = re.compile(r'(?:^|[\r\n])"?\w[^\s,;]*([,;])"?\d')
# pandas writes 12.0 and R writes 1e+05, both exactly. A spreadsheet's 1.2E+06 is rounded.
_EXACT_NUMBER = r"^(\d+\.0|\d(\.\d+)?e\+\d+)$"


def read_bed(path: Path, **further: int) -> pl.DataFrame:
    """Columns line, chrom, start0, end0 and strand, which is "." where the file gives none.

    `further` names other columns to give as text, by their 0-based places.
    """
    with open_text(path) as text:
        content = text.read()
    lines = pl.DataFrame({"text": content.encode(errors="replace").splitlines()}, {"text": pl.Binary})
    lines = lines.cast(pl.String).with_row_index("line", offset=1)
    line = pl.col("text")
    if "\t" not in content and (row := _SPREADSHEET_ROW.search(content)):
        lines = lines.with_columns((line + row[1]).str.replace_all(f'("[^"]*"|[^"{row[1]}]*){row[1]}', "$1\t"))
    # Tabs, where a line has them, let a name hold spaces.
    fields = pl.when(line.str.contains("\t")).then(line.str.split("\t")).otherwise(line.str.extract_all(r"\S+"))

    def field(index: int) -> pl.Expr:
        return pl.col("fields").list.get(index, null_on_oob=True).str.strip_chars(' "\xa0')

    table = (
        lines.filter(line.str.strip_chars() != "", ~line.str.strip_chars(' "').str.contains(_HEADER))
        .with_columns(fields=fields)
        .select(
            "line",
            "text",
            chrom=field(0),
            start0=field(1),
            end0=field(2),
            strand=field(5).fill_null(".").replace(["", "*"], "."),
            early_strand=field(3).is_in(["+", "-"]) | field(4).is_in(["+", "-"]),
            **{name: field(index) for name, index in further.items()},
        )
    )
    table = table.with_columns(_whole(table["start0"]), _whole(table["end0"]))
    rules = {
        "expected a contig, then a start and an end in plain digits, separated by tabs": pl.col(
            "start0", "end0"
        ).is_null(),
        "the contig is empty": pl.col("chrom") == "",
        "the start must be 0 or more, and below the end": ~pl.col("start0").is_between(0, "end0", closed="left"),
        "the strand, in column 6, must be +, - or .": ~pl.col("strand").is_in(["+", "-", "."]),
        "the strand belongs in column 6, after a name and a score": pl.col("early_strand") & (pl.col("strand") == "."),
    }
    for rule, broken in rules.items():
        for number, content in table.filter(pl.any_horizontal(broken)).select("line", "text").head(1).rows():
            raise ValueError(f"{path}, line {number}: {rule}: {content[:80]!r}")
    return table.drop("text", "early_strand")


def _whole(cells: pl.Series) -> pl.Series:
    """Null where a cell is not exactly a whole number."""
    numbers = cells.cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        return numbers
    written = cells.cast(pl.Float64, strict=False)
    is_exact = (cells.str.contains(_EXACT_NUMBER) & (written % 1 == 0)).fill_null(False)
    return written.cast(pl.Int64, strict=False).zip_with(is_exact, numbers)


def read_peaks(path: Path, genome: str, contig_lengths: Mapping[str, int]) -> pl.DataFrame:
    """As `read_bed`, but only on the given contigs of the genome named `genome`, and with their style-free names."""
    peaks, lengths = read_bed(path), {contig_key(name): length for name, length in contig_lengths.items()}
    peaks = with_contig_keys(peaks).filter(pl.col("chrom").is_in(list(lengths)))
    for line in peaks.filter(pl.col("end0") > pl.col("chrom").replace_strict(lengths))["line"].head(1):
        raise ValueError(
            f"{path}, line {line}: it ends past its contig in {genome}; they are of different genome builds"
        )
    return peaks
