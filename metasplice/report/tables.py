"""The page's tables, and the sentences that open it."""

from collections.abc import Sequence
from typing import NamedTuple

from metasplice.evaluation import verdict
from metasplice.evaluation.baselines import BASE, JUNCTION_LOOKUP, RULES
from metasplice.evaluation.estimates import FALSE_POSITIVE_RATES, THRESHOLDS, recall_metric
from metasplice.evaluation.metrics import difference_metric
from metasplice.evaluation.protocols import ALT, CANONICAL, TIER2
from metasplice.features.junction_channel import SITE_TYPES
from metasplice.report.results import HEADLINE_RATE, Results, Value

_REFERENCES = {BASE: "the base model", JUNCTION_LOOKUP: "the junction lookup"}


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
        known = column.protocol in results.protocols
        return results.get(scorer, column.protocol, column.metric, column.site_type) if known else None

    filled = [column for column in columns if any(cell(scorer, column) for scorer in scorers)]
    return Table(filled, {scorer: [cell(scorer, column) for column in filled] for scorer in scorers})


def leaderboard(results: Results) -> Table:
    recall, rate = recall_metric(HEADLINE_RATE), f"at {HEADLINE_RATE} FP/Mb"
    columns = [
        Column("Alt AP", results.protocols[ALT], ALT, "ap"),
        Column("Δ Alt AP", "against base", ALT, difference_metric("ap", BASE), signed=True),
        Column("Δ Alt AP", "against lookup", ALT, difference_metric("ap", JUNCTION_LOOKUP), signed=True),
        Column("Alt recall", rate, ALT, recall),
        Column("Tier 2 recall", rate, TIER2, recall),
        Column(f"{results.canonical_name} AP", results.protocols[CANONICAL], CANONICAL, "ap"),
    ]
    return _table(results, columns, results.ranked())


def protocol_table(results: Results, protocol: str) -> Table:
    delta = difference_metric(recall_metric(HEADLINE_RATE), BASE)
    columns = [
        Column("AP", "mean", protocol, "ap"),
        *(Column("AP", f"{site_type}s", protocol, "ap", site_type) for site_type in SITE_TYPES),
        Column("Top-k", "mean", protocol, "top_k"),
        *(Column("Recall", f"at {rate:,} FP/Mb", protocol, recall_metric(rate)) for rate in FALSE_POSITIVE_RATES),
        Column("Δ recall", f"at {HEADLINE_RATE}, against base", protocol, delta, signed=True),
    ]
    return _table(results, columns, results.ranked())


def threshold_table(results: Results, metric: str) -> Table:
    """`metric` is "precision" or "recall"."""
    columns = [
        Column(metric.capitalize(), f"score ≥ {threshold}", results.headline, f"{metric}_at_{threshold}")
        for threshold in THRESHOLDS
    ]
    return _table(results, columns, [scorer for scorer in results.ranked() if scorer not in RULES])


def headline(results: Results) -> str | None:
    """The best trained model against the base model and the lookup, in words."""
    best = next((scorer for scorer in results.ranked() if scorer in results.models), None)
    score = results.get(best, ALT, "ap") if best else None
    if best is None or score is None:
        return None
    sentences = [f"The best trained model on alternative sites is {best}, with an AP of {score.value:.3f}."]
    for reference, description in _REFERENCES.items():
        gain, other = results.get(best, ALT, difference_metric("ap", reference)), results.get(reference, ALT, "ap")
        if gain is None or other is None:
            continue
        if gain.low is not None and gain.low > 0:
            relation = "beats"
        elif gain.high is not None and gain.high < 0:
            relation = "is worse than"
        else:
            relation = "cannot be told apart from"
        sentences.append(f"It {relation} {description} ({other.value:.3f}).")
    return " ".join(sentences)


def stated_verdict(results: Results) -> tuple[str, str] | None:
    """The outcome and its reason, if both of the models that the rule compares were evaluated."""
    row = results.get(verdict.RICH_MODEL, TIER2, "verdict")
    if row is None or row.note is None:
        return None
    outcome, _, reason = row.note.partition(": ")
    return outcome, reason
