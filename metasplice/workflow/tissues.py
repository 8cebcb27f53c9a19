"""The stage that chooses the tissues, called like those of `preparation`, and the tissues' part of the results."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metasplice.evaluation import BASE, Tally
from metasplice.evaluation.replicates import agreement, halves
from metasplice.evaluation.scorers import ablation_of
from metasplice.evaluation.tallies import StoredTallies
from metasplice.evaluation.tissue_tallies import tissue_file
from metasplice.evaluation.tissues import TissueResults, evaluate_tissues
from metasplice.features.checks import Facts
from metasplice.features.loci import Locus
from metasplice.features.tissues import Tissues, choose_tissues, with_expression
from metasplice.labeler import SiteTable
from metasplice.storage import save_array
from metasplice.training.presets import Preset
from metasplice.workflow.preparation import Inputs, site_tables_of, write_findings

_AGREEMENT = "replicates.npy"

Record = Mapping[str, Any]


def tissues(inputs: Inputs, out: Path, *, choice: dict[str, Any], columns: dict[str, str], min_reads: int) -> None:
    """The site table and any `expression` to the list of tissues. The samples are read again, for the noise floor."""
    table = SiteTable.load(inputs["sites"][0])
    chosen = choose_tissues(table, **choice)
    if "expression" in inputs:
        chosen = with_expression(chosen, inputs["expression"][0], inputs.get("factors", [None])[0], columns)
    chosen.save(out)
    replicated, samples = halves(table.summary["samples"], chosen.names)
    if replicated:
        states = (chosen.labels(half, replicated).states for half in site_tables_of(inputs, samples, min_reads))
        save_array(out / _AGREEMENT, agreement(*states))
    facts: Facts = {
        "Trained on": len(chosen.trained),
        "Held out": ", ".join(chosen.held_out) or "none",
        "With replicates": len(replicated),
        "Factors": len(chosen.factors),
    }
    write_findings(out, {"Tissues": facts}, chosen.notes)


def tissue_results(
    inputs: Inputs, records: Mapping[str, Record], tallies: Mapping[str, Tally], left_out: Collection[Locus]
) -> TissueResults:
    """For the base model and each model with per-tissue labels. `records` are all the models', by scorer."""
    folder = inputs["tissues"][0]
    chosen = Tissues.load(folder)
    presets = {name: Preset(**record["preset"]) for name, record in records.items() if "tissues" in record}
    scorers: dict[str, Tally | Mapping[str, Tally]] = {}
    for name, preset in presets.items():
        own = _by_tissue(inputs["tallies"], records[name]["name"], chosen.names)
        scorers[name] = StoredTallies(own, left_out) if preset.conditioned else tallies[name]
    scorers[BASE] = tallies[BASE]

    def kin(name: str) -> list[object]:
        return [presets[name].unconditioned(), records[name]["training"], ablation_of(name)]

    controls = [name for name, preset in presets.items() if not preset.conditioned]
    pairs = {name: other for name in presets for other in controls if other != name and kin(other) == kin(name)}
    return evaluate_tissues(
        scorers,
        chosen.labels(SiteTable.load(inputs["sites"][0]), chosen.names),
        chosen.held_out,
        unconditioned=pairs,
        agreement=np.load(folder / _AGREEMENT) if (folder / _AGREEMENT).exists() else None,
    )


def _by_tissue(folders: Sequence[Path], model: str, names: Sequence[str]) -> dict[str, list[Path]]:
    files = {name: [folder / tissue_file(model, number) for folder in folders] for number, name in enumerate(names)}
    return {name: found for name, own in files.items() if (found := [file for file in own if file.exists()])}
