"""Every scorer on every protocol, as the long table behind metrics.tsv."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from metasplice.evaluation import verdict
from metasplice.evaluation.baselines import BASE, BASELINES, JUNCTION_LOOKUP, RULES
from metasplice.evaluation.calibration import calibration_error, score_bins
from metasplice.evaluation.estimates import (
    FALSE_POSITIVE_RATES,
    MEAN,
    POOLED,
    Estimate,
    Estimator,
    Key,
    bootstrap_weights,
    recall_metric,
)
from metasplice.evaluation.protocols import ALT, CANONICAL, TIER2, protocol_names
from metasplice.evaluation.tallies import Tally
from metasplice.features.junction_channel import SITE_TYPES
from metasplice.labeler import SUPPORT_READS, write_table
from metasplice.progress import progress

EMPTY_PROTOCOL = "the evaluated loci hold no sites of this protocol"

_COMPARED_METRICS = ("ap", *map(recall_metric, FALSE_POSITIVE_RATES))
_SCHEMA = {
    **dict.fromkeys(("model", "protocol", "metric"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    "site_type": pl.String,
    "positives": pl.Int64,
    "note": pl.String,
}


class _Row(NamedTuple):
    metric: str
    value: float
    low: float | None
    high: float | None
    site_type: str
    positives: int
    note: str | None = None


def difference_metric(metric: str, reference: str) -> str:
    return f"{metric}_minus_{reference}"


def compute_metrics(
    tallies: Mapping[str, Tally],
    annotation_names: Mapping[str, str],
    *,
    support_reads: int = SUPPORT_READS,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """The metrics of each scorer, with 95% intervals from one bootstrap over loci that all of them share."""
    names = protocol_names(annotation_names)
    first = _common_ground(tallies)
    weights = bootstrap_weights(len(first.loci), resamples, seed)
    has_junctions = JUNCTION_LOOKUP in tallies or first.sites["reads"].any()
    estimates: dict[tuple[str, str], dict[Key, Estimate]] = {}
    with progress("Computing metrics", len(tallies) * len(names)) as advance:
        for model, tally in tallies.items():
            estimator = Estimator(tally, weights)
            for protocol in names:
                estimates[model, protocol] = estimator.protocol(protocol, thresholds=model not in RULES)
                if has_junctions:
                    estimates[model, protocol] |= estimator.by_support(protocol, support_reads)
                advance(1)
    for (model, protocol), own in estimates.items():
        for reference in _references(model):
            if reference in tallies:
                own |= _differences(own, estimates[reference, protocol], reference)

    rows = {key: list(_estimate_rows(own)) for key, own in estimates.items()}
    for model, tally in tallies.items():
        if model not in RULES and estimates[model, ALT]:
            rows[model, ALT] += _calibration_rows(tally)
    if verdict.RICH_MODEL in tallies and verdict.CANONICAL_MODEL in tallies:
        rows[verdict.RICH_MODEL, TIER2].append(_verdict_row(estimates, annotation_names["canonical"]))
    table = [(model, names[protocol], *row) for (model, protocol), found in rows.items() for row in found]
    return pl.DataFrame(table, schema=_SCHEMA, orient="row")


def write_metrics(metrics: pl.DataFrame, path: Path) -> None:
    """Write metrics.tsv, to six decimals."""
    write_table(metrics.with_columns(pl.col(pl.Float64).round(6)), path)


def _common_ground(tallies: Mapping[str, Tally]) -> Tally:
    """One of the tallies, once it is certain that all of them cover the same positions."""
    if not tallies:
        raise ValueError("there are no scores to evaluate")
    (first_name, first), *others = tallies.items()
    if not first.positions.any():
        raise ValueError("there is nothing to evaluate: the test chromosomes have no loci, or their bases are all N")
    for name, other in others:
        same_sites = np.array_equal(other.sites["offset"], first.sites["offset"])
        if other.loci != first.loci or not np.array_equal(other.positions, first.positions) or not same_sites:
            raise ValueError(
                f"{name} and {first_name} cannot be compared: they were tallied on different loci or sites"
            )
    return first


def _references(model: str) -> tuple[str, ...]:
    if model in BASELINES:
        return (BASE,) if model in RULES else ()
    return (BASE, JUNCTION_LOOKUP, verdict.CANONICAL_MODEL) if model == verdict.RICH_MODEL else (BASE, JUNCTION_LOOKUP)


def _differences(own: dict[Key, Estimate], other: dict[Key, Estimate], reference: str) -> dict[Key, Estimate]:
    return {
        (difference_metric(metric, reference), site_type): Estimate(values - other[metric, site_type].values, positives)
        for (metric, site_type), (values, positives) in own.items()
        if metric in _COMPARED_METRICS
    }


def _estimate_rows(estimates: dict[Key, Estimate]) -> Iterator[_Row]:
    positives = estimates["ap", MEAN].positives if estimates else 0
    yield _Row("positives", positives, None, None, POOLED, positives, None if positives else EMPTY_PROTOCOL)
    for (metric, site_type), estimate in estimates.items():
        # Precision is undefined at a threshold that nothing reaches.
        if not np.isnan(estimate.values[0]):
            low, high = estimate.interval()
            yield _Row(metric, float(estimate.values[0]), low, high, site_type, estimate.positives)


def _calibration_rows(tally: Tally) -> Iterator[_Row]:
    for site_type, columns in ((POOLED, (0, 1)), (SITE_TYPES[0], (0,)), (SITE_TYPES[1], (1,))):
        bins = score_bins(tally, columns)
        if (error := calibration_error(bins)) is not None:
            yield _Row("calibration_error", error, None, None, site_type, sum(found.positives for found in bins))
        for found in bins:
            for name, value in (("calls", found.calls), ("predicted", found.predicted), ("observed", found.observed)):
                metric = f"calibration_{name}_{found.low:g}-{found.high:g}"
                yield _Row(metric, value, None, None, site_type, found.positives)


def _verdict_row(estimates: Mapping[tuple[str, str], dict[Key, Estimate]], canonical_name: str) -> _Row:
    def versus_canonical_model(protocol: str, metric: str, site_type: str) -> Estimate | None:
        key = difference_metric(metric, verdict.CANONICAL_MODEL), site_type
        return estimates[verdict.RICH_MODEL, protocol].get(key)

    gain = versus_canonical_model(TIER2, recall_metric(verdict.RATE), POOLED)
    found = verdict.decide(gain, versus_canonical_model(CANONICAL, "ap", MEAN), canonical_name)
    return _Row("verdict", int(found.outcome == "yes"), None, None, POOLED, gain.positives if gain else 0, str(found))
