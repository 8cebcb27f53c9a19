"""The commands that run an experiment."""

from pathlib import Path
from typing import Annotated

import typer

ExperimentFile = Annotated[Path, typer.Argument(help="The experiment's YAML file.")]
Out = Annotated[Path, typer.Option(help="A new or empty folder, or that of an earlier run to bring up to date.")]


def register(app: typer.Typer) -> None:
    for command in (run, check, demo):
        app.command()(command)


def run(experiment: ExperimentFile, out: Out) -> None:
    """Label sites, score the base model, train each model and write the report."""
    from metasplice.workflow.local import run_experiment

    typer.echo(f"The report is {run_experiment(experiment, out)}")


def check(experiment: ExperimentFile) -> None:
    """Say whether an experiment's inputs belong together, and estimate its disk and time."""
    from metasplice.workflow.local import check_experiment

    for title, facts in check_experiment(experiment).items():
        typer.echo("\n  ".join([title, *(f"{name}: {value}" for name, value in facts.items())]))


def demo(out: Out = Path("demo"), seed: Annotated[int, typer.Option(min=0, help="Of the simulation.")] = 0) -> None:
    """Run the main job on a simulated genome, offline."""
    from metasplice.workflow.demo import run_demo

    typer.echo(f"The report is {run_demo(out, seed=seed)}")
