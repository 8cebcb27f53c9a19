"""Training one model: epochs of drawn windows, validation after each, early stopping, then calibration."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from metasplice.features.store import Store
from metasplice.features.tissues import Tissues
from metasplice.labeler import SiteIndex, SiteTable
from metasplice.networks.devices import release_freed_memory, workers
from metasplice.networks.meta import MetaSpliceModel
from metasplice.progress import log, progress
from metasplice.training.calibration import calibrate
from metasplice.training.epochs import Epoch
from metasplice.training.losses import CrossEntropy, Focal, Loss, Ordinal, PositiveUnlabelled, Soft
from metasplice.training.presets import Preset, TrainingSettings
from metasplice.training.ranks import Ranks
from metasplice.training.resuming import Course
from metasplice.training.step import Trainer
from metasplice.training.tissue_windows import tissue_datasets
from metasplice.training.untrained import untrained
from metasplice.training.validation import Validator
from metasplice.training.windows import Labels, SequenceLevelDataset

#: More data needs less holding back: in epochs longer than this, the weight decay falls in proportion.
_STEPS_AT_FULL_DECAY = 200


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
    *,
    kept: Path | None = None,
    ranks: Ranks | None = None,
    tissues: Tissues | None = None,
) -> Trained:
    """`loci` numbers the store's training loci and its validation loci. Epoch 0 of the history is the base model.

    Each epoch ends in the file `kept`, and training goes on from that file if it is there. Of several `ranks`, only
    the first calibrates its model. A preset with per-tissue labels needs `tissues`.
    """
    if bool(preset.tissues) != bool(tissues):
        raise ValueError(f"{name} takes a choice of tissues if, and only if, its labels are per tissue")
    ranks = ranks or Ranks()
    training, validation = datasets(store, table, loci, channels, preset, settings, tissues)
    rng = np.random.default_rng(settings.seed)
    first_draw = training.draw(rng)
    steps = len(first_draw) / settings.batch_size
    validator, canonical = Validator(validation, table, rng), SiteIndex(table, "canonical", "uniform")

    with workers(device) as pool, progress(f"Training {name}", settings.epochs) as advance:
        trainer = Trainer(
            untrained(training, first_draw, canonical, preset, settings, tissues).to(device),
            rate=settings.learning_rate,
            stream_rate=settings.stream_learning_rate,
            weight_decay=settings.weight_decay * min(_STEPS_AT_FULL_DECAY / steps, 1),
            averaged_steps=steps / 2,
            stream_share=settings.stream_share,
            loss=loss_of(preset),
            ranks=ranks,
        )
        course = Course(trainer, deepcopy(trainer.averaged), [])
        if kept and kept.exists():
            course.restore(kept)
        if course.history:
            log.info("%s: going on after epoch %d", name, len(course.history) - 1)
            advance(len(course.history) - 1)
        else:
            course.history.append({"epoch": 0, "loss": None} | validator.measure(trainer, 0, pool))
        # Patience runs only once the streams have joined, or they might never be tried.
        streams_join = int(settings.epochs * (1 - settings.stream_share)) if settings.stream_share else 0
        while (epoch := len(course.history)) <= settings.epochs:
            if epoch - max(course.best_epoch, streams_join) > settings.patience:
                break
            rng = np.random.default_rng([settings.seed, epoch])
            drawn = Epoch(training, rng, settings.batch_size, device, ranks)
            loss = torch.zeros((), device=device)
            shares = [(epoch - 1 + (number + 0.5) / drawn.steps) / settings.epochs for number in range(drawn.steps)]
            streams_from = sum(not trainer.has_streams(done) for done in shares)
            for done, parts in zip(shares, drawn.batches(streams_from), strict=True):
                loss += trainer.step(parts, done, pool)
                advance(1 / drawn.steps)
            if not loss.isfinite():
                raise ValueError(f"the training of {name} diverged in epoch {epoch}: lower its learning rates")
            now = validator.measure(trainer, epoch / settings.epochs, pool)
            course.history.append({"epoch": epoch, "loss": loss.item() / training.bases} | now)
            if course.best_epoch == epoch:
                course.best = deepcopy(trainer.averaged)
            if kept and ranks.number == 0:
                course.save(kept)
            log.info("%s, epoch %d: validation loss %.4g, α %.3f", name, epoch, now["validation_loss"], now["alpha"])
    if ranks.number == 0:
        calibrate(name, course.best, training, validation, trainer.loss)
    release_freed_memory()
    return Trained(course.best, course.history, course.best_epoch)


def datasets(
    store: Store,
    table: SiteTable,
    loci: tuple[Sequence[int], Sequence[int]],
    channels: Sequence[str],
    preset: Preset,
    settings: TrainingSettings,
    tissues: Tissues | None = None,
) -> Sequence[SequenceLevelDataset]:
    """For training and for validation."""
    share = settings.canonical_share
    if tissues:
        return tissue_datasets(
            store, tissues.labels(table, tissues.trained), loci, channels, preset, share, settings.seed
        )
    labels = Labels.for_preset(table, preset)
    return [SequenceLevelDataset(store, labels, each, channels, canonical_share=share) for each in loci]


def loss_of(preset: Preset) -> Loss:
    losses: dict[str, Loss] = {
        "cross-entropy": CrossEntropy(),
        "focal": Focal(preset.focal_gamma),
        "ordinal": Ordinal(preset.ordinal_margin),
        "pu": PositiveUnlabelled(preset.prior_factor, canonical_complete=preset.sources != ["junctions"]),
        "soft": Soft(),
    }
    return losses[preset.loss]
