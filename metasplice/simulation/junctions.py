"""RNA-seq junction reads, as STAR would report them after aligning with the comprehensive annotation."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.genome import A, G, Genome, T
from metasplice.simulation.files import write_rows
from metasplice.simulation.genes import ANNOTATIONS_OF_TIER, Gene, Interval
from metasplice.simulation.settings import SimulationSettings

_SLIPS_PER_INTRON = 3.0
_SKIP_CHANCE = 0.5  # for each pair of introns
_MEDIAN_SLIP_SHARE = 0.0025  # of the gene's transcripts
_SLIP_DISTANCE = 150  # mean bases from the site that was missed
_SHORTEST_JUNCTION = 21
_LONGEST_OVERHANG = 50  # half a read
_GAMMA_SHAPE = 8  # the smaller, the more replicates disagree
_MULTI_MAPPED_SHARE = 0.03

# STAR asks less of a junction that it was told about, which is the leak that the overhang rule closes.
_LEAST_OVERHANG = {True: 3, False: 12}


def write_junctions(
    rng: np.random.Generator, sheet: Path, genes: list[Gene], genome: Genome, settings: SimulationSettings
) -> None:
    """Write the sample sheet, and one SJ.out.tab file per sample in a folder beside it. Contigs lose their "chr"."""
    expression = _draw_expression(rng, genes, genome)
    annotated = {
        _junction(gene, intron)
        for gene in genes
        for isoform in gene.isoforms
        if "comprehensive" in ANNOTATIONS_OF_TIER[isoform.tier]
        for intron in isoform.introns
    }
    samples = [("sample", "tissue", "path")]
    for (column, tissue), replicate in product(enumerate(settings.tissues), range(1, settings.replicates + 1)):
        sample = f"{tissue}_rep{replicate}"
        path = f"star/{sample}.SJ.out.tab"
        depth = settings.median_reads * rng.lognormal(0, 0.2)
        expected_reads = {junction: depth * levels[column] for junction, levels in expression.items()}
        write_rows(sheet.parent / path, _sequence_sample(rng, expected_reads, annotated))
        samples.append((sample, tissue, path))
    write_rows(sheet, samples)


def _junction(gene: Gene, intron: Interval) -> Locus:
    return Locus(gene.locus.chrom, *gene.span(intron), gene.locus.strand)


def _draw_expression(rng: np.random.Generator, genes: list[Gene], genome: Genome) -> dict[Locus, NDArray[np.float64]]:
    """Each junction's level in each tissue."""
    sites0 = defaultdict(list)
    for gene in genes:
        offsets = np.array([site.offset for isoform in gene.isoforms for site in isoform.own_sites], np.int64)
        sites0[gene.locus.chrom, gene.locus.strand].append(gene.locus.positions0(offsets))
    levels = defaultdict(list)
    for gene in genes:
        for isoform, share in zip(gene.isoforms, gene.shares(), strict=True):
            for intron in isoform.introns:
                levels[_junction(gene, intron)].append(gene.expression * share)
        sites = gene.locus.offsets(np.concatenate(sites0[gene.locus.chrom, gene.locus.strand]))
        for intron in _draw_slips(rng, gene, genome.fetch(*gene.locus), sites):
            levels[_junction(gene, intron)].append(gene.expression * _MEDIAN_SLIP_SHARE * rng.lognormal(0, 1.2))
    # Some junctions map better than others, in every sample alike.
    return {junction: np.sum(levels[junction], axis=0) * rng.lognormal(0, 0.3) for junction in sorted(levels)}


def _draw_slips(
    rng: np.random.Generator, gene: Gene, bases: NDArray[np.uint8], sites: NDArray[np.int64]
) -> Iterator[Interval]:
    """Errors of splicing or alignment: introns that skip exons, or end at a nearby GT or AG that is not in `sites`."""
    starts = np.setdiff1d(np.flatnonzero((bases[:-1] == G) & (bases[1:] == T)), [0, *sites + 1])
    ends = np.setdiff1d(np.flatnonzero((bases[:-1] == A) & (bases[1:] == G)) + 2, [len(bases), *sites])

    def near(candidates: NDArray[np.int64], offset: int) -> int:
        return int(candidates[np.abs(candidates - rng.laplace(offset, _SLIP_DISTANCE)).argmin()])

    for (start, _), (_, end) in combinations(gene.canonical.introns, 2):
        if rng.random() < _SKIP_CHANCE:
            yield start, end
    for start, end in gene.canonical.introns:
        # Under 0.55 the start slips and over 0.45 the end, so one time in ten both do.
        for draw in rng.random(rng.poisson(_SLIPS_PER_INTRON)):
            slip = near(starts, start) if draw < 0.55 else start, near(ends, end) if draw > 0.45 else end
            if slip[1] - slip[0] >= _SHORTEST_JUNCTION:
                yield slip


def _sequence_sample(
    rng: np.random.Generator, expected_reads: dict[Locus, float], annotated: set[Locus]
) -> Iterator[tuple[object, ...]]:
    rates = rng.gamma(_GAMMA_SHAPE, np.array(list(expected_reads.values())) / _GAMMA_SHAPE)
    for junction, reads in zip(expected_reads, rng.poisson(rates), strict=True):
        known = junction in annotated
        # A read's overhang is uniform, and the file gives the longest.
        overhang = math.ceil(_LONGEST_OVERHANG * rng.beta(reads, 1)) if reads else 0
        if overhang >= _LEAST_OVERHANG[known]:
            multi_mapped = rng.binomial(reads, _MULTI_MAPPED_SHARE)
            code = 1 if junction.strand == "+" else 2  # STAR numbers the strand and its GT-AG motif alike
            where = contig_key(junction.chrom), junction.start0 + 1, junction.end0
            yield *where, code, code, int(known), reads - multi_mapped, multi_mapped, overhang
