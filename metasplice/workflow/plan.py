"""An experiment as steps. Each has only the settings and files that its result depends on, so an edit reruns little."""

from dataclasses import dataclass, field
from typing import Any

from metasplice.features.junction_channel import JUNCTIONS
from metasplice.workflow.experiment import RBP_COUNT, Experiment


@dataclass(frozen=True)
class Step:
    """`settings` are a stage's keyword arguments. `files` are the user's paths and globs by role, as written."""

    settings: dict[str, Any]
    files: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """`base` runs once per shard, and `score` once per shard for the baselines and for each model."""

    sites: Step
    sequence: Step
    channels: list[Step]
    check: Step
    base: Step
    train: list[Step]
    score: Step
    report: Step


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
    splits = {"splits": experiment.splits.model_dump()}
    evidence = splits | {"junctions_as_input": junctions.as_input if junctions else False}
    device = {"device": experiment.device}
    presets = experiment.chosen_presets()
    return Plan(
        sites=Step({"min_reads": junctions.min_reads if junctions else 1}, genome | annotations | junction_files),
        sequence=Step(
            {"shards": experiment.shards},
            genome | ({"regions": [experiment.regions]} if experiment.regions else annotations),
        ),
        channels=[
            Step({"name": name, "genome": experiment.genome}, channel_files[name]) for name in experiment.channels()
        ],
        check=Step(evidence | {"paths": {role: paths[0] for role, paths in (genome | annotations).items()}}, weights),
        base=Step(device | {"half": experiment.base_precision == "half"}, weights),
        train=[
            Step(
                {
                    "name": name,
                    "preset": preset.model_dump(),
                    "channels": preset.inputs(experiment.channels()),
                    "training": experiment.training.model_dump(),
                    **evidence,
                    **device,
                }
            )
            for name, preset in presets.items()
        ],
        score=Step(splits | device | {"split": experiment.report_on}),
        report=Step(
            {
                "models": list(presets),
                "annotation_names": experiment.names(),
                "note": experiment.note,
                "split": experiment.report_on,
            }
        ),
    )
