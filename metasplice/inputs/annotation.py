"""An annotation's splice sites and gene spans, from GTF, GFF3 or a site table."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice import _core
from metasplice.inputs.site_files import DETAIL_COLUMNS, SITE_COLUMNS, check_sites, read_site_file

STRANDS = pl.Series("strand", ["+", "-", None])
SPLICE_TYPES = pl.Series("splice_type", ["acceptor", "donor"])


#: With fewer, starting threads or a Polars scan takes longer than the work itself.
_FEW_ROWS = 20_000
_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*G\d+)\.\d+(_\d+)?")
_SOURCES = {"manual": ("havana", "bestrefseq", "curated"), "automatic": ("ensembl", "gnomon", "stringtie")}


def _curation(source: str) -> str | None:
    """Whether a person or a pipeline made a transcript. One that both made counts as manual."""
    return next((kind for kind, names in _SOURCES.items() if any(name in source.lower() for name in names)), None)


# What the text of each field means, and the type of that meaning.
_DETAILS: dict[str, tuple[Callable[[str], object], pl.DataType]] = {
    "source": (_curation, DETAIL_COLUMNS["curation"]),
    "level": ({"1": "manual", "2": "manual", "3": "automatic"}.get, DETAIL_COLUMNS["curation"]),
    "support_level": (lambda text: int(text[0]) if "1" <= text < "6" else None, DETAIL_COLUMNS["support_level"]),
}


@dataclass(frozen=True, eq=False)
class Annotation:
    """One file, read once. Contigs keep the file's own names.

    `sites` has the columns of `read_sites`, then `curation` and `support_level`. `transcripts` has spans, names and
    biotypes. `skipped` counts the pairs of neighbouring exons that gave no site, by reason.
    """

    sites: pl.DataFrame
    transcripts: pl.DataFrame
    skipped: dict[str, int]

    @classmethod
    def of_sites(cls, sites: pl.DataFrame) -> Annotation:
        """A table of sites has no transcript ends, so each gene spans its sites."""
        spans = sites.group_by("chrom", "strand", "gene_id", "gene_name").agg(
            start0=pl.col("position").min() - 1, end0=pl.col("position").max()
        )
        return cls(sites, spans, {})

    @property
    def genes(self) -> pl.DataFrame:
        """chrom, start0, end0, strand, gene_id, gene_name: each gene on a known strand, spanning its exons. Sorted."""
        return (
            self.transcripts.drop_nulls(["strand", "gene_id"])
            .group_by("chrom", "strand", "gene_id")
            .agg(pl.col("start0").min(), pl.col("end0").max(), pl.col("gene_name").cast(pl.String).min())
            .select("chrom", "start0", "end0", "strand", "gene_id", "gene_name")
            .cast({"chrom": pl.String, "start0": pl.Int64, "end0": pl.Int64, "strand": pl.String, "gene_id": pl.String})
            .sort("chrom", "start0", "end0", "strand", "gene_id")
        )


AnnotationLike = Annotation | pl.DataFrame | str | Path


def as_annotation(source: AnnotationLike) -> Annotation:
    """Read a path, or take a caller's own table of sites as an annotation once it is seen to be one."""
    if isinstance(source, str | Path):
        return read_annotation(source)
    return source if isinstance(source, Annotation) else Annotation.of_sites(check_sites(source, "the table, row"))


def without_version(gene_id: str) -> str:
    """ENSG1.4 gives ENSG1, and ENSG1.4_PAR_Y gives ENSG1_PAR_Y. Other ids stay whole: STRG.1 is not STRG.2."""
    return _ENSEMBL_VERSION.sub(r"\1", gene_id)


def without_versions(gene_ids: pl.Expr) -> pl.Expr:
    return gene_ids.str.replace(_ENSEMBL_VERSION.pattern, "${1}")


def read_annotation(path: str | Path) -> Annotation:
    """Read GTF, GFF3 or a site table; plain, gzip or bgzip. A file with no sites is an error."""
    sites = read_site_file(Path(path))
    annotation = _read_features(Path(path)) if sites is None else Annotation.of_sites(sites)
    if annotation.sites.is_empty():
        skipped = "".join(f"; {reason} exon pairs: {count}" for reason, count in annotation.skipped.items() if count)
        raise ValueError(
            f"{path} has no splice sites{skipped}. Give an annotation with `exon` lines, two or more to a transcript"
        )
    return annotation


def read_sites(path: str | Path) -> pl.DataFrame:
    """The splice_sites_enhanced table: a sorted row for each site of each transcript, at 1-based positions."""
    return read_annotation(path).sites.select(*SITE_COLUMNS)


def read_gene_spans(path: str | Path) -> pl.DataFrame:
    """chrom, start0, end0, strand, gene_id and gene_name of each gene, single-exon genes included."""
    return read_annotation(path).genes


def text_values(lines: bytes) -> pl.Series:
    """Strings that the Rust core sent as lines. An empty one is null."""
    if len(lines) < 16 * _FEW_ROWS:
        return pl.Series([line or None for line in lines.decode().split("\n")[:-1]], dtype=pl.String)
    return pl.read_lines(lines).to_series().replace("", None)


def _each[Part](function: Callable[[str], Part], names: Iterable[str], rows: int) -> list[Part]:
    if rows < _FEW_ROWS:
        return list(map(function, names))
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, names))


def _read_features(path: Path) -> Annotation:
    found = _core.read_annotation(path)
    transcripts = _transcripts(found["text"], found["transcripts"])
    found["text"].clear()  # before the site rows, which are the peak of memory
    return Annotation(_site_rows(transcripts, found["sites"], found["exon_ids"]), transcripts, found["skipped"])


def _transcripts(text: dict[str, tuple[bytes, NDArray[np.uint32]]], spans: dict[str, NDArray[Any]]) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        lines, codes = text[name]
        if name in SITE_COLUMNS:
            return text_values(lines).cast(SITE_COLUMNS[name]).gather(codes).alias(name)
        meaning, dtype = _DETAILS[name]
        return pl.Series(name, map(meaning, lines.decode().split("\n")), dtype).gather(codes)

    table = pl.DataFrame([*_each(column, text, len(spans["strand"])), STRANDS.gather(spans["strand"])])
    bounds = {name: spans[name] for name in ("start0", "end0")}
    return table.with_columns(curation=pl.coalesce("level", "source"), **bounds).drop("level", "source")


def _site_rows(transcripts: pl.DataFrame, sites: dict[str, NDArray[Any]], exon_ids: bytes) -> pl.DataFrame:
    dtypes = SITE_COLUMNS | DETAIL_COLUMNS
    inherited = [column for column in transcripts if column.name in dtypes and not column.is_null().all()]
    lookups = {"is_donor": [SPLICE_TYPES], "transcript": inherited}
    if len(sites["exon_id"]):
        lookups["exon_id"] = [text_values(exon_ids).alias("exon_id")]
    if np.array_equal(sites["exon_number"], sites["exon_rank"]):
        sites["exon_number"] = sites["exon_rank"]  # as it nearly always is, and one buffer then serves both
    own = {name: sites[name] for name in ("position", "exon_number", "exon_rank")}
    table = pl.DataFrame(own).with_columns(start="position", end="position")

    def spread(rows: str) -> pl.DataFrame:
        # Indexing a table, unlike a series, does not copy the indices.
        return pl.DataFrame(lookups[rows])[pl.Series(sites.pop(rows).astype(np.uint32, copy=False))]

    table = reduce(pl.DataFrame.hstack, _each(spread, lookups, table.height), table)
    # A column of one repeated null takes no memory.
    return table.select(name if name in table else pl.lit(None, dtype).alias(name) for name, dtype in dtypes.items())
