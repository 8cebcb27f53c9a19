"""A formulation is data: which labels, which weights and which inputs. Imports no torch."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from metasplice.features.gene_expression import GENE_EXPRESSION
from metasplice.features.junction_channel import JUNCTIONS
from metasplice.labeler import WEIGHTINGS, Weighting


class Settings(BaseModel):
    """Settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


#: Words take larger steps and less holding back to find than the ranking of sites does.
_TISSUE_TRAINING = {"epochs": 8, "batch_size": 256, "learning_rate": 0.01, "weight_decay": 0.05, "stream_share": 0.1}

Source = Literal["canonical", "curated", "comprehensive", "junctions"]


class Preset(Settings):
    """docs/training.md says what each field does. `channels` of None means all that the experiment has."""

    labels: Source | Annotated[list[Source], Field(min_length=1)]
    weighting: str = "uniform"
    constants: dict[str, float] = {}
    channels: list[str] | None = None
    junction_channels: bool = True
    blend: Literal["logit", "probability"] = "logit"
    loss: Literal["cross-entropy", "focal", "ordinal", "pu", "soft"] = "cross-entropy"
    focal_gamma: float = Field(default=2, ge=0, le=10)
    ordinal_margin: PositiveFloat = 2
    prior_factor: float = Field(default=1.5, ge=1, le=100)
    soft_least: float = Field(default=0.6, gt=0, le=1)
    soft_gain: float = Field(default=0.3, ge=0)
    soft_spread: bool = False
    tissues: Literal["embedding", "factors", "unconditioned"] | None = None
    tissue_dimensions: int = Field(default=16, ge=1, le=256)
    shuffled: bool = False

    @property
    def sources(self) -> list[str]:
        """The labels are the union of these."""
        return sorted({self.labels} if isinstance(self.labels, str) else set(self.labels))

    @property
    def needs_junctions(self) -> bool:
        return JUNCTIONS in self.sources or bool(self.tissues)

    @property
    def conditioned(self) -> bool:
        """Whether scores depend on the tissue. An unconditioned model has per-tissue labels all the same."""
        return self.tissues in ("embedding", "factors")

    @property
    def training(self) -> dict[str, float]:
        """Its own defaults among the training settings."""
        return _TISSUE_TRAINING if self.tissues else {}

    def unconditioned(self) -> Preset:
        """The control that has the same labels and inputs, and is not told the tissue."""
        same = self.model_dump(exclude={"tissues", "tissue_dimensions", "shuffled"})
        return Preset(**same, tissues="unconditioned")

    def inputs(self, available: list[str]) -> list[str]:
        """Those of an experiment's channels that the model sees."""
        # Expression may come from the very reads that give per-tissue labels, so such a model has to ask for it.
        usual = [name for name in available if not (self.tissues and name == GENE_EXPRESSION)]
        chosen = usual if self.channels is None else [name for name in available if name in self.channels]
        return [name for name in chosen if self.junction_channels or name != JUNCTIONS]

    def weights(self) -> Weighting:
        return WEIGHTINGS[self.weighting](**self.constants)

    @model_validator(mode="after")
    def _weighting_exists(self) -> Self:
        if self.weighting not in WEIGHTINGS:
            raise ValueError(f"there is no weighting {self.weighting!r}: choose from {', '.join(WEIGHTINGS)}")
        known = WEIGHTINGS[self.weighting].__dataclass_fields__
        for name in self.constants.keys() - known.keys():
            raise ValueError(f"the weighting {self.weighting} has no constant {name!r}: it has {', '.join(known)}")
        self.weights()
        return self

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.needs_junctions and self.inputs([JUNCTIONS]):
            raise ValueError("labels from junctions would be read off the inputs: set junction_channels to false")
        if JUNCTIONS in (self.channels or ()) and not self.junction_channels:
            raise ValueError("channels lists junctions, but junction_channels is false")
        if self.soft_least + self.soft_gain > 1:
            raise ValueError("soft_least and soft_gain make a probability, so they may add up to 1 at most")
        return self

    @model_validator(mode="after")
    def _tissues_fit(self) -> Self:
        if self.shuffled and not self.tissues:
            raise ValueError("shuffled deals per-tissue labels to the wrong tissues, so it needs tissues")
        if self.tissues and (JUNCTIONS in self.sources or self.weighting not in ("uniform", "tier")):
            raise ValueError("with tissues, reads decide the labels: use an annotation, weighted by uniform or tier")
        if self.tissues and self.loss not in ("cross-entropy", "focal"):
            raise ValueError("with tissues, the loss is cross-entropy or focal")
        return self


PRESETS = {
    "m1-s": Preset(labels="canonical"),
    "m2-s": Preset(labels="curated"),
    "m2c": Preset(labels="comprehensive", weighting="tier"),
    "m2d": Preset(labels="comprehensive", weighting="junction"),
    "m2d-soft": Preset(labels="comprehensive", weighting="junction", loss="soft"),
    "m2e": Preset(labels="comprehensive", tissues="embedding", junction_channels=False),
    "m2e-factors": Preset(labels="comprehensive", tissues="factors", junction_channels=False),
    "m2f": Preset(labels="comprehensive", loss="pu"),
    "m3-s": Preset(labels="junctions", loss="pu", junction_channels=False),
}


class TrainingSettings(Settings):
    """docs/training.md says what each one does."""

    epochs: PositiveInt = 18
    patience: PositiveInt = 3
    batch_size: int = Field(default=1024, ge=4)
    learning_rate: PositiveFloat = 4e-3
    stream_learning_rate: PositiveFloat = 8e-5
    stream_share: float = Field(default=0.11, ge=0, le=1)
    weight_decay: float = Field(default=1, ge=0)
    canonical_share: float = Field(default=0.1, gt=0, le=1)
    width: int = Field(default=32, ge=1, le=256)
    seed: int = Field(default=0, ge=0, lt=2**63)
    processes: int = Field(default=1, ge=1, le=64)

    @model_validator(mode="after")
    def _work_for_all(self) -> Self:
        if self.batch_size < self.processes:
            raise ValueError("each process takes a share of a batch: raise batch_size to at least processes")
        return self
