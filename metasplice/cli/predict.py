"""The command that scores regions."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from metasplice.storage import check_destination


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


def register(app: typer.Typer) -> None:
    app.command()(predict)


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
