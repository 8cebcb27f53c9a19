"""The commands that run an experiment, and that predict with its models."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from metasplice.storage import check_destination

ExperimentFile = Annotated[Path, typer.Argument(help="The experiment's YAML file.")]
Out = Annotated[Path, typer.Option(help="A new or empty folder, or that of an earlier run to bring up to date.")]


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


def register(app: typer.Typer) -> None:
    for command in (run, check, demo, predict):
        app.command()(command)


def run(experiment: ExperimentFile, out: Out) -> None:
    """Label sites, score the base model, train each model and write the report."""
    from metasplice.workflow.local import run_experiment

    typer.echo(f"The report is {run_experiment(experiment, out)}")


def check(experiment: ExperimentFile) -> None:
    """Say whether an experiment's inputs belong together, without any long work."""
    from metasplice.workflow.local import check_experiment

    for title, facts in check_experiment(experiment).items():
        typer.echo("\n  ".join([title, *(f"{name}: {value}" for name, value in facts.items())]))


def demo(out: Out = Path("demo"), seed: Annotated[int, typer.Option(min=0, help="Of the simulation.")] = 0) -> None:
    """Run the main job on a simulated genome, offline."""
    from metasplice.workflow.demo import run_demo

    typer.echo(f"The report is {run_demo(out, seed=seed)}")


def predict(
    out: Annotated[Path, typer.Option(help="The table to write: .tsv, .csv (either with .gz) or .parquet.")],
    genome: Annotated[Path | None, typer.Option(help="FASTA; plain, gzip or bgzip.")] = None,
    regions: Annotated[Path | None, typer.Option(help="BED. A region with no strand is scored on both.")] = None,
    base_model: Annotated[Path | None, typer.Option(help="A folder of OpenSpliceAI weights, to use alone.")] = None,
    model: Annotated[Path | None, typer.Option(help="A trained model's folder. It needs --experiment.")] = None,
    experiment: Annotated[Path | None, typer.Option(help="Names the base model, channels, genome and regions.")] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Write bases where either score reaches this.")] = 0.1,
    device: Annotated[Device | None, typer.Option(help="By default, CUDA if there is a GPU.")] = None,
) -> None:
    """Score each base of some regions as a donor and as an acceptor."""
    if base_model and (model or experiment):
        raise ValueError("give either --base-model, or --model with --experiment")
    if not experiment and not (base_model and genome and regions):
        raise ValueError("give --base-model with --genome and --regions, or --model with --experiment")
    from metasplice.labeler.writers import check_ending, write_table

    check_ending(out)
    check_destination(out, [genome, regions, experiment])
    from metasplice.workflow.predictors import base_predictor, open_predictor

    if experiment:
        predictor, loci = open_predictor(model, experiment, genome=genome, regions=regions, device=device)
    else:
        assert base_model and genome and regions
        predictor, loci = base_predictor(base_model, genome, regions, device)
    sites = predictor.sites(loci, min_score)
    write_table(sites, out)
    typer.echo(f"Wrote {sites.height:,} rows to {out}")
