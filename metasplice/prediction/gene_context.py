"""The gene context for any stretch of a genome, from the landmarks that a model carries or else from the base model."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from metasplice.features.gene_context import LANDMARKS, GeneContext, Landmarks, landmark_table, sequence_key
from metasplice.features.loci import Locus
from metasplice.features.store import BASE_FLANK, pack_base_scores, unpack_base_scores
from metasplice.inputs.genome import Genome
from metasplice.networks.base import BaseModel
from metasplice.prediction.channels import Source
from metasplice.prediction.known import Known
from metasplice.storage import undamaged


def gene_context_source(known: Known, genome: Genome, base: BaseModel, model: Path) -> Source:
    """A gene is looked up by its bases, so one that differs from the training run's is scored afresh."""

    @cache
    def carried() -> pl.DataFrame:
        with undamaged(model / LANDMARKS, "copy the model again") as file:
            return pl.read_parquet(file, glob=False) if file.exists() else landmark_table([])

    def landmarks(gene: Locus) -> Landmarks:
        same = carried().filter(key=sequence_key(genome.fetch(*gene.widened(BASE_FLANK))))
        if same.height:
            return Landmarks(*(np.array(offsets, np.int64) for offsets in same.select(Landmarks._fields).row(0)))
        (probabilities,) = base.score([genome.fetch(*gene.widened(base.context // 2))])
        return Landmarks.of(unpack_base_scores(pack_base_scores(probabilities)))

    @cache
    def channel() -> GeneContext:
        return GeneContext(known.genes.filter(role="canonical"), landmarks)

    return Source(lambda contigs: list(filter(known.covers, contigs)), lambda _: channel())
