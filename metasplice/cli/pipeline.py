"""The commands behind the Nextflow processes. They change along with main.nf, and are not for other programs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="pipeline", hidden=True)


@commands.command()
def simulate(out: Path) -> None:
    """Write the tiny simulated experiment into a new folder."""
    from metasplice import simulation

    out.mkdir()
    simulation.simulate(out, "tiny")


@commands.command()
def plan(experiment: Path) -> None:
    """Print the experiment's steps as JSON. It opens none of the files that they name."""
    from metasplice.workflow.experiment import read_experiment
    from metasplice.workflow.plan import make_plan

    typer.echo(json.dumps(asdict(make_plan(read_experiment(experiment)))))


@commands.command()
def samples(junctions: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Print as JSON the paths that a sample sheet lists: none for a file that holds its own counts, or for no file."""
    from metasplice.labeler import junction_files

    typer.echo(json.dumps(junction_files(junctions) if junctions else []))


@commands.command()
def stage(name: str, settings: str, inputs: Path, out: Path) -> None:
    """Run a stage with JSON settings into the folder OUT. Its input files are INPUTS/ROLE/NUMBER/FILE."""
    from metasplice.workflow.stages import STAGES

    files = {
        # A genome's indexes lie beside it, and sort after it.
        role.name: [min(slot.iterdir()) for slot in sorted(role.iterdir(), key=lambda slot: int(slot.name))]
        for role in inputs.iterdir()
    }
    out.mkdir(parents=True, exist_ok=True)
    STAGES[name](files, out, **json.loads(settings))
