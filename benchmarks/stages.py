"""Every stage of a study on a simulated genome and on one of ten times the genes, run in each of the three ways."""

import csv
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from timing import METASPLICE, at_most, clock, heading, row, timed

from metasplice.inputs.genome import index_files
from metasplice.simulation import simulate
from metasplice.simulation.settings import SIZES
from metasplice.storage import atomic
from metasplice.workflow.local import run_experiment
from metasplice.workflow.preparation import Inputs
from metasplice.workflow.stages import STAGES
from metasplice.workflow.training import KEPT

_TIMES = 1, 10
_WHOLE = "whole study"

#: By stage: the seconds of all its tasks, and the most gigabytes of any.
Costs = tuple[Counter[str], dict[str, float]]


def experiment(work: Path, times: int) -> Path:
    """One shard holds all the loci, so each task grows with them."""
    folder = work / f"inputs-{times}"
    if not folder.exists():
        genes = tuple((contig, count // 2 * times) for contig, count in SIZES["tiny"].genes_per_contig)
        size = replace(SIZES["tiny"], genes_per_contig=genes, models=("m2c",), shards=1, zeroed_channels=("junctions",))
        with atomic(folder) as draft:
            draft.mkdir()
            simulate(draft, size)
    return folder / "experiment.yaml"


def simulated_run(work: Path) -> Path:
    """A finished run of the larger study."""
    if not (work / "run/report.html").exists():
        run_experiment(experiment(work, _TIMES[1]), work / "run")
    return work / "run"


def through_python(work: Path) -> None:
    def run(experiment: Path, out: Path) -> Costs:
        seconds: Counter[str] = Counter()

        def stage(function: Callable[..., None], *arguments: object, **settings: object) -> None:
            started = clock()
            function(*arguments, **settings)
            seconds[function.__name__] += clock() - started

        with patch.dict(STAGES, {name: partial(stage, function) for name, function in STAGES.items()}):
            started = clock()
            run_experiment(experiment, out)
        seconds[_WHOLE] = clock() - started
        shutil.rmtree(work / "run", ignore_errors=True)
        shutil.copytree(out, work / "run")
        return seconds, {}

    with tempfile.TemporaryDirectory() as scratch:  # or imports would pass for work on the smaller input
        run_experiment(experiment(work, _TIMES[0]), scratch)
    _compare("Python", work, run)


def through_commands(work: Path) -> None:
    def run(experiment: Path, out: Path) -> Costs:
        seconds: Counter[str] = Counter()
        memory: dict[str, float] = {}

        def stage(name: str, inputs: Inputs, result: Path, /, **settings: object) -> None:
            with tempfile.TemporaryDirectory() as staged:
                for role in inputs.keys() - {KEPT}:
                    for number, path in enumerate(inputs[role]):
                        (slot := Path(staged, role, str(number))).mkdir(parents=True)
                        for file in (path, *(index_files(path) if role == "genome" else ())):
                            (slot / file.name).symlink_to(file.resolve())
                cost = timed(METASPLICE, "pipeline", "stage", name, json.dumps(settings), staged, result)
            seconds[name] += cost.seconds
            memory[name] = max(memory.get(name, 0), cost.memory_gb)

        with patch.dict(STAGES, {name: partial(stage, name) for name in STAGES}):
            run_experiment(experiment, out / "tasks")
        seconds[_WHOLE], memory[_WHOLE] = timed(METASPLICE, "run", experiment, "--out", out / "whole")
        return seconds, memory

    _compare("Command line", work, run)


def through_pipeline(work: Path, nextflow: Path) -> None:
    def run(experiment: Path, out: Path) -> Costs:
        config, trace = out / "trace.config", out / "trace.tsv"
        config.write_text("trace.raw = true\ntrace.fields = 'process,realtime,peak_rss'\n")
        script = Path(__file__).resolve().parents[1] / "main.nf"
        options = "-c", config, "-with-trace", trace, "--experiment", experiment.resolve(), "--outdir", out / "results"
        whole = timed(nextflow, "run", script, *options, cwd=out)
        seconds: Counter[str] = Counter()
        memory: dict[str, float] = {}
        for task in csv.DictReader(trace.read_text().splitlines(), delimiter="\t"):
            name = task["process"].split(":")[-1]
            seconds[name] += int(task["realtime"]) / 1e3
            memory[name] = max(memory.get(name, 0), int(task["peak_rss"].replace("-", "0")) / 1e9)
        seconds[_WHOLE] = whole.seconds
        return seconds, memory

    _compare("Pipeline", work, run)


def _compare(way: str, work: Path, run: Callable[[Path, Path], Costs]) -> None:
    costs = []
    for times in _TIMES:
        with tempfile.TemporaryDirectory() as scratch:
            costs.append(run(experiment(work, times), Path(scratch)))
    (small, _), (large, memory) = costs
    heading(f"{way}, simulated", "Seconds", "With ten times the genes", "Ratio", *["Peak GB then"] * bool(memory))
    for name, seconds in small.items():
        peak = [at_most(memory[name], 4) if name in memory else ""] * bool(memory)
        row(name, f"{seconds:.2f}", f"{large[name]:.2f}", at_most(large[name] / seconds, 12), *peak)
