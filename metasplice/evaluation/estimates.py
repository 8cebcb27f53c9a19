"""One scorer's metrics on one protocol, in the observed loci and in each bootstrap resample of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.evaluation.histogram import logit
from metasplice.evaluation.protocols import is_positive
from metasplice.evaluation.ranking import Counts, Ranking, Samples, Scores, by_site_type, ratio
from metasplice.evaluation.tallies import Tally
from metasplice.evaluation.truth import BIOTYPES
from metasplice.inputs.site_files import SITE_TYPES

FALSE_POSITIVE_RATES = (10, 100, 1000)  # per million evaluated positions
THRESHOLDS = (0.01, 0.05, 0.1, 0.2, 0.5, 0.8)  # points of the histograms' grid
MEAN, POOLED = "mean", "pooled"
SUPPORT_GROUPS = ("supported", "unsupported")

_COUNTS_AT_ONCE = 1 << 19

Key = tuple[str, str]  # metric, site type
Measure = Callable[[Sequence[Ranking], dict[int, Scores]], dict[Key, Counts]]


class Estimate(NamedTuple):
    values: Counts  # the observed value, then one per resample; NaN where it is undefined
    positives: int

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """The central 95% of the resamples."""
        defined = self.values[1:][~np.isnan(self.values[1:])]
        if not len(defined):
            return None, None
        low, high = np.quantile(defined, [0.025, 0.975])
        return float(low), float(high)


def recall_metric(rate: int) -> str:
    return f"recall_at_{rate}fp"


def bootstrap_weights(loci: int, resamples: int, seed: int) -> Counts:
    """[resample, locus]: how often each locus is drawn. One locus alone has no resamples."""
    random = np.random.default_rng(seed)
    weights = np.zeros((resamples if loci > 1 else 0, loci))
    for row in weights:
        row[:] = np.bincount(random.integers(loci, size=loci), minlength=loci)
    return weights


class Estimator:
    """Scorers that are given the same `weights` have paired resamples."""

    def __init__(self, tally: Tally, weights: Counts) -> None:
        self._sites = tally.sites
        observed = Samples.observed(tally)
        self._samples = [
            (samples, {rate: samples.cutoff(rate) for rate in FALSE_POSITIVE_RATES})
            for samples in (observed, observed.resampled(weights))
        ]

    def protocol(self, protocol: str, *, thresholds: bool) -> dict[Key, Estimate]:
        def measure(rankings: Sequence[Ranking], cutoffs: dict[int, Scores]) -> dict[Key, Counts]:
            values = _with_mean("ap", rankings, [ranking.average_precision() for ranking in rankings])
            values |= _with_mean("top_k", rankings, [ranking.top_k() for ranking in rankings])
            values |= _recalls(rankings, cutoffs)
            return values | _at_thresholds(rankings) if thresholds else values

        return self._estimate(is_positive(self._sites, protocol), measure)

    def of_sites(self, chosen: NDArray[np.bool_]) -> dict[Key, Estimate]:
        """AP and recall, with any of the tally's sites as the positives."""

        def measure(rankings: Sequence[Ranking], cutoffs: dict[int, Scores]) -> dict[Key, Counts]:
            values = _with_mean("ap", rankings, [ranking.average_precision() for ranking in rankings])
            return values | _recalls(rankings, cutoffs)

        return self._estimate(chosen, measure)

    def by_support(self, protocol: str, support_reads: int) -> dict[Key, Estimate]:
        """Recall of the positives with junction support and of those without."""
        supported = self._sites["reads"] >= support_reads
        return self._by_group(protocol, dict(zip(SUPPORT_GROUPS, (supported, ~supported), strict=True)))

    def by_biotype(self, protocol: str) -> dict[Key, Estimate]:
        """Recall of the positives in each kind of gene, if the annotation gives biotypes."""
        biotypes = self._sites["biotype"]
        groups = {name: biotypes == code for code, name in enumerate(BIOTYPES)}
        return self._by_group(protocol, groups) if biotypes.any() else {}

    def _by_group(self, protocol: str, groups: Mapping[str, NDArray[np.bool_]]) -> dict[Key, Estimate]:
        """Every group is cut where the whole is, so that their recalls can be compared."""
        chosen = is_positive(self._sites, protocol)
        return {
            (f"{metric}_{group}", site_type): estimate
            for group, members in groups.items()
            for (metric, site_type), estimate in self._estimate(chosen & members, _recalls).items()
        }

    def _estimate(self, chosen: NDArray[np.bool_], measure: Measure) -> dict[Key, Estimate]:
        if not chosen.any():
            return {}
        sizes = dict(zip(SITE_TYPES, np.bincount(self._sites["site_type"][chosen], minlength=2).tolist(), strict=True))
        total = sum(sizes.values())
        step = max(1, _COUNTS_AT_ONCE // total)
        batches = []
        for samples, cutoffs in self._samples:
            groups = by_site_type(samples, chosen)
            for first in range(0, len(samples.weights), step):
                rows = slice(first, first + step)
                rankings = [Ranking(positives, samples.rows(rows)) for positives in groups]
                batches.append(measure(rankings, {rate: cutoff[rows] for rate, cutoff in cutoffs.items()}))
        return {
            key: Estimate(np.concatenate([batch[key] for batch in batches]), sizes.get(key[1], total))
            for key in batches[0]
        }


def _with_mean(metric: str, rankings: Sequence[Ranking], values: Sequence[Counts]) -> dict[Key, Counts]:
    by_type = {(metric, SITE_TYPES[ranking.site_type]): value for ranking, value in zip(rankings, values, strict=True)}
    return {(metric, MEAN): np.mean(values, axis=0), **by_type}


def _recalls(rankings: Sequence[Ranking], cutoffs: dict[int, Scores]) -> dict[Key, Counts]:
    totals = np.array([ranking.total for ranking in rankings])
    values = {}
    for rate, cutoff in cutoffs.items():
        found = np.array([ranking.found(cutoff) for ranking in rankings])
        values[recall_metric(rate), POOLED] = ratio(found.sum(axis=0), totals.sum(axis=0))
        values |= _with_mean(recall_metric(rate), rankings, list(ratio(found, totals)))
    return values


def _at_thresholds(rankings: Sequence[Ranking]) -> dict[Key, Counts]:
    values: dict[Key, Counts] = {}
    for probability in THRESHOLDS:
        threshold = logit([probability])
        precisions = [ranking.precision_at(threshold) for ranking in rankings]
        recalls = [ratio(ranking.found(threshold), ranking.total) for ranking in rankings]
        values |= _with_mean(f"precision_at_{probability}", rankings, precisions)
        values |= _with_mean(f"recall_at_{probability}", rankings, recalls)
    return values
