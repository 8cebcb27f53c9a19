"""Conservation and chromatin as bigWig files. They follow the real isoforms loosely, and never an annotation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyBigWig
from numpy.typing import NDArray

from metasplice.simulation.genes import Contig

Signal = NDArray[np.float64]  # one value per base or per bin

_CHROMATIN_BIN = 25
_BASES_PER_GAP = 8000
_BASES_PER_CONSERVED_ELEMENT = 1500
_BASES_PER_ENHANCER = 6000


def write_tracks(rng: np.random.Generator, folder: Path, contigs: list[Contig]) -> dict[str, list[Path]]:
    """Write the six channels, and return the files of each. H3K36me3 comes from two tissues."""
    phylop = [_draw_phylop(rng, contig) for contig in contigs]
    promoters = [_promoters(contig) for contig in contigs]
    accessible = [signal + _draw_enhancers(rng, len(signal)) for signal in promoters]

    def assay(signals: list[Signal], width: int, enrichment: float) -> list[Signal]:
        return [_draw_coverage(rng, enrichment * _smooth(signal, width)) for signal in signals]

    channels = {
        "phylop": (1, [phylop]),
        "phastcons": (1, [[_phastcons(signal) for signal in phylop]]),
        "h3k36me3": (_CHROMATIN_BIN, [assay([_bodies(c, tissue) for c in contigs], 200, 2) for tissue in (0, -1)]),
        "h3k4me3": (_CHROMATIN_BIN, [assay(promoters, 800, 30)]),
        "atac": (_CHROMATIN_BIN, [assay(accessible, 150, 8)]),
        "dnase": (_CHROMATIN_BIN, [assay(accessible, 80, 6)]),
    }
    folder.mkdir()
    files = {}
    for channel, (step, experiments) in channels.items():
        files[channel] = [folder / f"{channel}_{number}.bw" for number in range(1, len(experiments) + 1)]
        for path, signals in zip(files[channel], experiments, strict=True):
            _write_bigwig(rng, path, list(zip(contigs, signals, strict=True)), step)
    return files


def _draw_phylop(rng: np.random.Generator, contig: Contig) -> Signal:
    constraint = np.zeros(contig.length)

    def conserve(span: tuple[int, int], level: float) -> None:
        stretch = constraint[slice(*span)]
        np.maximum(stretch, level, out=stretch)

    # Regulatory elements and lone constrained bases look just like exons and sites.
    for start0 in rng.integers(contig.length, size=contig.length // _BASES_PER_CONSERVED_ELEMENT).tolist():
        conserve((start0, start0 + int(rng.integers(10, 150))), rng.uniform(0.5, 3))
    for start0 in rng.integers(contig.length, size=contig.length // 100).tolist():
        conserve((start0, start0 + int(rng.integers(1, 5))), rng.exponential(1.5))
    for gene in contig.genes:
        for isoform in gene.isoforms:
            exons = isoform.exons if isoform is gene.canonical else set(isoform.exons) - set(gene.canonical.exons)
            for exon in sorted(exons):
                conserve(gene.span(exon), 2.5 * isoform.conservation * rng.uniform(0.3, 1.3))
            for offset, splice_type in isoform.own_sites:
                first = offset + 1 if splice_type == "donor" else offset - 2
                conserve(gene.span((first, first + 2)), 5 * isoform.conservation * rng.uniform(0.3, 1.3))
    return constraint * rng.gamma(2, 0.5, contig.length) + rng.normal(0, 1, contig.length)


def _phastcons(phylop: Signal) -> Signal:
    return 1 / (1 + np.exp(-4 * (_smooth(phylop, 15) - 1)))


def _bodies(contig: Contig, tissue: int) -> Signal:
    """Transcribed stretches: higher towards the 3' end, and a little higher on exons that are often included."""
    signal = np.zeros(contig.length)
    for gene in contig.genes:
        level = np.log1p(2 * gene.expression[tissue])
        ramp = np.linspace(0.3, 1, gene.locus.length)
        signal[gene.locus.positions0(np.arange(gene.locus.length))] += level * ramp
        for isoform, share in zip(gene.isoforms, gene.shares()[:, tissue], strict=True):
            for exon in isoform.exons:
                signal[slice(*gene.span(exon))] += 0.4 * level * share
    return signal


def _promoters(contig: Contig) -> Signal:
    signal = np.zeros(contig.length)
    for gene in contig.genes:
        signal[slice(*gene.span((-150, 100)))] += np.log1p(2 * gene.expression.mean())
    return signal


def _draw_enhancers(rng: np.random.Generator, length: int) -> Signal:
    signal = np.zeros(length)
    for start0 in rng.integers(length, size=length // _BASES_PER_ENHANCER):
        signal[start0 : start0 + 200] += rng.exponential(0.6)
    return signal


def _smooth(signal: Signal, width: int) -> Signal:
    return np.convolve(signal, np.full(width, 1 / width), mode="same")


def _draw_coverage(rng: np.random.Generator, enrichment: Signal) -> Signal:
    """Fold change over an even background, from a few reads in each whole bin."""
    binned = enrichment[_CHROMATIN_BIN // 2 :: _CHROMATIN_BIN][: len(enrichment) // _CHROMATIN_BIN]
    background_reads = 2
    return rng.poisson(background_reads * (1 + binned)) / background_reads


def _covered_runs(rng: np.random.Generator, contig: Contig, step: int) -> Iterator[tuple[int, int]]:
    """Runs of bins with data: all but the genome's gap and some stretches where nothing aligns."""
    covered = np.ones(contig.length // step, bool)
    starts0 = rng.integers(contig.length, size=contig.length // _BASES_PER_GAP).tolist()
    for start0, end0 in [contig.gap, *((start0, start0 + int(rng.integers(50, 600))) for start0 in starts0)]:
        covered[start0 // step : end0 // step] = False
    edges = np.flatnonzero(np.diff(covered, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _write_bigwig(rng: np.random.Generator, path: Path, signals: list[tuple[Contig, Signal]], step: int) -> None:
    with pyBigWig.open(str(path), "w") as bigwig:
        bigwig.addHeader([(contig.name, contig.length) for contig, _ in signals], maxZooms=0)
        for contig, signal in signals:
            for first, last in _covered_runs(rng, contig, step):
                values = signal[first:last].round(2).tolist()
                bigwig.addEntries(contig.name, first * step, values=values, span=step, step=step)
