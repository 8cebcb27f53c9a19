"""A trained model's folder: weights.safetensors and manifest.json. Loading one runs no code from it."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load, save
from torch.nn.functional import pad

from metasplice.features.gene_context import LANDMARKS
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
from metasplice.storage import MANIFEST, Format, file_digest, undamaged

MODEL = Format("model", 2)
_WEIGHTS = "weights.safetensors"
_FILES = (_WEIGHTS, LANDMARKS)
_REMEDY = "copy the model again, or train it again"
#: Building without storage costs a third of a second, which a model with no size over this is spared.
_SURELY_SMALL = 256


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
        fields = {"config": asdict(self.model.config), "channels": self.channels, "base_model": self.base_model}
        files = {name: file_digest(folder / name) for name in _FILES if (folder / name).exists()}
        MODEL.write(folder, **fields, record=self.record, sha256=files)

    @classmethod
    def load(cls, folder: str | Path, device: torch.device | str = "cpu") -> Checkpoint:
        folder = Path(folder)
        manifest = MODEL.read(folder, config=dict, channels=dict, base_model=str, record=dict)
        with undamaged(folder / MANIFEST, _REMEDY):
            config, digests = MetaSpliceConfig(**manifest["config"]), {**manifest.get("sha256", {})}
        for name in _FILES:
            if name in digests and (folder / name).exists() and file_digest(folder / name) != digests[name]:
                raise ValueError(f"{folder / name} is damaged or cut off, by its checksum in {MANIFEST}: {_REMEDY}")
        with undamaged(folder / _WEIGHTS, _REMEDY) as path:
            weights = load(path.read_bytes())
        try:
            model = _model_within(config, sum(tensor.numel() for tensor in weights.values()))
            model.load_state_dict(_from_version_1(weights, model) if manifest["version"] == 1 else weights)
            if sum(map(len, manifest["channels"].values())) != config.mm_channels:
                raise ValueError("its channels are not those of its config")
        except (ValueError, RuntimeError, KeyError, TypeError) as error:
            raise ValueError(f"{folder / MANIFEST} does not describe {path}, so one is damaged: {_REMEDY}") from error
        return cls(model.to(device).eval(), manifest["channels"], manifest["base_model"], manifest["record"])


def _model_within(config: MetaSpliceConfig, numbers: int) -> MetaSpliceModel:
    """A large model is first built without storage, to see that the stored `numbers` could fill it."""
    if max(size for size in astuple(config) if not isinstance(size, str)) > _SURELY_SMALL:
        with torch.device("meta"):
            if sum(tensor.numel() for tensor in MetaSpliceModel(config).state_dict().values()) > 2 * numbers:
                raise ValueError(f"{config} is far larger than its weights")
    return MetaSpliceModel(config)


def _from_version_1(weights: dict[str, torch.Tensor], model: MetaSpliceModel) -> dict[str, torch.Tensor]:
    """Its per-position path lacked the last three inputs, the line and the standardising: fresh ones change nothing."""
    added = (f"position_path.{name}" for name in ("motif.log_odds", "line", "shifts", "gains"))
    first_layer, new = "position_path.layers.0.weight", model.state_dict()
    return weights | {name: new[name] for name in added} | {first_layer: pad(weights[first_layer], (0, 3))}
