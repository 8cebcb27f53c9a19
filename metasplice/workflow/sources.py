"""The files behind a predictor: from an experiment, from options, or as the pipeline stages them."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from metasplice.features.junction_channel import JUNCTIONS
from metasplice.inputs.genome import Genome
from metasplice.labeler import ROLES, SiteTable
from metasplice.progress import log
from metasplice.storage import file_digest
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.plan import Step, make_plan
from metasplice.workflow.preparation import Inputs, site_table


@dataclass(frozen=True)
class Sources:
    """`sites` has what the site table is built from, by role, and `channels` each channel's files, by role.

    `stored_sites` is a site table that is known to be built from them. `regions` finds the default loci's BED file.
    """

    weights: Path
    genome: Path | None = None
    regions: Callable[[], Path] | None = None
    sites: Inputs = field(default_factory=dict)
    site_settings: dict[str, Any] = field(default_factory=dict)
    stored_sites: Path | None = None
    channels: Mapping[str, Inputs] = field(default_factory=dict)
    junctions_as_input: bool | Literal["auto"] = "auto"
    half: bool = False
    device: str = "auto"

    @property
    def annotations(self) -> dict[str, Path]:
        return {role: self.sites[role][0] for role in ROLES if role in self.sites}

    def site_table(self, genome: Genome, model: Path | None) -> SiteTable:
        """Built afresh only if the run that trained `model` did not leave the same one beside it."""
        if self.stored_sites:
            return SiteTable.load(self.stored_sites)
        if model and self._built(beside := model.resolve().parent.parent / "sites"):
            return SiteTable.load(beside)
        log.info("Reading the annotations%s", " and junctions" * (JUNCTIONS in self.sites))
        return site_table(self.sites, genome, **self.site_settings)

    def _built(self, folder: Path) -> bool:
        """The genome is too large to compare each time, so a predictor checks the table's motifs in it instead."""
        try:
            recipe = json.loads((folder / ".task.json").read_bytes())["recipe"]
        except OSError, ValueError, KeyError:
            return False
        roles = set(ROLES)  # tiers depend on nothing else
        if JUNCTIONS in self.sites:
            roles = {*recipe["inputs"], *self.sites} - {"genome"}
            # A setting that an earlier release lacked is empty by default.
            then, now = recipe["settings"], self.site_settings
            if any((then.get(name) or None) != (now.get(name) or None) for name in then | now):
                return False
        return all(recipe["inputs"].get(role, []) == [*map(file_digest, self.sites.get(role, []))] for role in roles)


def experiment_sources(path: Path, channels: list[str], genome: Path | None, placed: bool = True) -> Sources:
    """Only the files that a model with these `channels` needs are looked for: for bare sequences, only the weights."""
    experiment = read_experiment(path)
    plan = make_plan(experiment)

    def find(step: Step, *roles: str) -> dict[str, list[Path]]:
        files = {role: paths for role, paths in step.files.items() if role in roles}
        return find_files(Step(step.settings, files), path.parent)

    weights, base = find(plan.base, "weights")["weights"][0], plan.base.settings
    if not placed:
        return Sources(weights, half=base["half"], device=base["device"])
    site_roles = plan.sites.files.keys() - {"genome"} if JUNCTIONS in channels else ROLES
    return Sources(
        weights,
        genome or find(plan.sequence, "genome")["genome"][0],
        (lambda: find(plan.sequence, "regions")["regions"][0]) if experiment.regions else None,
        sites=find(plan.sites, *site_roles),
        site_settings=plan.sites.settings,
        channels={
            name: find(step, *step.files) for step in plan.channels if (name := step.settings["name"]) in channels
        },
        junctions_as_input=experiment.junctions.as_input if experiment.junctions else False,
        half=base["half"],
        device=base["device"],
    )


def experiment_files(path: Path) -> Iterator[Path]:
    """Those of the files that an experiment names which are there."""
    for step in make_plan(read_experiment(path)).checksums:
        with suppress(OSError, ValueError):
            yield from chain(*find_files(step, path.parent).values())
