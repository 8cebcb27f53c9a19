"""The losses, each summed over a batch's positions. Needs only torch."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad, relu, softplus

#: The rank of a canonical site. Tier 1 has 2, Tier 2 has 1, and all else has 0.
TOP_RANK = 3


class Targets(NamedTuple):
    """For each position: its class, its weight, its rank, and the probabilities [..., 3] that the soft loss aims at."""

    labels: Tensor
    weights: Tensor
    ranks: Tensor | None = None
    soft: Tensor | None = None

    def to(self, device: torch.device) -> "Targets":
        return Targets._make(None if tensor is None else tensor.to(device, non_blocking=True) for tensor in self)


def log_probabilities(logits: Tensor) -> Tensor:
    """[..., 3] from log-odds against neither [..., 2]."""
    return pad(logits, (0, 1)).log_softmax(-1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """[...] from log-odds against neither [..., 2] and labels [...]."""
    return -log_probabilities(logits).gather(-1, labels.long()[..., None])[..., 0]


@dataclass(frozen=True)
class CrossEntropy:
    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        return (cross_entropy(logits, targets.labels) * targets.weights).sum()


@dataclass(frozen=True)
class Focal:
    """Positions that the model already gets right count for less, by (1 - p) ** gamma."""

    gamma: float

    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        losses = cross_entropy(logits, targets.labels)
        wrong = (-torch.expm1(-losses)).clamp_min(1e-12)  # below 1, a power's slope at 0 is infinite
        return (wrong**self.gamma * losses * targets.weights).sum()


@dataclass(frozen=True)
class Soft:
    """The KL divergence from the soft targets."""

    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        assert targets.soft is not None
        divergence = torch.xlogy(targets.soft, targets.soft) - targets.soft * log_probabilities(logits)
        return (divergence.sum(-1) * targets.weights).sum()


@dataclass(frozen=True)
class Ordinal:
    """Cumulative logits: a site's score must pass 0, from Tier 1 up also `margin`, and in Tier 0 twice that."""

    margin: float

    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        assert targets.ranks is not None
        bars = torch.arange(TOP_RANK, device=logits.device)
        reached = (_is_class(targets.labels) * targets.ranks.clamp_min(1)[..., None])[..., None] > bars
        over = _against_rest(logits)[..., None] - self.margin * bars
        return (softplus(torch.where(reached, -over, over)).sum((-2, -1)) * targets.weights).sum()


@dataclass(frozen=True)
class PositiveUnlabelled:
    """Kiryo's non-negative risk, π·Rp⁺ + max(0, Ru⁻ - π·Rp⁻), for each site type against the rest.

    Every position is in the unlabelled sample, and π is the labelled share times `prior_factor`. With weights that undo
    the sampling, the shares cancel, and each labelled site simply stands for `prior_factor` real ones. Where
    `canonical_complete`, no canonical site lacks its label, so those stand for themselves alone.
    """

    prior_factor: float
    canonical_complete: bool

    def __call__(self, logits: Tensor, targets: Targets) -> Tensor:
        scores, weights = _against_rest(logits), targets.weights[..., None]
        stands_for = self.prior_factor * _is_class(targets.labels)
        if self.canonical_complete and targets.ranks is not None:
            stands_for = torch.where(targets.ranks[..., None] == TOP_RANK, stands_for.sign(), stands_for)
        as_negatives = (weights * (1 - stands_for) * softplus(scores)).flatten(0, -2).sum(0)
        return (weights * stands_for * softplus(-scores)).sum() + relu(as_negatives).sum()


Loss = CrossEntropy | Focal | Soft | Ordinal | PositiveUnlabelled


def _is_class(labels: Tensor) -> Tensor:
    return one_hot(labels.long(), 3)[..., :2]


def _against_rest(logits: Tensor) -> Tensor:
    return logits - softplus(logits.flip(-1))
