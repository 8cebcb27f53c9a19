"""Weak supervision: how likely each site is to be real, learned from nothing but how its sources agree.

A site is real or false, and given which, the sources vote independently, each with its own sensitivity and false
rate. Expectation-maximisation fits those rates.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

YES, NO, ABSTAIN = 1, 0, -1

_MOST_STEPS = 5000
_TOLERANCE = 1e-9

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class LabelModel:
    """The share of candidates that are real, and each source's chance of a yes for a real and for a false one."""

    real_share: float
    sensitivity: Floats
    false_rate: Floats

    def _joint(self, votes: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """The probability of each row of votes together with a real site, and together with a false one."""
        real, false = (
            np.exp((votes == YES) @ np.log(rate) + (votes == NO) @ np.log1p(-rate))
            for rate in (self.sensitivity, self.false_rate)
        )
        return self.real_share * real, (1 - self.real_share) * false

    def posterior(self, votes: NDArray[np.int8]) -> Floats:
        """The probability that each site is real, from [sites, sources] votes."""
        real, false = self._joint(votes)
        return real / (real + false)

    def fit(self, votes: NDArray[np.int8], prior_share: float) -> LabelModel:
        """Fit to [sites, sources] votes, with this model as the start and as a prior worth `prior_share` of the sites.

        Few sources cannot settle every rate, and the prior settles the rest.
        """
        listed = pl.DataFrame(votes[(votes == YES).any(axis=1)], orient="row")
        if listed.is_empty():
            return self
        tally = listed.group_by(pl.all()).len().sort(pl.all()).to_numpy()
        seen, counts = tally[:, :-1].astype(np.int8), tally[:, -1].astype(np.float64)
        # A candidate that no source lists is never seen, so each step also estimates how many of those there are.
        unseen = np.minimum(seen, NO)
        patterns = np.concatenate([seen, unseen])
        prior = max(prior_share * counts.sum(), 1.0)

        def rate(sites: Floats, expected: Floats) -> Floats:
            return (sites @ (patterns == YES) + prior * expected) / (sites @ (patterns != ABSTAIN) + prior)

        model = self
        for _ in range(_MOST_STEPS):
            missed = np.add(*model._joint(unseen))
            sites = np.concatenate([counts, counts * missed / (1 - missed)])
            real = sites * model.posterior(patterns)
            share = (real.sum() + prior * self.real_share) / (sites.sum() + prior)
            last, model = model, LabelModel(share, rate(real, self.sensitivity), rate(sites - real, self.false_rate))
            if np.abs(model.posterior(seen) - last.posterior(seen)).max() < _TOLERANCE:
                break
        return model
