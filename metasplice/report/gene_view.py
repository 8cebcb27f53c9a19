"""One stretch of a strand: its transcripts, annotated sites, scores and junction reads, on a shared axis."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key
from metasplice.labeler.site_table import TIER_NAMES
from metasplice.report.drawing import MUTED, WIDTH_INCHES

_TYPES = {"donor": ("#0072b2", "v"), "acceptor": ("#d55e00", "^")}
_MOST_TRANSCRIPTS, _MOST_JUNCTIONS, _MOST_SCORES = 12, 150, 400
LOWEST_SCORE = 0.01
_LONGEST_LABEL = 24
_SIGNAL_BINS = 1500
_ROW_INCHES, _GAP_INCHES = 0.16, 0.14


def gene_view(
    span: Locus,
    scores: Mapping[str, pl.DataFrame],
    *,
    title: str = "",
    exons: pl.DataFrame | None = None,
    sites: pl.DataFrame | None = None,
    junctions: pl.DataFrame | None = None,
    signals: Mapping[str, NDArray[np.floating]] | None = None,
) -> Figure:
    """Call this, and save the figure, inside `drawing.style()`. Transcription runs from left to right.

    Every table has chrom and strand, and may reach beyond `span`. Positions are 1-based.

    scores: a panel for each name, from position, donor and acceptor (probabilities).
    exons: transcript_id, start0, end0 and, if some are to stand out, canonical. The first transcripts are drawn.
    sites: position, splice_type and tier. Where they are given, a score at no annotated site has a hollow head.
    junctions: start0, end0 and reads of each intron.
    signals: a panel for each name, from a value for each base of the span in the direction of transcription.
    """
    panels: list[tuple[float, Callable[[Axes], None]]] = []
    if exons is not None and not (exons := within(exons, span)).is_empty():
        rows = min(exons["transcript_id"].n_unique(), _MOST_TRANSCRIPTS + 1)
        panels.append((rows * _ROW_INCHES, partial(_transcripts, exons)))
    if sites is not None and not (sites := within(sites, span).drop_nulls("tier")).is_empty():
        panels.append((sites["tier"].n_unique() * _ROW_INCHES * 1.2, partial(_sites, sites)))
    panels += [(0.75, partial(_scores, name, within(table, span), sites)) for name, table in scores.items()]
    if junctions is not None:
        ends_inside = (pl.col("start0") >= span.start0) | (pl.col("end0") <= span.end0)
        panels.append((0.9, partial(_junctions, within(junctions, span).filter(ends_inside))))
    panels += [(0.35, partial(_signal, name, values, span)) for name, values in (signals or {}).items()]

    above, below, heights = 0.42, 0.5, [height for height, _ in panels]
    height = above + below + sum(heights) + _GAP_INCHES * (len(panels) - 1)
    figure = Figure(figsize=(WIDTH_INCHES, height))
    grid = {"left": 0.155, "right": 0.985, "top": 1 - above / height, "bottom": below / height}
    column = figure.subplots(
        len(panels),
        sharex=True,
        squeeze=False,
        height_ratios=heights,
        gridspec_kw=grid | {"hspace": _GAP_INCHES / np.mean(heights)},
    )[:, 0]
    for axes, (_, draw) in zip(column, panels, strict=True):
        axes.grid(axis="y", visible=False)
        axes.tick_params(labelsize=8, length=0)
        draw(axes)
    margin = 0.01 * span.length
    ends = span.start0 + 0.5 - margin, span.end0 + 0.5 + margin
    column[-1].set(xlim=ends if span.strand == "+" else ends[::-1], xlabel=f"{span.chrom}, {span.strand} strand")
    column[-1].xaxis.set(major_locator=MaxNLocator(6, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}"))
    column[-1].tick_params(axis="x", length=3)
    figure.text(0.005, 1 - 0.22 / height, title, fontsize=11, fontweight="bold")
    keys = [Line2D([], [], color=colour, marker=shape, ls="", label=name) for name, (colour, shape) in _TYPES.items()]
    if sites is not None:
        keys.append(Line2D([], [], color=MUTED, marker="v", ls="", fillstyle="none", label="not annotated"))
    figure.legend(handles=keys, loc="upper right", ncols=len(keys), frameon=False, handletextpad=0.1)
    return figure


def within(table: pl.DataFrame, span: Locus) -> pl.DataFrame:
    """The rows that touch the span, with all the exons of a transcript that does."""
    names = [name for name in table["chrom"].unique() if contig_key(name) == contig_key(span.chrom)]
    table = table.filter(pl.col("chrom").is_in(names), strand=span.strand)
    if "position" in table:
        return table.filter(pl.col("position").is_between(span.start0 + 1, span.end0))
    touches = (pl.col("start0") < span.end0) & (pl.col("end0") > span.start0)
    return table.filter(touches.any().over("transcript_id") if "transcript_id" in table else touches)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def _rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), map(_short, labels))
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.spines[["left", "bottom"]].set_visible(False)


def _label(axes: Axes, text: str) -> None:
    axes.set_ylabel(_short(text), rotation=0, ha="right", va="center")


def _transcripts(exons: pl.DataFrame, axes: Axes) -> None:
    transcripts = exons.partition_by("transcript_id", maintain_order=True)
    labels = []
    for row, own in enumerate(transcripts[:_MOST_TRANSCRIPTS]):
        colour = "#1c2128" if "canonical" in own and own["canonical"].any() else "#8c959f"
        starts, ends = own["start0"].to_numpy() + 0.5, own["end0"].to_numpy() + 0.5
        axes.plot([starts.min(), ends.max()], [row, row], color=colour, linewidth=0.6)
        # The outline keeps an exon visible in a gene of any length.
        axes.broken_barh(list(zip(starts, ends - starts, strict=True)), (row - 0.3, 0.6), color=colour, linewidth=0.6)
        labels.append(own["transcript_id"][0])
    more = len(transcripts) - len(labels)
    _rows(axes, labels + [f"and {more} more"] * bool(more))


def _sites(sites: pl.DataFrame, axes: Axes) -> None:
    tiers = sorted(sites["tier"].unique())
    for site_type, (colour, shape) in _TYPES.items():
        own = sites.filter(splice_type=site_type)
        axes.plot(own["position"], np.searchsorted(tiers, own["tier"]), shape, color=colour, markersize=4.5)
    _rows(axes, [TIER_NAMES[tier] for tier in tiers])


def _scores(name: str, scores: pl.DataFrame, sites: pl.DataFrame | None, axes: Axes) -> None:
    for site_type, (colour, shape) in _TYPES.items():
        own = scores.filter(pl.col(site_type) >= LOWEST_SCORE).sort(site_type, "position").tail(_MOST_SCORES)
        positions, values = own["position"].to_numpy(), own[site_type].to_numpy()
        known = np.isin(positions, positions if sites is None else sites.filter(splice_type=site_type)["position"])
        axes.vlines(positions, 0, values, color=colour, linewidth=0.7)
        for chosen, face in ((~known, "white"), (known, colour)):
            axes.plot(positions[chosen], values[chosen], shape, color=colour, mfc=face, markersize=4, mew=0.7)
    axes.set(ylim=(0, 1.1), yticks=(0, 1))
    _label(axes, name)


def _signal(name: str, values: NDArray[np.floating], span: Locus, axes: Axes) -> None:
    """The maximum in each bin, so that a narrow peak shows in a gene of any length."""
    genomic = values.astype(np.float32)[:: 1 if span.strand == "+" else -1]
    edges = np.linspace(0, span.length, min(span.length, _SIGNAL_BINS) + 1).astype(np.int64)
    axes.stairs(np.maximum.reduceat(genomic, edges[:-1]), span.start0 + 0.5 + edges, fill=True, color="#8c959f")
    axes.set_ylim(None if genomic.min() < 0 else 0, 1.1 * float(genomic.max()) if genomic.max() > 0 else 1)
    axes.yaxis.set_major_locator(MaxNLocator(2))
    _label(axes, name)


def _junctions(junctions: pl.DataFrame, axes: Axes) -> None:
    """An arc for each intron, as high as its reads on a log scale."""
    start0, end0, reads = junctions.select("start0", "end0", "reads").sort("reads", "start0", "end0").to_numpy().T
    start0, end0, reads = (values[-_MOST_JUNCTIONS:, None] for values in (start0, end0, reads))
    angles = np.linspace(0, np.pi, 17)
    across = start0 + (end0 + 1 - start0) * (1 - np.cos(angles)) / 2
    arcs = np.stack([across, np.log10(1 + reads) * np.sin(angles)], axis=2)
    axes.add_collection(LineCollection(list(arcs), colors="#009e73", linewidths=0.8, alpha=0.7), autolim=False)
    most = max(10, int(reads.max(initial=0)))
    ticks = [10**power for power in range(len(str(most)))]
    axes.set_yticks(np.log10(1 + np.array(ticks)), [f"{tick:,}" for tick in ticks])
    axes.set_ylim(0, 1.1 * np.log10(1 + most))
    _label(axes, "Junction reads")
