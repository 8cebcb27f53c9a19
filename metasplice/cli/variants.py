"""The command that scores variants."""

from pathlib import Path
from typing import Annotated

import typer

from metasplice.cli.predict import (
    BaseModelOption,
    DeviceOption,
    ExperimentOption,
    ExpressionOption,
    GenomeOption,
    ModelOption,
    ZeroOption,
    inputs_of,
)
from metasplice.inputs.vcf import STANDARD, is_stream
from metasplice.storage import check_destination


def register(app: typer.Typer) -> None:
    app.command()(variants)


def variants(
    vcf: Annotated[Path, typer.Argument(help="VCF; plain, gzip or bgzip. - is standard input.", allow_dash=True)],
    annotation: Annotated[
        Path | None, typer.Option(help="GTF or GFF3 of the genes. By default, the experiment's canonical one.")
    ] = None,
    out: Annotated[
        Path, typer.Option(help="The VCF to write; .gz gives bgzip. - is standard output.", allow_dash=True)
    ] = STANDARD,
    genome: GenomeOption = None,
    base_model: BaseModelOption = None,
    model: ModelOption = None,
    experiment: ExperimentOption = None,
    tissue: Annotated[
        str | None, typer.Option(help="For m2e models: one tissue, or one sample of --expression.")
    ] = None,
    expression: ExpressionOption = None,
    distance: Annotated[
        int, typer.Option("--distance", "-D", min=0, help="Look for gains and losses within this many bases.")
    ] = 50,
    mask: Annotated[
        int, typer.Option("--mask", "-M", min=0, max=1, help="1 leaves out annotated gains and unannotated losses.")
    ] = 0,
    normalise: Annotated[bool, typer.Option(help="Trim and left-align alleles before scoring them.")] = True,
    zero_missing_channels: ZeroOption = False,
    half: Annotated[bool, typer.Option("--half", help="Run the base model in 16 bits: faster, less exact.")] = False,
    device: DeviceOption = None,
) -> None:
    """Add SpliceAI's delta scores to a VCF, from the base model alone or with a trained model."""
    if not annotation and not experiment:
        raise ValueError("give --annotation: each allele is scored in the genes that hold it")
    if not genome and not experiment:
        raise ValueError("give --genome: the FASTA file of the build that the VCF is on")
    if vcf != STANDARD and not vcf.exists():
        raise FileNotFoundError(f"there is no VCF file {vcf}")
    if out.suffix.lower() == ".bcf":
        raise ValueError(f"{out} would hold VCF text: end the name in .vcf or .vcf.gz, or pipe into `bcftools view`")
    if not is_stream(out):
        check_destination(out, inputs_of(experiment, vcf, annotation, genome, expression, base_model))
    from metasplice.prediction.variant_files import annotate_vcf
    from metasplice.prediction.variants import VariantScorer
    from metasplice.workflow.predictors import load_predictor

    predictor = load_predictor(
        base_model=base_model,
        model=model,
        experiment=experiment,
        genome=genome,
        device=device,
        zero_missing_channels=zero_missing_channels,
        half=half or None,
    )
    predictor.choose_tissues(tissue or (), expression)
    counts = annotate_vcf(VariantScorer(predictor, annotation, distance, bool(mask), normalise, half), vcf, out)
    typer.echo(
        "Alleles: " + (", ".join(f"{count:,} {kind}" for kind, count in counts.most_common()) or "none"), err=True
    )
