"""The groups of settings within an experiment file, each checked by itself."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from metasplice.evaluation.novel import NOVEL_SAMPLES
from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS
from metasplice.features.tissues import LEAST_JUNCTIONS
from metasplice.inputs.contigs import contig_key
from metasplice.labeler import TissueRules
from metasplice.training.presets import Settings, TrainingSettings

_MOST_SEEDS = 100


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is False else [value]


def _from_path(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(f"{name!r} becomes a folder's name: use up to 64 letters, digits, '_', '.' and '-'")
    return name


def _seeds(value: Any) -> Any:
    is_count = type(value) is int and 1 <= value <= _MOST_SEEDS
    is_list = isinstance(value, list) and all(type(seed) is int and 0 <= seed < 2**63 for seed in value)
    if not is_count and not (is_list and 1 <= len(set(value)) == len(value) <= _MOST_SEEDS):
        raise ValueError(f"give a number of seeds from 1 to {_MOST_SEEDS}, or a list of different seeds like [0, 1, 2]")
    return value


Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Texts = Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]
Name = Annotated[Text, AfterValidator(_safe_name)]
Seeds = Annotated[int | list[int], BeforeValidator(_seeds)]
#: True stands for the main model.
Models = Annotated[list[str] | Literal[True], BeforeValidator(lambda value: value is True or as_list(value))]
#: Lets a group whose other settings have defaults be given as its path alone.
OR_PATH = BeforeValidator(_from_path)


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
    held_back: Annotated[list[Text], BeforeValidator(as_list)] = Field(default=[])

    @model_validator(mode="after")
    def _enough_held_back(self) -> Self:
        if 0 < len(set(self.held_back)) < NOVEL_SAMPLES:
            raise ValueError(f"held_back needs a list of {NOVEL_SAMPLES} or more samples, to confirm a novel site")
        return self


class TissueSettings(Settings):
    """For the models with per-tissue labels. docs/tissues.md says what each setting does."""

    expression: Text | None = None
    factors: Text | None = None
    columns: dict[Text, Text] = Field(default={})
    held_out: Annotated[list[Text], BeforeValidator(as_list)] = Field(default=[])
    left_out: Annotated[list[Text], BeforeValidator(as_list)] = Field(default=[])
    least_junctions: int = Field(default=LEAST_JUNCTIONS, ge=1)
    rules: dict[Literal["psi_percent", "reads", "inactive_psi_percent", "confidence"], float] = Field(default={})
    controls: bool = True

    @model_validator(mode="after")
    def _fit(self) -> Self:
        TissueRules(**self.rules)  # type: ignore[arg-type]
        if (self.factors or self.columns) and not self.expression:
            raise ValueError("factors and columns say how to read expression, so give that too")
        return self


class Splits(Settings):
    test: Texts = Field(default=list(TEST_CONTIGS))
    validation: Texts = Field(default=list(VALIDATION_CONTIGS))

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := {*map(contig_key, self.test)} & {*map(contig_key, self.validation)}:
            raise ValueError(f"contig {min(both)} is in both test and validation")
        return self


class ModelSettings(Settings):
    """Where one model departs from the experiment's `seeds` and `training`."""

    seeds: Seeds | None = None
    training: TrainingSettings = TrainingSettings()


class Ablations(Settings):
    """The models that lose each of `channels` in turn. None means every channel that a model has."""

    zero: Models = True
    retrain: Models = Field(default=[])
    channels: Texts | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_switch(cls, value: Any) -> Any:
        return {"zero": value} if isinstance(value, bool) else value


class Paralogs(Settings):
    """A file that lists them, a search by alignment, or both."""

    path: Text | None = None
    find: bool = False
    min_identity: float = Field(default=0.7, gt=0, le=1)
    min_coverage: float = Field(default=0.2, gt=0, le=1)


class Tool(Settings):
    """Another tool's table of scores."""

    path: Text
    first_position: Literal[0, 1] = 1
    site_base: Literal["exon", "intron"] = "exon"
    scale: Literal["probability", "rank"] = "probability"
    check: bool = True
