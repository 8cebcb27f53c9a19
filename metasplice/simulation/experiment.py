"""Simulating every input of an experiment, and the file that names them."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from metasplice.inputs.genome import Genome
from metasplice.simulation.annotations import write_gtf, write_truth
from metasplice.simulation.base_model import write_base_model
from metasplice.simulation.factors import draw_factors, write_expression
from metasplice.simulation.files import write_rows
from metasplice.simulation.genes import ANNOTATIONS, Gene
from metasplice.simulation.junctions import write_junctions
from metasplice.simulation.layout import draw_contig
from metasplice.simulation.peaks import write_peaks
from metasplice.simulation.regulation import regulate, write_regulation
from metasplice.simulation.sequence import draw_sequence, write_fasta
from metasplice.simulation.settings import SIZES, SimulationSettings
from metasplice.simulation.tracks import write_tracks

_MEDIAN_TPM = 20


def simulate(folder: Path, size: str | SimulationSettings = "demo", seed: int = 0) -> Path:
    """Fill an empty folder with a simulated experiment, and return its experiment.yaml.

    `size` is a key of `SIZES`, or settings of your own. One seed gives the same bytes on one kind of processor.
    """
    settings = SIZES.get(size) if isinstance(size, str) else size
    if settings is None:
        raise ValueError(f"there is no simulation of size {size!r}: choose from {', '.join(SIZES)}")
    if not folder.is_dir() or any(folder.iterdir()):
        raise ValueError(f"{folder} is not an empty folder: make one for the simulation")
    # A stream for each part, so that changing how one is drawn leaves the others as they were.
    streams = np.random.default_rng(seed).spawn(7)
    layout_rng, sequence_rng, reads_rng, tracks_rng, peaks_rng, model_rng, factors_rng = streams

    contigs = [draw_contig(layout_rng, name, count, settings) for name, count in settings.genes_per_contig]
    sequences = {contig.name: draw_sequence(sequence_rng, contig) for contig in contigs}
    evidence: dict[str, Any] = {}
    if settings.regulated:
        factors = draw_factors(factors_rng, settings.tissues)
        contigs = [regulate(factors_rng, contig, sequences[contig.name], factors) for contig in contigs]
        expression, gene_list = "median_tpm.gct.gz", "splicing_factors.txt"
        write_expression(factors_rng, folder / expression, folder / gene_list, factors)
        write_regulation(folder / "regulation.tsv", contigs, sequences, factors)
        held_out = list(settings.held_out_tissues)
        evidence["tissues"] = {"expression": expression, "factors": gene_list, "held_out": held_out}
    genes = [gene for contig in contigs for gene in contig.genes]
    fasta, sheet, peaks, base_model = "genome.fa", "junctions/samples.tsv", "eclip", "base_model"
    annotations = {annotation: f"{annotation}.gtf.gz" for annotation in ANNOTATIONS}

    write_fasta(sequence_rng, folder / fasta, sequences)
    genome = Genome(folder / fasta)
    for annotation, name in annotations.items():
        write_gtf(folder / name, genes, annotation)
    write_truth(folder / "truth.tsv", genes)
    write_junctions(reads_rng, folder / sheet, genes, genome, settings)
    if not settings.regulated:  # these are drawn from the tissues' abundances, and would give them away
        tracks = write_tracks(tracks_rng, folder / "tracks", contigs)
        evidence["tracks"] = {name: [path.relative_to(folder).as_posix() for path in tracks[name]] for name in tracks}
        write_peaks(peaks_rng, folder / peaks, genes)
        evidence |= {"rbp_peaks": f"{peaks}/*.bed.gz", "gene_expression": "gene_tpm.tsv"}
        _write_gene_tpm(folder / evidence["gene_expression"], genes, settings.tissues)
    write_base_model(model_rng, folder / base_model, genes, genome, settings)

    experiment = {
        "note": f"Simulated data (seed {seed}): the figures here say nothing about accuracy on real genes.",
        "genome": fasta,
        "annotations": annotations,
        "annotation_names": {"canonical": "MANE", "curated": "Curated", "comprehensive": "Comprehensive"},
        "base_model": base_model,
        "junctions": sheet,
        **evidence,
        "models": list(settings.models),
        "shards": settings.shards,
        "training": dict(settings.training),
        "ablation": {"channels": list(settings.zeroed_channels)} if settings.zeroed_channels else False,
    }
    path = folder / "experiment.yaml"
    path.write_text(yaml.safe_dump(experiment, sort_keys=False, width=120))
    return path


def _write_gene_tpm(path: Path, genes: list[Gene], tissues: tuple[str, ...]) -> None:
    rows = ((gene.gene_id, *(_MEDIAN_TPM * gene.expression).round(2).tolist()) for gene in genes)
    write_rows(path, [("gene_id", *tissues), *rows])
