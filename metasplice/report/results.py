"""The metrics table, looked up the way the page and its figures need it."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from metasplice.evaluation.baselines import BASELINES
from metasplice.evaluation.estimates import MEAN, POOLED
from metasplice.evaluation.protocols import ALT, CANONICAL, protocol_names

HEADLINE_RATE = 100

_BASELINE_COLOURS = dict(zip(BASELINES, ("#22272e", "#7d8590", "#b9a88a"), strict=True))
# Chosen to stay apart under the common colour-vision deficiencies.
_MODEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c510a", "#999933")


class Value(NamedTuple):
    value: float
    low: float | None
    high: float | None
    positives: int
    note: str | None


class Results:
    def __init__(self, metrics: pl.DataFrame, annotation_names: Mapping[str, str]) -> None:
        self.protocols = protocol_names(annotation_names)
        self.canonical_name = annotation_names["canonical"]
        columns = metrics.select("model", "protocol", "metric", "site_type", *Value._fields)
        self._values = {row[:4]: Value(*row[4:]) for row in columns.iter_rows()}
        scorers: list[str] = metrics["model"].unique(maintain_order=True).to_list()
        self.models = [name for name in scorers if name not in BASELINES]
        self.scorers = [*self.models, *(name for name in BASELINES if name in scorers)]
        self.colours = _BASELINE_COLOURS | {
            name: _MODEL_COLOURS[index % len(_MODEL_COLOURS)] for index, name in enumerate(self.models)
        }
        # The protocol that ranks the leaderboard.
        self.headline = ALT if self.positives(ALT) else CANONICAL

    def get(self, scorer: str, protocol: str, metric: str, site_type: str | None = None) -> Value | None:
        """By default, donors and acceptors together: pooled where the metric pools them, otherwise their mean."""
        keys = (
            (scorer, self.protocols[protocol], metric, kind) for kind in ([site_type] if site_type else (POOLED, MEAN))
        )
        return next((self._values[key] for key in keys if key in self._values), None)

    def positives(self, protocol: str) -> int:
        found = self.get(self.scorers[0], protocol, "positives") if protocol in self.protocols else None
        return found.positives if found else 0

    def occupied(self, *protocols: str) -> list[str]:
        """Those of `protocols`, or of all, that have sites."""
        return [protocol for protocol in protocols or self.protocols if self.positives(protocol)]

    def ranked(self) -> list[str]:
        def headline_ap(scorer: str) -> float:
            found = self.get(scorer, self.headline, "ap")
            return found.value if found else 0

        return sorted(self.scorers, key=headline_ap, reverse=True)
