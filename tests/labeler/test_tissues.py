from fractions import Fraction
from math import comb

import pytest

from metasplice.labeler import (
    ACTIVE,
    INACTIVE,
    UNDECIDED,
    SiteIndex,
    TissueRules,
    build_site_table,
    tissue_states,
)
from tests.labeler import naive


def states(counts, folder, rules=None):
    """The state of a donor for each pair of its own and its competitor's reads."""
    reads = {}
    for number, (own, competing) in enumerate(counts):
        reads["1", 100 * number + 20, 100 * number + 50, "+"] = [own, 1]
        reads["1", 100 * number + 10, 100 * number + 50, "+"] = [competing, 1]
    site = naive.frame([("1", 20, "+", "donor")])
    table = build_site_table({"canonical": site, "curated": site}, naive.as_junctions(reads, folder))
    return tissue_states(table, "tissue0", rules)[1::3].tolist()


def test_states_change_at_the_stated_thresholds(scratch):
    expected = {(3, 57): ACTIVE, (3, 58): UNDECIDED, (2, 8): UNDECIDED, (9, 0): UNDECIDED, (0, 58): UNDECIDED}
    expected |= {(0, 59): INACTIVE, (49_000, 951_000): INACTIVE, (49_900, 950_100): UNDECIDED}
    assert states(expected, scratch) == list(expected.values())
    assert states([(2, 8), (0, 45)], scratch, TissueRules(reads=2, confidence=0.9)) == [ACTIVE, INACTIVE]


def test_inactive_follows_the_exact_binomial_bound(scratch):
    counts = [(own, total - own) for own in range(12) for total in range(20 * own + 1, 400, 7)]
    share = Fraction(1, 20)
    tails = [sum(comb(a + b, k) * share**k * (1 - share) ** (a + b - k) for k in range(a + 1)) for a, b in counts]
    assert states(counts, scratch) == [INACTIVE if tail < Fraction(1, 20) else UNDECIDED for tail in tails]


def test_a_tissues_index_labels_active_sites_and_ignores_undecided_ones(table):
    labels, weights = SiteIndex(table, weighting="uniform", tissue="tissue1").window("1", 0, 1000, "+")
    found = {position: (labels[position - 1], weights[position - 1]) for position in (100, 110, 120, 130, 140, 900)}
    assert found == {100: (0, 1), 110: (2, 1), 120: (0, 1), 130: (2, 0), 140: (2, 1), 900: (2, 0)}


def test_rules_that_contradict_each_other_are_refused():
    with pytest.raises(ValueError, match="inactive_psi_percent <= psi_percent"):
        TissueRules(inactive_psi_percent=10)
