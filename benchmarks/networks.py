"""The networks alone, on random bases, beside the same weights run the plain way. Needs only torch and numpy.

python benchmarks/networks.py WEIGHTS [--device cuda] [--bases 16000000]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from metasplice.networks.base import BaseModel, read_network
from metasplice.networks.devices import pick_device, workers
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
from metasplice.networks.scoring import score_logits
from metasplice.training.losses import Targets
from metasplice.training.step import Lesson, Trainer

GENE = 50_000
WINDOW = 5000


def speed(work: Callable[[], object], bases: int) -> float:
    """Bases a second, as the faster of two runs."""
    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return bases / min(seconds)


def base_scoring(weights: Path, device: torch.device, bases: int) -> None:
    networks = [read_network(path).to(device) for path in sorted(weights.glob("*.pt"))]
    context, rng = networks[0].context, np.random.default_rng(0)
    lengths = rng.integers(GENE // 10, 2 * GENE, max(bases // GENE, 1))
    genes = [rng.integers(4, size=length + context, dtype=np.uint8) for length in lengths]
    one_hot = torch.eye(4, device=device)[torch.tensor(genes[0][: WINDOW + context]).long()].T
    windows = one_hot.repeat(64 if device.type == "cuda" else 8, 1, 1)

    @torch.inference_mode()
    def windowed() -> None:
        torch.stack([network(windows).softmax(1) for network in networks]).mean(0).cpu()

    plain = speed(windowed, len(windows) * WINDOW)
    print(f"base, plain Conv1d over windows of {WINDOW}, torch's default precision: {plain / 1e3:,.0f} kb/s")
    reference = np.concatenate(list(BaseModel.load(weights, torch.device("cpu")).score(genes[:3])))
    for name, half in (("float32", False), ("half", True)):
        model = BaseModel.load(weights, device, half)
        ours = speed(lambda model=model: list(model.score(genes)), lengths.sum())
        error = np.abs(np.concatenate(list(model.score(genes[:3]))) - reference).max()
        print(f"base, {name}: {ours / 1e3:,.0f} kb/s, {ours / plain:.1f} times; at most {error:.1e} from CPU float32")


def meta_model(device: torch.device, bases: int) -> None:
    model = MetaSpliceModel(MetaSpliceConfig(mm_channels=21, paired_channels=6)).to(device)
    rng, base_context = np.random.default_rng(0), 2 * model.base_reach

    def inputs(shape: tuple[int, ...], length: int, context: int) -> tuple[np.ndarray, ...]:
        return (
            rng.integers(4, size=(*shape, length + context), dtype=np.uint8),
            rng.normal(-10, 3, (*shape, length + base_context, 2)).astype(np.float32),
            rng.random((*shape, length + context, model.config.mm_channels)).astype(np.float16),
        )

    genes = [inputs((), GENE, base_context)] * max(bases // GENE, 1)
    print(f"meta-model, scoring: {speed(lambda: list(score_logits(model, genes)), len(genes) * GENE) / 1e3:,.0f} kb/s")
    trainer = Trainer(model, rate=1e-3, stream_rate=1e-4, weight_decay=0.1, averaged_steps=100)
    parts, long_windows = (1, 256) if device.type == "cuda" else (4, 4)
    for windows, length in ((256, 8), (long_windows, WINDOW)):
        shape = windows // parts, length
        arrays = *inputs(shape[:1], length, 2 * model.reach), rng.integers(3, size=shape), np.ones(shape, np.float32)
        tensors = list(map(torch.from_numpy, arrays))
        batch = Lesson(tensors[:3], Targets(*tensors[3:]))
        with workers(device) as pool:

            def steps(batch: Lesson = batch) -> float:
                return sum(trainer.step([batch] * parts, 0.5, pool) for _ in range(10)).item()

            rate = speed(steps, 10 * windows)
        print(f"meta-model, training on {length}-base windows: {rate:,.0f} a second, {rate * length / 1e3:,.0f} kb/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--bases", type=int, default=500_000)
    options = parser.parse_args()
    chosen = pick_device(options.device)
    print(torch.cuda.get_device_name() if chosen.type == "cuda" else f"CPU, {torch.get_num_threads()} threads")
    base_scoring(options.weights, chosen, options.bases)
    meta_model(chosen, options.bases)
