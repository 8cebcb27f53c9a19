"""Weightings: how far to trust each site's label. Each is a frozen dataclass whose fields are its constants."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.labeler.label_model import ABSTAIN, LabelModel
from metasplice.labeler.site_table import CURATED_ONLY, SUPPORT_READS, SiteTable

Floats = NDArray[np.float64]


def weighting_tiers(table: SiteTable) -> NDArray[np.int8]:
    """The tier that each site is weighted as: curated-only sites as Tier 1, and unannotated ones as Tier 2."""
    return table.sites["tier"].replace(CURATED_ONLY, 1).fill_null(2).to_numpy()


@dataclass(frozen=True, kw_only=True)
class Weighting(ABC):
    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, int | float) or not math.isfinite(value) or value < 0:
                raise ValueError(f"the weighting's {name} is {value!r}; it must be a number of 0 or more")

    def __call__(self, table: SiteTable) -> NDArray[np.float32]:
        """A weight for each row of `table.sites`."""
        return self._weights(table).astype(np.float32)

    @abstractmethod
    def _weights(self, table: SiteTable) -> Floats: ...


@dataclass(frozen=True, kw_only=True)
class UniformWeighting(Weighting):
    weight: float = 1.0

    def _weights(self, table: SiteTable) -> Floats:
        return np.full(table.sites.height, self.weight)


@dataclass(frozen=True, kw_only=True)
class TierWeighting(Weighting):
    tier0: float = 1.0
    tier1: float = 0.8
    tier2: float = 0.5

    def _weights(self, table: SiteTable) -> Floats:
        return np.array([self.tier0, self.tier1, self.tier2])[weighting_tiers(table)]


@dataclass(frozen=True, kw_only=True)
class _UsageWeighting(TierWeighting):
    """Usage sets the weight of an alternative site. Tier 0, and any site measured in no tissue, has its tier's."""

    def _weights(self, table: SiteTable) -> Floats:
        by_tier, tiers = super()._weights(table), weighting_tiers(table)
        if not table.tissues:
            return by_tier
        measured = table.sites["junction_psi"].is_not_null().to_numpy()
        return np.where(measured & (tiers > 0), self._from_usage(table, tiers), by_tier)

    @abstractmethod
    def _from_usage(self, table: SiteTable, tiers: NDArray[np.int8]) -> Floats: ...


def _used_in(table: SiteTable, tissues: int, psi_percent: float) -> NDArray[np.bool_]:
    """Whether usage exceeds the threshold in that many tissues, or in all if there are fewer."""
    return table.usage.tissues_over(psi_percent) >= min(tissues, len(table.tissues))


@dataclass(frozen=True, kw_only=True)
class JunctionWeighting(_UsageWeighting):
    """`compute_position_weight`, with a floor. With fewer than `full_breadth` tissues, all of them is full breadth."""

    prior0: float = 1.0
    prior1: float = 0.85
    prior2: float = 0.4
    prior_share: float = 0.4
    psi_share: float = 0.35
    breadth_share: float = 0.25
    full_psi_percent: float = 50.0
    full_breadth: int = 10
    floor: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.full_psi_percent or not self.full_breadth:
            raise ValueError("the weighting's full_psi_percent and full_breadth must be over 0")

    def formula(self, tier: Any, psi_percent: Any, breadth: Any) -> Floats:
        """For numbers or arrays alike."""
        return (
            np.array([self.prior0, self.prior1, self.prior2])[tier] * self.prior_share
            + np.minimum(psi_percent / self.full_psi_percent, 1.0) * self.psi_share
            + np.minimum(breadth / self.full_breadth, 1.0) * self.breadth_share
        )

    def _from_usage(self, table: SiteTable, tiers: NDArray[np.int8]) -> Floats:
        breadth = table.sites["breadth"].to_numpy() * max(self.full_breadth / len(table.tissues), 1)
        psi_percent = table.sites["junction_psi"].cast(pl.Float64).to_numpy()
        return np.maximum(self.formula(tiers, psi_percent, breadth), self.floor)


@dataclass(frozen=True, kw_only=True)
class StrengthWeighting(_UsageWeighting):
    """Tier 1 by junction support, and Tier 2 in three steps of usage."""

    support_reads: int = SUPPORT_READS
    supported: float = 0.9
    unsupported: float = 0.6
    strong: float = 0.8
    strong_psi_percent: float = 10.0
    strong_tissues: int = 2
    moderate: float = 0.5
    moderate_psi_percent: float = 5.0
    moderate_tissues: int = 1
    weak: float = 0.1

    def _from_usage(self, table: SiteTable, tiers: NDArray[np.int8]) -> Floats:
        tier1 = np.where(table.sites["reads"].to_numpy() >= self.support_reads, self.supported, self.unsupported)
        strong = _used_in(table, self.strong_tissues, self.strong_psi_percent)
        moderate = _used_in(table, self.moderate_tissues, self.moderate_psi_percent)
        return np.select([tiers == 1, strong, moderate], [tier1, self.strong, self.moderate], self.weak)


@dataclass(frozen=True, kw_only=True)
class ProbabilisticWeighting(_UsageWeighting):
    """Tier 1 is likely, and so is a Tier 2 site that several tissues use."""

    likely: float = 0.85
    doubtful: float = 0.3
    psi_percent: float = 5.0
    tissues: int = 3

    def _from_usage(self, table: SiteTable, tiers: NDArray[np.int8]) -> Floats:
        return np.where((tiers == 1) | _used_in(table, self.tissues, self.psi_percent), self.likely, self.doubtful)


@dataclass(frozen=True, kw_only=True)
class LatentWeighting(Weighting):
    """The posterior that a site is real, from a label model over the annotations, the junctions and any evidence.

    `real_share`, `sensitivity` and `false_rate` are the prior, which is worth `prior_share` of the sites.
    """

    tier0: float = 1.0
    support_reads: int = SUPPORT_READS
    real_share: float = 0.2
    sensitivity: float = 0.6
    false_rate: float = 0.05
    prior_share: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.false_rate < self.sensitivity < 1 and 0 < self.real_share < 1):
            raise ValueError("the weighting needs 0 < false_rate < sensitivity < 1, and a real_share between 0 and 1")

    def _weights(self, table: SiteTable) -> Floats:
        sources = [pl.col(role) for role in table.roles[1:]] + [pl.col(f"in_{name}") for name in table.evidence]
        if table.tissues:
            supported = pl.col("reads") >= self.support_reads
            sources.append(pl.when(supported | pl.col("junction_psi").is_not_null()).then(supported))
        votes = table.sites.select(source.cast(pl.Int8).fill_null(ABSTAIN) for source in sources).to_numpy()
        canonical = table.sites["canonical"].to_numpy()
        rates = (np.full(len(sources), rate) for rate in (self.sensitivity, self.false_rate))
        # Every source finds nearly all canonical sites. Fitted to those, one miss would condemn an alternative site.
        model = LabelModel(self.real_share, *rates).fit(votes[~canonical], self.prior_share)
        return np.where(canonical, self.tier0, model.posterior(votes))


WEIGHTINGS: dict[str, type[Weighting]] = {
    "uniform": UniformWeighting,
    "tier": TierWeighting,
    "junction": JunctionWeighting,
    "strength": StrengthWeighting,
    "probabilistic": ProbabilisticWeighting,
    "latent": LatentWeighting,
}

_DEFAULT_JUNCTION = JunctionWeighting()


def as_weighting(weighting: str | Weighting) -> Weighting:
    """A name stands for that weighting with its default constants."""
    if isinstance(weighting, Weighting):
        return weighting
    if weighting not in WEIGHTINGS:
        raise ValueError(f"there is no weighting {weighting!r}; choose from {', '.join(WEIGHTINGS)}")
    return WEIGHTINGS[weighting]()


def compute_position_weight(annotation_tier: int, junction_psi: float, junction_breadth: int) -> float:
    """0.4 × the tier's prior (1, 0.85, 0.4) + 0.35 × min(PSI / 50, 1) + 0.25 × min(breadth / 10, 1).

    `junction_psi` is the highest usage over tissues, in percent, and `junction_breadth` counts tissues with over 1%.
    """
    if annotation_tier not in (0, 1, 2) or not 0 <= junction_psi <= 100 or not junction_breadth >= 0:
        raise ValueError(
            f"the tier is {annotation_tier}, PSI {junction_psi} and breadth {junction_breadth}; "
            "give a tier of 0, 1 or 2, a PSI from 0 to 100 and a breadth of 0 or more"
        )
    return float(_DEFAULT_JUNCTION.formula(int(annotation_tier), junction_psi, junction_breadth))
