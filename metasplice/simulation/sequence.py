"""Bases for a contig whose genes are laid out, and the FASTA file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metasplice.inputs.genome import N, encode, reverse_complement
from metasplice.simulation.files import write_rows
from metasplice.simulation.genes import Contig, Gene, Interval, Site, SpliceType
from metasplice.simulation.motifs import draw_bases, draw_motif, footprint

# Shares of A, C, G and T on the sense strand.
_INTERGENIC = np.array([0.3, 0.2, 0.2, 0.3])
_INTRONIC = np.array([0.28, 0.19, 0.19, 0.34])
_EXONIC = np.array([0.26, 0.28, 0.31, 0.15])

_ENHANCERS = [encode(word) for word in ("GAAGAA", "AAGAAG", "GAGGAG", "CTGGAG", "GACGAC")]
_BASES_PER_ENHANCER = 30
_ALTERNATIVE_EXON_LIKENESS = 0.45  # 0 is an intron, and 1 a canonical exon
_BASES_PER_DECOY = 250
_DECOY_STRENGTH = 0.6
_BASES_PER_REPEAT = 2500
_LINE_LENGTH = 60


def draw_sequence(rng: np.random.Generator, contig: Contig) -> NDArray[np.uint8]:
    """Base codes of the plus strand. Each layer covers the last, so motifs survive where genes overlap."""
    codes = rng.choice(4, contig.length, p=_INTERGENIC).astype(np.uint8)
    for paint_layer in (_paint_introns, _paint_exons, _paint_sites):
        for gene in contig.genes:
            paint_layer(rng, codes, gene)
    codes[slice(*contig.gap)] = N
    return codes


def write_fasta(rng: np.random.Generator, path: Path, sequences: dict[str, NDArray[np.uint8]]) -> None:
    """Write the genome with random stretches in lower case, as if masked for repeats."""
    lines = []
    for name, codes in sequences.items():
        letters = np.frombuffer(b"ACGTN", np.uint8)[codes]
        for start0 in rng.integers(len(codes), size=len(codes) // _BASES_PER_REPEAT):
            letters[start0 : start0 + rng.integers(100, 400)] |= ord("a") - ord("A")
        text = letters.tobytes().decode()
        lines += [f">{name}", *(text[start : start + _LINE_LENGTH] for start in range(0, len(text), _LINE_LENGTH))]
    write_rows(path, ([line] for line in lines))


def paint(codes: NDArray[np.uint8], gene: Gene, offset: int, bases: NDArray[np.uint8]) -> None:
    span = gene.span((offset, offset + len(bases)))
    codes[slice(*span)] = bases if gene.locus.strand == "+" else reverse_complement(bases)


def read(codes: NDArray[np.uint8], gene: Gene, interval: Interval) -> NDArray[np.uint8]:
    bases = codes[slice(*gene.span(interval))]
    return bases if gene.locus.strand == "+" else reverse_complement(bases)


def _paint_motif(rng: np.random.Generator, codes: NDArray[np.uint8], gene: Gene, site: Site, median: float) -> None:
    paint(codes, gene, footprint(site)[0], draw_motif(rng, site.splice_type, median * rng.lognormal(0, 0.25)))


def _paint_introns(rng: np.random.Generator, codes: NDArray[np.uint8], gene: Gene) -> None:
    """Fill the whole gene as an intron, strewn with motifs that are no sites."""
    length = gene.locus.length
    paint(codes, gene, 0, draw_bases(rng, np.tile(_INTRONIC, (length, 1))))
    for offset in rng.integers(length, size=length // _BASES_PER_DECOY).tolist():
        splice_type: SpliceType = "donor" if rng.random() < 0.5 else "acceptor"
        _paint_motif(rng, codes, gene, Site(offset, splice_type), _DECOY_STRENGTH)


def _paint_exons(rng: np.random.Generator, codes: NDArray[np.uint8], gene: Gene) -> None:
    # The canonical transcript goes last, so an extended exon is weak only in its extension.
    for isoform in gene.isoforms[1:]:
        if isoform.real:
            for exon in sorted(set(isoform.exons) - set(gene.canonical.exons)):
                paint(codes, gene, exon[0], _draw_exon(rng, exon, _ALTERNATIVE_EXON_LIKENESS))
    for exon in gene.canonical.exons:
        paint(codes, gene, exon[0], _draw_exon(rng, exon, 1.0))


def _draw_exon(rng: np.random.Generator, exon: Interval, likeness: float) -> NDArray[np.uint8]:
    length = exon[1] - exon[0]
    bases = draw_bases(rng, np.tile(likeness * _EXONIC + (1 - likeness) * _INTRONIC, (length, 1)))
    for choice in rng.integers(len(_ENHANCERS), size=rng.poisson(likeness * length / _BASES_PER_ENHANCER)):
        word = _ENHANCERS[choice]
        start = rng.integers(length - len(word))
        bases[start : start + len(word)] = word
    return bases


def _paint_sites(rng: np.random.Generator, codes: NDArray[np.uint8], gene: Gene) -> None:
    for isoform in gene.isoforms:
        for site in isoform.own_sites:
            _paint_motif(rng, codes, gene, site, isoform.strength)
