"""A case is one change in one gene. This places changes in genes, and relates the two alleles' coordinates."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.genome import Genome, N, reverse_complement
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.networks.edits import Edit
from metasplice.prediction.alleles import Change
from metasplice.prediction.known import Known
from metasplice.progress import log


class Gene(NamedTuple):
    span: Locus
    symbol: str

    def bases(self, genome: Genome, span: Locus) -> NDArray[np.uint8]:
        """The codes of `span`, with N outside the gene."""
        codes = genome.fetch(*span)
        positions0 = span.positions0(np.arange(span.length))
        return np.where((positions0 >= self.span.start0) & (positions0 < self.span.end0), codes, np.uint8(N))


class Case(NamedTuple):
    """Arrays over a case run in the direction of transcription.

    The change's bases pair off with those that they replace, from the left of the genome. Any more are inserted after
    the last pair, which is the anchor. Any fewer leave the rest deleted.
    """

    gene: Gene
    change: Change

    def window(self, distance: int) -> Locus:
        """The bases within `distance` of the first. For a change that outruns those, within `distance` of any."""
        chrom, start0, end0, _ = self.change
        last0 = end0 - 1 if end0 - 1 > start0 + distance else start0
        return Locus(chrom, start0, last0 + 1, self.gene.span.strand).widened(distance)

    def edit(self, sequence: Locus, window: Locus) -> Edit:
        """The change as an edit to the codes of `sequence`, with scores wanted over `window`."""
        _, start0, end0, bases = self.change
        gene, origins0 = self.gene.span, np.minimum(start0 + np.arange(len(bases)), end0 - 1)
        bases = np.where((origins0 >= gene.start0) & (origins0 < gene.end0), bases, np.uint8(N))
        left, right = start0 - window.start0, window.end0 - end0
        if gene.strand == "+":
            return Edit(start0 - sequence.start0, end0 - sequence.start0, bases, left, right)
        return Edit(sequence.end0 - end0, sequence.end0 - start0, reverse_complement(bases), right, left)

    def origins(self, window: Locus) -> NDArray[np.int64]:
        """The index in the REF allele of each ALT base over `window`. Inserted bases get the anchor's."""
        _, start0, end0, bases = self.change
        changed0 = np.minimum(start0 + np.arange(len(bases)), end0 - 1)
        positions0 = np.concatenate([np.arange(window.start0, start0), changed0, np.arange(end0, window.end0)])
        return window.offsets(positions0 if window.strand == "+" else positions0[::-1])

    def realigned(self, window: Locus, scores: NDArray[Any]) -> NDArray[Any]:
        """ALT scores [*, columns] on REF's bases: 0 where deleted, and an insertion's maximum at its anchor."""
        result, origins = np.zeros((scores.shape[1], window.length), scores.dtype), self.origins(window)
        for column, values in zip(result, scores.T, strict=True):
            np.maximum.at(column, origins, values)
        return result.T


class Genes:
    """An annotation's genes and sites, looked up by place."""

    def __init__(self, path: Path, genome: Genome) -> None:
        self._known, self._genome = Known({"canonical": path}), genome
        genes = self._known.genes
        if not any(map(genome.name, genes["chrom"].unique())):
            raise ValueError(f"{path} and {genome.path} have no contig in common")
        first = genes["chrom"][0]
        if set(genes.filter(chrom=first)["end0"]) <= set(self._known.sites(first)["position"]):
            log.warning("The genes of %s end at splice sites, so they lack their outer exons: give a GTF or GFF3", path)
        genes = genes.select("chrom", "start0", "end0", "strand", symbol=pl.coalesce("gene_name", "gene_id"))
        self._genes = {
            key: (part["start0"].to_numpy(), part["end0"].cum_max().to_numpy(), part.drop("chrom").rows())
            for (key,), part in genes.sort(pl.all()).partition_by("chrom", as_dict=True).items()
        }

    def around(self, change: Change) -> list[Gene]:
        """The genes that hold any of the change's REF bases."""
        if (key := contig_key(change.chrom)) not in self._genes:
            return []
        self._known.check(self._genome, change.chrom)
        starts0, furthest0, rows = self._genes[key]
        near = rows[np.searchsorted(furthest0, change.start0, side="right") : np.searchsorted(starts0, change.end0)]
        genes = (Gene(Locus(change.chrom, *span), symbol) for *span, symbol in near)
        return [gene for gene in genes if gene.span.end0 > change.start0]

    def annotated(self, window: Locus) -> NDArray[np.bool_]:
        """[L, 2]: whether each base is a donor, and an acceptor, of any transcript on its strand."""
        marks = np.zeros((window.length, 2), np.bool_)
        sites = self._known.sites(window.chrom)
        first, last = sites["position"].search_sorted(pl.Series([window.start0, window.end0]), side="right")
        for position, strand, site_type in sites[first:last].select("position", "strand", "splice_type").iter_rows():
            if strand == window.strand:
                marks[window.offsets(position - 1), SITE_TYPES.index(site_type)] = True
        return marks
