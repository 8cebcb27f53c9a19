"""The training stage, called like those of `preparation`."""

from pathlib import Path
from typing import Any, Literal

from metasplice.features.junction_channel import JUNCTIONS, is_input
from metasplice.features.splits import split_loci
from metasplice.features.store import BASE, Store
from metasplice.labeler import SiteTable
from metasplice.training.presets import Preset, TrainingSettings
from metasplice.workflow.preparation import Inputs


def train(
    inputs: Inputs,
    out: Path,
    *,
    name: str,
    preset: dict[str, Any],
    channels: list[str],
    training: dict[str, Any],
    splits: dict[str, list[str]],
    junctions_as_input: bool | Literal["auto"],
    device: str,
) -> None:
    """Every shard's `layers` and the site table to one model."""
    from metasplice.networks.devices import pick_device
    from metasplice.training import loop
    from metasplice.training.checkpoint import Checkpoint

    store, table = Store(inputs["layers"]), SiteTable.load(inputs["sites"][0])
    channels = [each for each in channels if each != JUNCTIONS or is_input(table, junctions_as_input)]
    split = split_loci(store.loci, **splits)
    loci = split["training"], split["validation"]
    trained = loop.train(
        name, store, table, loci, channels, Preset(**preset), TrainingSettings(**training), pick_device(device)
    )
    record: dict[str, Any] = {"name": name, "preset": preset, "training": training, "splits": splits}
    record |= {"history": trained.history, "best_epoch": trained.best_epoch}
    columns = {each: store.channels[each] for each in channels}
    Checkpoint(trained.model, columns, store.manifest(BASE)["base_model"], record).save(out)
