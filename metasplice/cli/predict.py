"""The command that scores genes, regions and sequences."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from metasplice.cli import pipeline, shards
from metasplice.storage import check_destination


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Strand(StrEnum):
    plus = "+"
    minus = "-"


GenomeOption = Annotated[Path | None, typer.Option(help="FASTA; plain, gzip or bgzip.")]
BaseModelOption = Annotated[Path | None, typer.Option(help="The base model's weights, in place of --experiment.")]
ModelOption = Annotated[Path | None, typer.Option(help="A trained model's folder. --experiment gives its channels.")]
ExperimentOption = Annotated[Path | None, typer.Option(help="Names the base model, channels, genome and annotations.")]
DeviceOption = Annotated[Device | None, typer.Option(help="By default, CUDA if there is a GPU.")]
ZeroOption = Annotated[
    bool, typer.Option("--zero-missing-channels", help="Score even where the model's channels are missing, as zeros.")
]

TissueOption = Annotated[
    list[str] | None,
    typer.Option(help="For m2e models: a tissue, or a sample of --expression. Repeat it, or give all."),
]
ExpressionOption = Annotated[Path | None, typer.Option(help="For m2e-factors: TPM, with a column for each sample.")]


def register(app: typer.Typer) -> None:
    app.command()(predict)
    pipeline.commands.command()(shards.shard)


def inputs_of(experiment: Path | None, *others: Path | None) -> Iterator[Path | None]:
    """What no output may replace."""
    yield from (experiment, *others)
    if experiment:
        from metasplice.workflow.sources import experiment_files

        yield from experiment_files(experiment)


def predict(
    out: Annotated[
        Path | None, typer.Option(help="What to write: .tsv, .csv (either with .gz), .parquet, .bed or .bw.")
    ] = None,
    gene: Annotated[list[str] | None, typer.Option(help="A gene's name or id. Repeat it, or use commas.")] = None,
    region: Annotated[list[str] | None, typer.Option(help="Like chr1:1,000-2,000, with :+ or :- if known.")] = None,
    regions: Annotated[Path | None, typer.Option(help="BED. A region with no strand is scored on both.")] = None,
    fasta: Annotated[Path | None, typer.Option(help="Sequences of your own, in place of a genome.")] = None,
    strand: Annotated[Strand | None, typer.Option(help="Score only this strand.")] = None,
    genome: GenomeOption = None,
    annotation: Annotated[
        list[Path] | None, typer.Option(help="GTF or GFF3. For tiers, repeat it: canonical, curated, comprehensive.")
    ] = None,
    base_model: BaseModelOption = None,
    model: ModelOption = None,
    experiment: ExperimentOption = None,
    tissue: TissueOption = None,
    expression: ExpressionOption = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Write bases where either score reaches this.")] = 0.1,
    plot: Annotated[Path | None, typer.Option(help="Draw the one gene or region: .png, .svg or .pdf.")] = None,
    zero_missing_channels: ZeroOption = False,
    half: Annotated[
        bool | None,
        typer.Option(help="Run the base model in 16 bits: faster, less exact. By default, as --experiment."),
    ] = None,
    device: DeviceOption = None,
) -> None:
    """Score each base of genes, regions or sequences as a donor and as an acceptor."""
    if bool(base_model) == bool(experiment) or not (experiment or genome or fasta):
        raise ValueError("give either --base-model with --genome or --fasta, or --model with --experiment")
    if not out and not plot:
        raise ValueError("give --out, --plot or both")
    from metasplice.labeler.writers import check_ending
    from metasplice.prediction.writers import ENDINGS, PICTURE_ENDINGS, files_named

    for path, endings in ((out, ENDINGS), (plot, PICTURE_ENDINGS)):
        if path:
            check_ending(path, endings)
            for file in files_named(path):
                check_destination(file, inputs_of(experiment, genome, regions, fasta, expression, *(annotation or [])))
    from metasplice.workflow.predictors import load_predictor

    predictor = load_predictor(
        base_model=base_model,
        model=model,
        experiment=experiment,
        genome=genome,
        fasta=fasta,
        annotations=annotation or (),
        device=device,
        zero_missing_channels=zero_missing_channels,
        half=half,
    )
    predictor.choose_tissues(tissue or (), expression)
    loci = predictor.loci(gene or (), region or (), regions, strand and strand.value)
    picture = None
    if plot:
        from metasplice.report.gene_plot import GenePlot

        picture = GenePlot(predictor, loci, ", ".join(gene or ()))
    if out:
        rows, files = predictor.write(loci, out, min_score, picture.add if picture else None)
        typer.echo(f"Wrote {rows:,} rows to {', '.join(map(str, files))}")
    if picture and plot:
        picture.save(plot)
        typer.echo(f"Drew {plot}")
