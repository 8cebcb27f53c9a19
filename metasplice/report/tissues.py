"""The page's section on tissues: the comparison with the controls, two heat maps, and one site that switches."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from metasplice.evaluation.histogram import sigmoid
from metasplice.evaluation.tissues import (
    ACTIVE_SITES,
    AUROC,
    HELD_OUT,
    LABELS,
    RECALL,
    SPECIFIC_SITES,
    UNCONDITIONED,
    TissueResults,
)
from metasplice.labeler import ACTIVE, INACTIVE, UNDECIDED
from metasplice.report.drawing import MUTED, WIDTH_INCHES, svg
from metasplice.report.results import Value
from metasplice.report.tables import Column, Table

_SITES_SHOWN = 40
_MOST_NAMED_TISSUES = 80
_LONGEST_NAME = 28
_STATES = {UNDECIDED: ("undecided", "#c9ced6"), INACTIVE: ("inactive", "#2166ac"), ACTIVE: ("active", "#b2182b")}


def tissue_section(results: TissueResults) -> dict[str, Any]:
    """What tissues.html shows. Sites are chosen by their labels alone, never by a model's success."""
    # Of the models that tell tissues apart, the first to score the most. Controls come after their models.
    counts = {name: np.count_nonzero(~np.isnan(results.scores[name][:1])) for name in results.conditioned}
    model = max(counts, key=counts.__getitem__, default=None)
    pooled = results.metrics.filter(pl.col("tissue").is_null())
    values = {
        (scorer, protocol, metric): Value._make((*numbers, None, None))
        for scorer, protocol, metric, *numbers in pooled.drop("site_type", "tissue").iter_rows()
    }
    states = results.labels.states[results.rows]
    evenness = np.minimum((states == ACTIVE).sum(axis=1), (states == INACTIVE).sum(axis=1))
    shown = np.argsort(-evenness, kind="stable")[: min(_SITES_SHOWN, np.count_nonzero(evenness))]
    section = {
        "trained": _table(values, ""),
        "held_out": _table(values, HELD_OUT),
        "sites": next((each.positives for key, each in values.items() if key[1:] == (SPECIFIC_SITES, AUROC)), 0),
        "disagreement": {key[2].split("_")[1]: each for key, each in values.items() if key[0] == LABELS},
        "ap_map": _ap_map(results),
        "model": model if len(shown) else None,
    }
    if model is not None and len(shown):
        section |= {"site_map": _site_map(results, model, shown), "one_site": _one_site(results, model, shown[0])}
    return section


def _table(values: dict[tuple[str, str, str], Value], suffix: str) -> Table:
    active, specific, versus = ACTIVE_SITES + suffix, SPECIFIC_SITES + suffix, f"against {UNCONDITIONED}"
    columns = [
        Column("AUROC", "within a site", specific, AUROC),
        Column("AP", "active sites", active, "ap"),
        Column("Δ AP", versus, active, f"ap_minus_{UNCONDITIONED}", signed=True),
        Column("AP", "tissue-specific", specific, "ap"),
        Column("Δ AP", versus, specific, f"ap_minus_{UNCONDITIONED}", signed=True),
        Column("Recall", "tissue-specific, 100 FP/Mb", specific, RECALL),
    ]
    scorers = dict.fromkeys(scorer for scorer, protocol, _ in values if protocol in (active, specific))
    return Table(
        columns, {name: [values.get((name, each.protocol, each.metric)) for each in columns] for name in scorers}
    )


def _names(results: TissueResults) -> list[str]:
    return [
        name[:_LONGEST_NAME] + "…" * (len(name) > _LONGEST_NAME) + " *" * (name in results.held_out)
        for name in results.labels.tissues
    ]


def _height(results: TissueResults) -> float:
    return 1.5 + 0.135 * np.clip(len(results.labels.tissues), 6, _MOST_NAMED_TISSUES).item()


def _heat(axes: Any, results: TissueResults, cells: NDArray[Any], named: bool, **colours: Any) -> Any:
    """`cells` has a row for each tissue."""
    step = -(-len(cells) // _MOST_NAMED_TISSUES)
    axes.set_yticks(np.arange(0, len(cells), step) + 0.5, _names(results)[::step], fontsize=7)
    axes.tick_params(length=0, labelleft=named)
    axes.set(xticks=[], ylim=(len(cells), 0))
    axes.grid(False)
    # Shapes, since the page's content policy allows no embedded image.
    return axes.pcolormesh(np.ma.masked_invalid(cells), **colours)


def _colour_bar(figure: Figure, mesh: Any, axes: Any, **options: Any) -> Any:
    bar = figure.colorbar(mesh, ax=axes, location="bottom", shrink=0.7, aspect=35, pad=0.01, **options)
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    return bar


def _ap_map(results: TissueResults) -> str | None:
    rows = results.metrics.filter(pl.col("protocol").str.starts_with(SPECIFIC_SITES), metric="ap").drop_nulls("tissue")
    if rows.is_empty():
        return None
    scorers = rows["model"].unique(maintain_order=True).to_list()
    cells = np.full((len(results.labels.tissues), len(scorers)), np.nan)
    for scorer, tissue, value in rows.select("model", "tissue", "value").iter_rows():
        cells[results.labels.tissues.index(tissue), scorers.index(scorer)] = value
    figure = Figure(figsize=(WIDTH_INCHES, _height(results)), layout="constrained")
    axes = figure.subplots()
    mesh = _heat(axes, results, cells, True, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(np.arange(len(scorers)) + 0.5, scorers, fontsize=8)
    axes.xaxis.tick_top()
    for (row, column), value in np.ndenumerate(cells if len(cells) <= _MOST_NAMED_TISSUES else cells[:0]):
        if not np.isnan(value):
            colour = "white" if value > 0.55 else "black"
            axes.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", fontsize=7, color=colour)
    _colour_bar(figure, mesh, axes, label="AP at tissue-specific sites")
    return svg(figure)


def _site_map(results: TissueResults, model: str, shown: NDArray[np.int64]) -> str:
    states, scores = results.labels.states[results.rows[shown]], results.scores[model][shown]
    # Sites that switch alike stand together, along the labels' first principal component.
    signs = (states == ACTIVE).astype(float) - (states == INACTIVE)
    order = np.argsort(signs @ np.linalg.svd(signs, full_matrices=False)[2][0], kind="stable")
    changes = scores - np.nanmean(scores, axis=1, keepdims=True)
    limit = max(float(np.nanquantile(np.abs(changes), 0.95)), 0.1)
    figure = Figure(figsize=(WIDTH_INCHES, _height(results)), layout="constrained")
    measured, predicted = figure.subplots(1, 2)
    names, colours = zip(*_STATES.values(), strict=True)
    mesh = _heat(measured, results, states[order].T, True, cmap=ListedColormap(colours), vmin=-1.5, vmax=1.5)
    _colour_bar(figure, mesh, measured, label="Label").set_ticks(list(_STATES), labels=names)
    mesh = _heat(predicted, results, changes[order].T, False, cmap="RdBu_r", vmin=-limit, vmax=limit)
    _colour_bar(figure, mesh, predicted, label="Log-odds, against the site's mean")
    measured.set_title("Measured")
    predicted.set_title(f"Predicted by {model}")
    return svg(figure)


def _one_site(results: TissueResults, model: str, site: int) -> str:
    table, row = results.labels.table, int(results.rows[site])
    key = table.sites.row(row, named=True)
    psi_percent = table.usage.psi_percent(slice(row, row + 1))[0]
    with np.errstate(invalid="ignore"):  # NaN where the model cannot score a tissue
        scores, states = sigmoid(results.scores[model][site]), results.labels.states[row]
    held_out = np.isin(table.tissues, results.held_out)
    figure = Figure(figsize=(WIDTH_INCHES, 3.6), layout="constrained")
    axes = figure.subplots()
    for state, (name, colour) in _STATES.items():
        for marker, chosen, note in (("o", ~held_out, ""), ("D", held_out, ", held out")):
            if (chosen := chosen & (states == state) & ~np.isnan(psi_percent + scores)).any():
                axes.plot(psi_percent[chosen], scores[chosen], marker, color=colour, label=name + note)
    if len(ranked := [each for each in np.argsort(psi_percent) if not np.isnan(psi_percent[each] + scores[each])]):
        for tissue in {ranked[0], ranked[len(ranked) // 2], ranked[-1]}:
            place = psi_percent[tissue], scores[tissue]
            axes.annotate(_names(results)[tissue], place, (5, 5), textcoords="offset points", color=MUTED, fontsize=8)
        figure.legend(loc="outside right center", frameon=False)
    where = f"{table.contig_names.get(key['chrom'], key['chrom'])}:{key['position']:,} ({key['strand']})"
    axes.set(title=f"The {key['splice_type']} at {where}", xlabel="Measured usage (PSI, %)", ylabel=f"Score of {model}")
    return svg(figure)
