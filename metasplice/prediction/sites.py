"""Donor and acceptor scores along loci, from the base model alone or with a trained model on top."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from metasplice.features.loci import Locus, from_genes, from_regions, merge
from metasplice.features.store import Features, as_stored
from metasplice.inputs.genome import Genome, N, encode
from metasplice.inputs.sequences import as_dna
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.networks.base import BaseModel
from metasplice.networks.scoring import as_probabilities, score_logits
from metasplice.prediction.blocks import blocks_of
from metasplice.prediction.channels import ModelChannels
from metasplice.prediction.known import Known
from metasplice.prediction.targets import gene_loci, region_loci, some_of
from metasplice.prediction.tissues import column_prefixes, tissue_vectors
from metasplice.prediction.writers import BASE_PREFIX, best_scores, write_sites
from metasplice.progress import Advance, log, progress
from metasplice.training.checkpoint import Checkpoint

#: Enough work for every core or for a GPU, and little enough to keep memory flat.
_BASES_AT_ONCE = 4_000_000
_PLACE = {"chrom": pl.String, "position": pl.Int64, "strand": pl.String}

#: For each column prefix, the donor and acceptor scores [L, 2].
Scores = dict[str, NDArray[np.float32]]
Logits = Callable[[Iterable[Features]], Iterable[NDArray[np.float32]]]
#: Is shown every score of each span, whatever the threshold.
Watch = Callable[[Locus, Scores], None]


class Predictor:
    """Scores genes, regions and sequences. `load_predictor` makes one from files.

    `logits` turns each of some features into a trained model's logits [L, 2], or [L, sets, 2] for several sets of
    scores. `prefixes` begin the names of each set's columns. `regions` finds the BED file of the default loci.
    """

    def __init__(
        self,
        genome: Genome | None,
        base: BaseModel,
        checkpoint: Checkpoint | None = None,
        channels: ModelChannels | None = None,
        known: Known | None = None,
        regions: Callable[[], Path] | None = None,
    ) -> None:
        if checkpoint and checkpoint.base_model != base.fingerprint:
            raise ValueError("the model was trained on the scores of other base weights: give those as the base model")
        self._genome, self.base, self.checkpoint, self.known, self.regions = genome, base, checkpoint, known, regions
        self.channels = channels or ModelChannels(checkpoint.channels if checkpoint else {}, {})
        self.logits: Logits | None = partial(score_logits, checkpoint.model) if checkpoint else None
        self.prefixes = [""]
        #: The junctions behind the channel, even once `known` has been replaced by other annotations.
        self.junctions: Callable[[], pl.DataFrame | None] = lambda: known.junctions if known else None

    def choose_tissues(self, names: str | Sequence[str] = (), expression: str | Path | None = None) -> list[str]:
        """From now on, score these tissues, or these samples of an `expression` table, or with no names all of its.

        Returns the prefix of each one's columns. Until this is called, a conditioned model scores its average tissue.
        """
        names = [names] if isinstance(names, str) else names
        if vectors := tissue_vectors(self.checkpoint, names, Path(expression) if expression else None):
            assert self.checkpoint
            self.logits = partial(score_logits, self.checkpoint.model, tissues=torch.stack([*vectors.values()]))
            self.prefixes = column_prefixes(vectors)
        elif self.checkpoint and self.checkpoint.model.config.tissues and self.prefixes == [""]:
            log.warning("No tissue was chosen, so these are the scores of the model's average tissue")
        return self.prefixes

    @property
    def genome(self) -> Genome:
        if self._genome is None:
            raise ValueError("without a genome, only sequences can be scored: give one, or an experiment")
        return self._genome

    def loci(
        self,
        genes: str | Iterable[str] = (),
        regions: str | Iterable[str] = (),
        bed: str | Path | None = None,
        strand: str | None = None,
    ) -> list[Locus]:
        """The merged loci of gene names or ids, of regions such as chr1:1,000-2,000 and of a BED file.

        With none of those, they are the experiment's regions, or else every annotated gene, or else every contig.
        What has no strand of its own gets both. `strand` keeps only the loci on that one.
        """
        genome, known = self.genome, self.known
        genes, regions = ([each] if isinstance(each, str) else list(each) for each in (genes, regions))
        loci = [locus for text in regions for locus in region_loci(text, genome)]
        if names := [name for text in genes for name in text.strip(", ").split(",")]:
            if known is None:
                raise ValueError(f"to find the gene {names[0]}, give --annotation or --experiment")
            loci += gene_loci(names, known.genes, genome)
        if path := bed or (self.regions() if self.regions and not loci else None):
            loci += from_regions(Path(path), genome)
        elif not loci and known:
            loci = from_genes({path: known.genes.filter(role=role) for role, path in known.files.items()}, genome)
        elif not loci:
            loci = [locus for chrom, length in genome.lengths.items() if length for locus in region_loci(chrom, genome)]
        if not (loci := [locus for locus in loci if strand in (None, locus.strand)]):
            raise ValueError(f"nothing that was asked for is on the {strand} strand: leave the strand out")
        return merge(loci)

    def score(self, target: str | Locus, prefix: str = "") -> NDArray[np.float32]:
        """[L, 3]: donor, acceptor and neither along a locus, in the direction of transcription, or along a sequence.

        A sequence is read as the sense strand, with N beyond its ends. The prefix `base_` gives the base model's.
        """
        if prefix not in (prefixes := {*self.all_prefixes, BASE_PREFIX}):
            raise ValueError(f"there are no scores with the prefix {prefix!r}: choose from {sorted(prefixes)}")
        if isinstance(target, str):
            codes, span = np.pad(encode(as_dna(target, "the sequence")), self._flank, constant_values=N), None
        else:
            span = target._replace(chrom=self.genome.name(target.chrom) or target.chrom)
            self.check([span])
            codes = self.genome.fetch(*span.widened(self._flank))
        (scores,) = self._scores([span], [codes], lambda _: None)
        sites = scores[prefix if self.logits else ""]
        return np.column_stack([sites, np.maximum(1 - sites.sum(axis=1), 0)])

    def sites(self, loci: Sequence[Locus], min_score: float = 0.1) -> pl.DataFrame:
        """A sorted row for each base, other than N, where the donor or the acceptor score reaches `min_score`."""
        return pl.concat(self.stream(loci, min_score))

    def write(
        self, loci: Sequence[Locus], out: str | Path, min_score: float = 0.1, watch: Watch | None = None
    ) -> tuple[int, list[Path]]:
        """Write `sites` as they are scored, in the format that the name ends in. Returns the row count and files."""
        return write_sites(self.stream(loci, min_score, watch), Path(out), self.genome.lengths)

    def check(self, loci: Sequence[Locus]) -> None:
        """Refuse loci that the genome, the annotations or the channels do not fit, before any long work."""
        for locus in loci:
            inside = 0 <= locus.start0 < locus.end0 <= self.genome.lengths.get(locus.chrom, 0)
            if not inside or locus.strand not in ("+", "-"):
                raise ValueError(f"{locus} is not a stretch of {self.genome.path} on + or -: take loci from `loci()`")
        if self.known:
            contigs = sorted({locus.chrom for locus in loci})
            for chrom in contigs:
                self.known.check(self.genome, chrom)
            if bare := [chrom for chrom in contigs if not self.known.covers(chrom)]:
                log.warning("The annotations have no site on %s, so sites there get no status", some_of(bare))
        self.channels.check([span for block in blocks_of(loci) for span in block])

    def stream(
        self, loci: Sequence[Locus], min_score: float = 0.1, watch: Watch | None = None
    ) -> Iterator[pl.DataFrame]:
        """The rows of `sites` in tables of at most a megabase of one contig. The first is empty."""
        if not 0 <= min_score <= 1:
            raise ValueError(f"the least score is {min_score}, and must be from 0 to 1")
        self.check(loci)
        yield self._table([], min_score)
        blocks = blocks_of(loci)
        with progress("Scoring", sum(span.length for block in blocks for span in block)) as advance:
            for batch in self._batches(blocks):
                spans = [span for block in batch for span in block]
                sequences = [self.genome.fetch(*span.widened(self._flank)) for span in spans]
                scored = zip(spans, sequences, self._scores(spans, sequences, advance), strict=True)
                for block in batch:
                    parts = []
                    for span, codes, scores in islice(scored, len(block)):
                        parts.append(self._rows(span, codes, scores, min_score))
                        if watch:
                            watch(span, scores)
                    yield self._table(parts, min_score)

    def features(self, span: Locus | None, codes: NDArray[np.uint8], probabilities: NDArray[np.float32]) -> Features:
        """What a model reads, from the bases [L] and base probabilities [L, 3] of a span or of a bare sequence."""
        channels = self.channels.dense(span) if span else self.channels.unplaced(len(codes))
        return Features(codes, as_stored(probabilities), channels)

    @property
    def all_prefixes(self) -> list[str]:
        return [*self.prefixes, BASE_PREFIX] if self.logits else [""]

    @property
    def _reach(self) -> int:
        return self.checkpoint.model.base_reach if self.checkpoint else 0

    @property
    def _flank(self) -> int:
        return self._reach + self.base.context // 2

    def _batches(self, blocks: list[list[Locus]]) -> Iterator[list[list[Locus]]]:
        batch, bases = [], 0
        for block in blocks:
            batch.append(block)
            bases += sum(span.length + 2 * self._flank for span in block) * len(self.prefixes)
            if bases >= _BASES_AT_ONCE or block is blocks[-1]:
                yield batch
                batch, bases = [], 0

    def _scores(
        self, spans: Sequence[Locus | None], sequences: list[NDArray[np.uint8]], advance: Advance
    ) -> list[Scores]:
        """Each sequence has `_flank` bases on either side. One network runs at a time, as each takes every core."""
        reach, context = self._reach, self.base.context // 2
        base_scores = []
        for probabilities in self.base.score(sequences):
            base_scores.append(probabilities)
            advance(len(probabilities) - 2 * reach)
        scores = [{self.all_prefixes[-1]: each[reach : len(each) - reach, :2]} for each in base_scores]
        if self.logits:
            spans = [span and span.widened(reach) for span in spans]
            placed = {span: probabilities for span, probabilities in zip(spans, base_scores, strict=True) if span}
            self.channels.prepare(list(placed), placed)
            features = (
                self.features(span, codes[context:-context], probabilities)
                for span, codes, probabilities in zip(spans, sequences, base_scores, strict=True)
            )
            for own, logits in zip(scores, self.logits(features), strict=True):
                sets = logits.reshape(len(logits), -1, 2).swapaxes(0, 1)
                for prefix, each in zip(self.prefixes, sets, strict=True):
                    own[prefix] = as_probabilities(each)
        return scores

    def _rows(self, span: Locus, codes: NDArray[np.uint8], scores: Scores, min_score: float) -> pl.DataFrame:
        wanted = np.zeros(span.length, np.bool_)
        for prefix in self.prefixes:
            wanted |= np.maximum(*scores[prefix].T) >= min_score
        offsets = np.flatnonzero(wanted & (codes[self._flank : -self._flank] != N))
        columns = {
            prefix + kind: scores[prefix][offsets, index]
            for prefix in self.all_prefixes
            for index, kind in enumerate(SITE_TYPES)
        }
        table = pl.DataFrame({"position": span.positions0(offsets) + 1, **columns})
        return table.with_columns(chrom=pl.lit(span.chrom), strand=pl.lit(span.strand)).select(*_PLACE, *columns)

    def _table(self, parts: list[pl.DataFrame], min_score: float) -> pl.DataFrame:
        columns = {prefix + kind: pl.Float32 for prefix in self.all_prefixes for kind in SITE_TYPES}
        table = pl.concat([pl.DataFrame(schema=_PLACE | columns), *parts]).sort("position", "strand")
        return self.known.mark(table, best_scores(table.columns), min_score) if self.known else table
