"""Training one model: epochs of drawn windows, validation after each, early stopping, then calibration."""

from collections.abc import Sequence
from concurrent.futures import Executor
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from metasplice.features.junction_channel import paired_columns
from metasplice.features.store import Store
from metasplice.labeler import SiteIndex, SiteTable, TierWeighting
from metasplice.networks.devices import workers
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel, centre
from metasplice.progress import log, progress
from metasplice.training.calibration import calibrate
from metasplice.training.presets import Preset, TrainingSettings
from metasplice.training.step import Trainer, summed_loss
from metasplice.training.windows import Labels, SequenceLevelDataset

#: On a CPU a batch is run in parts of this many windows, whatever the number of cores, so that results repeat.
_PART = 64
#: Windows from which the channels' scales are measured, and sites of each tier whose change in score is logged.
_SAMPLE = 4096
_WATCHED = 256


class Trained(NamedTuple):
    model: MetaSpliceModel
    history: list[dict[str, Any]]
    best_epoch: int


def train(
    name: str,
    store: Store,
    table: SiteTable,
    loci: tuple[Sequence[int], Sequence[int]],
    channels: Sequence[str],
    preset: Preset,
    settings: TrainingSettings,
    device: torch.device,
) -> Trained:
    """`loci` numbers the store's training loci and its validation loci. Epoch 0 of the history is the base model."""
    labels = Labels.of(table, preset.labels, preset.weights())
    training, validation = (
        SequenceLevelDataset(store, labels, each, channels, canonical_share=settings.canonical_share) for each in loci
    )
    rng = np.random.default_rng(settings.seed)
    first_draw = training.draw(rng)
    model = _untrained(training, first_draw, settings).to(device)
    validator = _Validator(validation, table, rng)
    trainer = Trainer(
        model,
        rate=settings.learning_rate,
        stream_rate=settings.stream_learning_rate,
        weight_decay=settings.weight_decay,
        averaged_steps=len(first_draw) / settings.batch_size / 2,
    )
    parts = -(-settings.batch_size // _PART) if device.type == "cpu" else 1

    with workers(device) as pool, progress(f"Training {name}", settings.epochs) as advance:
        history: list[dict[str, Any]] = [{"epoch": 0, "loss": None} | validator.measure(trainer.averaged, pool)]
        best_epoch, best = 0, deepcopy(trainer.averaged)
        for epoch in range(1, settings.epochs + 1):
            windows = training.draw(rng)
            batches = np.array_split(windows, max(len(windows) // settings.batch_size, 1))
            loss = torch.zeros((), device=device)
            for number, batch in enumerate(batches):
                done = (epoch - 1 + (number + 0.5) / len(batches)) / settings.epochs
                loss += trainer.step(np.array_split(batch, min(parts, len(batch))), training.batch, done, pool)
                advance(1 / len(batches))
            if not loss.isfinite():
                raise ValueError(f"the training of {name} diverged in epoch {epoch}: lower its learning rates")
            now = validator.measure(trainer.averaged, pool)
            history.append({"epoch": epoch, "loss": loss.item() / training.bases} | now)
            log.info("%s, epoch %d: validation loss %.4g, α %.3f", name, epoch, now["validation_loss"], now["alpha"])
            if now["validation_loss"] < history[best_epoch]["validation_loss"]:
                best_epoch, best = epoch, deepcopy(trainer.averaged)
            elif epoch - best_epoch >= settings.patience:
                break
    calibrate(name, best, validation)
    return Trained(best, history, best_epoch)


def _untrained(
    dataset: SequenceLevelDataset, windows: NDArray[np.int64], settings: TrainingSettings
) -> MetaSpliceModel:
    """A seeded model that divides each column by the root mean square of its values other than zero."""
    columns = [column for name in dataset.channels for column in dataset.store.channels[name]]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = MetaSpliceModel(MetaSpliceConfig(len(columns), paired_columns(columns), settings.width))
    values = dataset.batch(windows[:_SAMPLE]).channels.flatten(0, 1).numpy()
    squares, counts = np.square(values, dtype=np.float64).sum(axis=0), np.count_nonzero(values, axis=0)
    pairs = slice(0, 2 * model.config.paired_channels)
    for totals in (squares, counts):  # donors and acceptors share weights, so they share a scale
        totals[pairs] = totals[pairs].reshape(-1, 2).sum(axis=1).repeat(2)
    model.channel_scales.copy_(torch.from_numpy(np.where(counts > 0, np.sqrt(squares / np.maximum(counts, 1)), 1)))
    return model


class _Validator:
    """The same validation windows after every epoch. Tiers are only watched: they steer nothing."""

    def __init__(self, dataset: SequenceLevelDataset, table: SiteTable, rng: np.random.Generator) -> None:
        self._dataset = dataset
        self._parts = _in_parts(dataset.draw(rng))
        # With tier + 1 as each site's weight, one index gives both its type and its tier.
        sites, tiers = dataset.find(SiteIndex(table, "comprehensive", TierWeighting(tier0=1, tier1=2, tier2=3)))
        spread = np.random.default_rng(0)  # not `rng`, which the other annotations must not move
        self._tiers = [_in_parts(spread.permutation(sites[tiers == tier + 1])[:_WATCHED]) for tier in range(3)]

    def measure(self, model: MetaSpliceModel, pool: Executor) -> dict[str, Any]:
        def loss(windows: NDArray[np.int64]) -> float:
            return summed_loss(model, self._dataset.batch(windows)).item()

        def changes(sites: NDArray[np.int64]) -> list[float]:
            bases, base, channels = (tensor.to(model.alpha.device) for tensor in self._dataset.batch(sites[:, 0])[:3])
            both = torch.stack([model.logits(bases, base, channels), centre(base, self._dataset.window)])
            refined, original = pad(both, (0, 1)).softmax(-1)
            return (refined - original)[np.arange(len(sites)), sites[:, 1], sites[:, 2]].tolist()

        measures: dict[str, Any] = {"validation_loss": sum(pool.map(loss, self._parts)) / self._dataset.bases}
        for tier, parts in enumerate(self._tiers):
            measures[f"change_tier{tier}"] = (
                np.concatenate([*pool.map(changes, parts)]).mean().item() if parts else None
            )
        return measures | {"alpha": model.alpha.item()}


def _in_parts(rows: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    return [rows[start : start + 4 * _PART] for start in range(0, len(rows), 4 * _PART)]
