"""What is measured after each epoch, always on the same validation windows."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.labeler import SiteTable
from metasplice.networks.meta import centre
from metasplice.training.losses import TOP_RANK, log_probabilities
from metasplice.training.step import Trainer
from metasplice.training.windows import SequenceLevelDataset, in_parts, rank_index

#: Sites of each tier whose change in score is logged.
_WATCHED = 256


class Validator:
    """Tiers are only watched: they steer nothing."""

    def __init__(self, dataset: SequenceLevelDataset, table: SiteTable, rng: np.random.Generator) -> None:
        self._dataset = dataset
        self._parts = in_parts(dataset.draw(rng))
        sites, ranks = dataset.find(rank_index(table, "comprehensive"))
        spread = np.random.default_rng(0)  # not `rng`, which the other annotations must not move
        self._tiers = [in_parts(spread.permutation(sites[ranks == TOP_RANK - tier])[:_WATCHED]) for tier in range(3)]

    def measure(self, trainer: Trainer, done: float, pool: Executor) -> dict[str, Any]:
        """Of the trainer's averaged weights, when `done` is the share of training so far."""
        model, streams = trainer.averaged, trainer.has_streams(done)
        device = model.alpha.device

        def loss(windows: NDArray[np.int64]) -> float:
            return self._dataset.lesson(windows, streams=streams).loss(model, trainer.loss, streams).item()

        def changes(sites: NDArray[np.int64]) -> list[float]:
            bases, base, channels = (tensor.to(device) for tensor in self._dataset.batch(sites[:, 0])[:3])
            both = torch.stack(
                [model.logits(bases, base, channels, streams=streams), centre(base, self._dataset.window)]
            )
            refined, original = log_probabilities(both).exp()
            return (refined - original)[np.arange(len(sites)), sites[:, 1], sites[:, 2]].tolist()

        own = sum(pool.map(loss, trainer.ranks.share(self._parts)))
        (total,) = trainer.ranks.add_up([torch.tensor(own, dtype=torch.float64, device=device)])
        measures: dict[str, Any] = {"validation_loss": total.item() / self._dataset.bases}
        for tier, parts in enumerate(self._tiers):
            measures[f"change_tier{tier}"] = (
                np.concatenate([*pool.map(changes, parts)]).mean().item() if parts else None
            )
        return measures | {"alpha": model.alpha.item()}
