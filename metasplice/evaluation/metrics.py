"""Every scorer on every protocol, as the long table behind metrics.tsv."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, product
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
from metasplice.evaluation.protocols import ALT, CANONICAL, NOVEL, TIER2, protocol_names
from metasplice.evaluation.scorers import FULL, ablation_of, model_of, seeds_by_model
from metasplice.evaluation.tallies import Tally
from metasplice.inputs.site_files import SITE_TYPES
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
    tools: Collection[str] = (),
    ranks_only: Collection[str] = (),
    support_reads: int = SUPPORT_READS,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """The metrics of each scorer, with 95% intervals from one bootstrap over loci that all of them share.

    Seeds and ablations are known by the names that `scorers` gives them, and a model's own rows are then the mean of
    its seeds. Models are compared with `tools` as with the baselines. `ranks_only` give no probabilities.
    """
    if not tallies:
        raise ValueError("there are no scores to evaluate")
    first_name, first = next(iter(tallies.items()))
    if not first.positions.any():
        raise ValueError("there is nothing to evaluate: the test chromosomes have no loci, or their bases are all N")
    names = protocol_names(annotation_names, first.novel is not None)
    weights = bootstrap_weights(len(first.loci), resamples, seed)
    has_junctions = JUNCTION_LOOKUP in tallies or first.sites["reads"].any()
    estimates: dict[tuple[str, str], dict[Key, Estimate]] = {}
    calibration: dict[str, list[_Row]] = {}
    with progress("Computing metrics", len(tallies) * len(names)) as advance:
        for scorer, tally in tallies.items():
            if not _same_ground(tally, first):
                raise ValueError(
                    f"{scorer} and {first_name} cannot be compared: they were tallied on different loci or sites"
                )
            in_full = not ablation_of(scorer)
            probabilities = in_full and scorer not in (*RULES, *ranks_only)
            annotated = Estimator(tally, weights)
            for protocol in names:
                estimator = Estimator(tally.novel, weights) if tally.novel and protocol == NOVEL else annotated
                own = estimates[scorer, protocol] = estimator.protocol(protocol, thresholds=probabilities)
                if in_full:
                    own |= estimator.by_support(protocol, support_reads) if has_junctions else {}
                    own |= estimator.by_biotype(protocol)
                advance(1)
            if probabilities and estimates[scorer, ALT]:
                calibration[scorer] = list(_calibration_rows(tally))

    seeds = {model: own for model, own in seeds_by_model(tallies).items() if own != [model]}
    for (model, own_seeds), protocol in product(seeds.items(), names):
        estimates[model, protocol] = _mean([estimates[each, protocol] for each in own_seeds])
    for (scorer, protocol), own in estimates.items():
        for label, reference in _references(scorer, tools, seeds).items():
            if (reference, protocol) in estimates:
                own |= _differences(own, estimates[reference, protocol], label)

    rows = {key: list(_estimate_rows(own)) for key, own in estimates.items()}
    for scorer, found in calibration.items():
        rows[scorer, ALT] += found
    for model, own_seeds in seeds.items():
        rows[model, ALT] += _mean_rows([calibration.get(each, []) for each in own_seeds])
    if (verdict.RICH_MODEL, ALT) in rows and (verdict.CANONICAL_MODEL, ALT) in rows:
        rows[verdict.RICH_MODEL, TIER2].append(_verdict_row(estimates, annotation_names["canonical"]))
    table = [(scorer, names[protocol], *row) for (scorer, protocol), found in rows.items() for row in found]
    return _with_spread(pl.DataFrame(table, schema=_SCHEMA, orient="row"), seeds)


def write_metrics(metrics: pl.DataFrame, path: Path) -> None:
    """Write metrics.tsv, to six decimals."""
    write_table(metrics.with_columns(pl.col(pl.Float64).round(6)), path)


def _same_ground(tally: Tally, other: Tally) -> bool:
    if (tally.novel or other.novel) and not (tally.novel and other.novel and _same_ground(tally.novel, other.novel)):
        return False
    same_sites = np.array_equal(tally.sites["offset"], other.sites["offset"])
    return tally.loci == other.loci and np.array_equal(tally.positions, other.positions) and same_sites


def _references(scorer: str, tools: Collection[str], seeds: Mapping[str, list[str]]) -> dict[str, str]:
    """The scorers that `scorer` is compared with, by what its metrics call them."""
    if ablation := ablation_of(scorer):
        return {FULL: seeds.get(ablation.model, [ablation.model])[0]}
    if scorer in BASELINES:
        return {BASE: BASE} if scorer in RULES else {}
    references = [BASE, JUNCTION_LOOKUP, *(() if scorer in tools else tools)]
    references += [verdict.CANONICAL_MODEL] * (model_of(scorer) == verdict.RICH_MODEL)
    return {name: name for name in references}


def _mean(seeds: Sequence[dict[Key, Estimate]]) -> dict[Key, Estimate]:
    """Each resample's mean over the seeds, which keeps the pairing with other scorers."""
    return {
        key: Estimate(np.mean([own[key].values for own in seeds], axis=0), first.positives)
        for key, first in seeds[0].items()
    }


def _mean_rows(seeds: Sequence[Sequence[_Row]]) -> Iterator[_Row]:
    """The mean of each row that every seed has."""
    alike: dict[Key, list[_Row]] = {}
    for row in chain(*seeds):
        alike.setdefault((row.metric, row.site_type), []).append(row)
    for rows in alike.values():
        if len(rows) == len(seeds):
            value, positives = np.mean([(row.value, row.positives) for row in rows], axis=0).tolist()
            yield rows[0]._replace(value=value, positives=round(positives))


def _with_spread(table: pl.DataFrame, seeds: Mapping[str, list[str]]) -> pl.DataFrame:
    """Adds, to the rows that are means, the number of seeds and the standard deviation between them."""
    models = {each: model for model, own in seeds.items() for each in own}
    key = ["model", "protocol", "metric", "site_type"]
    spread = (
        table.filter(pl.col("model").is_in(list(models)))
        .with_columns(pl.col("model").replace(models))
        .group_by(key)
        .agg(seeds=pl.len().cast(pl.Int64), seed_sd=pl.col("value").std())
    )
    return table.join(spread, on=key, how="left", maintain_order="left")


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
