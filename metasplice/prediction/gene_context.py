"""The gene context for any stretch of a genome, from the landmarks that a model carries or else from the base model."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.gene_context import LANDMARKS, GeneContext, Landmarks, landmark_table, sequence_key
from metasplice.features.loci import Locus
from metasplice.features.store import BASE_FLANK, as_stored
from metasplice.inputs.genome import Genome
from metasplice.networks.base import BaseModel
from metasplice.prediction.channels import Scored, Source, gene_source
from metasplice.prediction.known import Known
from metasplice.storage import undamaged


def gene_context_source(known: Known, genome: Genome, base: BaseModel, model: Path) -> Source:
    """A gene is looked up by its bases, so one that differs from the training run's is scored afresh, but only once."""
    found: dict[Locus, Landmarks] = {}

    @cache
    def carried() -> pl.DataFrame:
        with undamaged(model / LANDMARKS, "copy the model again") as file:
            return pl.read_parquet(file, glob=False) if file.exists() else landmark_table([])

    def find(genes: Iterable[Locus], scored: Scored) -> None:
        unscored = []
        for gene in sorted({gene for gene in genes if gene not in found}):
            same = carried().filter(key=sequence_key(genome.fetch(*gene.widened(BASE_FLANK))))
            if same.height:
                found[gene] = Landmarks(*(np.array(each, np.int64) for each in same.select(Landmarks._fields).row(0)))
            elif span := next((span for span in scored if span.holds(gene)), None):
                found[gene] = _landmarks_of(scored[span][span.rows(gene)])
            else:
                unscored.append(gene)
        if unscored:
            sequences = (genome.fetch(*gene.widened(base.context // 2)) for gene in unscored)
            found.update(zip(unscored, map(_landmarks_of, base.score(sequences)), strict=True))

    def landmarks(gene: Locus) -> Landmarks:
        find([gene], {})
        return found[gene]

    def prepare(spans: Iterable[Locus], scored: Scored) -> None:
        find((gene for span in spans for gene in cast(GeneContext, source.channel(span.chrom)).genes(span)), scored)

    source = gene_source(known, genome, lambda genes: GeneContext(genes, landmarks))
    return source._replace(prepare=prepare)


def _landmarks_of(probabilities: NDArray[np.float32]) -> Landmarks:
    return Landmarks.of(as_stored(probabilities))
