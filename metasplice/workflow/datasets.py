"""A run's training data, for users' own loops."""

import json
from pathlib import Path

from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.splits import split_loci
from metasplice.features.store import Store
from metasplice.labeler import SiteTable
from metasplice.training.presets import PRESETS
from metasplice.training.windows import Labels, SequenceLevelDataset
from metasplice.workflow.preparation import FINDINGS


def open_dataset(
    run: str | Path, preset: str = "m2c", split: str = "training", window: int = 8
) -> SequenceLevelDataset:
    """One of the run's own splits, with the channels that its models may see and a built-in preset's labels."""
    run = Path(run)
    findings = json.loads((run / "check" / FINDINGS).read_text())
    store, table = Store.open(run / "store"), SiteTable.load(run / "sites")
    splits = split_loci(store.loci, **findings["splits"])
    for name, known in ((preset, PRESETS), (split, splits)):
        if name not in known:
            raise ValueError(f"there is no {name!r}: choose from {', '.join(known)}")
    if PRESETS[preset].tissues:
        raise ValueError(f"{preset} has labels for each tissue: take them from SiteIndex(table, tissue=NAME)")
    channels = PRESETS[preset].inputs(findings["channels"] + [GENE_CONTEXT] * (GENE_CONTEXT in store.channels))
    return SequenceLevelDataset(store, Labels.for_preset(table, PRESETS[preset]), splits[split], channels, window)
