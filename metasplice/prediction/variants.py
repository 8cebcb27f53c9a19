"""Delta scores: how much an allele raises or lowers the chance of a donor or an acceptor nearby."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.features.store import Features, as_stored
from metasplice.labeler import ACCEPTOR, DONOR
from metasplice.networks.edits import Edit, Scores
from metasplice.networks.scoring import as_probabilities
from metasplice.prediction.alleles import Skip, Variant, as_change
from metasplice.prediction.cases import Case, Genes
from metasplice.prediction.sites import Predictor
from metasplice.progress import Advance

#: No base model sees further.
LONGEST_DISTANCE = 5000
DECIMALS = 4
#: Of changes this close, the leftmost counts, so that rounding errors do not choose the place.
_TIE = 2e-6

#: Cases are scored in rounds of about this many bases, counting each one's window and `_OVERHEAD`.
_ROUND, _OVERHEAD = 2_000_000, 4000
#: Neighbours share one pass over the REF allele, up to this many cases and this many bases.
_CLUSTER_CASES, _CLUSTER_BASES = 128, 30_000

#: The REF and the ALT allele's scores.
Pair = tuple[Scores, Scores]


class Delta(NamedTuple):
    """The largest change of one kind, `offset` bases from the variant's position, with both alleles' scores there."""

    score: float
    offset: int
    ref: float
    alt: float


class Effect(NamedTuple):
    """What one allele does in one gene."""

    symbol: str
    acceptor_gain: Delta
    acceptor_loss: Delta
    donor_gain: Delta
    donor_loss: Delta

    @property
    def deltas(self) -> tuple[Delta, ...]:
        return self[1:]

    @property
    def score(self) -> float:
        """The largest of the four, which is what filters use."""
        return max(delta.score for delta in self.deltas)


class VariantScorer:
    """Scores alleles in each gene of `annotation` that holds them, within `distance` bases.

    The annotation is by default the predictor's canonical one.
    `mask` leaves out gains at annotated sites and losses at others. `normalise` trims and left-aligns each allele.
    Scores are in float32 unless both the predictor and the scorer are `half`.
    """

    def __init__(
        self,
        predictor: Predictor,
        annotation: str | Path | None = None,
        distance: int = 50,
        mask: bool = False,
        normalise: bool = True,
        half: bool = False,
    ) -> None:
        if not 0 <= distance <= LONGEST_DISTANCE:
            raise ValueError(f"the distance is {distance:,}, and must be from 0 to {LONGEST_DISTANCE:,}")
        if annotation is None:
            if predictor.known is None:
                raise ValueError("give an annotation: each allele is scored in the genes that hold it")
            annotation = predictor.known.files["canonical"]
        if len(predictor.prefixes) > 1:
            raise ValueError("a VCF has room for one set of scores: choose one tissue")
        self.predictor, self.distance, self.mask, self.normalise = predictor, distance, mask, normalise
        self.half = half
        self.genes = Genes(Path(annotation), predictor.genome)
        #: Base scores that the trained model needs on each side of a window.
        self.reach = predictor.checkpoint.model.base_reach if predictor.checkpoint else 0

    def score(self, variants: Iterable[Variant], advance: Advance = lambda share: None) -> list[list[Effect] | Skip]:
        """For each variant, its effect in each gene or why it has none. `advance` gets each share of the work done."""
        variants = [Variant(*variant) for variant in variants]
        placed = [self.cases(variant) for variant in variants]
        waiting = [(case, index) for index, cases in enumerate(placed) if isinstance(cases, list) for case in cases]
        waiting.sort(key=lambda item: (item[0].gene, item[0].change.start0))
        effects: list[list[Effect]] = [[] for _ in variants]
        step = _ROUND // (2 * (self.distance + self.reach) + _OVERHEAD)
        for batch in batched(waiting, step, strict=False):
            cases, indices = zip(*batch, strict=True)
            scores = self.final_scores(cases, self.base_scores(cases, self.reach))
            for case, index, (ref, alt) in zip(cases, indices, scores, strict=True):
                effects[index].append(self.effect(case, variants[index].position, ref, alt))
            advance(len(cases) / len(waiting))
        return [cases if isinstance(cases, Skip) else own for cases, own in zip(placed, effects, strict=True)]

    def cases(self, variant: Variant) -> list[Case] | Skip:
        change = as_change(variant, self.predictor.genome, self.normalise)
        if isinstance(change, Skip):
            return change
        if not (genes := self.genes.around(change)):
            return Skip.no_gene
        return [Case(gene, change) for gene in genes]

    def base_scores(self, cases: Sequence[Case], reach: int) -> list[Pair]:
        """The base model's REF and ALT probabilities over each case's window, widened by `reach`."""
        base = self.predictor.base

        def sequences() -> Iterator[tuple[NDArray[np.uint8], list[Edit]]]:
            windows = [case.window(self.distance).widened(reach) for case in cases]
            for span, members in _clusters(cases, windows, base.context):
                span = span.widened(base.context // 2)
                codes = cases[members[0]].gene.bases(self.predictor.genome, span)
                yield codes, [cases[index].edit(span, windows[index]) for index in members]

        return base.score_edits(sequences(), exact=not self.half)

    def final_scores(self, cases: Sequence[Case], base_scores: Sequence[Pair]) -> Iterator[Pair]:
        """From `base_scores` with the model's reach to both alleles' scores [L, 2] on the bases of each case's window.

        The channels describe the REF allele, so junction reads would keep up the score of a site that ALT destroys.
        A trained model's ALT score is therefore at most its REF score times the base model's ratio of ALT to REF.
        """
        windows = [case.window(self.distance) for case in cases]
        trained = self._trained_scores(cases, windows, base_scores) if self.predictor.logits else [None] * len(cases)
        for case, window, pair, own in zip(cases, windows, base_scores, trained, strict=True):
            ref, alt = (each[self.reach : len(each) - self.reach, :2] for each in pair)
            alt = case.realigned(window, alt)
            if own:
                ratio = alt / np.maximum(ref, 1e-30)
                ref, alt = own[0], np.minimum(case.realigned(window, own[1]), own[0] * ratio)
            yield ref, alt

    def _trained_scores(self, cases: Sequence[Case], windows: list[Locus], base_scores: Sequence[Pair]) -> list[Pair]:
        """The model runs over the REF allele once for each run of overlapping windows, and then over each ALT."""
        predictor, clusters = self.predictor, _clusters(cases, windows, 0)
        wide = [window.widened(self.reach) for window in windows]
        # These base scores are no use to a channel, as they have N outside the gene.
        predictor.channels.prepare([span.widened(self.reach) for span, _ in clusters], {})

        def features() -> Iterator[Features]:
            for span, members in clusters:
                around = span.widened(self.reach)
                probabilities = np.empty((around.length, 3), np.float32)
                for index in members:
                    probabilities[around.rows(wide[index])] = base_scores[index][0]
                codes = cases[members[0]].gene.bases(predictor.genome, around)
                yield (reference := predictor.features(around, codes, probabilities))
                for index in members:
                    rows = around.rows(wide[index]).start + cases[index].origins(wide[index])
                    codes, edit = reference.bases[rows], cases[index].edit(wide[index], wide[index])
                    codes[edit.start : edit.start + len(edit.bases)] = edit.bases
                    yield Features(codes, as_stored(base_scores[index][1]), reference.channels[rows])

        assert predictor.logits
        scores = iter([as_probabilities(logits.reshape(-1, 2)) for logits in predictor.logits(features())])
        pairs = []
        for span, members in clusters:
            ref = next(scores)
            pairs += [(ref[span.rows(windows[index])], next(scores)) for index in members]
        return pairs

    def effect(self, case: Case, position: int, ref: Scores, alt: Scores) -> Effect:
        """From a case's `final_scores`, with offsets counted from the 1-based `position`."""
        window = case.window(self.distance)
        gains, losses = alt - ref, ref - alt
        if self.mask:
            annotated = self.genes.annotated(window)
            gains, losses = np.where(annotated, 0, gains), np.where(annotated, losses, 0)
        offsets = window.positions0(np.arange(window.length)) + 1 - position

        def largest(changes: Scores, site_type: int) -> Delta:
            score = float(changes[:, site_type].max())
            tied = np.flatnonzero(changes[:, site_type] >= score - _TIE)
            index = tied[offsets[tied].argmin()]
            if round(score, DECIMALS) <= 0:
                score, index = 0.0, window.offsets(np.array([case.change.start0]))[0]
            return Delta(score, int(offsets[index]), float(ref[index, site_type]), float(alt[index, site_type]))

        deltas = (largest(changes, site_type) for site_type in (ACCEPTOR, DONOR) for changes in (gains, losses))
        return Effect(case.gene.symbol, *deltas)


def _clusters(cases: Sequence[Case], windows: Sequence[Locus], context: int) -> list[tuple[Locus, list[int]]]:
    """Runs of cases in one gene whose windows are no further apart than the `context` that each would pay for."""
    clusters: list[tuple[Locus, list[int]]] = []
    for index, window in enumerate(windows):
        if clusters and cases[index].gene == cases[index - 1].gene:
            span, members = clusters[-1]
            joined = span._replace(start0=min(span.start0, window.start0), end0=max(span.end0, window.end0))
            longest = min(span.length + window.length + context, _CLUSTER_BASES)
            if joined.length <= longest and len(members) < _CLUSTER_CASES:
                clusters[-1] = joined, [*members, index]
                continue
        clusters.append((window, [index]))
    return clusters
