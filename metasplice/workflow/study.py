"""The last stage, from tallies to the results. It is called like those of `preparation`."""

from importlib.metadata import version
from pathlib import Path

import polars as pl

from metasplice import evaluation
from metasplice.evaluation.scorers import seeds_by_model
from metasplice.evaluation.tallies import StoredTallies
from metasplice.workflow.genes import left_out_loci
from metasplice.workflow.preparation import Inputs, read_findings
from metasplice.workflow.tissues import tissue_results

RESULTS = ("metrics.tsv", "report.html")


def report(
    inputs: Inputs,
    out: Path,
    *,
    scorers: list[tuple[str, str]],
    tools: list[str],
    ranks_only: list[str],
    annotation_names: dict[str, str],
    note: str | None,
    split: str,
) -> None:
    """All `tallies` and `models`, the chosen `genes` and the findings of each `check` to metrics.tsv and report.html.

    `scorers` pairs each name in the results with the name that it was trained and scored under. With `tissues`,
    the `sites` give their labels.
    """
    from metasplice.report import write_report
    from metasplice.report.genes import GeneTables
    from metasplice.training.checkpoint import MODEL

    stored = {name: name for name in (*evaluation.BASELINES, *tools)} | dict(scorers)
    files = {
        name: [file for folder in inputs["tallies"] if (file := folder / f"{own}.npz").exists()]
        for name, own in stored.items()
    }
    left_out = left_out_loci(inputs["genes"][0])
    tallies = StoredTallies({name: own for name, own in files.items() if own}, left_out)
    by_name = {record["name"]: record for record in (MODEL.read(folder)["record"] for folder in inputs["models"])}
    records = {name: by_name[own] for name, own in scorers if own in by_name}
    facts, notes = read_findings(inputs["check"])
    if split != "test":
        notes.append("These are the validation loci, which also chose each model's epoch and calibrated it.")
    if idle := [name for name, record in records.items() if record["best_epoch"] == 0]:
        notes.append(
            f"No epoch of {', '.join(idle)} improved on the base model's validation loss, "
            f"so {'each' if idle[1:] else 'it'} is the base model, calibrated."
        )
    metrics = evaluation.compute_metrics(tallies, annotation_names, tools=tools, ranks_only=ranks_only)
    tissues = tissue_results(inputs, records, tallies, left_out) if "tissues" in inputs else None
    evaluation.write_metrics(
        pl.concat([metrics, tissues.metrics], how="diagonal") if tissues else metrics, out / RESULTS[0]
    )
    first_seeds = {model: records[own[0]] for model, own in seeds_by_model(records).items()}
    write_report(
        out / RESULTS[1],
        metrics,
        tallies,
        annotation_names,
        histories={name: record["history"] for name, record in first_seeds.items()},
        best_epochs={name: record["best_epoch"] for name, record in first_seeds.items()},
        tools=tools,
        genes=GeneTables.load(inputs["genes"][0]),
        tissues=tissues,
        facts=facts | {"Versions": {name: version(name) for name in ("metasplice", "torch")}},
        notes=[note, *notes] if note else notes,
    )
