"""The page's tables."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from metasplice.evaluation.baselines import BASE, JUNCTION_LOOKUP
from metasplice.evaluation.estimates import FALSE_POSITIVE_RATES, POOLED, SUPPORT_GROUPS, THRESHOLDS, recall_metric
from metasplice.evaluation.metrics import difference_metric
from metasplice.evaluation.protocols import ALT, CANONICAL, NOVEL, TIER2
from metasplice.evaluation.scorers import FULL
from metasplice.evaluation.truth import BIOTYPES
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.report.results import HEADLINE_RATE, Results, Value


class Column(NamedTuple):
    title: str
    subtitle: str
    protocol: str
    metric: str
    site_type: str | None = None
    signed: bool = False


class Table(NamedTuple):
    columns: list[Column]
    rows: dict[str, list[Value | None]]


def _table(results: Results, columns: Sequence[Column], scorers: Sequence[str]) -> Table:
    """Leaves out the columns that no scorer has a value in."""

    def cell(scorer: str, column: Column) -> Value | None:
        return results.get(scorer, column.protocol, column.metric, column.site_type)

    filled = [column for column in columns if any(cell(scorer, column) for scorer in scorers)]
    return Table(filled, {scorer: [cell(scorer, column) for column in filled] for scorer in scorers})


def leaderboard(results: Results) -> Table:
    recall, rate = recall_metric(HEADLINE_RATE), f"at {HEADLINE_RATE} FP/Mb"
    columns = [
        Column("Alt AP", f"{results.positives(ALT):,} sites", ALT, "ap"),
        Column("Δ Alt AP", "against base", ALT, difference_metric("ap", BASE), signed=True),
        Column("Δ Alt AP", "against lookup", ALT, difference_metric("ap", JUNCTION_LOOKUP), signed=True),
        Column("Alt recall", rate, ALT, recall),
        Column("Tier 2 recall", rate, TIER2, recall),
        Column("Novel AP", f"{results.positives(NOVEL):,} sites", NOVEL, "ap"),
        Column(f"{results.canonical_name} AP", f"{results.positives(CANONICAL):,} sites", CANONICAL, "ap"),
    ]
    return _table(results, columns, results.ranked())


def protocol_table(results: Results, protocol: str) -> Table:
    delta = difference_metric(recall_metric(HEADLINE_RATE), BASE)
    columns = [
        Column("AP", "mean", protocol, "ap"),
        *(Column("AP", f"{site_type}s", protocol, "ap", site_type) for site_type in SITE_TYPES),
        Column("Top-k", "mean", protocol, "top_k"),
        *(Column("Recall", f"at {rate:,} FP/Mb", protocol, recall_metric(rate)) for rate in FALSE_POSITIVE_RATES),
        Column("Δ recall", f"at {HEADLINE_RATE}, from base", protocol, delta, signed=True),
    ]
    return _table(results, columns, results.ranked())


def threshold_table(results: Results, metric: str) -> Table:
    """`metric` is "precision" or "recall"."""
    columns = [
        Column(metric.capitalize(), f"score ≥ {threshold}", results.headline, f"{metric}_at_{threshold}")
        for threshold in THRESHOLDS
    ]
    return _table(results, columns, [scorer for scorer in results.ranked() if results.gives_probabilities(scorer)])


def calibration_table(results: Results) -> Table:
    kinds = {"all sites": POOLED} | {f"{site_type}s": site_type for site_type in SITE_TYPES}
    columns = [Column("Widest gap", label, ALT, "calibration_error", kind) for label, kind in kinds.items()]
    return _table(results, columns, [scorer for scorer in results.ranked() if results.gives_probabilities(scorer)])


def split_table(results: Results) -> Table:
    """Recall of alternative sites by junction support, and by the biotype of their gene."""
    columns = []
    for group in (*SUPPORT_GROUPS, *BIOTYPES[1:], BIOTYPES[0]):
        metric = f"{recall_metric(HEADLINE_RATE)}_{group}"
        if found := results.get(results.scorers[0], results.headline, metric):
            title = group.replace("_", " ").capitalize().replace("Lncrna", "lncRNA")
            columns.append(Column(title, f"{found.positives:,} sites", results.headline, metric))
    return _table(results, columns, results.ranked())


def seed_table(results: Results) -> Table:
    seeds = [seed for model in results.ranked() if results.seeds[model][1:] for seed in results.seeds[model]]
    return _table(results, leaderboard(results).columns, seeds)


def ablation_tables(results: Results) -> dict[tuple[str, str], Table]:
    """For each model and way of ablating it, a row for each channel. The one that it needs most comes first."""
    recall, rate = difference_metric(recall_metric(HEADLINE_RATE), FULL), f"at {HEADLINE_RATE} FP/Mb"
    change = difference_metric("ap", FULL)
    columns = [
        Column("Alt AP", "without the channel", ALT, "ap"),
        Column("Δ Alt AP", "against the full model", ALT, change, signed=True),
        Column("Δ Alt recall", rate, ALT, recall, signed=True),
        Column("Δ Tier 2 recall", rate, TIER2, recall, signed=True),
        Column("Δ Novel AP", "against the full model", NOVEL, change, signed=True),
        Column(f"Δ {results.canonical_name} AP", "against the full model", CANONICAL, change, signed=True),
    ]
    found = {}
    for key, group in groupby(results.ablations, lambda ablation: (ablation.model, ablation.how)):
        channels = {str(ablation): ablation.channel for ablation in group}
        table = _table(results, columns, results.ranked(channels)[::-1])
        found[key] = Table(table.columns, {channels[name]: cells for name, cells in table.rows.items()})
    return found
