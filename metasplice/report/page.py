"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from metasplice.evaluation import verdict
from metasplice.evaluation.baselines import BASE, BASELINES
from metasplice.evaluation.calibration import JUDGED_CALLS, JUDGED_FROM, score_bins
from metasplice.evaluation.protocols import ALT
from metasplice.evaluation.tallies import Tally
from metasplice.evaluation.tissues import TissueResults
from metasplice.report import drawing, figures, opening, tables
from metasplice.report.genes import GeneTables
from metasplice.report.results import HEADLINE_RATE, Results
from metasplice.report.tissues import tissue_section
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
    tools: Collection[str] = (),
    genes: GeneTables | None = None,
    tissues: TissueResults | None = None,
    facts: Mapping[str, Mapping[str, Fact]] | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write the page for `metrics`, which `compute_metrics` made from the same tallies, names and `tools`.

    A history has one mapping per epoch. `facts` fills the section on the inputs, and `notes` stand at the top.
    """
    results = Results(metrics, annotation_names, tools)
    first_seeds = {scorer: results.seeds[scorer][0] for scorer in results.scorers}
    if missing := [scorer for scorer, first in first_seeds.items() if first not in tallies]:
        raise ValueError(f"the report needs the tallies behind the metrics, and has none for {', '.join(missing)}")
    histories = {model: history for model, history in (histories or {}).items() if model in results.drawn}
    calibrated = [scorer for scorer in results.drawn if results.gives_probabilities(scorer) and results.positives(ALT)]
    bins = {scorer: score_bins(tallies[first_seeds[scorer]]) for scorer in calibrated}
    in_genes = [scorer for scorer in (BASE, results.best) if scorer is not None and scorer in first_seeds]
    with drawing.style():
        gene_views = dict(genes.figures({name: tallies[first_seeds[name]] for name in in_genes})) if genes else {}
        by_tissue = tissue_section(tissues) if tissues else None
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
        tally=tallies[first_seeds[results.scorers[0]]],
        tables=tables,
        opening=opening,
        figures=drawn,
        gene_views=gene_views,
        tissues=by_tissue,
        calibrated=calibrated,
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
