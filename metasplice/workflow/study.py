"""The stages from scoring to the report, called like those of `preparation`."""

import json
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metasplice import evaluation
from metasplice.features.splits import split_loci
from metasplice.features.store import BASE, SEQUENCE, Store, unpack_base_scores
from metasplice.labeler import SiteTable
from metasplice.progress import progress
from metasplice.workflow.preparation import FINDINGS, Inputs

RESULTS = ("metrics.tsv", "report.html")


def score(inputs: Inputs, out: Path, *, splits: dict[str, list[str]], split: str, device: str) -> None:
    """One shard's `layers` to NAME.npz, the tally of the `model`; with no model, to the tallies of the baselines."""
    from metasplice.networks.devices import pick_device
    from metasplice.networks.scoring import against_rest, score_logits
    from metasplice.training.checkpoint import Checkpoint

    store, table = Store(inputs["layers"]), SiteTable.load(inputs["sites"][0])
    chosen = split_loci(store.loci, **splits)[split]
    loci = [store.loci[index] for index in chosen]
    truth = evaluation.Truth(table.sites, loci)
    scorers: dict[str, Iterable[NDArray[np.float32]]] = {}
    if "model" in inputs:
        model, channels, _, record = Checkpoint.load(inputs["model"][0], pick_device(device))
        features = (store.whole_locus(index, list(channels), model.base_reach) for index in chosen)
        scorers[record["name"]] = map(against_rest, score_logits(model, features))
    else:
        scorers[evaluation.BASE] = (against_rest(unpack_base_scores(store.read_locus(BASE, each))) for each in chosen)
        flanked = (store.read_locus(SEQUENCE, index, evaluation.GT_AG_FLANK)[:, 0] for index in chosen)
        scorers[evaluation.GT_AG] = map(evaluation.gt_ag_scores, flanked)
        if table.tissues:
            scorers[evaluation.JUNCTION_LOOKUP] = (evaluation.junction_lookup_scores(truth, each) for each in loci)

    def scored(name: str) -> Iterator[evaluation.Scored]:
        with progress(f"Scoring {name}", sum(locus.length for locus in loci)) as advance:
            for log_odds, index, locus in zip(scorers[name], chosen, loci, strict=True):
                yield locus, store.read_locus(SEQUENCE, index)[:, 0], log_odds
                advance(locus.length)

    for name in scorers:
        evaluation.tally(truth, scored(name)).save(out / f"{name}.npz")


def report(
    inputs: Inputs, out: Path, *, models: list[str], annotation_names: dict[str, str], note: str | None, split: str
) -> None:
    """All `tallies`, the `models` and the findings of `check` to metrics.tsv and report.html."""
    from metasplice.report import write_report
    from metasplice.training.checkpoint import MODEL

    tallies = {}
    for name in (*evaluation.BASELINES, *models):
        if files := [file for folder in inputs["tallies"] if (file := folder / f"{name}.npz").exists()]:
            tallies[name] = evaluation.Tally.merge(map(evaluation.Tally.load, files))
    records = {record["name"]: record for record in (MODEL.read(folder)["record"] for folder in inputs["models"])}
    findings = json.loads((inputs["check"][0] / FINDINGS).read_text())
    notes = [note] * bool(note) + findings["notes"]
    if split != "test":
        notes.append("These are the validation loci, which also chose each model's epoch and calibrated it.")
    notes += [
        f"No epoch of {name} improved on the base model's validation loss, so it is the base model, calibrated."
        for name in models
        if records[name]["best_epoch"] == 0
    ]
    metrics = evaluation.compute_metrics(tallies, annotation_names)
    evaluation.write_metrics(metrics, out / RESULTS[0])
    write_report(
        out / RESULTS[1],
        metrics,
        tallies,
        annotation_names,
        histories={name: records[name]["history"] for name in models},
        best_epochs={name: records[name]["best_epoch"] for name in models},
        facts=findings["facts"] | {"Versions": {name: version(name) for name in ("metasplice", "torch")}},
        notes=notes,
    )
