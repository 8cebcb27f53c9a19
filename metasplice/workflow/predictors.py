"""A predictor from a base model, or from a trained model and the experiment that names its inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from metasplice.features.gene_context import GENE_CONTEXT
from metasplice.features.gene_expression import GeneExpression
from metasplice.features.junction_channel import JUNCTIONS, is_input
from metasplice.features.loci import Locus
from metasplice.inputs.genome import Genome
from metasplice.inputs.sequences import Sequences
from metasplice.labeler import ROLES, SiteTable, build_site_table
from metasplice.networks.base import BaseModel
from metasplice.networks.devices import pick_device
from metasplice.prediction.channels import (
    ModelChannels,
    Source,
    gene_source,
    junction_source,
    peak_source,
    track_source,
)
from metasplice.prediction.gene_context import gene_context_source
from metasplice.prediction.known import Known
from metasplice.prediction.sites import Predictor
from metasplice.training.checkpoint import MODEL, Checkpoint
from metasplice.workflow.sources import Sources, experiment_sources

PathLike = str | Path


def load_predictor(
    *,
    base_model: PathLike | None = None,
    model: PathLike | None = None,
    experiment: PathLike | None = None,
    genome: PathLike | None = None,
    fasta: PathLike | None = None,
    annotations: PathLike | Sequence[PathLike] = (),
    device: str | None = None,
    zero_missing_channels: bool = False,
    half: bool | None = None,
) -> Predictor:
    """The base model, from `base_model` or the `experiment`, with any trained `model` on top.

    `genome`, `annotations` (canonical first) and `half` override the experiment. `fasta` stands in for a genome, with
    sequences that no annotation or channel describes. Annotations and channels are read on first use.
    """
    if bool(base_model) == bool(experiment):
        raise ValueError("give either --base-model, or --model with --experiment")
    if fasta and (genome or annotations):
        raise ValueError("--fasta is for sequences outside any genome: leave out --genome and --annotation")
    folder, genome = Path(model) if model else None, Path(genome) if genome else None
    if experiment:
        channels = list(MODEL.read(folder).get("channels", ())) if folder else []
        sources = experiment_sources(Path(experiment), channels, genome, placed=not fasta)
    else:
        sources = Sources(Path(base_model or ""), genome)
    if half is not None:
        sources = replace(sources, half=half)
    sequences = Sequences(Path(fasta)) if fasta else None
    predictor = assemble(sources, folder, device, zero_missing_channels, sequences)
    if annotations:
        predictor.known = read_known([annotations] if isinstance(annotations, str | Path) else annotations)
    return predictor


def open_predictor(
    model: Path | None,
    experiment: Path,
    *,
    genome: Path | None = None,
    regions: Path | None = None,
    device: str | None = None,
) -> tuple[Predictor, list[Locus]]:
    """The predictor, which with no `model` is the base model, and the loci. Keywords override the experiment."""
    predictor = load_predictor(model=model, experiment=experiment, genome=genome, device=device)
    return predictor, predictor.loci(bed=regions)


def read_known(annotations: Sequence[PathLike]) -> Known:
    """From the canonical annotation and up to two more, in the order of their roles."""
    if len(annotations) > len(ROLES):
        raise ValueError(f"give at most {len(ROLES)} annotations, in the order {', '.join(ROLES)}")
    files = dict(zip(ROLES, map(Path, annotations), strict=False))
    return Known(files, cache(lambda: build_site_table(files)) if len(files) > 1 else None)


def assemble(
    sources: Sources,
    model: Path | None,
    device: str | None = None,
    zero_missing_channels: bool = False,
    sequences: Sequences | None = None,
) -> Predictor:
    chosen = pick_device(device or sources.device)
    checkpoint = Checkpoint.load(model, chosen) if model else None
    columns = checkpoint.channels if checkpoint else {}
    base = BaseModel.load(sources.weights, chosen, sources.half)
    genome = Genome(sources.genome) if sources.genome else None
    known, channels = _read_on_use(sources, genome, model) if genome else (None, {})
    if known and genome and model and GENE_CONTEXT in columns:
        channels[GENE_CONTEXT] = gene_context_source(known, genome, base, model)
    model_channels = ModelChannels(columns, channels, zero_missing_channels, genome.lengths if genome else ())
    return Predictor(sequences or genome, base, checkpoint, model_channels, known, sources.regions)


def _read_on_use(sources: Sources, genome: Genome, model: Path | None) -> tuple[Known | None, dict[str, Source]]:
    table = cache(lambda: sources.site_table(genome, model))

    def junction_table() -> SiteTable:
        if not is_input(table(), sources.junctions_as_input):
            raise ValueError(
                "the model reads junctions, but the experiment keeps its own out of the inputs, as it does when nearly "
                "all are annotated: give a source with unannotated junctions too, or set junctions.as_input to true"
            )
        return table()

    known = Known(sources.annotations, table) if sources.annotations else None
    channels = {}
    for name, files in sources.channels.items():
        if name == JUNCTIONS:
            assert known
            channels[name] = junction_source(junction_table, known, genome)
        elif "tpm" in files:
            assert known
            channels[name] = gene_source(known, genome, partial(GeneExpression, files["tpm"][0]))
        elif "peaks" in files:
            channels[name] = peak_source(name, files["peaks"], genome)
        else:
            channels[name] = track_source(name, files["tracks"], genome)
    return known, channels
