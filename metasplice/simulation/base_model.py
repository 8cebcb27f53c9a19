"""A small base ensemble, trained as the real one was: on canonical sites, away from the test contigs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.features.splits import TEST_CONTIGS
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.genome import Genome, N
from metasplice.networks.openspliceai import CLASSES, OpenSpliceAI
from metasplice.progress import Advance, progress
from metasplice.simulation.genes import Gene
from metasplice.simulation.settings import SimulationSettings

_WINDOW = 48
_WINDOWS_AT_SITES = 6
_WINDOWS_ANYWHERE = 10
_LEARNING_RATE = 3e-3
_MASKED_SHARE = 0.08  # of bases, to keep the network from learning its few thousand sites by heart


def write_base_model(
    rng: np.random.Generator, folder: Path, genes: list[Gene], genome: Genome, settings: SimulationSettings
) -> None:
    seen = [gene for gene in genes if contig_key(gene.locus.chrom) not in TEST_CONTIGS]
    bases = np.concatenate([genome.fetch(*gene.locus) for gene in seen])
    labels = np.concatenate([_labels(gene) for gene in seen])
    folder.mkdir()
    steps = settings.base_training_steps
    with progress("Training the simulated base model", settings.base_models * steps) as advance:
        for number in range(1, settings.base_models + 1):
            with _repeatable_torch(seed=int(rng.integers(2**32))):
                network = _train(rng, bases, labels, steps, advance)
            torch.save(network.state_dict(), folder / f"model_{network.context}nt_{number}.pt")


def _labels(gene: Gene) -> NDArray[np.int64]:
    labels = np.full(gene.locus.length, CLASSES.index("neither"))
    for offset, splice_type in gene.canonical.own_sites:
        labels[offset] = CLASSES.index(splice_type)
    return labels


@contextmanager
def _repeatable_torch(seed: int) -> Iterator[None]:
    """Seed torch and use one thread, since the order of a sum depends on their number. Both are then put back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _train(
    rng: np.random.Generator, bases: NDArray[np.uint8], labels: NDArray[np.int64], steps: int, advance: Advance
) -> OpenSpliceAI:
    network = OpenSpliceAI(groups=1)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    sites = np.flatnonzero(labels)
    shares = torch.from_numpy(np.bincount(labels) / len(labels)).float()
    log_odds = network.get_parameter("final_conv.bias").detach()
    log_odds.copy_(shares.log())
    flank = network.context // 2
    one_hot = np.eye(N + 1, 4, dtype=np.float32)
    sampled = torch.zeros(len(CLASSES))
    for _ in range(steps):
        at_sites = rng.choice(sites, _WINDOWS_AT_SITES) - rng.integers(_WINDOW, size=_WINDOWS_AT_SITES)
        starts = np.concatenate([at_sites, rng.integers(len(bases), size=_WINDOWS_ANYWHERE)])[:, None]
        windows = bases.take(starts + np.arange(-flank, _WINDOW + flank), mode="wrap")
        targets = torch.from_numpy(labels.take(starts + np.arange(_WINDOW), mode="wrap"))
        windows[rng.random(windows.shape) < _MASKED_SHARE] = N
        logits = network(torch.from_numpy(one_hot[windows]).transpose(1, 2))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, targets).backward()
        optimizer.step()
        schedule.step()
        sampled += targets.flatten().bincount(minlength=len(CLASSES))
        advance(1)
    # Windows favoured sites, so the odds are put back to those of whole genes.
    log_odds += (shares * sampled.sum() / sampled).log()
    return network
