"""A tally for each tissue of a conditioned model, and any tally as one tissue's labels see it."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.evaluation.histogram import BIN
from metasplice.evaluation.tallies import LocusTally, Scored, Tally, tally
from metasplice.evaluation.truth import Truth
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.labeler import ACTIVE, INACTIVE

#: Log-odds below this (6 in a million) are one tie, which keeps dozens of tissues' tallies small.
_FLOOR = np.float32(-12)


def tissue_file(scorer: str, number: int) -> Path:
    """Where a scorer's tally of one tissue lies in its folder. Tissues go by number, since a name may hold anything."""
    return Path("tissues") / f"{scorer}.{number}.npz"


def tissue_part(truth: Truth, scored: Scored) -> LocusTally:
    """One locus in one tissue, with only what the tissue metrics read."""
    locus, bases, log_odds = scored
    (part,) = tally(truth, [(locus, bases, np.maximum(log_odds, _FLOOR))]).parts
    return LocusTally(locus, part.positions, part.sites, part.negatives)


def site_keys(tally: Tally) -> pl.DataFrame:
    """chrom, position, strand and splice_type of each of `tally.sites`, as the site table gives them."""
    loci = pl.DataFrame({"chrom": [contig_key(each.chrom) for each in tally.loci]}).with_columns(
        strand=pl.Series([each.strand for each in tally.loci])
    )
    return loci[tally.site_loci].with_columns(
        position=np.concatenate([part.locus.positions0(part.sites["offset"]) + 1 for part in tally.parts]),
        splice_type=pl.Series(SITE_TYPES).gather(tally.sites["site_type"]),
    )


def in_tissue(tally: Tally, states: NDArray[np.int8]) -> Tally:
    """Of `tally.sites`, the active ones stay, the inactive ones join the negatives, and the undecided are masked."""
    ends = np.cumsum([len(part.sites) for part in tally.parts])
    parts = []
    for part, own in zip(tally.parts, np.split(states, ends[:-1]), strict=True):
        negatives = list(part.negatives)
        inactive = part.sites[own == INACTIVE]
        for site_type in np.unique(inactive["site_type"]):
            scores = inactive["score"][inactive["site_type"] == site_type]
            bins = np.ones(len(scores) + len(negatives[site_type]), BIN)
            bins["score"][: len(scores)], bins[len(scores) :] = scores, negatives[site_type]
            negatives[site_type] = bins[bins["score"].argsort(kind="stable")]
        parts.append(LocusTally(part.locus, part.positions, part.sites[own == ACTIVE], (negatives[0], negatives[1])))
    return Tally(parts)
