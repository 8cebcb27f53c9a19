"""Calibration on whole validation loci: a slope and an intercept on the log-odds of donors, and of acceptors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.features.store import SEQUENCE
from metasplice.inputs.genome import N
from metasplice.labeler import NEITHER
from metasplice.networks.devices import workers
from metasplice.networks.meta import MetaSpliceModel
from metasplice.networks.scoring import score_logits
from metasplice.progress import log, progress
from metasplice.training.density import excess_log_odds
from metasplice.training.losses import CrossEntropy, Loss, PositiveUnlabelled, Targets
from metasplice.training.minimising import minimise
from metasplice.training.tissue_windows import TissueDataset
from metasplice.training.windows import SequenceLevelDataset, in_parts

#: Of the negatives below these log-odds, one in `_THINNING` stands for the others.
_EASY = -8.0
_THINNING = 64
_EASY_IN_TISSUES = -4.0
_DRAWS = 2


def calibrate(
    name: str,
    model: MetaSpliceModel,
    training: SequenceLevelDataset,
    validation: SequenceLevelDataset,
    trained_by: Loss,
) -> None:
    """Set `model.calibration`. Where the labels have alternative sites, the canonical ones are masked.

    A score is then the chance that a position of a typical contig, if not a canonical site, is a labelled one. A model
    that was trained to allow for unlabelled or doubtful sites is calibrated likewise, or this would undo it.
    """
    by_tissue = isinstance(validation, TissueDataset)
    positions = _pairs(model, validation) if by_tissue else _positions(name, model, validation)
    logits, labels, weights = (np.concatenate(parts) for parts in zip(*positions, strict=True))
    if (labels != NEITHER).any():  # with no site to go by, a fit would only push every score down
        misfit = trained_by if isinstance(trained_by, PositiveUnlabelled) else None
        model.calibration.copy_(
            fit(torch.from_numpy(logits), torch.from_numpy(labels), torch.from_numpy(weights), misfit)
        )
        if validation.labels.canonical is not None and not by_tissue:
            excess = excess_log_odds(model, training, validation)
            log.info("%s: a typical contig has %.2f times the odds of the validation ones", name, np.exp(-excess))
            model.calibration[1] -= excess


def _positions(
    name: str, model: MetaSpliceModel, validation: SequenceLevelDataset
) -> Iterator[tuple[NDArray[Any], ...]]:
    store, sites, loci = validation.store, validation.labels, validation.loci.tolist()
    inputs = (store.whole_locus(index, validation.channels, model.base_reach) for index in loci)
    with progress(f"Calibrating {name}", validation.bases) as advance:
        for logits, index in zip(score_logits(model, inputs), loci, strict=True):
            locus = store.loci[index]
            labels, weights = sites.taught.window(*locus)
            counted = (weights > 0) & (store.read_locus(SEQUENCE, index)[:, 0] != N)
            if sites.canonical is not None:
                counted &= sites.canonical.window(*locus)[0] == NEITHER
            easy = (labels == NEITHER) & (np.maximum(*logits.T) < _EASY)
            kept = counted & (~easy | (np.arange(locus.length) % _THINNING == 0))
            # A soft target is the same as each of its classes, in proportion.
            shares = sites.soften(labels[kept], weights[kept]) if sites.soften else np.eye(3)[labels[kept]]
            rows, classes = np.nonzero(shares)
            yield logits[kept][rows], classes, (shares * np.where(easy[kept], _THINNING, 1)[:, None])[rows, classes]
            advance(locus.length)


def _pairs(model: MetaSpliceModel, validation: SequenceLevelDataset) -> list[tuple[NDArray[Any], ...]]:
    """Whole loci in every tissue would be too many, so a few draws of windows stand for them."""
    masked, rng = validation.without_canonical(), np.random.default_rng(0)
    windows, times = np.unique(np.concatenate([masked.draw(rng) for _ in range(_DRAWS)]), return_counts=True)

    @torch.inference_mode()
    def part(own: NDArray[np.int64], times: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
        lesson = masked.lesson(own)
        logits, labels = lesson.logits(model).cpu().numpy(), lesson.targets.labels.numpy()
        weights = lesson.targets.weights.numpy() * times[:, None, None] / _DRAWS
        # Where no tissue has a site or a high score, one of them stands for all.
        easy = ((labels == NEITHER) & (logits.max(axis=-1) < _EASY_IN_TISSUES)).all(axis=-1, keepdims=True)
        pairs = labels.shape[-1]
        turn = np.arange(pairs) == np.arange(easy.size).reshape(easy.shape) % pairs
        weights = np.where(easy, weights * turn * pairs, weights)
        return logits[weights > 0], labels[weights > 0], weights[weights > 0]

    with workers(model.alpha.device) as pool:
        return list(pool.map(part, in_parts(windows), in_parts(times)))


def fit(logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, misfit: Loss | None = None) -> torch.Tensor:
    """[2, 2]: slopes, then intercepts. Slopes stay positive, and with few sites a prior holds both near no change."""
    change = torch.zeros(2, 2, dtype=torch.float64, requires_grad=True)  # log slopes, intercepts
    stiffness = torch.tensor([[10.0], [1.0]])

    def loss() -> torch.Tensor:
        total = (misfit or CrossEntropy())(logits * change[0].exp() + change[1], Targets(labels, weights))
        return total + (stiffness * change.square()).sum() / 2

    minimise(loss, change)
    return torch.stack([change[0].exp(), change[1]]).detach().float()
