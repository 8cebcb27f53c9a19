"""Does a model know which tissue uses a site? AP and recall in each tissue, and AUROC across tissues within a site."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.evaluation.estimates import MEAN, POOLED, Estimate, Estimator, Key, bootstrap_weights, recall_metric
from metasplice.evaluation.ranking import ratio
from metasplice.evaluation.tallies import Tally
from metasplice.evaluation.tissue_tallies import in_tissue, site_keys
from metasplice.labeler import ACTIVE, INACTIVE
from metasplice.labeler.tissue_labels import TissueLabels
from metasplice.labeler.tissues import switches
from metasplice.progress import progress

ACTIVE_SITES, SPECIFIC_SITES, REPLICATES = "Tissue-Active", "Tissue-Specific", "Tissue-Replicates"
HELD_OUT = "-Held-Out"  # ends the names of the protocols over held-out tissues
#: The scorer that knows no site: it ranks tissues by how many of the other contigs' switching sites they use.
TISSUE_RATE = "tissue-rate"
LABELS = "labels"
UNCONDITIONED = "unconditioned"
AUROC, RECALL = "auroc", recall_metric(100)

_RANKED: tuple[Key, ...] = (("ap", MEAN), (RECALL, POOLED))
_SCHEMA = {
    **dict.fromkeys(("model", "protocol", "metric"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    "site_type": pl.String,
    "positives": pl.Int64,
    "tissue": pl.String,
}


class _Place(NamedTuple):
    protocol: str
    metric: str
    site_type: str
    tissue: str | None = None  # None for all of the protocol's tissues together


class TissueResults(NamedTuple):
    """`rows` places the evaluated sites in `labels`. `scores` has their log-odds [sites, tissues], or NaN."""

    metrics: pl.DataFrame
    labels: TissueLabels
    held_out: list[str]
    rows: NDArray[np.int64]
    scores: dict[str, NDArray[np.float32]]
    conditioned: list[str]


def within_site_auroc(scores: NDArray[np.floating], states: NDArray[np.int8]) -> NDArray[np.float64]:
    """For each site, the chance that a tissue where it is active outscores one where it is inactive. Ties are half."""
    active, inactive = states == ACTIVE, states == INACTIVE
    lead = np.zeros(len(states))
    for tissue in range(states.shape[1]):
        lead += active[:, tissue] * (np.sign(scores[:, tissue, None] - scores) * inactive).sum(axis=1)
    return (1 + ratio(lead, active.sum(axis=1) * inactive.sum(axis=1))) / 2


def evaluate_tissues(
    tallies: Mapping[str, Tally | Mapping[str, Tally]],
    labels: TissueLabels,
    held_out: Sequence[str] = (),
    *,
    unconditioned: Mapping[str, str] | None = None,
    agreement: NDArray[np.void] | None = None,
    resamples: int = 400,
    seed: int = 0,
) -> TissueResults:
    """A scorer has a tally for each tissue that it can score, or one for all.

    `unconditioned` names the control that a scorer is set against, and `agreement` has a record for each site of
    `labels`. Intervals come from one bootstrap over loci.
    """
    first = next(iter(tallies.values()))
    ground = _Ground(first if isinstance(first, Tally) else next(iter(first.values())), labels, resamples, seed)
    groups = {"": [name for name in labels.tissues if name not in held_out], HELD_OUT: list(held_out)}
    estimates: dict[str, dict[_Place, Estimate]] = {}
    scores = {}
    with progress("Computing tissue metrics", len(tallies) * len(labels.tissues)) as advance:
        for scorer, own in tallies.items():
            found = estimates[scorer] = {}
            scores[scorer] = np.full(ground.states.shape, np.nan, np.float32)
            for suffix, tissues in groups.items():
                if not tissues or not (isinstance(own, Tally) or all(name in own for name in tissues)):
                    advance(len(tissues))
                    continue
                for name in tissues:
                    tally = own if isinstance(own, Tally) else own[name]
                    found |= ground.in_tissue(tally, name, suffix)
                    scores[scorer][:, labels.tissues.index(name)] = tally.sites["score"]
                    advance(1)
                found |= ground.auroc(scores[scorer], tissues, suffix)
            found |= _means(found)
    for scorer, control in (unconditioned or {}).items():
        estimates[scorer] |= _differences(estimates[scorer], estimates[control])
    estimates[TISSUE_RATE] = {}
    for suffix, tissues in groups.items():
        estimates[TISSUE_RATE] |= ground.auroc(ground.tissue_rates(), tissues, suffix)
    estimates[LABELS] = {} if agreement is None else ground.disagreement(agreement)
    table = [row for scorer, found in estimates.items() for row in _rows(scorer, found)]
    conditioned = [scorer for scorer, own in tallies.items() if not isinstance(own, Tally)]
    metrics = pl.DataFrame(table, _SCHEMA, orient="row")
    return TissueResults(metrics, labels, list(held_out), ground.rows, scores, conditioned)


class _Ground:
    """The evaluated sites with their labels, and the resamples of their loci that every scorer shares."""

    def __init__(self, tally: Tally, labels: TissueLabels, resamples: int, seed: int) -> None:
        self._tally, self._labels = tally, labels
        self.rows = labels.rows_of(site_keys(tally))
        self.states = labels.states[self.rows]
        self._switches = switches(self.states)
        self._weights = bootstrap_weights(len(tally.loci), resamples, seed)

    def in_tissue(self, tally: Tally, tissue: str, suffix: str) -> dict[_Place, Estimate]:
        if tally.loci != self._tally.loci or len(tally.sites) != len(self.rows):
            raise ValueError(f"the scores of {tissue} cannot be compared: they were tallied on different loci or sites")
        states = self.states[:, self._labels.tissues.index(tissue)]
        estimator, specific = Estimator(in_tissue(tally, states), self._weights), self._switches[states == ACTIVE]
        return {
            _Place(protocol + suffix, *key, tissue): estimate
            for protocol, chosen in ((ACTIVE_SITES, np.ones_like(specific)), (SPECIFIC_SITES, specific))
            for key, estimate in estimator.of_sites(chosen).items()
            if key in _RANKED
        }

    def auroc(self, scores: NDArray[np.floating], tissues: Sequence[str], suffix: str) -> dict[_Place, Estimate]:
        """The mean over the sites that switch among `tissues`, so a site counts once however many tissues label it."""
        columns = np.array([*map(self._labels.tissues.index, tissues)], np.int64)
        chosen = np.flatnonzero(switches(self.states[:, columns]))
        aurocs = within_site_auroc(scores[np.ix_(chosen, columns)], self.states[np.ix_(chosen, columns)])
        return {_Place(SPECIFIC_SITES + suffix, AUROC, POOLED): self._share(chosen, aurocs, np.ones(len(chosen)))}

    def tissue_rates(self) -> NDArray[np.float64]:
        contigs = self._labels.table.sites["chrom"]
        elsewhere = self._labels.states[~contigs.is_in(contigs.gather(self.rows).unique().to_list()).to_numpy()]
        active, inactive = ((elsewhere[switches(elsewhere)] == state).sum(axis=0) for state in (ACTIVE, INACTIVE))
        return np.broadcast_to((active + 1) / (active + inactive + 2), self.states.shape)

    def disagreement(self, agreement: NDArray[np.void]) -> dict[_Place, Estimate]:
        """At alternative sites only: nearly every canonical one is active everywhere."""
        chosen = np.flatnonzero(~self._tally.sites["canonical"])
        counts = agreement[self.rows[chosen]]
        return {
            _Place(REPLICATES, f"disagreement_{kind}", POOLED): self._share(
                chosen, counts[f"{kind}_differ"], counts[kind]
            )
            for kind in ("within", "between")
        }

    def _share(
        self,
        sites: NDArray[np.int64],
        parts: NDArray[np.integer | np.floating],
        wholes: NDArray[np.integer | np.floating],
    ) -> Estimate:
        loci = len(self._tally.loci)
        weights = np.vstack([np.ones(loci), self._weights])
        part, whole = (weights @ np.bincount(self._tally.site_loci[sites], each, loci) for each in (parts, wholes))
        return Estimate(ratio(part, whole), int(np.count_nonzero(wholes)))


def _means(estimates: Mapping[_Place, Estimate]) -> dict[_Place, Estimate]:
    """Over a protocol's tissues, leaving out those with no positives in a resample."""
    groups: dict[_Place, list[Estimate]] = {}
    for place, estimate in estimates.items():
        if place.tissue is not None:
            groups.setdefault(place._replace(tissue=None), []).append(estimate)
    means = {}
    for place, group in groups.items():
        values = np.array([each.values for each in group])
        mean = ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
        means[place] = Estimate(mean, sum(each.positives for each in group))
    return means


def _differences(own: Mapping[_Place, Estimate], other: Mapping[_Place, Estimate]) -> dict[_Place, Estimate]:
    return {
        place._replace(metric=f"{place.metric}_minus_{UNCONDITIONED}"): Estimate(
            values - other[place].values, positives
        )
        for place, (values, positives) in own.items()
        if place in other
    }


def _rows(scorer: str, estimates: Mapping[_Place, Estimate]) -> Iterator[tuple[object, ...]]:
    for (protocol, metric, site_type, tissue), estimate in estimates.items():
        if not np.isnan(value := float(estimate.values[0])):
            yield scorer, protocol, metric, value, *estimate.interval(), site_type, estimate.positives, tissue
