"""A channel of how highly each canonical gene is expressed, in its top tissue and on average.

A gene that is transcribed more has shown more of its rare sites, also in tissues of which there are no junctions.
"""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.channels import runs_over
from metasplice.features.gene_spans import GeneSpans
from metasplice.features.layers import Runs
from metasplice.features.loci import Locus
from metasplice.inputs.expression import Expression, read_genes
from metasplice.progress import first_few, log

GENE_EXPRESSION = "gene_expression"

#: TPM adds up to much the same in every tissue. A column that is this many times off holds something else.
_UNLIKE = 10


class GeneExpression:
    """`genes` are as `read_gene_spans` gives them. Outside them, and in a gene that the table lacks, all is 0.

    Where genes overlap on one strand, the shortest that has a value counts.
    """

    def __init__(self, table: Path, genes: pl.DataFrame) -> None:
        self.columns = ["expression known", "expression highest", "expression mean"]
        names = [list(filter(None, row)) for row in genes.select("gene_id", "gene_name").iter_rows()]
        if not any(names):
            raise ValueError(f"the canonical annotation names no gene to find in {table}: give it gene ids")
        levels = np.log1p(_tissues(read_genes(table, names)))
        known = ~np.isnan(levels).all(axis=1)
        levels = levels[known]
        log.info("%s has %d tissues for %d of %d canonical genes", table.name, *levels.shape[::-1], len(names))
        self.spans = GeneSpans(genes[np.flatnonzero(known)])
        self._values = np.column_stack([np.ones(len(levels)), np.nanmax(levels, axis=1), np.nanmean(levels, axis=1)])

    def runs(self, span: Locus) -> Runs:
        genes = self.spans.overlapping(span)
        ends = np.array([span.start0, *(end for gene in genes for end in (gene.start0, gene.end0))])
        starts0 = np.unique(ends[(ends >= span.start0) & (ends < span.end0)])
        values = np.zeros((len(starts0), len(self.columns)))
        for gene, row in genes.items():
            values[slice(*np.searchsorted(starts0, (gene.start0, gene.end0)))] = self._values[row]
        return runs_over(span, starts0 - span.start0, values)


def _tissues(expression: Expression) -> NDArray[np.float64]:
    """[genes, tissues]: the columns of TPM, without any of lengths, entropies and the like."""
    path, samples = expression.path, np.array(expression.samples)
    if not samples.size:
        raise ValueError(f"{path} has no column of numbers; give a column of TPM to each tissue")
    tpm = np.column_stack([expression.tpm(name) for name in samples.tolist()])
    totals = np.nansum(tpm, axis=0)
    usual = np.median(totals)
    alike = (totals > usual / _UNLIKE) & (totals < usual * _UNLIKE)
    if 2 * alike.sum() <= len(alike):
        raise ValueError(f"the columns of {path} add up to very different totals; keep only those of TPM")
    if not alike.all():
        others = first_few(samples[~alike].tolist(), 10)
        log.warning("%s: left out %s, whose totals are unlike those of the other columns", path.name, others)
    return tpm[:, alike]
