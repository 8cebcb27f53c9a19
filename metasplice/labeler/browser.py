"""Sites as BED and bigWig, for a genome browser."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from metasplice.inputs.contigs import by_key
from metasplice.labeler.site_table import CURATED_ONLY, SiteTable
from metasplice.labeler.weights import Weighting, as_weighting
from metasplice.storage import atomic

BED_HEADER = b'track name="splice sites" itemRgb=On\n'
STRAND_WORDS = {"+": "plus", "-": "minus"}

_BIGWIG_END = bytes.fromhex("26fc8f88")
# Each tier's name and colour. The colours stay apart for colour-blind readers.
_TIERS = {
    0: ("tier0", "0,114,178"),
    1: ("tier1", "0,158,115"),
    2: ("tier2", "230,159,0"),
    CURATED_ONLY: ("curated_only", "204,121,167"),
    None: ("unannotated", "153,153,153"),
}


def _named(table: SiteTable, weighting: str | Weighting, lengths: Mapping[str, int] | None) -> pl.DataFrame:
    """The sites with a weight, on contigs named as in `lengths`, or else as in the annotations."""
    sites = table.sites.with_columns(weight=as_weighting(weighting)(table))
    if lengths is None:
        return sites.with_columns(pl.col("chrom").replace(table.contig_names))
    sites = sites.with_columns(pl.col("chrom").replace_strict(by_key(lengths), default=None)).drop_nulls("chrom")
    if sites.is_empty():
        raise ValueError("the genome has no contig of the site table; check that they are of one species")
    beyond = sites.filter(pl.col("position") > pl.col("chrom").replace_strict(dict(lengths)))
    for chrom, position in beyond.select("chrom", "position").head(1).rows():
        raise ValueError(f"the site at {chrom}:{position} is past the contig's end; check the genome build")
    return sites


def write_bed(
    table: SiteTable, path: str | Path, weighting: str | Weighting = "tier", lengths: Mapping[str, int] | None = None
) -> None:
    """BED9 with one base for each site: named by type and tier, coloured by tier, and scored 1000 × its weight."""
    sites = _named(table, weighting, lengths).sort("chrom", maintain_order=True)
    with atomic(Path(path)) as draft, draft.open("wb") as file:
        file.write(BED_HEADER)
        write_bed_rows(sites.with_columns(name=pl.concat_str("splice_type", tier_names(), separator="_")), file)


def tier_names() -> pl.Expr:
    return pl.col("tier").replace_strict({tier: name for tier, (name, _) in _TIERS.items()})


def write_bed_rows(sites: pl.DataFrame, file: BinaryIO) -> None:
    """From the columns chrom, position, strand, name, weight (0 to 1) and tier."""
    start0, end0 = pl.col("position") - 1, pl.col("position")
    sites.select(
        "chrom",
        start0=start0,
        end0=end0,
        name="name",
        score=(pl.col("weight") * 1000).round().clip(0, 1000).cast(pl.Int32),
        strand="strand",
        thick_start0=start0,
        thick_end0=end0,
        colour=pl.col("tier").replace_strict({tier: colour for tier, (_, colour) in _TIERS.items()}),
    ).write_csv(file, separator="\t", include_header=False, quote_style="never")


def write_bigwigs(
    table: SiteTable, prefix: str | Path, weighting: str | Weighting = "tier", lengths: Mapping[str, int] | None = None
) -> list[Path]:
    """Write PREFIX.VALUE.STRAND.bw: `weight` at annotated sites and `psi` at measured ones, on `plus` and on `minus`.

    A bigWig has no strands, hence the pairs. Without `lengths`, each contig ends at its last site.
    """
    sites = _named(table, weighting, lengths)
    last_sites = dict(sites.group_by("chrom").agg(pl.col("position").max()).sort("chrom").rows())
    header = [(chrom, lengths[chrom] if lengths else last) for chrom, last in last_sites.items()]
    tracks = {"weight": pl.when(pl.col("tier").is_not_null()).then("weight"), "psi": pl.col("junction_psi")}
    filled = {}
    for name, value in tracks.items():
        for strand, word in STRAND_WORDS.items():
            values = sites.filter(strand=strand).select("chrom", "position", value=value).drop_nulls()
            if not values.is_empty():
                filled[Path(f"{prefix}.{name}.{word}.bw")] = values.group_by("chrom", "position").max()
    with new_bigwigs(filled, header) as bigwigs:
        for path, values in filled.items():
            for (chrom,), rows in values.sort("chrom", "position").group_by("chrom", maintain_order=True):
                add_to_bigwig(bigwigs[path], chrom, rows["position"], rows["value"])
    return list(filled)


def bigwigs_named(prefix: Path, ending: str = ".bw") -> list[Path]:
    """The files that are called PREFIX.VALUE.STRAND and then `ending`."""
    patterns = (f"{glob.escape(prefix.name)}.*.{word}{ending}" for word in STRAND_WORDS.values())
    return [path for pattern in patterns for path in prefix.parent.glob(pattern)]


@contextmanager
def new_bigwigs(paths: Iterable[Path], header: list[tuple[str, int]], zoomed: bool = True) -> Iterator[dict[Path, Any]]:
    """Values must come in the order of the header's contigs. No file appears until all are whole."""
    import pyBigWig

    with ExitStack() as moves:
        drafts = {path: moves.enter_context(atomic(path)) for path in paths}
        try:
            with ExitStack() as closes:
                bigwigs = {path: closes.enter_context(pyBigWig.open(str(own), "w")) for path, own in drafts.items()}
                for bigwig in bigwigs.values():
                    bigwig.addHeader(header, maxZooms=10 if zoomed else 0)
                yield bigwigs
        except RuntimeError as error:
            raise OSError(f"{next(iter(drafts))} could not be written; is the disk full? {error}") from error
        # libBigWig says nothing of a write that fails as a file is closed.
        for path, draft in drafts.items():
            with draft.open("rb") as file:
                file.seek(max(draft.stat().st_size - len(_BIGWIG_END), 0))
                if file.read() != _BIGWIG_END:
                    raise OSError(f"there is no room to write {path}: free some space and run again")


def add_to_bigwig(bigwig: Any, chrom: str, positions: pl.Series, values: pl.Series) -> None:
    bigwig.addEntries(chrom, (positions - 1).to_list(), values=values.to_list(), span=1)
