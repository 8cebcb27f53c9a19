"""A formulation is data: which labels, which weights and which inputs. Imports no torch."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from metasplice.labeler import WEIGHTINGS, Weighting


class Settings(BaseModel):
    """Settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


class Preset(Settings):
    """`constants` overrides those of the weighting. `channels` of None means all that the experiment has."""

    labels: Literal["canonical", "curated", "comprehensive"]
    weighting: str = "uniform"
    constants: dict[str, float] = {}
    channels: list[str] | None = None

    def inputs(self, available: list[str]) -> list[str]:
        """Those of an experiment's channels that the model sees."""
        return [name for name in available if self.channels is None or name in self.channels]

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


PRESETS = {
    "m1-s": Preset(labels="canonical"),
    "m2-s": Preset(labels="curated"),
    "m2c": Preset(labels="comprehensive", weighting="tier"),
    "m2d": Preset(labels="comprehensive", weighting="junction"),
}


class TrainingSettings(Settings):
    """docs/usage.md says what each one does."""

    epochs: PositiveInt = 12
    patience: PositiveInt = 3
    batch_size: int = Field(default=256, ge=4)
    learning_rate: PositiveFloat = 4e-3
    stream_learning_rate: PositiveFloat = 8e-5
    weight_decay: float = Field(default=0.1, ge=0)
    canonical_share: float = Field(default=0.1, gt=0, le=1)
    width: int = Field(default=32, ge=1, le=256)
    seed: int = Field(default=0, ge=0, lt=2**63)
