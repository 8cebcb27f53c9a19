"""Filling the store: each function writes one layer for the shards that it is given."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.channels import Channel, TrackChannel
from metasplice.features.gene_context import (
    GENE_CONTEXT,
    LANDMARKS,
    GeneContext,
    Landmarks,
    landmark_table,
    sequence_key,
)
from metasplice.features.layers import Layer, Runs, joined, starts_of, write_layer
from metasplice.features.loci import Locus, balanced_shards, contig_lengths
from metasplice.features.store import BASE, BASE_FLANK, MARGIN, SEQUENCE, Store, pack_base_scores, unpack_base_scores
from metasplice.inputs.genome import Genome
from metasplice.progress import log, progress

if TYPE_CHECKING:
    from metasplice.networks.base import BaseModel

_BASES_PER_SHARD = 20_000_000


def write_sequence(out: Path, genome: Genome, loci: Sequence[Locus], shards: int | None = None) -> None:
    """Deal the loci into shards, and write each one's bases to `out`/shard-NNN."""
    total = sum(locus.length for locus in loci)
    margin = MARGIN + BASE_FLANK
    lengths = contig_lengths(loci, genome)
    with progress("Reading the genome", total) as advance:
        for number, shard in enumerate(balanced_shards(loci, shards or -(-total // _BASES_PER_SHARD))):
            blocks = []
            for locus in shard:
                blocks.append(Runs(genome.fetch(*locus.widened(margin))[:, None]))
                advance(locus.length)
            fields = {"loci": shard, "contig_lengths": lengths}
            write_layer(out / f"shard-{number:03}", SEQUENCE, shard, margin, blocks, **fields)


def write_base_scores(out: Path, sequence_layer: Path, model: BaseModel) -> None:
    store = Store([sequence_layer])
    flank = MARGIN + model.context // 2
    sequences = (store.read_locus(SEQUENCE, index, flank)[:, 0] for index in range(len(store.loci)))
    blocks = []
    total = sum(locus.length + 2 * MARGIN for locus in store.loci)
    with progress("Base scores", total) as advance:
        for probabilities in model.score(sequences):
            blocks.append(Runs(pack_base_scores(probabilities)))
            advance(len(probabilities))
    write_layer(out, BASE, store.loci, MARGIN, blocks, base_model=model.fingerprint)


def write_channel(out: Path, sequence_layers: Sequence[Path], name: str, channel: Channel) -> None:
    """Write a layer for each shard, into a folder of `out` that is named like the shard's."""
    shards = {layer.name: Store([layer]).loci for layer in sequence_layers}
    total = sum(locus.length + 2 * MARGIN for loci in shards.values() for locus in loci)
    with progress(f"Channel {name}", total) as advance:
        for shard, loci in shards.items():
            spans = [locus.widened(MARGIN) for locus in loci]
            edges = starts_of(np.array([span.length for span in spans]))
            blocks = []
            for block in channel.blocks(spans) if isinstance(channel, TrackChannel) else map(channel.runs, spans):
                blocks.append(block)
                advance(len(block.values) if block.lengths is None else int(block.lengths.sum()))
            whole = joined(blocks, edges[-1])
            covered = _covered_bases(whole, edges)
            write_layer(out / shard, name, loci, MARGIN, [whole], columns=channel.columns, covered_bases=covered)


def write_gene_context(out: Path, layers: Sequence[Path], genes: pl.DataFrame) -> None:
    """From every shard's sequence and base `layers`. A gene that no locus holds whole gets no context.

    The first shard also gets each gene's landmarks, for a model to carry, so that predicting need not find them again.
    """
    store = Store(layers)
    found: dict[Locus, tuple[str, Landmarks]] = {}
    met: set[Locus] = set()
    channel = GeneContext(genes, lambda gene: found[gene][1] if gene in found else None)
    for index, locus in enumerate(store.loci):
        for gene in channel.genes(locus):
            met.add(gene)
            if locus.widened(MARGIN).holds(gene):
                place, first = np.array([index]), np.array([locus.rows(gene).start])
                codes = store.read(SEQUENCE, place, first - BASE_FLANK, gene.length + 2 * BASE_FLANK)
                scores = unpack_base_scores(store.read(BASE, place, first, gene.length)[0])
                found[gene] = sequence_key(codes), Landmarks.of(scores)
    if cut := len(met - found.keys()):
        log.warning("The regions cut through %d of %d canonical genes, which get no %s", cut, len(met), GENE_CONTEXT)
    sequence_layers = sorted((layer for layer in layers if Layer(layer).name == SEQUENCE), key=lambda layer: layer.name)
    write_channel(out, sequence_layers, GENE_CONTEXT, channel)
    landmark_table(found.values()).write_parquet(out / sequence_layers[0].name / LANDMARKS)


def _covered_bases(runs: Runs, edges: NDArray[np.int64]) -> list[int]:
    """From each of `edges` to the next, how many bases between the margins have a value other than zero."""

    def has_value(values: NDArray[np.float16]) -> NDArray[np.bool_]:
        return np.logical_or.reduce(values.view(np.uint16) << 1, axis=1)  # numpy's float16 is far slower

    if runs.lengths is None:
        inside = (runs.values[first + MARGIN : end - MARGIN] for first, end in pairwise(edges))
        return [int(np.count_nonzero(has_value(values))) for values in inside]
    starts, counted = starts_of(runs.lengths), has_value(runs.values)
    bounds = np.stack([edges[:-1] + MARGIN, edges[1:] - MARGIN], axis=1)
    within = starts.searchsorted(bounds, "right") - 1
    whole_runs = np.add.reduceat(runs.lengths * counted, within.ravel())[::2] * (within[:, 0] < within[:, 1])
    cut_runs = (bounds - starts[within]) * counted[within]
    return (whole_runs + cut_runs[:, 1] - cut_runs[:, 0]).tolist()
