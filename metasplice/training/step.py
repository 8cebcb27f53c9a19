"""The loss and one step of training. Needs only torch."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from copy import deepcopy
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from metasplice.networks.devices import has_bfloat16
from metasplice.networks.meta import MetaSpliceModel

Part = TypeVar("Part")

_WARM_UP = 0.05


class Batch(NamedTuple):
    """The arguments of `MetaSpliceModel.logits`, then a label and a weight for each of the L scored positions."""

    bases: Tensor
    base_log_odds: Tensor
    channels: Tensor
    labels: Tensor
    weights: Tensor


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """[...] from log-odds against neither [..., 2] and labels [...]."""
    return -pad(logits, (0, 1)).log_softmax(-1).gather(-1, labels.long()[..., None])[..., 0]


def summed_loss(model: MetaSpliceModel, batch: Batch) -> Tensor:
    device = model.alpha.device
    *inputs, labels, weights = (tensor.to(device, non_blocking=True) for tensor in batch)
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
        logits = model.logits(*inputs)
    return (cross_entropy(logits, labels) * weights).sum()


class Trainer:
    """AdamW on a cosine schedule. `averaged` is the running average of the weights, which is what gets kept.

    The three streams have a rate of their own: with a few thousand alternative sites, a high one learns them by heart.
    """

    def __init__(
        self, model: MetaSpliceModel, *, rate: float, stream_rate: float, weight_decay: float, averaged_steps: float
    ) -> None:
        self.model, self.averaged = model, deepcopy(model).requires_grad_(False)
        self._parameters = list(model.parameters())
        self._average_weight = 1 / max(averaged_steps, 1)
        fast = {model.blend_logit, *model.position_path.parameters()}
        groups = [
            {
                "params": [each for each in self._parameters if (each in fast, each.dim() > 1) == (is_fast, decays)],
                "peak": rate if is_fast else stream_rate,
                "weight_decay": weight_decay * decays,
            }
            for is_fast in (True, False)
            for decays in (True, False)
        ]
        self._optimizer = torch.optim.AdamW(groups, fused=True)

    def step(self, parts: Iterable[Part], load: Callable[[Part], Batch], done: float, pool: Executor) -> Tensor:
        """Learn from one batch, whose parts are loaded and run side by side. `done` is the share of training so far.

        Returns the summed loss.
        """

        def gradients(part: Part) -> Sequence[Tensor]:
            batch = load(part)
            loss = summed_loss(self.model, batch)
            return [loss.detach(), *torch.autograd.grad(loss / len(batch.labels), self._parameters)]

        total, *others = pool.map(gradients, parts)
        for other in others:
            torch._foreach_add_(list(total), list(other))
        torch._foreach_div_(list(total[1:]), 1 + len(others))
        for parameter, gradient in zip(self._parameters, total[1:], strict=True):
            parameter.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        self._optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(list(self.averaged.parameters()), list(self._parameters), self._average_weight)
        return total[0]
