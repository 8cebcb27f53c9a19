"""Per-position labels and weights for any window, drawn from the sparse site table."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice import _core
from metasplice.inputs.annotation import AnnotationLike, as_annotation, without_version
from metasplice.inputs.contigs import contig_key
from metasplice.labeler.site_table import CURATED_ONLY, ROLES, SUPPORT_READS, SiteTable
from metasplice.labeler.tiers import build_site_table
from metasplice.labeler.tissues import ACTIVE, UNDECIDED, TissueRules, tissue_states
from metasplice.labeler.weights import Weighting, as_weighting

DONOR, ACCEPTOR, NEITHER = range(3)

Direction = Literal["transcript", "genomic"]
Span = tuple[str, int, int, str]
Drawn = tuple[NDArray[np.int8], NDArray[np.float32]]

# Each strand of each contig has a stretch of one axis, so wide that no window reaches the next.
_STRETCH = 1 << 40
_FURTHEST = _STRETCH // 4


class SiteIndex:
    """Labels (donor 0, acceptor 1, neither 2) and weights. Built once, it can be pickled and shared by threads.

    `labels` is a role, a source of evidence or "junctions" (sites with `support_reads`), or several for their union.
    Canonical sites are labels under any role. With a `tissue`, only the sites active there are labels, and the
    undecided ones are ignored. An ignored base is "neither" with weight 0. `sites` lists both kinds.
    One annotation may stand in for the site table, and all its sites are then Tier 0.
    """

    def __init__(
        self,
        table: SiteTable | AnnotationLike,
        labels: str | Iterable[str] = "comprehensive",
        weighting: str | Weighting = "tier",
        *,
        tissue: str | None = None,
        tissue_rules: TissueRules | None = None,
        support_reads: int = SUPPORT_READS,
    ) -> None:
        if not isinstance(table, SiteTable):
            table = build_site_table(dict.fromkeys(("canonical", "comprehensive"), as_annotation(table)))
        names = [labels] if isinstance(labels, str) else list(labels)
        labelled = _is_label(table, names, support_reads)
        ignored = (pl.col("tier") == CURATED_ONLY) & ("comprehensive" in names)
        sites = table.sites.with_columns(weight=as_weighting(weighting)(table))
        if tissue is not None:
            sites = sites.with_columns(state=tissue_states(table, tissue, tissue_rules))
            ignored = pl.when(labelled).then(pl.col("state") == UNDECIDED).otherwise(ignored)
            labelled &= pl.col("state") == ACTIVE
        self.sites = _one_per_base(sites, labelled, ignored)
        self._genes = [table.genes[name] for name in ("chrom", "start0", "end0", "strand", "gene_id")]
        contigs = self.sites["chrom"].unique().sort()
        self._origins = {chrom: 2 * number * _STRETCH for number, chrom in enumerate(contigs)}
        origin = pl.col("chrom").replace_strict(self._origins, return_dtype=pl.Int64)
        base0 = origin + (pl.col("strand") == "-").cast(pl.Int64) * _STRETCH + pl.col("position") - 1
        ordered = self.sites.select(base0.alias("base0"), "label", "weight").sort("base0")
        self._painter = _core.Painter(*(column.to_numpy() for column in ordered))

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
        """[end0 - start0] labels and weights."""
        return self._draw([self._place(chrom, start0, strand, end0 - start0, direction)], (end0 - start0,))

    def chromosome(self, chrom: str, length: int, strand: str, direction: Direction = "genomic") -> Drawn:
        """[length] labels and weights of one strand of a contig, five bytes a base."""
        return self.window(chrom, 0, length, strand, direction)

    def gene(self, gene_id: str, direction: Direction = "transcript") -> Drawn:
        """Labels and weights over `span(gene_id)`, with the sites of any gene that overlaps it on its strand."""
        chrom, start0, end0, strand = self.span(gene_id)
        return self.window(chrom, start0, end0, strand, direction)

    def span(self, gene_id: str) -> Span:
        """(chrom, start0, end0, strand) of a gene's exons, in all the annotations that use its id.

        An Ensembl id that no annotation spells in just this way stands for the gene in all its versions.
        """
        known = gene_id in self._spans
        spans, key = (self._spans, gene_id) if known else (self._versionless_spans, without_version(str(gene_id)))
        if span := spans.get(key):
            return span
        if key in spans:
            raise ValueError(
                f"the gene {gene_id!r} is on several contigs or strands; use window() with one of its spans"
            )
        raise ValueError(f"no gene has the id {gene_id!r}; ids look like {next(iter(self._spans), '')!r}")

    @cached_property
    def _spans(self) -> dict[str, Span | None]:
        return self._spans_by(str)

    @cached_property
    def _versionless_spans(self) -> dict[str, Span | None]:
        return self._spans_by(without_version)

    def _spans_by(self, key_of: Callable[[str], str]) -> dict[str, Span | None]:
        """None for an id in several places. No Polars query runs here: in a forked worker it could deadlock."""
        spans: dict[str, Span | None] = {}
        for chrom, start0, end0, strand, gene_id in zip(*(column.to_list() for column in self._genes), strict=True):
            key = key_of(gene_id)
            known = spans.setdefault(key, (chrom, start0, end0, strand))
            agrees = known is not None and (known[0], known[3]) == (chrom, strand)
            spans[key] = (chrom, min(start0, known[1]), max(end0, known[2]), strand) if known and agrees else None
        return spans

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
    choices |= {name: pl.col(f"in_{name}") for name in table.evidence if name not in ROLES}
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
