"""The networks alone, on random bases, beside the same weights run the plain way. Needs only torch and numpy.

python benchmarks/networks.py WEIGHTS [--device cuda] [--bases 16000000] [--model FOLDER]

On a GPU the plain networks run at torch's default precision, which is TF32, and the targets are those for an H100.
"""

import argparse
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from plain_meta import WINDOW, PlainTrainer, plain
from timing import at_least, at_most, fastest, heading, row

from metasplice.networks.base import BaseModel, read_network
from metasplice.networks.devices import pick_device, workers
from metasplice.networks.edits import Edit
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
from metasplice.networks.scoring import score_logits
from metasplice.training.losses import Targets
from metasplice.training.step import Lesson, Trainer

_GENE, _BASE_WINDOW = 50_000, 5000
_CPU = torch.device("cpu")
#: About the spread of a head's weights after a default training.
_TRAINED_HEAD = 5e-4


def base_networks(weights: Path, device: torch.device, bases: int) -> None:
    networks = [read_network(path).to(device) for path in sorted(weights.glob("*.pt"))]
    context, rng, gpu = networks[0].context, np.random.default_rng(0), device.type == "cuda"
    lengths = rng.integers(_GENE // 10, 2 * _GENE, max(bases // _GENE, 1))
    genes = [rng.integers(4, size=length + context, dtype=np.uint8) for length in lengths]
    sample = genes[0][: _BASE_WINDOW + context]
    one_hot = torch.eye(4)[sample.tolist()].T[None]
    windows = one_hot.to(device).repeat(64 if gpu else 2, 1, 1)

    @torch.inference_mode()
    def windowed(networks: list[torch.nn.Module], inputs: torch.Tensor) -> np.ndarray:
        return torch.stack([network(inputs).softmax(1) for network in networks]).mean(0).cpu().numpy()

    expected = windowed([deepcopy(each).cpu() for each in networks], one_hot)[0, ::-1].T
    theirs = len(windows) * _BASE_WINDOW / fastest(lambda: windowed(networks, windows), runs=2)[0]
    heading("Base ensemble", "kb/s", "Times plain", "Largest difference from plain on a CPU", "Lone variants a second")
    row(f"plain Conv1d over windows of {_BASE_WINDOW:,}", f"{theirs / 1e3:,.0f}", "", "", "")
    edit = Edit(context // 2 + 50, context // 2 + 51, np.zeros(1, np.uint8), 50, 50)
    variants = [(gene[: context + 101], [edit]) for gene in genes]
    for name, half in (("float32", False), ("half", True)):
        model = BaseModel.load(weights, device, half)
        error = np.abs(next(model.score([sample])) - expected).max()
        scoring, editing = fastest(
            lambda model=model: list(model.score(genes)),
            lambda model=model: model.score_edits(variants, exact=False),
            runs=2,
        )
        rate, edits = lengths.sum() / scoring, len(variants) / editing
        row(
            f"`{name}`",
            at_least(rate / 1e3, 10_000) if gpu and half else f"{rate / 1e3:,.0f}",
            at_least(rate / theirs, 5) if gpu and half else f"{rate / theirs:.1f}",
            f"{error:.1e}" if half else at_most(error, 1e-4),
            at_least(edits, 500) if gpu and not half else f"{edits:.1f}",
        )


def meta_model(folder: Path | None, device: torch.device, bases: int) -> float:
    """With no trained model's `folder`, weights are random. Returns the bases a second of plain training."""
    model, gpu = _model(folder).to(device), device.type == "cuda"
    peer, rng = plain(model), np.random.default_rng(0)

    def inputs(shape: tuple[int, ...], length: int, reach: int) -> tuple[np.ndarray, ...]:
        return (
            rng.integers(4, size=(*shape, length + 2 * reach), dtype=np.uint8),
            rng.normal(-10, 3, (*shape, length + 2 * model.base_reach, 2)).astype(np.float32),
            rng.random((*shape, length + 2 * reach, model.config.mm_channels)).astype(np.float16),
        )

    def lesson(windows: int) -> Lesson:
        targets = Targets(torch.tensor(rng.integers(3, size=(windows, WINDOW))), torch.ones(windows, WINDOW))
        return Lesson([*map(torch.from_numpy, inputs((windows,), WINDOW, model.reach))], targets)

    @torch.inference_mode()
    def score_plainly(peer: MetaSpliceModel, tensors: list[torch.Tensor]) -> np.ndarray:
        return peer.logits(*(tensor.to(peer.alpha.device) for tensor in tensors)).cpu().numpy()

    gene = inputs((), _GENE, model.base_reach)
    expected = score_plainly(deepcopy(peer).cpu(), [torch.tensor(array[None]) for array in gene])[0]
    error = np.abs(next(score_logits(model, [gene])) - expected).max()
    genes, batches = [gene] * max(bases // _GENE, 1), [lesson(size) for size in ((64, 256) if gpu else (1, 2, 8))]
    ours, *theirs = fastest(
        lambda: list(score_logits(model, genes)),
        *(lambda batch=batch: [score_plainly(peer, batch.inputs) for _ in range(4)] for batch in batches),
    )
    positions = np.array([batch.targets.labels.numel() for batch in batches])
    scoring = len(genes) * _GENE / ours, max(4 * positions / theirs)

    trainer = Trainer(deepcopy(model), rate=1e-3, stream_rate=1e-4, weight_decay=0.1, averaged_steps=100)
    plain_trainer, parts = PlainTrainer(model), batches[-1].split([256] if gpu else [2] * 4)

    def steps() -> float:
        with workers(device) as pool:
            return sum(trainer.step(parts, 0.5, pool) for _ in range(2)).item()

    ours, *theirs = fastest(steps, *(lambda batch=batch: plain_trainer.step(batch) for batch in batches))
    training = 2 * positions[-1] / ours, max(positions / theirs)
    heading("Meta-model, with its streams", "kb/s", "Plain, at its best batch size", "Times plain")
    for name, (own, other) in (("scoring", scoring), (f"training on windows of {WINDOW:,}", training)):
        rate = at_least(own / 1e3, 20_000) if gpu and name != "scoring" else f"{own / 1e3:,.0f}"
        row(name, rate, f"{other / 1e3:,.0f}", at_least(own / other, 2))
    print(f"\nThe largest difference from the plain network's log-odds on a CPU is {at_most(error, 1e-4)}.")
    return training[1]


def _model(folder: Path | None) -> MetaSpliceModel:
    if folder:
        from metasplice.training.checkpoint import Checkpoint  # needs more than torch and numpy

        model = Checkpoint.load(folder, _CPU).model.requires_grad_()
        if not model.head.weight.any():  # scoring would skip its streams, and the peer would not
            print("\nThis model's streams never joined. To time them, their head is given small random weights.")
            torch.nn.init.normal_(model.head.weight, std=_TRAINED_HEAD, generator=torch.Generator().manual_seed(0))
        return model
    torch.manual_seed(0)
    model = MetaSpliceModel(MetaSpliceConfig(mm_channels=36, paired_channels=6, sided_channels=3))
    for layer in (model.head, model.position_path.layers[-1]):
        torch.nn.init.normal_(layer.weight, std=0.1)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--bases", type=int, default=300_000)
    options = parser.parse_args()
    chosen = pick_device(options.device)
    print(torch.cuda.get_device_name() if chosen.type == "cuda" else f"CPU, {torch.get_num_threads()} threads")
    base_networks(options.weights, chosen, options.bases)
    meta_model(options.model, chosen, options.bases)
