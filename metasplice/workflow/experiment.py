"""The experiment file. Paths stay as they are written: each runner finds them in its own way."""

import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from metasplice.evaluation.baselines import BASELINES
from metasplice.evaluation.tissues import LABELS, TISSUE_RATE
from metasplice.evaluation.verdict import RICH_MODEL
from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.gene_expression import GENE_EXPRESSION
from metasplice.features.junction_channel import JUNCTIONS, in_model_order
from metasplice.features.store import BASE, SEQUENCE
from metasplice.training.presets import PRESETS, Preset, Settings, TrainingSettings
from metasplice.workflow.sections import (
    OR_PATH,
    Ablations,
    Annotations,
    Junctions,
    Models,
    ModelSettings,
    Name,
    Paralogs,
    Seeds,
    Splits,
    Text,
    Texts,
    TissueSettings,
    Tool,
    as_list,
)
from metasplice.workflow.settings_file import read_settings

RBP_COUNT = "rbp_count"

_PROJECTS = {name.lower(): name for name in ("MANE", "RefSeq", "Ensembl", "GENCODE")}


class Experiment(Settings):
    genome: Text
    annotations: Annotations
    base_model: Text
    regions: Text | None = None
    junctions: Annotated[Junctions, OR_PATH] | None = None
    tracks: dict[Name, Texts] = {}
    rbp_peaks: Texts | None = None
    gene_expression: Text | None = None
    tissues: TissueSettings = TissueSettings()
    splits: Splits = Splits()
    presets: dict[Name, Preset] = {}
    models: Texts | None = None
    training: TrainingSettings = TrainingSettings()
    seeds: Seeds = 1
    per_model: dict[Text, ModelSettings] = {}
    ablation: Ablations = Ablations()
    paralogs: Annotated[Paralogs, OR_PATH] = Paralogs()
    tools: dict[Name, Annotated[Tool, OR_PATH]] = {}
    genes: Annotated[list[Text], Field(max_length=50), BeforeValidator(as_list)] | None = None
    report_on: Literal["test", "validation"] = "test"
    annotation_names: dict[Literal["canonical", "curated", "comprehensive"], Text] = {}
    note: Text | None = None
    shards: int | None = Field(default=None, ge=1, le=1000)
    base_precision: Literal["float32", "half"] = "float32"
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @field_validator("presets", mode="before")
    @classmethod
    def _inherit(cls, presets: Any) -> Any:
        """A preset with `like: NAME` starts from that built-in one."""

        def whole(preset: Any) -> Any:
            if not isinstance(preset, dict) or "like" not in preset:
                return preset
            changes = dict(preset)
            if (like := str(changes.pop("like"))) not in PRESETS:
                raise ValueError(f"there is no preset {like!r} to be like: choose from {', '.join(PRESETS)}")
            return PRESETS[like].model_dump() | changes

        return {name: whole(preset) for name, preset in presets.items()} if isinstance(presets, dict) else presets

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        known = PRESETS | self.presets
        for name in set(self.models or ()) - known.keys():
            raise ValueError(f"there is no model {name!r}: choose from {', '.join(known)}")
        for name in self.tracks.keys() & {SEQUENCE, BASE, JUNCTIONS, RBP_COUNT, GENE_CONTEXT, GENE_EXPRESSION}:
            raise ValueError(f"a track cannot be called {name}: give it another name")
        for name in self.presets.keys() & {*BASELINES, *PRESETS, TISSUE_RATE, LABELS, *self._controls()}:
            raise ValueError(f"a preset of your own cannot be called {name}: give it another name")
        for model, preset in self.chosen_presets().items():
            for name in set(preset.channels or ()) - set(self.channels()):
                raise ValueError(f"{model} asks for the channel {name!r}, and the experiment has {self.channels()}")
            if preset.needs_junctions and not self.junctions:
                raise ValueError(f"{model} cannot be trained without junctions: set junctions, or choose another model")
            if preset.tissues == "factors" and not self.tissues.expression:
                raise ValueError(f"{model} reads the splicing factors' expression: set tissues.expression")
        for name in self.tools.keys() & {*BASELINES, *known, *self._controls()}:
            raise ValueError(f"a tool cannot be called {name}, as a model or a baseline is: give it another name")
        if len(set(self.names().values())) < len(self.names()):
            raise ValueError("two annotations have one name: give each its own in annotation_names")
        return self

    @model_validator(mode="after")
    def _models_are_trained(self) -> Self:
        ablation, chosen = self.ablation, self.chosen_presets()
        ablated = {"ablation.zero": self.ablated(ablation.zero), "ablation.retrain": self.ablated(ablation.retrain)}
        for setting, names in (ablated | {"per_model": list(self.per_model)}).items():
            for name in set(names) - chosen.keys():
                raise ValueError(f"{setting} names {name!r}, which is not among the models: {', '.join(chosen)}")
        for name in set(ablation.channels or ()) - set(self.channels()):
            raise ValueError(f"ablation.channels names {name!r}, and the experiment has {self.channels()}")
        return self

    def trainings(self, model: str) -> list[TrainingSettings]:
        """A model's training settings, once for each of its seeds. A control has those of its model."""
        if model in (controls := self._controls()) and model not in self.per_model:
            return self.trainings(controls[model][0])
        own = self.per_model.get(model, ModelSettings())
        settings: dict[str, Any] = self.training.model_dump() | self.chosen_presets()[model].training
        settings |= self.training.model_dump(exclude_unset=True) | own.training.model_dump(exclude_unset=True)
        seeds = own.seeds or self.seeds
        numbers = seeds if isinstance(seeds, list) else range(settings["seed"], settings["seed"] + seeds)
        return [TrainingSettings(**settings | {"seed": seed}) for seed in numbers]

    def ablated(self, models: Models) -> list[str]:
        """The main model is the one that the verdict judges, or else the first."""
        chosen = list(self.chosen_presets())
        main = RICH_MODEL if RICH_MODEL in chosen else chosen[0]
        return [main] if models is True else list(dict.fromkeys(models))

    def channels(self) -> list[str]:
        optional = {JUNCTIONS: self.junctions, RBP_COUNT: self.rbp_peaks, GENE_EXPRESSION: self.gene_expression}
        return in_model_order([*self.tracks, *filter(optional.get, optional), GENE_CONTEXT])

    def chosen_presets(self) -> dict[str, Preset]:
        return self._named_presets() | {name: preset for name, (_, preset) in self._controls().items()}

    def _controls(self) -> dict[str, tuple[str, Preset]]:
        """Each control's model and own preset. Models that differ only in conditioning share an unconditioned one."""
        controls, covered = {}, []
        for name, preset in self._named_presets().items():
            if self.tissues.controls and preset.conditioned and not preset.shuffled:
                if (kind := (preset.unconditioned(), self.per_model.get(name))) not in covered:
                    controls[f"{name}-unconditioned"] = name, kind[0]
                    covered.append(kind)
                controls[f"{name}-shuffled"] = name, preset.model_copy(update={"shuffled": True})
        return controls

    def _named_presets(self) -> dict[str, Preset]:
        names = self.models or ["m1-s", "m2c", *["m2d"] * bool(self.junctions), *self.presets]
        return {name: (PRESETS | self.presets)[name] for name in names}

    def names(self) -> dict[str, str]:
        """What each annotation is called: as set, or the project that its file is named for, or else its role."""
        names: dict[str, str] = {}
        for role, path in self.annotations.model_dump(exclude_none=True).items():
            found = re.search("|".join(_PROJECTS), PurePosixPath(path).name.lower())
            guess = _PROJECTS[found[0]] if found else role.capitalize()
            taken = guess in {*names.values(), *self.annotation_names.values()}
            names[role] = self.annotation_names.get(role) or (role.capitalize() if taken else guess)  # type: ignore[call-overload]
        return names


def read_experiment(path: Path) -> Experiment:
    return read_settings(path, Experiment)
