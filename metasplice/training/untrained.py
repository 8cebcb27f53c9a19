"""A model before its first step: seeded weights, and the scales and the motif that are measured rather than learned."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.features.gene_context import sided_groups
from metasplice.features.junction_channel import paired_columns
from metasplice.features.tissues import Tissues
from metasplice.labeler import NEITHER, SiteIndex
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel, centre
from metasplice.networks.position_path import MOTIF_REACH
from metasplice.training.presets import Preset, TrainingSettings
from metasplice.training.windows import SequenceLevelDataset

#: Windows from which the inputs' scales are measured, and sites from which the motif is counted.
_SAMPLE = 4096
_MOTIF_SITES = 50_000
#: Inputs are standardised over sites and the positions with these base log-odds, where the ranking is decided.
_CANDIDATE = -8.0


def untrained(
    dataset: SequenceLevelDataset,
    windows: NDArray[np.int64],
    canonical: SiteIndex,
    preset: Preset,
    settings: TrainingSettings,
    tissues: Tissues | None = None,
) -> MetaSpliceModel:
    """`windows` are a draw from the training `dataset`."""
    columns = [column for name in dataset.channels for column in dataset.store.channels[name]]
    config = MetaSpliceConfig(
        len(columns), paired_columns(columns), settings.width, sided_groups(columns), preset.blend
    )
    tpm = torch.zeros(0, 0)
    if tissues and preset.conditioned:
        tpm = torch.tensor([tissues.tpm[name] if preset.tissues == "factors" else [] for name in tissues.trained])
    if tissues:
        config = replace(
            config, words=True, tissues=len(tpm), factors=tpm.shape[1], tissue_dimensions=preset.tissue_dimensions
        )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = MetaSpliceModel(config)
    if model.tissue_encoder:
        model.tissue_encoder.tpm.copy_(tpm)

    sites = dataset.find(canonical)[0]
    sites = sites[:: len(sites) // _MOTIF_SITES + 1]
    motifs = torch.from_numpy(dataset.bases_around(sites, MOTIF_REACH))
    model.position_path.motif.count(motifs, torch.from_numpy(sites[:, 2]))

    bases, base, channels, labels, weights = dataset.batch(windows[:_SAMPLE])
    model.channel_scales.copy_(torch.from_numpy(_scales(channels.flatten(0, 1).numpy(), config)))
    candidates = (centre(base, dataset.window) > _CANDIDATE) | (labels[..., None] == torch.arange(NEITHER))
    candidates &= weights[..., None] > 0
    if candidates.any():
        model.position_path.standardise(model.path_inputs(bases, base, channels)[candidates])
    return model


def _scales(values: NDArray[np.float16], config: MetaSpliceConfig) -> NDArray[np.float64]:
    """Each column's root mean square over its values other than zero. Columns that share weights share a scale."""
    squares, counts = np.square(values, dtype=np.float64).sum(axis=0), np.count_nonzero(values, axis=0)
    paired, sided = slice(0, 2 * config.paired_channels), slice(config.mm_channels - 4 * config.sided_channels, None)
    for totals in (squares, counts):
        for columns, size in ((paired, 2), (sided, 4)):
            totals[columns] = totals[columns].reshape(-1, size).sum(axis=1).repeat(size)
    return np.where(counts > 0, np.sqrt(squares / np.maximum(counts, 1)), 1)
