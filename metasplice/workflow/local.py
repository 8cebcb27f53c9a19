"""A whole experiment on one machine. main.nf wires the same stages in the same way."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from metasplice.evaluation.scorers import ZEROED
from metasplice.features.checks import Facts
from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.junction_channel import JUNCTIONS
from metasplice.inputs.genome import index_files
from metasplice.progress import log, part
from metasplice.workflow.costs import ESTIMATE, Costs, estimate
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.plan import Step, make_plan
from metasplice.workflow.preparation import read_findings
from metasplice.workflow.provenance import PROVENANCE, checksums, provenance
from metasplice.workflow.results import Results, claim
from metasplice.workflow.study import RESULTS

Shards = Sequence[Sequence[Path]]  # the layers of each


def run_experiment(experiment: str | Path, out: str | Path) -> Path:
    """Run whatever `out` does not already hold, and return the path of the report."""
    out = Path(out)
    runner = _Runner(Path(experiment), out)
    with claim(out):
        runner.results.withdraw([*RESULTS, PROVENANCE])
        prepared = runner.prepare()
        log.info("%s", costs := runner.costs(prepared))
        costs.require_room(out, [out / name for name in ("store/base", f"store/{GENE_CONTEXT}", "models", "tallies")])
        runner.results.publish(PROVENANCE, runner.provenance().encode())
        report = runner.study(prepared)
        for name in RESULTS:
            runner.results.publish(name, (report / name).read_bytes())
    return out / RESULTS[1]


def check_experiment(experiment: str | Path) -> dict[str, Facts]:
    """Do what a run does before its long work, and return the report's facts about the inputs, with its costs."""
    with tempfile.TemporaryDirectory(prefix="metasplice-check-") as scratch:
        runner = _Runner(Path(experiment), Path(scratch))
        prepared = runner.prepare()
        return read_findings(prepared.checks)[0] | {ESTIMATE: runner.costs(prepared).facts()}


class _Prepared(NamedTuple):
    truth: dict[str, list[Path]]  # by role: the site table, and any novel sites
    sequence: list[Path]
    channels: dict[str, list[Path]]
    tissues: dict[str, list[Path]]  # by role, or empty
    genes: list[Path]
    tools: list[Path]
    checks: list[Path]  # every result that has findings for the report


class _Runner:
    def __init__(self, experiment: Path, out: Path) -> None:
        self.plan = plan = make_plan(read_experiment(experiment))
        self.folder, self.results = experiment.parent, Results(out)
        self.files = [(step, find_files(step, self.folder)) for step in plan.checksums]

    def task(self, stage: str, place: str, step: Step, **made: list[Path]) -> Path:
        files = find_files(step, self.folder)
        if "genome" in files:  # a wrong index gives wrong bases, so mending it must count as a change
            files["genome"] += index_files(files["genome"][0])
        return self.results.task(stage, place, step.settings, files | made)

    def provenance(self) -> str:
        inputs = (checksums(chain(*files.values()), self.results.digest, **step.settings) for step, files in self.files)
        return provenance(chain(*inputs), **self.plan.provenance.settings)

    def prepare(self) -> _Prepared:
        sites = [self.task("sites", "sites", self.plan.sites)]
        sequence = self.results.shards(self.task("sequence", "store/sequence", self.plan.sequence))
        channels = {}
        for step in self.plan.channels:
            name = step.settings["name"]
            source = {"sites": sites} if name == JUNCTIONS else {}
            made = self.task("channel", f"store/channels/{name}", step, layers=sequence, **source)
            channels[name] = self.results.shards(made)
        self.results.drop_unused("store/channels")
        layers = [layer for shards in (sequence, *channels.values()) for layer in shards]
        check = self.task("check", "check", self.plan.check, sites=sites, layers=layers)
        novel = [self.task("novel", "novel", step) for step in self.plan.novel]
        truth = {"sites": sites} | ({"novel": novel} if novel else {})
        tissues = [self.task("tissues", "tissues", step, sites=sites) for step in self.plan.tissues]
        genes = [self.task("genes", "genes", self.plan.genes, sites=sites, layers=sequence)]
        tools = [
            self.task("tool", f"tools/{step.settings['name']}", step, layers=sequence, **truth)
            for step in self.plan.tools
        ]
        checks = [check, *novel, *tissues, *genes, *tools]
        return _Prepared(truth, sequence, channels, {"tissues": tissues} if tissues else {}, genes, tools, checks)

    def costs(self, prepared: _Prepared) -> Costs:
        import torch

        from metasplice.networks.devices import pick_device

        settings = self.plan.estimate.settings
        if settings["device"] == "auto":  # a run on a GPU may be checked on a machine that has none
            settings = settings | {"device": pick_device().type}
        return estimate(prepared.checks[0], torch.get_num_threads(), **settings)

    def study(self, prepared: _Prepared) -> Path:
        truth, sequence, channels, tissues, genes, tools, checks = prepared
        base = []
        for index, shard in enumerate(sequence):
            with part(index, len(sequence)):
                base.append(self.task("base", f"store/base/{shard.name}", self.plan.base, layers=[shard]))
        self.results.drop_unused("store/base")
        context = self.task("context", f"store/{GENE_CONTEXT}", self.plan.context, layers=[*sequence, *base])
        channels = channels | {GENE_CONTEXT: self.results.shards(context)}

        def tally(stage: str, name: str, step: Step, shards: Shards, **model: list[Path]) -> Iterator[Path]:
            for index, layers in enumerate(shards):
                with part(index, len(shards)):
                    made = self.task(
                        stage, f"tallies/{name}/{layers[0].name}", step, layers=[*layers], **truth, **model
                    )
                yield made

        models, tallies = [], [*tools, *tally("score", "base", self.plan.score, list(zip(sequence, base, strict=True)))]
        zeroed = {step.settings["name"]: step for step in self.plan.zero}
        for step in self.plan.train:
            name = step.settings["name"]
            shards = list(zip(sequence, base, *(channels[each] for each in step.settings["channels"]), strict=True))
            layers = [layer for shard in shards for layer in shard]
            own = tissues if step.settings["preset"]["tissues"] else {}
            models.append(self.task("train", f"models/{name}", step, sites=truth["sites"], layers=layers, **own))
            tallies += tally("score", name, self.plan.score, shards, model=models[-1:])
            if name in zeroed:
                tallies += tally("zero", f"{name}@{ZEROED}", zeroed[name], shards, model=models[-1:])
        made = {"tallies": tallies, "models": models, "genes": genes, "check": checks, "sites": truth["sites"]}
        return self.task("report", "report", self.plan.report, **made, **tissues)
