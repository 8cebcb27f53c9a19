"""The noise floor of tissue labels: each tissue's samples are dealt into two halves, which are labelled apart."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from metasplice.labeler import ACTIVE, INACTIVE

#: Of the pairs of halves that both label a site: how many are of one tissue or of two, and how many of them differ.
AGREEMENT = np.dtype([(name, "<u4") for name in ("within", "within_differ", "between", "between_differ")])


def halves(samples: Mapping[str, str], tissues: Sequence[str]) -> tuple[list[str], tuple[list[str], list[str]]]:
    """Those of `tissues` that have two samples or more, and the samples of each half."""
    members = {tissue: sorted(name for name, its in samples.items() if its == tissue) for tissue in tissues}
    replicated = [tissue for tissue in tissues if len(members[tissue]) > 1]
    first, second = ([name for tissue in replicated for name in members[tissue][half::2]] for half in (0, 1))
    return replicated, (first, second)


def agreement(first: NDArray[np.int8], second: NDArray[np.int8]) -> NDArray[np.void]:
    """An `AGREEMENT` record for each site, from the two halves' states [sites, tissues]."""
    counts = np.zeros(len(first), AGREEMENT)
    for state in (ACTIVE, INACTIVE):
        for other in (ACTIVE, INACTIVE):
            ours, theirs = first == state, second == other
            within = (ours & theirs).sum(axis=1, dtype=np.uint32)
            between = ours.sum(axis=1, dtype=np.uint32) * theirs.sum(axis=1, dtype=np.uint32) - within
            for name, pairs in (("within", within), ("between", between)):
                counts[name] += pairs
                if state != other:
                    counts[f"{name}_differ"] += pairs
    return counts
