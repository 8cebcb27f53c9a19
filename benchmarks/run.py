"""Times MetaSplice beside its peers and its limits, and prints Markdown tables. docs/speed.md describes the parts.

A part is left out, with a note, if an option that it needs is missing. The exit status is 1 if a target was missed.
"""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import stages
import torch
from base_scoring import base_scoring
from extraction import extraction, store_size
from networks import base_networks, meta_model
from timing import CPU_TIME, METASPLICE, at_most, heading, misses, row, timed
from training import metrics, training
from variants import variants

from metasplice.networks.devices import pick_device
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.sources import experiment_sources


class Parts:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.device = options, pick_device()
        self.sources = options.experiment and experiment_sources(options.experiment, [], None)
        self.random_bases = 16_000_000 if self.device.type == "cuda" else 200_000

    @property
    def run(self) -> Path:
        return self.options.run or stages.simulated_run(self.options.work)

    @property
    def model(self) -> Path:
        return self.run / "models" / self.options.model

    def start(self) -> None:
        heading("Command", "Seconds")
        row("`metasplice --help`", at_most(min(timed(METASPLICE, "--help").seconds for _ in range(5)), 0.3))

    def predict(self) -> None:
        if not self.sources.regions:
            sys.exit(f"the genes to score are drawn from `regions`, and {self.options.experiment} has none")
        files = self.sources.genome, self.sources.regions(), self.sources.weights
        base_scoring(*files, self.options.peer, self.options.bases)

    def variants(self) -> None:
        files = self.options.vcf, self.sources.genome, self.sources.annotations["canonical"], self.sources.weights
        variants(*files, self.options.peer, self.options.variants)

    def base(self) -> None:
        base_networks(self.sources.weights, self.device, self.random_bases)

    def python(self) -> None:
        stages.through_python(self.options.work)

    def commands(self) -> None:
        stages.through_commands(self.options.work)

    def pipeline(self) -> None:
        stages.through_pipeline(self.options.work, self.options.nextflow)

    def meta(self) -> None:
        training(self.run, self.model, self.device, meta_model(self.model, self.device, self.random_bases))

    def metrics(self) -> None:
        metrics(self.run, self.model, self.device)

    def features(self) -> None:
        tracks = {}
        if (path := self.options.experiment) and self.options.run:
            channels = experiment_sources(path, list(read_experiment(path).tracks), None).channels
            tracks = {name: files["tracks"] for name, files in channels.items()}
        store_size(self.run, extraction(self.run, tracks))


#: Each part, with the options that it cannot do without.
_PARTS: dict[Callable[[Parts], None], tuple[str, ...]] = {
    Parts.start: (),
    Parts.predict: ("experiment", "peer"),
    Parts.variants: ("experiment", "peer", "vcf"),
    Parts.base: ("experiment",),
    Parts.python: (),
    Parts.commands: (),
    Parts.pipeline: ("nextflow",),
    Parts.meta: (),
    Parts.metrics: (),
    Parts.features: (),
}


def main() -> None:
    names = [part.__name__ for part in _PARTS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="keeps the simulated inputs between runs")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--experiment", type=Path, help="names a genome, regions, annotations and OpenSpliceAI weights")
    parser.add_argument("--peer", type=Path, help="the openspliceai command, in an environment of its own")
    parser.add_argument("--vcf", type=Path, help="variants on the experiment's genome")
    parser.add_argument("--run", type=Path, help="a finished run; by default, a simulated one")
    parser.add_argument("--model", default="m2c", help="one of the run's models")
    parser.add_argument("--nextflow", type=lambda path: Path(path).absolute(), default=shutil.which("nextflow"))
    parser.add_argument("--bases", type=int, default=1_000_000, help="for predict")
    parser.add_argument("--variants", type=int, default=20)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = f"{METASPLICE.parent}{os.pathsep}{os.environ['PATH']}"  # for the pipeline's tasks
    parts = Parts(options)
    hardware = torch.cuda.get_device_name() if parts.device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}", "(CPU time)" * CPU_TIME)
    for part, needs in _PARTS.items():
        if part.__name__ not in options.only:
            continue
        print(f"\n## {part.__name__}", flush=True)
        if missing := [f"--{name}" for name in needs if not getattr(options, name)]:
            print(f"\nLeft out: it needs {' and '.join(missing)}.")
            continue
        started = time.perf_counter()
        part(parts)
        print(f"\nThis part took {time.perf_counter() - started:.0f} s.")
    print(f"\nTargets missed: {len(misses)}")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
