"""One step of training. Needs only torch."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from copy import deepcopy
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from metasplice.networks.devices import has_bfloat16
from metasplice.networks.meta import MetaSpliceModel
from metasplice.training.losses import CrossEntropy, Loss, Targets
from metasplice.training.ranks import Ranks

_WARM_UP = 0.05
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class Batch(NamedTuple):
    """The arguments of `MetaSpliceModel.logits`, then a label and a weight for each of the L scored positions."""

    bases: Tensor
    base_log_odds: Tensor
    channels: Tensor
    labels: Tensor
    weights: Tensor


class Lesson(NamedTuple):
    """A batch as the losses take it. A fourth input numbers each window's tissues, which are then the last axis."""

    inputs: Sequence[Tensor]
    targets: Targets

    def logits(self, model: MetaSpliceModel, streams: bool = True) -> Tensor:
        device = model.alpha.device
        inputs = [tensor.to(device, non_blocking=True) for tensor in self.inputs]
        tissues = model.tissue_encoder()[inputs[3]] if model.tissue_encoder else None
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            logits = model.logits(*inputs[:3], streams=streams, tissues=tissues)
        if len(inputs) > 3 and tissues is None:  # an unconditioned model gives every tissue one answer
            logits = logits[:, :, None].expand(-1, -1, inputs[3].shape[1], -1)
        return logits

    def loss(self, model: MetaSpliceModel, loss: Loss, streams: bool = True) -> Tensor:
        return loss(self.logits(model, streams), self.targets.to(model.alpha.device))

    def split(self, sizes: list[int]) -> list["Lesson"]:
        """Consecutive lessons of so many windows."""
        inputs = zip(*(tensor.split(sizes) for tensor in self.inputs), strict=True)
        targets = [[None] * len(sizes) if tensor is None else tensor.split(sizes) for tensor in self.targets]
        return list(map(Lesson, inputs, map(Targets._make, zip(*targets, strict=True))))


class _Group(NamedTuple):
    """Weights that learn alike, from the share `start` of training on, and Adam's state for each.

    `torch.optim.AdamW` would keep the same, but takes a second to import a compiler first.
    """

    weights: list[Tensor]
    moments: list[dict[str, Tensor]]
    peak: float
    start: float
    decay: float

    @classmethod
    def of(cls, weights: list[Tensor], peak: float, start: float, decay: float) -> "_Group":
        moments = [
            {"exp_avg": torch.zeros_like(each), "exp_avg_sq": torch.zeros_like(each), "step": each.new_zeros(())}
            for each in weights
        ]
        return cls(weights, moments, peak, start, decay)

    def update(self, done: float) -> None:
        own = (done - self.start) / (1 - self.start)
        rate = self.peak * min(own / _WARM_UP, 1) * (1 + math.cos(math.pi * own)) / 2
        means, squares, steps = ([each[name] for each in self.moments] for name in ("exp_avg", "exp_avg_sq", "step"))
        gradients = cast(list[Tensor], [each.grad for each in self.weights])
        adamw(self.weights, gradients, means, squares, [], steps, lr=rate, weight_decay=self.decay, **_ADAM)


class Trainer:
    """AdamW on a cosine schedule. `averaged` is the running average of the weights, which is what gets kept.

    With a few thousand alternative sites, the three streams soon learn them by heart. So they have a rate of their
    own, and join only for the last `stream_share` of training, with a schedule to match. Until then they cost nothing.
    """

    def __init__(
        self,
        model: MetaSpliceModel,
        *,
        rate: float,
        stream_rate: float,
        weight_decay: float,
        averaged_steps: float,
        stream_share: float = 1.0,
        loss: Loss | None = None,
        ranks: Ranks | None = None,
    ) -> None:
        self.model, self.averaged = model, deepcopy(model).requires_grad_(False)
        self.loss, self.ranks = loss or CrossEntropy(), ranks or Ranks()
        self._parameters, slow = list(model.parameters()), set(model.stream_parameters())
        self._fast = [each for each in self._parameters if each not in slow]
        self._average_weight = 1 / max(averaged_steps, 1)
        self._streams_from = 1 - stream_share
        self._groups = [
            _Group.of(
                [each for each in self._parameters if (each in slow, each.dim() > 1) == (is_slow, decays)],
                peak=stream_rate if is_slow else rate,
                start=self._streams_from * is_slow,
                decay=weight_decay * decays,
            )
            for is_slow in (False, True)
            for decays in (True, False)
        ]
        self._moments = [each for group in self._groups for each in group.moments]

    def has_streams(self, done: float) -> bool:
        """Whether the streams have joined, when `done` is the share of training so far."""
        return done > self._streams_from

    def step(self, parts: Sequence[Lesson], done: float, pool: Executor) -> Tensor:
        """Learn from one batch. This process's parts of it, as many as any other's, run side by side.

        Returns the summed loss.
        """
        streams = self.has_streams(done)
        learning = self._parameters if streams else self._fast

        def gradients(part: Lesson) -> Sequence[Tensor]:
            loss, windows = part.loss(self.model, self.loss, streams), len(part.targets.labels)
            return [loss.detach(), *torch.autograd.grad(loss / (windows * len(parts) * self.ranks.size), learning)]

        total, *others = pool.map(gradients, parts)
        for other in others:
            torch._foreach_add_(list(total), list(other))
        total = self.ranks.add_up(total)
        for parameter, gradient in zip(learning, total[1:], strict=True):
            parameter.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(learning, 1.0, foreach=True)
        with torch.no_grad():
            for group in self._groups:
                if done > group.start:
                    group.update(done)
            torch._foreach_lerp_(list(self.averaged.parameters()), list(self._parameters), self._average_weight)
        return total[0]

    def state(self) -> dict[str, Tensor]:
        """All that a later `restore` needs, to go on exactly as this trainer would."""
        moments = {str(number): own for number, own in enumerate(self._moments)}
        parts = {"model": self.model.state_dict(), "averaged": self.averaged.state_dict()} | moments
        return {f"{part}/{name}": tensor for part, own in parts.items() for name, tensor in own.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.model.load_state_dict(parts.pop("model"))
        self.averaged.load_state_dict(parts.pop("averaged"))
        for number, own in parts.items():
            for name, tensor in own.items():
                self._moments[int(number)][name].copy_(tensor)
