"""Training one model: epochs of drawn windows, validation after each, early stopping, then calibration."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from metasplice.features.store import Store
from metasplice.labeler import SiteIndex, SiteTable
from metasplice.networks.devices import workers
from metasplice.networks.meta import MetaSpliceModel
from metasplice.progress import log, progress
from metasplice.training.calibration import calibrate
from metasplice.training.losses import CrossEntropy, Focal, Loss, Ordinal, PositiveUnlabelled, Soft
from metasplice.training.presets import Preset, TrainingSettings
from metasplice.training.ranks import Ranks
from metasplice.training.resuming import Course
from metasplice.training.step import Trainer
from metasplice.training.untrained import untrained
from metasplice.training.validation import Validator
from metasplice.training.windows import Labels, SequenceLevelDataset

#: On a CPU a batch is run in parts of this many windows, whatever the number of cores, so that results repeat.
_PART = 64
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
) -> Trained:
    """`loci` numbers the store's training loci and its validation loci. Epoch 0 of the history is the base model.

    Each epoch ends in the file `kept`, and training goes on from that file if it is there. Of several `ranks`, only
    the first calibrates its model.
    """
    ranks, labels = ranks or Ranks(), Labels.for_preset(table, preset)
    training, validation = (
        SequenceLevelDataset(store, labels, each, channels, canonical_share=settings.canonical_share) for each in loci
    )
    rng = np.random.default_rng(settings.seed)
    first_draw = training.draw(rng)
    steps = len(first_draw) / settings.batch_size
    validator = Validator(validation, table, rng)
    parts = max(-(-settings.batch_size // _PART) if device.type == "cpu" else 1, ranks.size)

    with workers(device) as pool, progress(f"Training {name}", settings.epochs) as advance:
        trainer = Trainer(
            untrained(training, first_draw, SiteIndex(table, "canonical", "uniform"), preset, settings).to(device),
            rate=settings.learning_rate,
            stream_rate=settings.stream_learning_rate,
            weight_decay=settings.weight_decay * min(_STEPS_AT_FULL_DECAY / steps, 1),
            averaged_steps=steps / 2,
            stream_share=settings.stream_share,
            loss=_loss(preset),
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
        while (epoch := len(course.history)) <= settings.epochs and epoch - course.best_epoch <= settings.patience:
            rng = np.random.default_rng([settings.seed, epoch])
            windows = training.draw(rng)
            batches = np.array_split(windows, max(len(windows) // settings.batch_size, 1))
            loss = torch.zeros((), device=device)
            for number, batch in enumerate(batches):
                done = (epoch - 1 + (number + 0.5) / len(batches)) / settings.epochs
                pieces = np.array_split(batch, min(parts, len(batch)))
                seeded = list(zip(pieces, rng.spawn(len(pieces)), strict=True))
                loss += trainer.step(seeded, lambda part: training.lesson(*part), done, pool)
                advance(1 / len(batches))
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
        calibrate(name, course.best, validation, trainer.loss)
    return Trained(course.best, course.history, course.best_epoch)


def _loss(preset: Preset) -> Loss:
    losses: dict[str, Loss] = {
        "cross-entropy": CrossEntropy(),
        "focal": Focal(preset.focal_gamma),
        "ordinal": Ordinal(preset.ordinal_margin),
        "pu": PositiveUnlabelled(preset.prior_factor, canonical_complete=preset.sources != ["junctions"]),
        "soft": Soft(),
    }
    return losses[preset.loss]
