"""Drawing genes, their isoforms and their expression, and placing them along a contig."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.features.loci import Locus
from metasplice.simulation.genes import Contig, Gene, Interval, Isoform, Site, introns_between, sites_of
from metasplice.simulation.motifs import footprint
from metasplice.simulation.settings import SimulationSettings


class _Kind(NamedTuple):
    tier: str
    real: bool
    cards: int  # how many of them in one deck
    median_abundance: float
    median_strength: float
    conserved_share: float


_KINDS = (
    _Kind("1", True, 7, 0.14, 0.8, 0.5),
    _Kind("2", True, 7, 0.035, 0.65, 0.2),
    _Kind("curated_only", True, 1, 0.05, 0.65, 0.3),
    _Kind("none", True, 4, 0.02, 0.65, 0.1),
    _Kind("1", False, 1, 0.0, 0.35, 0.0),
    _Kind("2", False, 4, 0.0, 0.35, 0.0),
)
_EVENT_SHARES = {"alt_donor": 0.27, "alt_acceptor": 0.29, "cassette_exon": 0.34, "skipped_exon": 0.1}
_CANONICAL_STRENGTH = 1.5
_SHORTEST_EXON = 40
_SHORTEST_INTRON = 70
_GAP_LENGTH = 600
_CONTIG_MARGIN = 500

# Rare arrangements come in turn rather than by chance, so that even a short contig has each of them.
_CYCLE = 12
_ANTISENSE_TURN, _SINGLE_EXON_TURN, _SAME_STRAND_TURN, _SILENT_TURN = 2, 4, 7, 9


def draw_contig(rng: np.random.Generator, name: str, gene_count: int, settings: SimulationSettings) -> Contig:
    return _Layout(rng, name, settings).fill(gene_count)


class _Layout:
    """A contig being filled from left to right. No two sites' motifs share a base, even where genes overlap."""

    def __init__(self, rng: np.random.Generator, name: str, settings: SimulationSettings) -> None:
        self.rng, self.name, self.settings = rng, name, settings
        self.genes: list[Gene] = []
        self.end0 = _CONTIG_MARGIN + _GAP_LENGTH
        self.taken: set[int] = set()
        self.kinds = self._deal_kinds()

    def fill(self, gene_count: int) -> Contig:
        while len(self.genes) < gene_count:
            turn = len(self.genes) % _CYCLE
            exons = self._draw_exons(1 if turn == _SINGLE_EXON_TURN else 3 + self.rng.poisson(4))
            locus = self._draw_locus(turn, length=exons[-1][1])
            sites = sites_of(introns_between(exons))
            if self._claim(locus, sites):
                gene_id = f"SIM{self.name.removeprefix('chr')}G{len(self.genes) + 1:03}"
                expression = self._draw_expression() * (turn != _SILENT_TURN)
                self.genes.append(Gene(gene_id, locus, self._draw_isoforms(locus, exons, sites), expression))
                self.end0 = max(self.end0, locus.end0)
        gap = _CONTIG_MARGIN, _CONTIG_MARGIN + _GAP_LENGTH
        return Contig(self.name, self.end0 + _CONTIG_MARGIN, tuple(self.genes), gap)

    def _deal_kinds(self) -> Iterator[_Kind]:
        """Shuffled decks, after one card of each kind, so that even a short contig has every tier."""
        yield from (_KINDS[index] for index in self.rng.permutation(len(_KINDS)))
        deck = [kind for kind in _KINDS for _ in range(kind.cards)]
        while True:
            yield from (deck[index] for index in self.rng.permutation(len(deck)))

    def _around(self, median: float, spread: float) -> float:
        return median * self.rng.lognormal(0, spread)

    def _draw_exon_length(self, median: int) -> int:
        return max(_SHORTEST_EXON, round(self._around(median, 0.4)))

    def _draw_exons(self, count: int) -> tuple[Interval, ...]:
        exons, start = [], 0
        for index in range(count):
            end = start + self._draw_exon_length(450 if index == count - 1 else 125)
            exons.append((start, end))
            start = end + max(_SHORTEST_INTRON, round(self._around(self.settings.median_intron_length, 0.7)))
        return tuple(exons)

    def _draw_locus(self, turn: int, length: int) -> Locus:
        # Where two genes share a strand, their expression decides each other's usage, and factors have no say.
        if turn == _ANTISENSE_TURN or (turn == _SAME_STRAND_TURN and not self.settings.regulated):
            neighbour = self.genes[-1].locus
            start0 = neighbour.end0 - round(neighbour.length * self.rng.uniform(0.1, 0.6))
            on_plus = (neighbour.strand == "+") == (turn == _SAME_STRAND_TURN)
        else:
            start0 = self.end0 + int(self.rng.integers(200, 1000))
            on_plus = self.rng.random() < 0.5
        return Locus(self.name, start0, start0 + length, "+" if on_plus else "-")

    def _claim(self, locus: Locus, sites: Iterable[Site]) -> bool:
        """Reserve the bases under these sites' motifs, if all of them are free."""
        wanted = {position for site in sites for position in locus.positions0(footprint(site)).tolist()}
        free = self.taken.isdisjoint(wanted)
        if free:
            self.taken |= wanted
        return free

    def _by_tissue(self, median: float, spread: float, off_share: float) -> NDArray[np.float64]:
        tissues = len(self.settings.tissues)
        return median * self.rng.lognormal(0, spread, tissues) * (self.rng.random(tissues) >= off_share)

    def _draw_expression(self) -> NDArray[np.float64]:
        return self._by_tissue(self._around(1, 1.3), spread=0.7, off_share=0.2)

    def _draw_isoforms(self, locus: Locus, exons: tuple[Interval, ...], sites: list[Site]) -> tuple[Isoform, ...]:
        everywhere = np.ones(len(self.settings.tissues))
        conservation = self.rng.beta(4, 2)
        isoforms = [Isoform("canonical", exons, tuple(sites), "0", True, _CANONICAL_STRENGTH, conservation, everywhere)]
        for _ in range(self.rng.poisson(self.settings.isoforms_per_intron * (len(exons) - 1))):
            event = str(self.rng.choice(list(_EVENT_SHARES), p=list(_EVENT_SHARES.values())))
            changed = self._apply(event, exons)
            own_sites = tuple(site for site in sites_of(introns_between(changed)) if site not in sites)
            is_new = all(changed != isoform.exons for isoform in isoforms)
            if is_new and _is_spliceable(changed) and self._claim(locus, own_sites):
                isoforms.append(self._draw_alternative(event, changed, own_sites, conservation))
        return tuple(isoforms)

    def _apply(self, event: str, exons: tuple[Interval, ...]) -> tuple[Interval, ...]:
        """The exons after an event at a random intron. The result may be impossible."""
        changed = list(exons)
        index = int(self.rng.integers(len(exons) - 1))
        before, after = exons[index : index + 2]
        shift = round(self._around(45, 0.7)) * int(self.rng.choice([-1, 1]))
        if event == "alt_donor":
            changed[index] = before[0], before[1] + shift
        elif event == "alt_acceptor":
            changed[index + 1] = after[0] + shift, after[1]
        elif event == "cassette_exon":
            start = int(self.rng.integers(before[1], after[0]))
            changed.insert(index + 1, (start, start + self._draw_exon_length(90)))
        else:
            del changed[max(index, 1)]
        return tuple(changed)

    def _draw_alternative(
        self, event: str, exons: tuple[Interval, ...], own_sites: tuple[Site, ...], gene_conservation: float
    ) -> Isoform:
        # A skipped exon brings no site, and so must not use up a rare tier's card.
        kind = next(self.kinds) if own_sites else _KINDS[self.rng.integers(len(_KINDS))]
        vigour = self._around(1, 0.35)  # stronger motifs are used more
        conserved = self.rng.random() < kind.conserved_share
        return Isoform(
            event,
            exons,
            own_sites,
            kind.tier,
            kind.real,
            strength=kind.median_strength * vigour,
            conservation=gene_conservation * self.rng.uniform(0.4, 1) * conserved,
            abundance=self._by_tissue(self._around(kind.median_abundance * vigour**2, 1.3), spread=1, off_share=0.3),
        )


def _is_spliceable(exons: tuple[Interval, ...]) -> bool:
    return all(end - start >= _SHORTEST_EXON for start, end in exons) and all(
        end - start >= _SHORTEST_INTRON for start, end in introns_between(exons)
    )
