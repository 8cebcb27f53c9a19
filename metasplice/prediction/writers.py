"""Predicted sites as a table, BED or bigWig, written part by part so that memory stays flat."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl

from metasplice.inputs.site_files import SITE_TYPES
from metasplice.labeler.browser import (
    BED_HEADER,
    STRAND_WORDS,
    add_to_bigwig,
    bigwigs_named,
    new_bigwigs,
    tier_names,
    write_bed_rows,
)
from metasplice.labeler.writers import TABLE_ENDINGS, check_ending, write_parts, write_tables
from metasplice.storage import atomic, scratch_beside

BASE_PREFIX = "base_"
_BIGWIG_ENDINGS = (".bw", ".bigwig")
ENDINGS = (*TABLE_ENDINGS, ".bed", *_BIGWIG_ENDINGS)
#: libBigWig builds zoom levels in memory, at about 10 bytes a value, so larger files go without them.
_MOST_ZOOMED_ROWS = 20_000_000
PICTURE_ENDINGS = (".png", ".svg", ".pdf")


def best_scores(columns: Iterable[str]) -> dict[str, pl.Expr]:
    """For donors and for acceptors, the highest of the scores other than the base model's own beside them."""
    own = [name for name in columns if name not in [BASE_PREFIX + kind for kind in SITE_TYPES]]
    return {kind: pl.max_horizontal(name for name in own if name.endswith(kind)) for kind in SITE_TYPES}


def files_named(out: Path) -> list[Path]:
    """`out`, and the files that are there already under the names for which it stands."""
    return [out, *(bigwigs_named(out.with_suffix(""), out.suffix) if out.suffix.lower() in _BIGWIG_ENDINGS else ())]


def write_sites(tables: Iterable[pl.DataFrame], out: Path, lengths: Mapping[str, int]) -> tuple[int, list[Path]]:
    """Write one or more tables in order, each sorted and of one contig. Returns the row count and the files."""
    check_ending(out, ENDINGS)
    rows, files = 0, [out]

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for table in tables:
            rows += table.height
            yield table

    if out.suffix.lower() in _BIGWIG_ENDINGS:
        files = _write_bigwigs(counted(), out, lengths)
    elif out.suffix.lower() == ".bed":
        with atomic(out) as draft, draft.open("wb") as file:
            file.write(BED_HEADER)
            for table in counted():
                write_bed_rows(_as_features(table), file)
    else:
        write_tables(counted(), out)
    return rows, files


def _as_features(table: pl.DataFrame) -> pl.DataFrame:
    """BED has no room for a second score, so the name carries it: donor_tier1:base=0.031."""
    scores = best_scores(table.columns)
    if "status" not in table:
        kind = pl.when(scores["donor"] >= scores["acceptor"]).then(pl.lit("donor")).otherwise(pl.lit("acceptor"))
        table = table.with_columns(splice_type=kind, status=pl.lit(None, pl.String), tier=pl.lit(None, pl.Int8))
    is_donor = pl.col("splice_type") == "donor"
    status = pl.when(pl.col("tier").is_null()).then("status").otherwise(tier_names())
    name = pl.concat_str("splice_type", status, separator="_", ignore_nulls=True)
    if f"{BASE_PREFIX}donor" in table:
        base = pl.when(is_donor).then(f"{BASE_PREFIX}donor").otherwise(f"{BASE_PREFIX}acceptor")
        name = pl.format("{}:base={}", name, base.cast(pl.Float64).round(3))
    return table.with_columns(name=name, weight=pl.when(is_donor).then(scores["donor"]).otherwise(scores["acceptor"]))


def _write_bigwigs(tables: Iterator[pl.DataFrame], out: Path, lengths: Mapping[str, int]) -> list[Path]:
    """A bigWig holds one value and no strand, so x.bw stands for x.donor.plus.bw and its like."""
    with scratch_beside(out) as scratch:
        parts = write_parts(tables, scratch)
        sites = pl.scan_parquet(parts, glob=False)
        zoomed = sites.select(pl.len()).collect().item() <= _MOST_ZOOMED_ROWS
        paths = {
            (column, strand): out.with_suffix(f".{column}.{word}{out.suffix}")
            for column in sites.collect_schema()
            if column.endswith(SITE_TYPES)
            for strand, word in STRAND_WORDS.items()
        }
        with new_bigwigs(paths.values(), sorted(lengths.items()), zoomed) as files:
            for part in parts:
                table = pl.read_parquet(part, glob=False)
                for (chrom, strand), rows in table.partition_by("chrom", "strand", as_dict=True).items():
                    for column in (column for column, own in paths if own == strand):
                        add_to_bigwig(files[paths[column, strand]], chrom, rows["position"], rows[column])
    return list(paths.values())
