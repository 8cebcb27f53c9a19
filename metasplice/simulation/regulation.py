"""Factors acting on alternative sites through the words that they bind nearby.

Words are planted first. An isoform's abundance then follows from the finished sequence alone, so a word that arose by
chance, or was planted for a neighbouring site, acts like any other.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metasplice.inputs.genome import encode
from metasplice.simulation.factors import Factors
from metasplice.simulation.files import write_rows
from metasplice.simulation.genes import Contig, Gene, Isoform, Site
from metasplice.simulation.motifs import footprint
from metasplice.simulation.sequence import paint, read

# Each factor's word, after those of RBFOX, QKI, PTBP, MBNL, hnRNP L and ESRP, with the letters allowed at each base.
WORDS = ("T G C A T G", "A C T A A CT", "CT T C T C T", "CT G C T G C", "AC C A C A C", "GT G G T G G")
# As with SR proteins and hnRNPs, a factor that helps a site from the exon hinders it from the intron, or the reverse.
_SIGN_IN_EXON = np.array([1, -1, -1, 1, -1, 1])
_REACH = 65  # bases from the site, to a word's far end

_REGULATED_SHARE = 0.8  # of the real isoforms with sites of their own
_SECOND_FACTOR_CHANCE = 0.3
_COPIES = 2, 4
_LOG_CHANGE_PER_COPY = 0.6  # of abundance, per standard deviation of the factor's level
_UNEXPLAINED_LOG_CHANGE = 0.3
_ABUNDANCE_SPREAD = 0.8
_MEDIAN_ABUNDANCE = {"1": 0.14, "2": 0.05, "curated_only": 0.05, "none": 0.02}

_LETTERS = [word.split() for word in WORDS]
_LENGTH = len(_LETTERS[0])
_PATTERNS = [re.compile(b"".join(b"[%s]" % encode(each).tobytes() for each in word)) for word in _LETTERS]


def regulate(rng: np.random.Generator, contig: Contig, codes: NDArray[np.uint8], factors: Factors) -> Contig:
    """Plant words in `codes`, and return the contig with the abundances that follow from them."""
    taken = np.zeros(contig.length, bool)
    for gene in contig.genes:
        for isoform in gene.isoforms:
            for site in isoform.own_sites:
                taken[gene.locus.positions0(footprint(site))] = True
    for gene in contig.genes:
        for isoform in filter(_is_alternative, gene.isoforms):
            if rng.random() < _REGULATED_SHARE:
                for factor in rng.choice(len(WORDS), 1 + (rng.random() < _SECOND_FACTOR_CHANCE), replace=False):
                    in_exon = bool(rng.random() < 0.5)
                    for site in isoform.own_sites:
                        _plant(rng, codes, taken, gene, _side(site, in_exon), _LETTERS[factor])

    def regulated(gene: Gene, isoform: Isoform) -> Isoform:
        if not _is_alternative(isoform):
            # A skipped exon brings no site for a word to stand beside, so it is as common in one tissue as in another.
            return replace(isoform, abundance=np.full_like(isoform.abundance, np.median(isoform.abundance)))
        usual = _MEDIAN_ABUNDANCE[isoform.tier] * rng.lognormal(0, _ABUNDANCE_SPREAD)
        change = log_change(codes, gene, isoform, factors)
        odds = usual * rng.lognormal(change, _UNEXPLAINED_LOG_CHANGE)
        # A gene's isoforms share its transcripts, so without a ceiling one event would silence all the others.
        return replace(isoform, abundance=odds / (1 + odds))

    genes = (replace(gene, isoforms=tuple(regulated(gene, each) for each in gene.isoforms)) for gene in contig.genes)
    return replace(contig, genes=tuple(genes))


def log_change(codes: NDArray[np.uint8], gene: Gene, isoform: Isoform, factors: Factors) -> NDArray[np.float64]:
    """[tissues]: what the factors add to the log of an isoform's abundance, as the mean over its own sites."""
    copies = np.zeros(len(WORDS))
    for site in isoform.own_sites:
        for in_exon, sign in ((True, 1), (False, -1)):
            bases = read(codes, gene, _side(site, in_exon)).tobytes()
            copies += [sign * min(len(pattern.findall(bases)), _COPIES[1]) for pattern in _PATTERNS]
    return _LOG_CHANGE_PER_COPY * (_SIGN_IN_EXON * copies / len(isoform.own_sites)) @ factors.levels[: len(WORDS)]


def write_regulation(
    path: Path, contigs: list[Contig], sequences: dict[str, NDArray[np.uint8]], factors: Factors
) -> None:
    """`log_change` at each real alternative site: what a model could learn at best. Positions are 1-based."""
    rows = []
    for contig in contigs:
        for gene in contig.genes:
            for isoform in filter(_is_alternative, gene.isoforms):
                change = log_change(sequences[contig.name], gene, isoform, factors).round(3) + 0.0
                for offset, splice_type in isoform.own_sites:
                    _, position = gene.span((offset, offset + 1))
                    rows.append((contig.name, position, gene.locus.strand, splice_type, *change.tolist()))
    write_rows(path, [("chrom", "position", "strand", "splice_type", *factors.tissues), *sorted(rows)])


def _is_alternative(isoform: Isoform) -> bool:
    return isoform.real and isoform.tier != "0" and bool(isoform.own_sites)


def _side(site: Site, in_exon: bool) -> tuple[int, int]:
    """The offsets within reach of a site, on its exon's side or its intron's."""
    upstream = in_exon == (site.splice_type == "donor")
    return (site.offset - _REACH, site.offset) if upstream else (site.offset + 1, site.offset + 1 + _REACH)


def _plant(
    rng: np.random.Generator,
    codes: NDArray[np.uint8],
    taken: NDArray[np.bool_],
    gene: Gene,
    side: tuple[int, int],
    word: list[str],
) -> None:
    """Write a few copies of a word, as far as there is room clear of sites' motifs and of other words."""
    copies = rng.integers(_COPIES[0], _COPIES[1] + 1)
    for start in rng.permutation(np.arange(side[0], side[1] - _LENGTH + 1)).tolist():
        span = slice(*gene.span((start, start + _LENGTH)))
        if copies and not taken[span].any():
            paint(codes, gene, start, encode("".join(letters[rng.integers(len(letters))] for letters in word)))
            taken[span], copies = True, copies - 1
