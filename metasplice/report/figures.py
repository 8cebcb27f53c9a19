"""The page's figures, each an SVG document. Colours name the scorers, and the page draws the legends."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metasplice.evaluation.baselines import BASELINES
from metasplice.evaluation.calibration import JUDGED_CALLS, ScoreBin
from metasplice.evaluation.estimates import SUPPORT_GROUPS, recall_metric
from metasplice.evaluation.protocols import ALT, CANONICAL, NOVEL, TIER2
from metasplice.evaluation.ranking import Samples, rankings
from metasplice.evaluation.tallies import Tally
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.report.drawing import WIDTH_INCHES, svg
from metasplice.report.results import HEADLINE_RATE, Results, Value

History = Sequence[Mapping[str, Any]]

_CURVE_POINTS = 300
_TRAINING_PANELS = {
    "loss": "Training loss",
    "validation_loss": "Validation loss",
    "alpha": "Blend weight α",
    **{f"change_tier{tier}": f"Tier {tier}: mean change from base" for tier in range(3)},
}


def _panels(rows: int, columns: int, height: float, width: float = WIDTH_INCHES) -> tuple[Figure, Any]:
    # Fixed margins: a layout engine would draw everything twice.
    figure = Figure(figsize=(width, rows * height))
    margins = {"left": 0.7 / width, "right": 1 - 0.15 / width, "bottom": 0.5 / (rows * height)}
    grid = {**margins, "top": 1 - 0.3 / (rows * height), "wspace": 0.27, "hspace": 0.42}
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw=grid)


def _unit_square(axes: Axes, title: str) -> None:
    axes.set(title=title, xlim=(0, 1.01), ylim=(-0.01, 1.02), xticks=(0, 0.25, 0.5, 0.75, 1), yticks=(0, 0.5, 1))
    axes.set_xticklabels(["0", "0.25", "0.5", "0.75", "1"])


def precision_recall(results: Results, tallies: Mapping[str, Tally]) -> str | None:
    protocols = results.occupied(ALT, NOVEL if results.positives(NOVEL) else "curated-alt", TIER2, CANONICAL)
    if not protocols:
        return None
    figure, panels = _panels(2, len(protocols), 2.6, min(WIDTH_INCHES, 4.2 * len(protocols)))
    for (site_type, column), axes in np.ndenumerate(panels):
        _unit_square(axes, f"{results.protocols[protocols[column]]}, {SITE_TYPES[site_type]}s")
        axes.set(xlabel="Recall", ylabel="" if column else "Precision")
    for scorer in reversed(results.drawn):
        tally = tallies[results.seeds[scorer][0]]
        annotated = Samples.observed(tally)
        for column, protocol in enumerate(protocols):
            observed = Samples.observed(tally.novel) if tally.novel and protocol == NOVEL else annotated
            for ranking in rankings(observed, protocol):
                recall, precision = ranking.true_positives[0, 1:] / ranking.total[0], ranking.precision[0]
                # The step that reaches each of a fixed set of recalls, and the one before, where a long tie begins.
                steps = np.searchsorted(recall, np.linspace(0, 1, _CURVE_POINTS))
                steps = np.union1d(steps, np.maximum(steps - 1, 0))
                panels[ranking.site_type, column].plot(
                    np.r_[0, recall[steps]],
                    np.r_[precision[0], precision[steps]],
                    drawstyle="steps-pre",
                    color=results.colours[scorer],
                    linewidth=1.1 if scorer in BASELINES else 1.5,
                )
    return svg(figure)


def _bars(axes: Axes, results: Results, groups: Sequence[tuple[str, str, str]]) -> None:
    """One cluster of bars for each (label, protocol, metric)."""
    width = 0.8 / len(results.drawn)
    labels = []
    for place, (label, protocol, metric) in enumerate(groups):
        values: list[Value] = []
        for index, scorer in enumerate(results.drawn):
            if found := results.get(scorer, protocol, metric):
                values.append(found)
                x = place - 0.4 + (index + 0.5) * width
                axes.bar(x, found.value, width * 0.9, color=results.colours[scorer])
                if found.low is not None and found.high is not None:
                    axes.plot([x, x], [found.low, found.high], color="#b6bcc4", linewidth=1.1)
        labels.append(f"{label}\n{values[0].positives if values else 0:,} sites")
    axes.set(ylim=(0, 1.02), xlim=(-0.6, len(groups) - 0.4), ylabel=f"Recall at {HEADLINE_RATE} false positives per Mb")
    axes.set_xticks(range(len(groups)), labels)
    axes.grid(axis="x", visible=False)


def _tiers(results: Results) -> Iterator[tuple[str, str]]:
    yield f"Tier 0 ({results.canonical_name})", CANONICAL
    yield "Tier 1", "tier1"
    yield "Tier 2", TIER2
    if "curated-only" in results.protocols:
        yield results.protocols["curated-only"], "curated-only"
    if NOVEL in results.protocols:
        yield "Novel", NOVEL


def recall_by_tier(results: Results) -> str:
    figure, panels = _panels(1, 1, 3.2)
    _bars(panels[0, 0], results, [(*tier, recall_metric(HEADLINE_RATE)) for tier in _tiers(results)])
    return svg(figure)


def recall_by_support(results: Results) -> str | None:
    groups = [
        (f"{label}, {group}", protocol, f"{recall_metric(HEADLINE_RATE)}_{group}")
        for label, protocol in (("Tier 1", "tier1"), ("Tier 2", TIER2))
        if results.positives(protocol)
        for group in SUPPORT_GROUPS
    ]
    if not any(results.get(results.scorers[0], protocol, metric) for _, protocol, metric in groups):
        return None
    figure, panels = _panels(1, 1, 3.2)
    _bars(panels[0, 0], results, groups)
    return svg(figure)


def calibration(results: Results, bins: Mapping[str, Sequence[ScoreBin]]) -> str:
    figure, ((reliability, sizes),) = _panels(1, 2, 3.6)
    _unit_square(reliability, "Share of calls that are alternative sites")
    reliability.fill_between([0, 1], [-0.1, 0.9], [0.1, 1.1], color="#e8edf3", linewidth=0)
    reliability.plot([0, 1], [0, 1], color="#9aa1a9", linewidth=0.8)
    reliability.set(xlabel="Mean score in the bin", ylabel="Observed precision")
    for scorer, own in bins.items():
        colour = results.colours[scorer]
        points = np.array([(found.predicted, found.observed, found.calls) for found in own]).reshape(-1, 3)
        full = points[:, 2] >= JUDGED_CALLS
        reliability.plot(points[full, 0], points[full, 1], "o-", color=colour, markersize=5)
        reliability.plot(points[~full, 0], points[~full, 1], "o", color=colour, markersize=4, fillstyle="none")
        sizes.plot(points[:, 0], points[:, 2], "o-", color=colour, markersize=3)
    most = max((found.calls for own in bins.values() for found in own), default=1)
    ticks = [10**power for power in range(len(str(most)) + 1)]
    sizes.set(
        title="Calls in each bin", xlabel="Mean score in the bin", xlim=(0, 1), ylim=(0.8, ticks[-1]), yscale="log"
    )
    sizes.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    sizes.minorticks_off()
    return svg(figure)


def training(
    colours: Mapping[str, str], histories: Mapping[str, History], best_epochs: Mapping[str, int]
) -> str | None:
    def points(history: History, key: str) -> dict[int, float]:
        return {row["epoch"]: row[key] for row in history if row.get(key) is not None and np.isfinite(row[key])}

    keys = [key for key in _TRAINING_PANELS if any(points(history, key) for history in histories.values())]
    if not keys:
        return None
    figure, panels = _panels(-(-len(keys) // 3), 3, 2.5)
    for unused in panels.flat[len(keys) :]:
        unused.remove()
    for axes, key in zip(panels.flat, keys, strict=False):
        axes.set(title=_TRAINING_PANELS[key], xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        for model, history in histories.items():
            values, colour = points(history, key), colours[model]
            axes.plot(list(values), list(values.values()), ".-", color=colour, markersize=3)
            if (best := best_epochs.get(model)) is not None and best in values:
                axes.plot(best, values[best], "o", color=colour, markersize=7, markeredgecolor="white")
    return svg(figure)
