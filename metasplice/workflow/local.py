"""A whole experiment on one machine. main.nf wires the same stages in the same way."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from metasplice.features.checks import Facts
from metasplice.features.junction_channel import JUNCTIONS
from metasplice.progress import part
from metasplice.storage import atomic
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.plan import Step, make_plan
from metasplice.workflow.preparation import FINDINGS
from metasplice.workflow.results import Results, claim
from metasplice.workflow.study import RESULTS


def run_experiment(experiment: str | Path, out: str | Path) -> Path:
    """Run whatever `out` does not already hold, and return the path of the report."""
    out = Path(out)
    runner = _Runner(Path(experiment), out)
    with claim(out):
        for name in RESULTS:  # should this run fail, an earlier one's results must not pass for its own
            (out / name).unlink(missing_ok=True)
        report = runner.study(runner.prepare())
        for name in RESULTS:
            with atomic(out / name) as draft:
                shutil.copyfile(report / name, draft)
    return out / RESULTS[1]


def check_experiment(experiment: str | Path) -> dict[str, Facts]:
    """Do what a run does before its long work, and return the facts that its report would give about the inputs."""
    with tempfile.TemporaryDirectory(prefix="metasplice-check-") as scratch:
        check = _Runner(Path(experiment), Path(scratch)).prepare().check
        return json.loads((check / FINDINGS).read_text())["facts"]


class _Prepared(NamedTuple):
    sites: list[Path]
    sequence: list[Path]
    channels: dict[str, list[Path]]
    check: Path


class _Runner:
    def __init__(self, experiment: Path, out: Path) -> None:
        self.plan = plan = make_plan(read_experiment(experiment))
        self.folder, self.results = experiment.parent, Results(out)
        for step in (plan.sites, plan.sequence, *plan.channels, plan.base):
            find_files(step, self.folder)

    def task(self, stage: str, place: str, step: Step, **made: list[Path]) -> Path:
        return self.results.task(stage, place, step.settings, find_files(step, self.folder) | made)

    def prepare(self) -> _Prepared:
        sites = [self.task("sites", "sites", self.plan.sites)]
        sequence = _shards_in(self.task("sequence", "store/sequence", self.plan.sequence))
        channels = {}
        for step in self.plan.channels:
            name = step.settings["name"]
            source = {"sites": sites} if name == JUNCTIONS else {}
            channels[name] = _shards_in(self.task("channel", f"store/channels/{name}", step, layers=sequence, **source))
        self.results.drop_unused("store/channels")
        layers = [layer for shards in (sequence, *channels.values()) for layer in shards]
        check = self.task("check", "check", self.plan.check, sites=sites, layers=layers)
        return _Prepared(sites, sequence, channels, check)

    def study(self, prepared: _Prepared) -> Path:
        sites, sequence, channels, check = prepared
        base = []
        for index, shard in enumerate(sequence):
            with part(index, len(sequence)):
                base.append(self.task("base", f"store/base/{shard.name}", self.plan.base, layers=[shard]))
        self.results.drop_unused("store/base")

        def score(name: str, shards: list[tuple[Path, ...]], **model: list[Path]) -> Iterator[Path]:
            for index, layers in enumerate(shards):
                with part(index, len(shards)):
                    place = f"tallies/{name}/{layers[0].name}"
                    made = self.task("score", place, self.plan.score, sites=sites, layers=[*layers], **model)
                yield made

        models, tallies = [], list(score("base", list(zip(sequence, base, strict=True))))
        for step in self.plan.train:
            name = step.settings["name"]
            shards = list(zip(sequence, base, *(channels[each] for each in step.settings["channels"]), strict=True))
            layers = [layer for shard in shards for layer in shard]
            models.append(self.task("train", f"models/{name}", step, sites=sites, layers=layers))
            tallies += score(name, shards, model=models[-1:])
        return self.task("report", "report", self.plan.report, tallies=tallies, models=models, check=[check])


def _shards_in(result: Path) -> list[Path]:
    return sorted(result.glob("shard-*"))
