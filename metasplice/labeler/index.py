"""Per-position labels and weights for any window, drawn from the sparse site table."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.contigs import contig_key
from metasplice.labeler import _core
from metasplice.labeler.site_table import CURATED_ONLY, ROLES, SUPPORT_READS, SiteTable
from metasplice.labeler.weights import Weighting, as_weighting

DONOR, ACCEPTOR, NEITHER = range(3)

Direction = Literal["transcript", "genomic"]
Drawn = tuple[NDArray[np.int8], NDArray[np.float32]]

# Each strand of each contig has a stretch of one axis, so wide that no window reaches the next.
_STRETCH = 1 << 40
_FURTHEST = _STRETCH // 4


class SiteIndex:
    """Labels (donor 0, acceptor 1, neither 2) and weights. Built once, it can be pickled and shared by threads.

    `labels` is a role, a source of evidence or "junctions" (sites with `support_reads`), or several for their union.
    Canonical sites are labels under any role. `sites` lists the labelled and the ignored bases.
    """

    def __init__(
        self,
        table: SiteTable,
        labels: str | Iterable[str] = "comprehensive",
        weighting: str | Weighting = "tier",
        *,
        support_reads: int = SUPPORT_READS,
    ) -> None:
        names = [labels] if isinstance(labels, str) else list(labels)
        labelled = _is_label(table, names, support_reads)
        ignored = (pl.col("tier") == CURATED_ONLY) & ("comprehensive" in names)
        self.sites = _one_per_base(table.sites.with_columns(weight=as_weighting(weighting)(table)), labelled, ignored)
        contigs = self.sites["chrom"].unique().sort()
        self._origins = {chrom: 2 * number * _STRETCH for number, chrom in enumerate(contigs)}
        origin = pl.col("chrom").replace_strict(self._origins, return_dtype=pl.Int64)
        base0 = origin + (pl.col("strand") == "-").cast(pl.Int64) * _STRETCH + pl.col("position") - 1
        ordered = self.sites.select(base0.alias("base0"), "label", "weight").sort("base0")
        self._painter = _core.Painter(*(column.to_numpy() for column in ordered))  # type: ignore[arg-type]

    def windows(
        self,
        chroms: Sequence[str],
        starts0: Sequence[int] | NDArray[np.integer],
        length: int,
        strands: Sequence[str],
        direction: Direction = "transcript",
    ) -> Drawn:
        """[windows, length] labels and weights of each [start0, start0 + length).

        In the direction of transcription, index 0 of a window on minus is its last base.
        """
        if not len(chroms) == len(starts0) == len(strands):
            raise ValueError(f"{len(chroms)} contigs, {len(starts0)} starts and {len(strands)} strands do not pair up")
        places = [self._place(*window, length, direction) for window in zip(chroms, starts0, strands, strict=True)]
        return self._draw(places, (len(places), length))

    def window(self, chrom: str, start0: int, end0: int, strand: str, direction: Direction = "transcript") -> Drawn:
        """[end0 - start0] labels and weights. With 0 and the contig's length, that is a whole chromosome."""
        return self._draw([self._place(chrom, start0, strand, end0 - start0, direction)], (end0 - start0,))

    def _place(
        self, chrom: str, start0: int | np.integer, strand: str, length: int, direction: str
    ) -> tuple[int, bool]:
        if strand not in ("+", "-"):
            raise ValueError(f"the strand is {strand!r}; it must be + or -")
        if direction not in ("transcript", "genomic"):
            raise ValueError(f"the direction is {direction!r}; it must be 'transcript' or 'genomic'")
        if not (0 <= length < _FURTHEST and -_FURTHEST < start0 < _FURTHEST):
            raise ValueError(f"a window of {length} bases from {start0} lies on no contig; check its start and end")
        origin = self._origins.get(contig_key(chrom), -2 * _STRETCH)
        if strand == "+":
            return origin + int(start0), False
        return origin + _STRETCH + int(start0), direction == "transcript"

    def _draw(self, places: list[tuple[int, bool]], shape: tuple[int, ...]) -> Drawn:
        labels, weights = np.empty(shape, np.int8), np.empty(shape, np.float32)
        self._painter.paint(places, labels, weights)
        return labels, weights


def _is_label(table: SiteTable, names: list[str], support_reads: int) -> pl.Expr:
    # An older release of a wider annotation may lack a canonical site, which does not make that site a negative.
    choices = {role: pl.col(role) | pl.col("canonical") for role in ROLES}
    choices |= {name: pl.col(f"in_{name}") for name in table.evidence}
    if table.tissues:
        choices["junctions"] = pl.col("reads") >= support_reads
    if not names or not set(names) <= set(choices):
        raise ValueError(f"the labels are {names}; with this site table, choose from {', '.join(choices)}")
    return pl.any_horizontal(choices[name] for name in names)


def _one_per_base(sites: pl.DataFrame, labelled: pl.Expr, ignored: pl.Expr) -> pl.DataFrame:
    """Where a base is both a donor and an acceptor, a label wins, then the higher tier, then the donor."""
    label = pl.when(~labelled).then(NEITHER).when(pl.col("splice_type") == "donor").then(DONOR).otherwise(ACCEPTOR)
    base = ["chrom", "position", "strand"]
    return (
        sites.filter(labelled | ignored)
        .select(*base, "tier", label=label.cast(pl.Int8), weight=pl.col("weight") * labelled.cast(pl.Float32))
        .sort(*base, pl.col("label") == NEITHER, pl.col("tier").replace(CURATED_ONLY, 1), "label", nulls_last=True)
        .unique(base, keep="first", maintain_order=True)
    )
