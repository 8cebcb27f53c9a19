"""The experiment file. Paths stay as they are written: each runner finds them in its own way."""

import difflib
import re
from collections.abc import Hashable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator, model_validator

from metasplice.evaluation.baselines import BASELINES
from metasplice.features.junction_channel import JUNCTIONS, in_model_order
from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS
from metasplice.features.store import BASE, SEQUENCE
from metasplice.inputs.contigs import contig_key
from metasplice.training.presets import PRESETS, Preset, Settings, TrainingSettings

RBP_COUNT = "rbp_count"

_PROJECTS = {name.lower(): name for name in ("MANE", "RefSeq", "Ensembl", "GENCODE")}


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(f"{name!r} becomes a folder's name: use up to 64 letters, digits, '_', '.' and '-'")
    return name


Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Texts = Annotated[list[Text], BeforeValidator(_as_list), Field(min_length=1)]
Name = Annotated[Text, AfterValidator(_safe_name)]


class Annotations(Settings):
    canonical: Text
    curated: Text | None = None
    comprehensive: Text | None = None

    @model_validator(mode="after")
    def _has_two(self) -> Self:
        if not self.curated and not self.comprehensive:
            raise ValueError("give curated or comprehensive beside canonical")
        return self


class Junctions(Settings):
    """A sample sheet or a junction file, with the file that gives a matrix's tissues."""

    path: Text
    attributes: Text | None = None
    min_reads: int = Field(default=1, ge=1)
    as_input: bool | Literal["auto"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Splits(Settings):
    test: Texts = list(TEST_CONTIGS)
    validation: Texts = list(VALIDATION_CONTIGS)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := {*map(contig_key, self.test)} & {*map(contig_key, self.validation)}:
            raise ValueError(f"contig {min(both)} is in both test and validation")
        return self


class Experiment(Settings):
    genome: Text
    annotations: Annotations
    base_model: Text
    regions: Text | None = None
    junctions: Junctions | None = None
    tracks: dict[Name, Texts] = {}
    rbp_peaks: Texts | None = None
    splits: Splits = Splits()
    presets: dict[Name, Preset] = {}
    models: Texts | None = None
    training: TrainingSettings = TrainingSettings()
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
        for name in self.tracks.keys() & {SEQUENCE, BASE, JUNCTIONS, RBP_COUNT}:
            raise ValueError(f"a track cannot be called {name}: give it another name")
        for name in self.presets.keys() & {*BASELINES, *PRESETS}:
            raise ValueError(f"a preset of your own cannot be called {name}: give it another name")
        known = PRESETS | self.presets
        for name in set(self.models or ()) - known.keys():
            raise ValueError(f"there is no model {name!r}: choose from {', '.join(known)}")
        for model, preset in self.chosen_presets().items():
            for name in set(preset.channels or ()) - set(self.channels()):
                raise ValueError(f"{model} asks for the channel {name!r}, and the experiment has {self.channels()}")
        if len(set(self.names().values())) < len(self.names()):
            raise ValueError("two annotations have one name: give each its own in annotation_names")
        return self

    def channels(self) -> list[str]:
        return in_model_order([*self.tracks, *[JUNCTIONS] * bool(self.junctions), *[RBP_COUNT] * bool(self.rbp_peaks)])

    def chosen_presets(self) -> dict[str, Preset]:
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


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML would keep only the last of a repeated key. A key left blank is as good as absent."""
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def read_experiment(path: Path) -> Experiment:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} holds no settings: it needs at least genome, annotations and base_model")
    try:
        return Experiment.model_validate(content)
    except ValidationError as error:
        raise ValueError(f"{path}: " + "; ".join(map(_explain, error.errors()))) from error


def _explain(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"the setting {where} is missing"
    if problem["type"] == "extra_forbidden":
        groups = Experiment, Annotations, Junctions, Splits, Preset, TrainingSettings
        known = {name for group in groups for name in group.model_fields} - {problem["loc"][-1]}
        close = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
        return f"unknown setting {where}" + (f" (did you mean {close[0]}?)" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message
