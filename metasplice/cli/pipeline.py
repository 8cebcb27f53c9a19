"""The commands behind the Nextflow processes. They change along with main.nf, and are not for other programs."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from metasplice.storage import atomic

commands = typer.Typer()

Device = Annotated[str, typer.Option(envvar="METASPLICE_DEVICE", help="What the setting `device: auto` stands for.")]


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="pipeline", hidden=True)


@commands.command()
def simulate(out: Path) -> None:
    """Write the tiny simulated experiment into a new folder."""
    from metasplice import simulation

    out.mkdir()
    simulation.simulate(out, "tiny")


@commands.command()
def plan(experiment: Path, device: Device = "auto") -> None:
    """Print the experiment's steps as JSON. It opens none of the files that they name."""
    from metasplice.workflow.experiment import read_experiment
    from metasplice.workflow.plan import make_plan

    settings = read_experiment(experiment)
    if device == "cuda" and settings.device == "cpu":
        raise ValueError(f"{experiment.name} says `device: cpu`, so GPUs would stand idle: drop that or -profile gpu")
    typer.echo(json.dumps(asdict(make_plan(settings))))


@commands.command()
def samples(junctions: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Print as JSON the paths that a sample sheet lists: none for a file that holds its own counts, or for no file."""
    from metasplice.labeler import junction_files

    typer.echo(json.dumps(junction_files(junctions) if junctions else []))


@commands.command()
def stage(name: str, settings: str, inputs: Path, out: Path, device: Device = "auto") -> None:
    """Run a stage with JSON settings into the folder OUT. Its input files are INPUTS/ROLE/NUMBER/FILE."""
    from metasplice.workflow.stages import STAGES

    files = {role.name: _staged_files(role) for role in inputs.iterdir()}
    keywords = json.loads(settings)
    if keywords.get("device") == "auto":
        keywords["device"] = device
    out.mkdir(parents=True, exist_ok=True)
    STAGES[name](files, out, **keywords)


@commands.command()
def estimate(settings: str, check: Path, device: Device = "auto") -> None:
    """Print the disk and time that the stages after the folder CHECK will need."""
    from metasplice.workflow import costs

    keywords = json.loads(settings)
    keywords["device"] = "cuda" if "cuda" in (device, keywords["device"]) else "cpu"
    typer.echo(costs.estimate(check, None, **keywords))


@commands.command()
def checksums(settings: str, inputs: Path, out: Path) -> None:
    """Write as JSON the checksums of INPUTS/NUMBER/FILE."""
    from metasplice.workflow.provenance import checksums

    out.write_text(json.dumps(list(checksums(_staged_files(inputs), **json.loads(settings)))))


@commands.command()
def provenance(settings: str, inputs: Path, out: Path) -> None:
    """Write provenance.json, from JSON settings and the checksums in INPUTS/NUMBER/FILE."""
    from metasplice.workflow.provenance import provenance

    files = [each for path in _staged_files(inputs) for each in json.loads(path.read_bytes())]
    out.write_text(provenance(files, **json.loads(settings)))


def _staged_files(folder: Path) -> list[Path]:
    return [staged_file(slot) for slot in sorted(folder.iterdir(), key=lambda slot: int(slot.name))]


def staged_file(slot: Path) -> Path:
    """The file in `slot`. A genome's indexes lie beside it, and sort after it."""
    file, *indexes = sorted(slot.iterdir())
    for index in indexes:
        # Only fresh indexes are staged, but one that was downloaded before its genome would look stale.
        with atomic(index) as draft:
            shutil.copyfile(index, draft)
    return file
