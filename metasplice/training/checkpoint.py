"""A trained model's folder: weights.safetensors and manifest.json. Loading one runs no code from it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch.nn.functional import pad

from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
from metasplice.storage import Format

MODEL = Format("model", 2)
_WEIGHTS = "weights.safetensors"


class Checkpoint(NamedTuple):
    """`channels` gives each input channel's columns, in order, and `base_model` the fingerprint of the base weights.

    `record` says how the model was made: its name, preset, settings and history.
    """

    model: MetaSpliceModel
    channels: dict[str, list[str]]
    base_model: str
    record: dict[str, Any]

    def save(self, folder: Path) -> None:
        (folder / _WEIGHTS).write_bytes(save(self.model.state_dict()))
        config = asdict(self.model.config)
        MODEL.write(folder, config=config, channels=self.channels, base_model=self.base_model, record=self.record)

    @classmethod
    def load(cls, folder: str | Path, device: torch.device | str = "cpu") -> "Checkpoint":
        folder = Path(folder)
        manifest = MODEL.read(folder)
        try:
            model = MetaSpliceModel(MetaSpliceConfig(**manifest["config"]))
            weights = load((folder / _WEIGHTS).read_bytes())
            model.load_state_dict(_from_version_1(weights, model) if manifest["version"] == 1 else weights)
            return cls(model.to(device).eval(), manifest["channels"], manifest["base_model"], manifest["record"])
        except (SafetensorError, RuntimeError, KeyError, TypeError) as error:
            raise ValueError(f"the model in {folder} is cut off or damaged: copy or train it again") from error


def _from_version_1(weights: dict[str, torch.Tensor], model: MetaSpliceModel) -> dict[str, torch.Tensor]:
    """Its per-position path lacked the last two inputs, the line and the standardising: fresh ones change nothing."""
    added = (f"position_path.{name}" for name in ("motif.log_odds", "line", "shifts", "gains"))
    first_layer, new = "position_path.layers.0.weight", model.state_dict()
    return weights | {name: new[name] for name in added} | {first_layer: pad(weights[first_layer], (0, 2))}
