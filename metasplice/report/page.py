"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from metasplice.evaluation import verdict
from metasplice.evaluation.baselines import BASELINES, RULES
from metasplice.evaluation.calibration import JUDGED_CALLS, JUDGED_FROM, calibration_error, score_bins
from metasplice.evaluation.protocols import ALT
from metasplice.evaluation.tallies import Tally
from metasplice.report import figures, tables
from metasplice.report.results import HEADLINE_RATE, Results
from metasplice.storage import atomic

Fact = str | int | float


def write_report(
    path: Path,
    metrics: pl.DataFrame,
    tallies: Mapping[str, Tally],
    annotation_names: Mapping[str, str],
    *,
    histories: Mapping[str, figures.History] | None = None,
    best_epochs: Mapping[str, int] | None = None,
    facts: Mapping[str, Mapping[str, Fact]] | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write the page for `metrics`, which `compute_metrics` made from the same tallies and names.

    A history has one mapping per epoch. `facts` fills the section on the inputs, and `notes` stand at the top.
    """
    results = Results(metrics, annotation_names)
    if missing := [scorer for scorer in results.scorers if scorer not in tallies]:
        raise ValueError(f"the report needs the tallies behind the metrics, and has none for {', '.join(missing)}")
    histories = histories or {}
    calibrated = [scorer for scorer in results.scorers if scorer not in RULES and results.positives(ALT)]
    bins = {scorer: score_bins(tallies[scorer]) for scorer in calibrated}
    with figures.style():
        drawn = {
            "curves": figures.precision_recall(results, tallies),
            "tiers": figures.recall_by_tier(results),
            "support": figures.recall_by_support(results),
            "calibration": figures.calibration(results, bins) if bins else None,
            "training": figures.training(results.colours, histories, best_epochs or {}),
        }
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["fact"] = _format_fact
    page = templates.get_template("page.html").render(
        results=results,
        tally=tallies[results.scorers[0]],
        tables=tables,
        figures=drawn,
        calibration_errors={scorer: calibration_error(own) for scorer, own in bins.items()},
        trained=list(histories),
        facts=facts or {},
        notes=notes,
        baselines=BASELINES,
        compared=(verdict.RICH_MODEL, verdict.CANONICAL_MODEL),
        rate=HEADLINE_RATE,
        judged_from=JUDGED_FROM,
        judged_calls=JUDGED_CALLS,
    )
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _format_fact(value: Fact) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)
