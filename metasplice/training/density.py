"""How much more densely the validation contigs are annotated than a typical contig.

Like sites are annotated up to twice as often on one human chromosome as on another. Calibration would hand the
validation contigs' own rate on to every other.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from metasplice.labeler import NEITHER
from metasplice.networks.devices import workers
from metasplice.networks.meta import MetaSpliceModel
from metasplice.training.minimising import minimise
from metasplice.training.windows import SequenceLevelDataset, in_parts

#: The standard deviation between contigs, in log-odds.
_SPREAD = 0.4
_LOG_ODDS = np.arange(-14, 8, 0.125)


def excess_log_odds(model: MetaSpliceModel, training: SequenceLevelDataset, validation: SequenceLevelDataset) -> float:
    """Of an alternative label on the validation contigs, over that on a typical one at the same score."""
    of_training, of_validation = (np.stack([*_tallies(model, each)]) for each in (training, validation))
    return excess(torch.from_numpy(np.concatenate([of_training, of_validation])), len(of_validation))


def excess(tallies: Tensor, last: int) -> float:
    """`tallies` are [contigs, (others, sites), bins of log-odds], and the `last` contigs are the validation's.

    Each contig's offset is a random effect, so a large contig counts for hardly more than any that has enough sites.
    """
    rows = torch.cat([tallies, tallies[-last:].sum(0, keepdim=True)])
    # The last row is only compared with the others, and its loose prior matters where it has no site.
    stiffness = torch.tensor([_SPREAD**-2] * len(tallies) + [1.0], dtype=torch.float64)
    typical, offsets = (torch.zeros(size, 1, dtype=torch.float64, requires_grad=True) for size in (1, len(rows)))

    def loss() -> Tensor:
        logits = torch.from_numpy(_LOG_ODDS) + typical + offsets
        total = (rows[:, 0] * softplus(logits) + rows[:, 1] * softplus(-logits)).sum()
        return total + (stiffness @ offsets.square() + typical.square() / 100).sum() / 2

    minimise(loss, typical, offsets)
    return offsets[-1].item()


def _tallies(model: MetaSpliceModel, dataset: SequenceLevelDataset) -> Iterator[NDArray[np.float64]]:
    """For each contig, from one draw of windows. The streams stay out, as they may know training sites by heart."""
    masked = dataset.without_canonical()

    @torch.inference_mode()
    def tally(windows: NDArray[np.int64]) -> NDArray[Any]:
        lesson = masked.lesson(windows, streams=False)
        bins = np.searchsorted(_LOG_ODDS[:-1], lesson.logits(model, streams=False).cpu().numpy())
        is_site = lesson.targets.labels.numpy()[..., None] == np.arange(NEITHER)
        weights = lesson.targets.weights.numpy().repeat(NEITHER)
        return np.bincount((bins + is_site * len(_LOG_ODDS)).ravel(), weights, 2 * len(_LOG_ODDS)).reshape(2, -1)

    windows = masked.draw(np.random.default_rng(0))
    _, contigs = np.unique([locus.chrom for locus in masked.store.loci], return_inverse=True)
    contigs = contigs[masked.loci_of(windows)]
    order = np.lexsort([windows, contigs])
    with workers(model.alpha.device) as pool:
        for own in np.split(windows[order], np.flatnonzero(np.diff(contigs[order])) + 1):
            yield np.sum([*pool.map(tally, in_parts(own))], axis=0)
