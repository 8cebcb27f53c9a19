"""A locus is a merged span of genes on one strand, so that each (position, strand) is scored once."""

import heapq
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.bed import read_bed
from metasplice.inputs.genome import Genome
from metasplice.progress import log


class Locus(NamedTuple):
    """[start0, end0) on one strand. Arrays over a locus run in the direction of transcription."""

    chrom: str
    start0: int
    end0: int
    strand: str

    @property
    def length(self) -> int:
        return self.end0 - self.start0

    def widened(self, margin: int) -> Locus:
        return Locus(self.chrom, self.start0 - margin, self.end0 + margin, self.strand)

    def offsets(self, positions0: NDArray[np.int64]) -> NDArray[np.int64]:
        """Indices into the locus's arrays of 0-based genomic positions."""
        return positions0 - self.start0 if self.strand == "+" else self.end0 - 1 - positions0

    def positions0(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """0-based genomic positions of indices into the locus's arrays."""
        return self.start0 + offsets if self.strand == "+" else self.end0 - 1 - offsets

    def holds(self, part: Locus) -> bool:
        same_strand = (self.chrom, self.strand) == (part.chrom, part.strand)
        return same_strand and self.start0 <= part.start0 and part.end0 <= self.end0

    def rows(self, part: Locus) -> slice:
        """Where a part of its strand lies in the locus's arrays. Only one that it holds lies wholly within them."""
        first = part.start0 - self.start0 if self.strand == "+" else self.end0 - part.end0
        return slice(first, first + part.length)


def merge(spans: Iterable[Locus]) -> list[Locus]:
    """Join spans that overlap on one strand. The result is sorted."""
    merged: list[Locus] = []
    for span in sorted(spans, key=lambda span: (span.chrom, span.strand, span.start0)):
        last = merged[-1] if merged else None
        if last and (last.chrom, last.strand) == (span.chrom, span.strand) and span.start0 < last.end0:
            merged[-1] = last._replace(end0=max(last.end0, span.end0))
        else:
            merged.append(span)
    return sorted(merged)


def balanced_shards(loci: Iterable[Locus], count: int) -> list[list[Locus]]:
    """Deal the loci into at most `count` sorted shards with about as many bases in each."""
    shards: list[list[Locus]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for locus in sorted(loci, key=lambda locus: (-locus.length, locus)):
        bases, index = loads[0]
        shards[index].append(locus)
        heapq.heapreplace(loads, (bases + locus.length, index))
    return [sorted(shard) for shard in shards if shard]


def from_regions(path: Path, genome: Genome) -> list[Locus]:
    """The loci of a BED file. A region with no strand gives a locus on each."""
    regions = read_bed(path)
    if regions.is_empty():
        raise ValueError(f"{path} holds no regions")
    both = regions.with_columns(pl.col("strand").replace(".", "+-").str.split("")).explode("strand")
    return merge(_on_genome(both, path, genome))


def from_genes(spans: Mapping[Path, pl.DataFrame], genome: Genome) -> list[Locus]:
    """The loci of every stranded gene in the annotations, given as tables of chrom, start0, end0 and strand."""
    stranded = pl.col("strand").cast(pl.String).is_in(["+", "-"])
    return merge(locus for path, genes in spans.items() for locus in _on_genome(genes.filter(stranded), path, genome))


def contig_lengths(loci: Iterable[Locus], genome: Genome) -> dict[str, int]:
    return {chrom: genome.lengths[chrom] for chrom in sorted({locus.chrom for locus in loci})}


def _on_genome(table: pl.DataFrame, path: Path, genome: Genome) -> list[Locus]:
    """The table's spans under the genome's contig names. Spans on contigs that it lacks are counted and left out."""
    spans = []
    for contig, start0, end0, strand in table.select("chrom", "start0", "end0", "strand").iter_rows():
        if (chrom := genome.name(contig)) is None:
            continue
        if end0 > genome.lengths[chrom]:
            raise ValueError(
                f"{path} reaches {contig}:{end0:,}, but {chrom} has {genome.lengths[chrom]:,} bases in {genome.path}: "
                "they are of different genome builds"
            )
        spans.append(Locus(chrom, start0, end0, strand))
    if not spans:
        raise ValueError(f"{path} and {genome.path} have no contig in common")
    if skipped := table.height - len(spans):
        log.warning("%s: %d spans are on contigs that %s lacks, and are left out", path.name, skipped, genome.path.name)
    return spans
