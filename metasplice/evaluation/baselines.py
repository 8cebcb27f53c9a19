"""The scorers that every model is shown beside. The two rules give ranks, not probabilities."""

import numpy as np
from numpy.typing import NDArray

from metasplice.evaluation.truth import Truth
from metasplice.features.loci import Locus
from metasplice.inputs.motifs import gt_ag

BASE = "base"
JUNCTION_LOOKUP = "junction-lookup"
GT_AG = "gt-ag"
RULES = (JUNCTION_LOOKUP, GT_AG)
BASELINES = (BASE, *RULES)

GT_AG_FLANK = 2


def junction_lookup_scores(truth: Truth, locus: Locus) -> NDArray[np.float32]:
    """[L, 2]: log(1 + reads) of the junctions that use each position as a donor, and as an acceptor."""
    sites = truth.sites(locus)
    scores = np.zeros((locus.length, 2), np.float32)
    scores[sites["offset"], sites["site_type"]] = np.log1p(sites["reads"])
    return scores


def gt_ag_scores(flanked_bases: NDArray[np.uint8]) -> NDArray[np.float32]:
    """[L, 2] from [L + 4] bases: 1 for a donor where GT follows, 1 for an acceptor where AG precedes, else 0."""
    return gt_ag(flanked_bases).astype(np.float32)
