"""Tissue-conditioned models on the simulated genome of 54 tissues.

    python benchmarks/tissues.py accuracy FOLDER --seeds 101 102 103
    python benchmarks/tissues.py step FOLDER/101/run

`accuracy` simulates each seed and gives it to `metasplice run`. `step` times training on one of those runs' stores.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
import torch

from metasplice.evaluation.tissues import within_site_auroc
from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS, split_loci
from metasplice.features.store import Store
from metasplice.features.tissues import Tissues
from metasplice.inputs.site_files import SITE_KEY
from metasplice.labeler import SiteIndex, SiteTable
from metasplice.networks.devices import workers
from metasplice.simulation import simulate
from metasplice.training.epochs import Epoch
from metasplice.training.loop import datasets
from metasplice.training.presets import PRESETS, TrainingSettings
from metasplice.training.ranks import Ranks
from metasplice.training.step import Trainer
from metasplice.training.untrained import untrained

_CPU = torch.device("cpu")
_ROUNDS = 5


def accuracy(folder: Path, seeds: list[int]) -> None:
    for seed in seeds:
        inputs, run = folder / str(seed) / "inputs", folder / str(seed) / "run"
        if not inputs.exists():
            inputs.mkdir(parents=True)
            simulate(inputs, "tissues", seed)
        command = Path(sys.executable).with_name("metasplice")
        subprocess.run([command, "run", inputs / "experiment.yaml", "--out", run], check=True)
        metrics = pl.read_csv(run / "metrics.tsv", separator="\t", infer_schema_length=None)
        shown = metrics.filter(
            pl.col("protocol").str.contains("^Tissue-(Specific|Replicates)"),
            pl.col("tissue").is_null(),
            ~pl.col("metric").str.starts_with("recall"),
        )
        print(f"\nSeed {seed} (simulated)")
        for model, protocol, metric, value, low, high, sites in shown.select(*shown.columns[:6], "positives").rows():
            print(f"{protocol:25} {metric:23} {model:21} {value:.3f} ({low:.3f} to {high:.3f}), {sites:,} sites")
        print("AUROC of the true effects: {:.3f}; held out, {:.3f}".format(*_ceilings(inputs, run)), flush=True)


def _ceilings(inputs: Path, run: Path) -> list[float]:
    """What the simulator's own effects score against the noisy labels of the test contigs."""
    tissues = Tissues.load(run / "tissues")
    labels = tissues.labels(SiteTable.load(run / "sites"), tissues.names)
    truth = pl.read_csv(inputs / "regulation.tsv", separator="\t").with_columns(pl.col("chrom").str.strip_prefix("chr"))
    sites = labels.table.sites.select(SITE_KEY).cast(dict(truth.select(SITE_KEY).schema))
    effects = sites.join(truth, on=SITE_KEY, how="left", maintain_order="left").select(tissues.names).fill_null(0)
    test, trained = sites["chrom"].is_in(TEST_CONTIGS).to_numpy(), len(tissues.trained)
    return [
        np.nanmean(within_site_auroc(effects.to_numpy()[test, group], labels.states[test, group]))
        for group in (slice(trained), slice(trained, None))
    ]


def step(run: Path) -> None:
    """CPU time on one thread, with the drawing of windows and labels. The two sides take turns."""
    torch.set_num_threads(1)
    store, table, tissues = Store.open(run / "store"), SiteTable.load(run / "sites"), Tissues.load(run / "tissues")
    split = split_loci(store.loci, TEST_CONTIGS, VALIDATION_CONTIGS)
    loci, canonical = (split["training"], split["validation"]), SiteIndex(table, "canonical", "uniform")
    for name in ("m2e", "m2e-factors"):
        preset = PRESETS[name]
        settings, sides = TrainingSettings(**preset.training), []
        for names in (tissues.names[:1], tissues.names):
            own = replace(tissues, trained=names, held_out=[])
            dataset, _ = datasets(store, table, loci, preset.inputs(list(store.channels)), preset, settings, own)
            model = untrained(dataset, dataset.draw(np.random.default_rng(0)), canonical, preset, settings, own)
            trainer = Trainer(model, rate=1e-3, stream_rate=1e-5, weight_decay=0.1, averaged_steps=50, stream_share=0.5)
            sides.append((dataset, trainer))
        for phase, done, steps in (("before the streams join", 0.25, 32), ("with the streams", 0.75, 8)):
            seconds: list[list[float]] = [[], []]
            with workers(_CPU) as pool:
                for turn in range(1 + _ROUNDS):  # the first warms up
                    for (dataset, trainer), own_seconds in zip(sides, seconds, strict=True):
                        epoch = Epoch(dataset, np.random.default_rng(turn), settings.batch_size, _CPU, Ranks())
                        batches = epoch.batches(0 if trainer.has_streams(done) else epoch.steps)
                        started = time.process_time()
                        for _, parts in zip(range(steps), batches, strict=False):
                            trainer.step(parts, done, pool)
                        own_seconds.append((time.process_time() - started) / steps)
            one, many = (1000 * median(each[1:]) for each in seconds)
            print(f"{name}, {phase}: 1 tissue {one:.1f} ms, {len(tissues.names)} {many:.1f} ms, ratio {many / one:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("accuracy", "step"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    arguments = parser.parse_args()
    if arguments.what == "accuracy":
        accuracy(arguments.folder, arguments.seeds)
    else:
        step(arguments.folder)
