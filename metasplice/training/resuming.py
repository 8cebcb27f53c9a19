"""Where training has got to, kept after each epoch so that a killed run goes on from there."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from metasplice.networks.meta import MetaSpliceModel
from metasplice.progress import log
from metasplice.storage import atomic
from metasplice.training.step import Trainer

_BEST = "best:"


@dataclass
class Course:
    """`history` has an entry for each finished epoch, from 0 for no training. `best` is the best one's model."""

    trainer: Trainer
    best: MetaSpliceModel
    history: list[dict[str, Any]]

    @property
    def best_epoch(self) -> int:
        return min(self.history, key=lambda entry: entry["validation_loss"])["epoch"]

    def save(self, path: Path) -> None:
        tensors = self.trainer.state() | {_BEST + name: tensor for name, tensor in self.best.state_dict().items()}
        with atomic(path) as draft:
            draft.write_bytes(save(tensors, {"history": json.dumps(self.history)}))

    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                tensors, history = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()["history"]  # noqa: SIM118
        except SafetensorError:
            log.warning("%s is damaged, so training starts again", path)
            return
        self.best.load_state_dict({name: tensors.pop(_BEST + name) for name in self.best.state_dict()})
        self.trainer.restore(tensors)
        self.history = json.loads(history)
