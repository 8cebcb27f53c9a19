"""On a finished run's own store: what loading adds to training, and what metrics add to scoring."""

import tempfile
from copy import deepcopy
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from timing import at_least, at_most, clock, fastest, heading, row

from metasplice import evaluation
from metasplice.features.layers import Runs, write_layer
from metasplice.features.loci import balanced_shards
from metasplice.features.store import BASE, BASE_FLANK, MARGIN, SEQUENCE, Store
from metasplice.labeler import ROLES, SiteTable
from metasplice.networks.devices import workers
from metasplice.networks.scoring import against_rest, score_logits
from metasplice.training.checkpoint import Checkpoint
from metasplice.training.epochs import Epoch
from metasplice.training.presets import TrainingSettings
from metasplice.training.ranks import Ranks
from metasplice.training.step import Trainer
from metasplice.training.windows import SequenceLevelDataset
from metasplice.workflow.datasets import open_dataset

_SETTINGS = TrainingSettings()
_MANY_SHARDS, _RESHARDED_BASES = 60, 12_000_000
#: Steps that are timed, without the streams and with them. Batches are loaded a few at a time.
_STEPS = 32, 8


def training(run: Path, model: Path, device: torch.device, plain_rate: float) -> None:
    """`plain_rate` is the bases a second at which the plain network trains."""
    checkpoint, opened = Checkpoint.load(model, device), open_dataset(run)
    own = {"channels": list(checkpoint.channels), "canonical_share": _SETTINGS.canonical_share}
    dataset = SequenceLevelDataset(opened.store, opened.labels, opened.loci, **own)
    heading("Training", "Streams", "Waiting for batches, ms a step", "The rest", "Its share, %", "Loading alone, ms")
    steps = _steps(dataset, checkpoint, f"{len(list(run.glob('store/sequence/shard-*')))} shards")
    with tempfile.TemporaryDirectory() as scratch:
        store = _resharded(opened.store, opened.loci, Path(scratch))
        _steps(SequenceLevelDataset(store, opened.labels, **own), checkpoint, f"{_MANY_SHARDS} shards")
    count, theirs = len(dataset.draw(np.random.default_rng(0))) / _SETTINGS.batch_size, dataset.bases / plain_rate
    heading(f"An epoch of {dataset.bases / 1e6:.1f} Mb, from the rates above", "Seconds", "Times plain")
    row("plain, every base", f"{theirs:.1f}", "")
    for name, seconds in zip(("without the streams", "with the streams"), steps, strict=True):
        row(f"drawn windows, {name}", f"{count * seconds:.1f}", at_least(theirs / count / seconds, 2))


def _steps(dataset: SequenceLevelDataset, checkpoint: Checkpoint, name: str) -> list[float]:
    """The seconds of a whole step, without the streams and with them.

    Batches load while earlier ones are learned, so the loader is also timed by itself.
    """
    model, costs = deepcopy(checkpoint.model).requires_grad_(), []
    trainer = Trainer(model, rate=1e-3, stream_rate=1e-5, weight_decay=0.1, averaged_steps=50, stream_share=0.5)
    with workers(model.alpha.device) as pool:
        for streams, count in enumerate(_STEPS):
            rounds = []
            for seed in range(3 - streams):
                learned, alone = (
                    Epoch(dataset, np.random.default_rng(seed), _SETTINGS.batch_size, model.alpha.device, Ranks())
                    for _ in range(2)
                )
                marks = [clock()]
                for parts in islice(learned.batches(0 if streams else learned.steps), count):
                    marks.append(clock())
                    trainer.step(parts, 0.75 if streams else 0.25, pool).item()
                    marks.append(clock())
                started = clock()
                loaded = sum(1 for _ in alone.batches(0 if streams else alone.steps))
                rounds.append([*np.diff(marks).reshape(-1, 2).mean(axis=0), (clock() - started) / loaded])
            costs.append(np.min(rounds, axis=0))
    overall = np.average(costs, axis=0, weights=[1 - _SETTINGS.stream_share, _SETTINGS.stream_share])
    for phase, seconds in zip(("without", "with", "in the default mix"), (*costs, overall), strict=True):
        waiting, rest, loading = 1e3 * seconds
        row(
            name,
            phase,
            f"{waiting:.1f}",
            f"{rest:.1f}",
            at_most(100 * waiting / (waiting + rest), 10),
            f"{loading:.1f}",
        )
    return [waiting + rest for waiting, rest, _ in costs]


def _resharded(store: Store, loci: np.ndarray, out: Path) -> Store:
    """Some of `loci` in as many shards as a genome has."""
    stride = sum(store.loci[index].length for index in loci) // _RESHARDED_BASES + 1
    numbers = {store.loci[index]: index for index in loci[::stride]}
    for number, shard in enumerate(balanced_shards(list(numbers), _MANY_SHARDS)):
        for name in (SEQUENCE, BASE, *store.channels):
            margin, blocks = MARGIN + BASE_FLANK * (name == SEQUENCE), []
            for locus in shard:
                values = store.read_locus(name, numbers[locus], margin)
                if name in store.channels:
                    rows = values.view(f"V{values[0].nbytes}")[:, 0]
                    starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
                    blocks.append(Runs(values[starts], np.diff(starts, append=len(values))))
                else:
                    blocks.append(Runs(values))
            if name in store.channels:
                covered = store.covered_bases(name)[[numbers[locus] for locus in shard]].tolist()
                fields = {"columns": store.channels[name], "covered_bases": covered}
            else:
                kept = "contig_lengths" if name == SEQUENCE else "base_model"
                fields = {"loci": shard, kept: store.manifest(name)[kept]}
            write_layer(out / name / str(number), name, shard, margin, blocks, **fields)
    return Store.open(out)


def metrics(run: Path, model: Path, device: torch.device) -> None:
    checkpoint, dataset = Checkpoint.load(model, device), open_dataset(run, split="validation")
    store, table, network = dataset.store, SiteTable.load(run / "sites"), checkpoint.model
    loci, scores = [store.loci[index] for index in dataset.loci], []

    def score() -> None:
        features = (store.whole_locus(index, list(checkpoint.channels), network.base_reach) for index in dataset.loci)
        scores.extend(map(against_rest, score_logits(network, features)))

    def measure() -> None:
        bases = (store.read_locus(SEQUENCE, index)[:, 0] for index in dataset.loci)
        tally = evaluation.tally(evaluation.Truth(table.sites, loci, None), zip(loci, bases, scores, strict=True))
        evaluation.compute_metrics({evaluation.BASE: tally}, {role: role for role in ROLES})

    (scoring,), (measuring,) = fastest(score, runs=1), fastest(measure, runs=2)
    heading("Validation loci", "Scoring, s", "Tallies, metrics and intervals, s", "Added, %")
    row(f"{dataset.bases / 1e6:.1f} Mb", f"{scoring:.2f}", f"{measuring:.2f}", at_most(100 * measuring / scoring, 20))
