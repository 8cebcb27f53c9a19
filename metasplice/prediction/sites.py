"""Donor and acceptor scores along loci, from the base model alone or with a trained model on top."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.channels import Channel
from metasplice.features.loci import Locus
from metasplice.features.store import Features, pack_base_scores, side_by_side, unpack_base_scores
from metasplice.inputs.genome import Genome, N
from metasplice.networks.base import BaseModel
from metasplice.networks.scoring import against_rest, score_logits
from metasplice.networks.tiling import even_tiles
from metasplice.progress import Advance, log, progress
from metasplice.training.checkpoint import Checkpoint

#: No score depends on where a span ends, so longer loci are cut up and memory stays flat.
_LONGEST_SPAN = 1_000_000
_SPANS_AT_ONCE = 16
_PLACE = ("chrom", "position", "strand")
_SCORES = ("donor", "acceptor", "base_donor", "base_acceptor")


class Predictor:
    """`channels` must hold each of those that the `checkpoint` was trained with."""

    def __init__(
        self,
        genome: Genome,
        base: BaseModel,
        checkpoint: Checkpoint | None = None,
        channels: Mapping[str, Channel] | None = None,
    ) -> None:
        self.genome, self.base, self.checkpoint = genome, base, checkpoint
        self._channels: dict[str, Channel] = {}
        if checkpoint is None:
            return
        if checkpoint.base_model != base.fingerprint:
            raise ValueError("the model was trained on the scores of other base weights: set base_model to those")
        given = channels or {}
        if missing := [
            name for name, own in checkpoint.channels.items() if name not in given or given[name].columns != own
        ]:
            raise ValueError(f"the model needs the channels {', '.join(missing)}: add them to the experiment")
        self._channels = {name: given[name] for name in checkpoint.channels}

    def sites(self, loci: Sequence[Locus], min_score: float) -> pl.DataFrame:
        """A sorted row for each base, other than N, where the donor or the acceptor score reaches `min_score`."""
        spans = [
            locus._replace(start0=locus.start0 + start, end0=locus.start0 + end)
            for locus in loci
            for start, end in even_tiles(locus.length, _LONGEST_SPAN)
        ]
        for name, channel in self._channels.items():
            if not any(channel.runs(span).values.any() for span in spans):
                log.warning(
                    "The channel %s is zero in all of these regions, so the model sees no evidence from it", name
                )
        tables = []
        with progress("Scoring", sum(span.length for span in spans)) as advance:
            for first in range(0, len(spans), _SPANS_AT_ONCE):
                some = spans[first : first + _SPANS_AT_ONCE]
                for (bases, scores), span in zip(self._scores(some, advance), some, strict=True):
                    offsets = np.flatnonzero((np.maximum(scores[0], scores[1]) >= min_score) & (bases != N))
                    columns = dict(zip(_SCORES, scores[:, offsets], strict=False))
                    table = pl.DataFrame({"position": span.positions0(offsets) + 1, **columns})
                    tables.append(table.with_columns(chrom=pl.lit(span.chrom), strand=pl.lit(span.strand)))
        return pl.concat(tables).select(*_PLACE, pl.exclude(_PLACE)).sort(_PLACE)

    def _scores(self, spans: list[Locus], advance: Advance) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.float32]]]:
        """For each span, its bases [L] and the first two or all four of `_SCORES` as rows."""
        reach = self.checkpoint.model.base_reach if self.checkpoint else 0
        flank = self.base.context // 2
        sequences = [self.genome.fetch(*span.widened(reach + flank)) for span in spans]
        base_scores = []
        for probabilities in self.base.score(sequences):
            base_scores.append(probabilities)
            advance(len(probabilities) - 2 * reach)
        sequences = [codes[flank:-flank] for codes in sequences]
        if self.checkpoint is None:
            yield from zip(sequences, (probabilities[:, :2].T for probabilities in base_scores), strict=True)
            return
        channels = self._channels.values()
        features = (
            Features(
                codes,
                unpack_base_scores(pack_base_scores(probabilities)),  # rounded as in the store that trained the model
                side_by_side([channel.runs(span.widened(reach)).dense() for channel in channels], codes.shape),
            )
            for span, codes, probabilities in zip(spans, sequences, base_scores, strict=True)
        )
        logits = score_logits(self.checkpoint.model, features)
        for own, codes, probabilities in zip(logits, sequences, base_scores, strict=True):
            refined = np.exp(-np.logaddexp(0, -against_rest(own)))
            yield codes[reach:-reach], np.concatenate([refined, probabilities[reach:-reach, :2]], axis=1).T
