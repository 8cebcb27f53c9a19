"""The truth that every simulated file is drawn from.

Exons and sites are offsets into their gene, in the direction of transcription; `Gene.span` puts them on the contig.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.loci import Locus

SpliceType = Literal["donor", "acceptor"]
Interval = tuple[int, int]  # 0-based, half-open

ANNOTATIONS = ("canonical", "curated", "comprehensive")
ANNOTATIONS_OF_TIER = {
    "0": ANNOTATIONS,
    "1": ("curated", "comprehensive"),
    "2": ("comprehensive",),
    "curated_only": ("curated",),
    "none": (),
}


class Site(NamedTuple):
    offset: int  # the exon's last base for a donor, and its first for an acceptor
    splice_type: SpliceType


def introns_between(exons: tuple[Interval, ...]) -> list[Interval]:
    return [(before[1], after[0]) for before, after in pairwise(exons)]


def sites_of(introns: list[Interval]) -> list[Site]:
    return [site for start, end in introns for site in (Site(start - 1, "donor"), Site(end, "acceptor"))]


@dataclass(frozen=True)
class Isoform:
    """A gene's canonical transcript, or one that differs from it by a single event."""

    event: str
    exons: tuple[Interval, ...]
    own_sites: tuple[Site, ...]  # every site belongs to exactly one isoform
    tier: str
    real: bool  # False for an annotation's mistake, which no cell makes
    strength: float  # of its own sites' motifs: 0 is a bare GT or AG, and 1 a typical human site
    conservation: float  # 0 to 1
    abundance: NDArray[np.float64]  # per tissue, relative to the canonical transcript

    @property
    def introns(self) -> list[Interval]:
        return introns_between(self.exons)


@dataclass(frozen=True)
class Gene:
    gene_id: str
    locus: Locus
    isoforms: tuple[Isoform, ...]  # the canonical one first
    expression: NDArray[np.float64]  # per tissue; 1 is the median of expressed genes

    @property
    def canonical(self) -> Isoform:
        return self.isoforms[0]

    def span(self, interval: Interval) -> Interval:
        """Where an interval of offsets lies on the contig."""
        first, last = sorted(self.locus.positions0(np.array([interval[0], interval[1] - 1])).tolist())
        return first, last + 1

    def shares(self) -> NDArray[np.float64]:
        """[isoforms, tissues]: each isoform's part of the gene's transcripts."""
        abundance = np.array([isoform.abundance for isoform in self.isoforms])
        return abundance / abundance.sum(axis=0)


@dataclass(frozen=True)
class Contig:
    name: str
    length: int
    genes: tuple[Gene, ...]
    gap: Interval  # unsequenced, and clear of every gene
