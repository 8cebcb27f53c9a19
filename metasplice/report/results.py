"""The metrics table, looked up the way the page and its figures need it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl

from metasplice.evaluation.baselines import BASELINES
from metasplice.evaluation.estimates import MEAN, POOLED, THRESHOLDS
from metasplice.evaluation.protocols import ALT, CANONICAL, NOVEL_NAME, protocol_names
from metasplice.evaluation.scorers import ablation_of, seeds_by_model
from metasplice.evaluation.verdict import CANONICAL_MODEL, RICH_MODEL

HEADLINE_RATE = 100

_BASELINE_COLOURS = dict(zip(BASELINES, ("#22272e", "#7d8590", "#b9a88a"), strict=True))
# Chosen to stay apart under the common colour-vision deficiencies.
_MODEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MOST_TOOLS = 2


class Value(NamedTuple):
    value: float
    low: float | None
    high: float | None
    positives: int
    note: str | None
    seed_sd: float | None


class Results:
    """A model with several seeds stands for their mean. `drawn` are the scorers that the figures have room for."""

    def __init__(self, metrics: pl.DataFrame, annotation_names: Mapping[str, str], tools: Collection[str] = ()) -> None:
        self.protocols = protocol_names(annotation_names, NOVEL_NAME in metrics["protocol"])
        self.canonical_name = annotation_names["canonical"]
        columns = metrics.select("model", "protocol", "metric", "site_type", *Value._fields)
        self._values = {row[:4]: Value(*row[4:]) for row in columns.iter_rows()}
        names: list[str] = metrics["model"].unique(maintain_order=True).to_list()
        self.seeds = {
            name: [each for each in own if each != name] or own for name, own in seeds_by_model(names).items()
        }
        self.ablations = [found for name in names if (found := ablation_of(name))]
        self.tools = [name for name in self.seeds if name in tools]
        self.models = [name for name in self.seeds if name not in (*BASELINES, *tools)]
        baselines = [name for name in BASELINES if name in self.seeds]
        self.scorers = [*self.models, *self.tools, *baselines]
        # The protocol that ranks the leaderboard.
        self.headline = ALT if self.positives(ALT) else CANONICAL
        wanted = [self.best, *self.tools[:_MOST_TOOLS], RICH_MODEL, CANONICAL_MODEL, *self.ranked()]
        kept = list(dict.fromkeys(name for name in wanted if name in (*self.models, *self.tools)))[
            : len(_MODEL_COLOURS)
        ]
        coloured = [name for name in self.scorers if name in kept]
        self.colours = _BASELINE_COLOURS | dict(zip(coloured, _MODEL_COLOURS, strict=False))
        self.drawn = [*coloured, *baselines]

    @property
    def best(self) -> str | None:
        return next((scorer for scorer in self.ranked() if scorer in self.models), None)

    def gives_probabilities(self, scorer: str) -> bool:
        return self.get(scorer, self.headline, f"recall_at_{THRESHOLDS[0]}") is not None

    def get(self, scorer: str, protocol: str, metric: str, site_type: str | None = None) -> Value | None:
        """By default, donors and acceptors together: pooled where the metric pools them, otherwise their mean."""
        if protocol not in self.protocols:
            return None
        keys = (
            (scorer, self.protocols[protocol], metric, kind) for kind in ([site_type] if site_type else (POOLED, MEAN))
        )
        return next((self._values[key] for key in keys if key in self._values), None)

    def positives(self, protocol: str) -> int:
        found = self.get(self.scorers[0], protocol, "positives")
        return found.positives if found else 0

    def occupied(self, *protocols: str) -> list[str]:
        """Those of `protocols`, or of all, that have sites."""
        return [protocol for protocol in protocols or self.protocols if self.positives(protocol)]

    def ranked(self, scorers: Collection[str] = ()) -> list[str]:
        """Those given, or all of the leaderboard's, from the best down."""

        def headline_ap(scorer: str) -> float:
            found = self.get(scorer, self.headline, "ap")
            return found.value if found else 0

        return sorted(scorers or self.scorers, key=headline_ap, reverse=True)
