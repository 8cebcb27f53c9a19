"""Per-tissue labels: where a site is used, where it is measured as unused, and where the reads cannot say."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metasplice.labeler.site_table import SUPPORT_READS, SiteTable

ACTIVE, INACTIVE, UNDECIDED = 1, 0, -1


@dataclass(frozen=True, kw_only=True)
class TissueRules:
    """Active from `psi_percent` with `reads`. Inactive where usage's upper bound is under `inactive_psi_percent`."""

    psi_percent: float = 5.0
    reads: int = SUPPORT_READS
    inactive_psi_percent: float = 5.0
    confidence: float = 0.95

    def __post_init__(self) -> None:
        if not (0 < self.inactive_psi_percent <= self.psi_percent < 100 and 0.5 <= self.confidence < 1):
            raise ValueError(f"{self} needs 0 < inactive_psi_percent <= psi_percent < 100 and 0.5 <= confidence < 1")


def tissue_states(table: SiteTable, tissue: str, rules: TissueRules | None = None) -> NDArray[np.int8]:
    """ACTIVE, INACTIVE or UNDECIDED for each row of `table.sites`."""
    if tissue not in table.tissues:
        raise ValueError(f"there is no tissue {tissue!r}; the site table has {list(table.tissues)}")
    rules, column = rules or TissueRules(), table.tissues.index(tissue)
    own = table.usage.reads[:, column].astype(np.int64)
    total = own + table.usage.competing_reads[:, column]
    psi_percent = table.usage.psi_percent(tissues=column)
    states = np.where((psi_percent >= rules.psi_percent) & (own >= rules.reads), ACTIVE, UNDECIDED).astype(np.int8)
    low = np.flatnonzero(psi_percent < rules.inactive_psi_percent)
    # The one-sided Clopper-Pearson bound is under a share exactly when so few reads would be unlikely at that share.
    chance = _binomial_tail(own[low], total[low], rules.inactive_psi_percent / 100)
    states[low[chance < 1 - rules.confidence]] = INACTIVE
    return states


def switches(states: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Which sites of [sites, tissues] are active in one tissue and inactive in another."""
    return (states == ACTIVE).any(axis=1) & (states == INACTIVE).any(axis=1)


def _binomial_tail(hits: NDArray[np.int64], trials: NDArray[np.int64], share: float) -> NDArray[np.float64]:
    """The chance of at most `hits`, which are fewer than expected, so the terms shrink from there down."""

    def log_factorial(numbers: NDArray[np.int64]) -> NDArray[np.float64]:
        distinct, where = np.unique(numbers, return_inverse=True)
        return np.array([math.lgamma(number + 1) for number in distinct.tolist()])[where]

    ways = log_factorial(trials) - log_factorial(hits) - log_factorial(trials - hits)
    tail = np.exp(ways + hits * math.log(share) + (trials - hits) * math.log1p(-share))
    rows, term = np.arange(len(hits)), tail.copy()
    while (going := (hits > 0) & (term > 1e-14)).any():
        rows, term, hits, trials = rows[going], term[going], hits[going], trials[going]
        term = term * hits * (1 - share) / ((trials - hits + 1) * share)
        hits = hits - 1
        tail[rows] += term
    return tail
