"""A whole experiment on one machine. main.nf wires the same stages in the same way."""

import shutil
from pathlib import Path

from metasplice.features.junction_channel import JUNCTIONS
from metasplice.progress import part
from metasplice.storage import atomic
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.plan import Plan, Step, make_plan
from metasplice.workflow.results import Results, claim
from metasplice.workflow.study import RESULTS


def run_experiment(experiment: str | Path, out: str | Path) -> Path:
    """Run whatever `out` does not already hold, and return the path of the report."""
    experiment, out = Path(experiment), Path(out)
    plan = make_plan(read_experiment(experiment))
    for step in (plan.sites, plan.sequence, *plan.channels, plan.base):
        find_files(step, experiment.parent)
    with claim(out):
        for name in RESULTS:  # should this run fail, an earlier one's results must not pass for its own
            (out / name).unlink(missing_ok=True)
        report = _run(plan, experiment.parent, Results(out))
        for name in RESULTS:
            with atomic(out / name) as draft:
                shutil.copyfile(report / name, draft)
    return out / RESULTS[1]


def _run(plan: Plan, folder: Path, results: Results) -> Path:
    def task(stage: str, place: str, step: Step, **made: list[Path]) -> Path:
        return results.task(stage, place, step.settings, find_files(step, folder) | made)

    def shards_in(result: Path) -> list[Path]:
        return sorted(result.glob("shard-*"))

    sites = [task("sites", "sites", plan.sites)]
    sequence = shards_in(task("sequence", "store/sequence", plan.sequence))
    channels = {}
    for step in plan.channels:
        name = step.settings["name"]
        source = {"sites": sites} if name == JUNCTIONS else {}
        channels[name] = shards_in(task("channel", f"store/channels/{name}", step, layers=sequence, **source))
    unscored = [layer for layers in (sequence, *channels.values()) for layer in layers]
    check = task("check", "check", plan.check, sites=sites, layers=unscored)
    results.drop_unused("store/channels")
    base = []
    for index, shard in enumerate(sequence):
        with part(index, len(sequence)):
            base.append(task("base", f"store/base/{shard.name}", plan.base, layers=[shard]))
    results.drop_unused("store/base")

    def score(name: str, shards: list[tuple[Path, ...]], **model: list[Path]) -> list[Path]:
        return [
            task("score", f"tallies/{name}/{layers[0].name}", plan.score, sites=sites, layers=[*layers], **model)
            for layers in shards
        ]

    models, tallies = [], score("base", list(zip(sequence, base, strict=True)))
    for step in plan.train:
        name = step.settings["name"]
        shards = list(zip(sequence, base, *(channels[each] for each in step.settings["channels"]), strict=True))
        layers = [layer for shard in shards for layer in shard]
        models.append(task("train", f"models/{name}", step, sites=sites, layers=layers))
        tallies += score(name, shards, model=models[-1:])
    return task("report", "report", plan.report, tallies=tallies, models=models, check=[check])
