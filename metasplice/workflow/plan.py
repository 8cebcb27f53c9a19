"""An experiment as steps. Each has only the settings and files that its result depends on, so an edit reruns little."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from metasplice.evaluation.scorers import RETRAINED, ZEROED, Ablation, seed_name
from metasplice.features.gene_expression import GENE_EXPRESSION
from metasplice.features.junction_channel import JUNCTIONS
from metasplice.inputs.score_tables import Convention
from metasplice.labeler import ROLES
from metasplice.workflow.experiment import RBP_COUNT, Experiment


@dataclass(frozen=True)
class Step:
    """`settings` are a stage's keyword arguments. `files` are the user's paths and globs by role, as written."""

    settings: dict[str, Any]
    files: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """`base` and each of `zero` run once per shard, and so does `score` for the baselines and for each of `train`."""

    sites: Step
    novel: list[Step]  # one, if samples are held back
    tissues: list[Step]  # one, if a model has per-tissue labels
    sequence: Step
    channels: list[Step]
    check: Step
    estimate: Step  # of disk and time; no result depends on it
    genes: Step
    tools: list[Step]
    base: Step
    context: Step  # the one channel that is made from base scores
    train: list[Step]
    score: Step
    zero: list[Step]
    report: Step
    checksums: list[Step]  # one for each role of the user's files
    provenance: Step


def make_plan(experiment: Experiment) -> Plan:
    genome = {"genome": [experiment.genome]}
    annotations = {role: [path] for role, path in experiment.annotations.model_dump(exclude_none=True).items()}
    weights = {"weights": [experiment.base_model]}
    junctions = experiment.junctions
    junction_files = {"junctions": [junctions.path]} if junctions else {}
    if junctions and junctions.attributes:
        junction_files["attributes"] = [junctions.attributes]
    channel_files = {name: {"tracks": paths} for name, paths in experiment.tracks.items()}
    channel_files |= {RBP_COUNT: {"peaks": experiment.rbp_peaks or []}, JUNCTIONS: {}}
    if experiment.gene_expression:
        channel_files[GENE_EXPRESSION] = {"tpm": [experiment.gene_expression], "canonical": annotations["canonical"]}
    splits = {"splits": experiment.splits.model_dump()}
    evidence = splits | {"junctions_as_input": junctions.as_input if junctions else False}
    device, half = {"device": experiment.device}, {"half": experiment.base_precision == "half"}
    evaluated = splits | {"split": experiment.report_on}
    held_back = {"held_back": sorted(set(junctions.held_back)) if junctions else []}
    site_files = genome | annotations | junction_files
    paralogs = experiment.paralogs
    alignment = paralogs.model_dump(exclude={"path", "find"}) if paralogs.find else None
    models = _Models(experiment)
    min_reads = {"min_reads": junctions.min_reads if junctions else 1}
    plan = Plan(
        sites=Step(held_back | min_reads, site_files),
        novel=[Step(held_back, site_files)] if held_back["held_back"] else [],
        tissues=_tissues(experiment, min_reads, site_files),
        sequence=Step(
            {"shards": experiment.shards},
            genome | ({"regions": [experiment.regions]} if experiment.regions else annotations),
        ),
        channels=[
            Step({"name": name, "genome": experiment.genome}, channel_files[name])
            for name in sorted(channel_files.keys() & experiment.channels())
        ],
        check=Step(evidence | {"paths": {role: paths[0] for role, paths in (genome | annotations).items()}}, weights),
        estimate=Step(device | half | {"models": models.work(), "split": experiment.report_on}),
        genes=Step(
            evaluated | {"drawn": experiment.genes, "alignment": alignment},
            annotations | ({"paralogs": [paralogs.path]} if paralogs.path else {}),
        ),
        tools=[
            Step(
                evaluated
                | {"name": name, "convention": tool.model_dump(include={*Convention._fields}), "check": tool.check},
                {"scores": [tool.path]},
            )
            for name, tool in sorted(experiment.tools.items())
        ],
        base=Step(device | half, weights),
        context=Step({}, {"canonical": annotations["canonical"]}),
        train=[Step(settings | evidence | device) for settings in models.trained],
        score=Step(evaluated | device),
        zero=[Step(settings | evaluated | device) for settings in models.zeroed],
        report=Step(
            {
                "scorers": models.scorers,
                "tools": list(experiment.tools),
                "ranks_only": [name for name, tool in experiment.tools.items() if tool.scale == "rank"],
                "annotation_names": experiment.names(),
                "note": experiment.note,
                "split": experiment.report_on,
            }
        ),
        checksums=[],
        provenance=Step(_in_full(experiment)),
    )
    readers = (plan.sites, *plan.tissues, plan.sequence, *plan.channels, plan.genes, *plan.tools, plan.base)
    return replace(plan, checksums=_by_role(readers))


def _by_role(steps: Iterable[Step]) -> list[Step]:
    """Each of the steps' files once. A channel's or a tool's own have its name in their role."""
    files = {
        f"{role}.{step.settings['name']}" if "name" in step.settings and role not in ROLES else role: {role: paths}
        for step in steps
        for role, paths in step.files.items()
    }
    return [Step({"role": role}, own) for role, own in files.items()]


def _in_full(experiment: Experiment) -> dict[str, Any]:
    """Every setting, with the defaults filled in and those of training worked out for each model."""
    models: dict[str, dict[str, Any]] = {}
    for name, preset in experiment.chosen_presets().items():
        trainings = experiment.trainings(name)
        models[name] = {"preset": preset.model_dump(), "training": trainings[0].model_dump(exclude={"seed"})}
        models[name] |= {"seeds": [training.seed for training in trainings]}
    others = experiment.model_dump(exclude={"models", "presets", "training", "seeds", "per_model"})
    return {"settings": others, "models": models}


def _tissues(experiment: Experiment, min_reads: dict[str, int], site_files: dict[str, list[str]]) -> list[Step]:
    kinds, own = {preset.tissues for preset in experiment.chosen_presets().values()} - {None}, experiment.tissues
    choice = own.model_dump(include={"held_out", "left_out", "least_junctions", "rules"})
    paths = own.model_dump(include={"expression", "factors"}, exclude_none=True) if "factors" in kinds else {}
    files = site_files | {role: [path] for role, path in paths.items()}
    return [Step(min_reads | {"choice": choice, "columns": own.columns}, files)] if kinds else []


class _Models:
    """Every seed and every ablation of the chosen models, as settings of the stages that train and zero them.

    A model's first seed is trained under the model's own name, so that adding seeds leaves it as it is.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.trained: list[dict[str, Any]] = []
        self.zeroed: list[dict[str, Any]] = []
        #: Each name in the results, with that of its tally. Pairs keep their order in JSON, whoever reads it.
        self.scorers: list[list[str]] = []
        ablation = experiment.ablation
        for model, preset in experiment.chosen_presets().items():
            channels, trainings = preset.inputs(experiment.channels()), experiment.trainings(model)
            first = {"name": model, "preset": preset.model_dump(), "channels": channels}
            first["training"] = trainings[0].model_dump()
            self._train(first, seed_name(model, trainings[0].seed) if trainings[1:] else model)
            for training in trainings[1:]:
                self._train(first | {"name": seed_name(model, training.seed), "training": training.model_dump()})
            ablated = [name for name in channels if ablation.channels is None or name in ablation.channels]
            if ablated and model in experiment.ablated(ablation.zero):
                self.zeroed.append({"name": model, "channels": ablated})
                self.scorers += [[str(Ablation(model, ZEROED, channel))] * 2 for channel in ablated]
            for channel in ablated if model in experiment.ablated(ablation.retrain) else ():
                others = [name for name in channels if name != channel]
                self._train(first | {"name": str(Ablation(model, RETRAINED, channel)), "channels": others})

    def work(self) -> list[dict[str, Any]]:
        zeroed = {settings["name"]: len(settings["channels"]) for settings in self.zeroed}
        return [{"training": each["training"], "zeroed": zeroed.get(each["name"], 0)} for each in self.trained]

    def _train(self, settings: dict[str, Any], scorer: str | None = None) -> None:
        self.trained.append(settings)
        self.scorers.append([scorer or settings["name"], settings["name"]])
