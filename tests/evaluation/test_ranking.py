import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from metasplice.evaluation import Truth, average_precision, tally
from metasplice.evaluation.histogram import histogram
from metasplice.evaluation.ranking import Samples, rankings
from metasplice.features.loci import Locus
from tests.evaluation.toy import Toy, site_table

PROTOCOL_TIERS = {
    "canonical": (0,),
    "curated-alt": (1, 3),
    "comprehensive-alt": (1, 2),
    "tier1": (1,),
    "tier2": (2,),
    "curated-only": (3,),
    "curated": (0, 1, 3),
    "comprehensive": (0, 1, 2),
}


def saturate(scores):
    """Through a float32 probability, which leaves few distinct values near 1, and infinity."""
    probability = (1 / (1 + np.exp(-(scores.astype(float) + 18)))).astype(np.float32)
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(-probability)


SHAPES = {
    "continuous": lambda scores: scores,
    "half precision": lambda scores: scores.astype(np.float16).astype(np.float32),
    "few values": np.round,
    "mostly one value": lambda scores: np.maximum(scores, -3),
    "two values": lambda scores: (scores > -4).astype(np.float32),
    "constant": np.zeros_like,
    "narrow": lambda scores: 15 + scores / 1e4,
    "saturated": saturate,
}


@pytest.mark.parametrize("shape", SHAPES)
@given(
    seed=st.integers(0, 1000),
    loci=st.integers(1, 3),
    sites=st.sampled_from([3, 40, 1500]),
    lift=st.floats(0, 8),
    protocol=st.sampled_from(list(PROTOCOL_TIERS)),
)
@settings(max_examples=15)
def test_ap_agrees_with_scikit_learn(shape, seed, loci, sites, lift, protocol):
    toy = Toy(seed, loci, 4000, sites)
    scores = SHAPES[shape](toy.scores(lift + 2, lift, lift / 2, lift))
    found = {r.site_type: r.average_precision()[0] for r in rankings(Samples.observed(toy.tally(scores)), protocol)}
    expected = {}
    for site_type in (0, 1):
        labels, values, _ = toy.labelled(np.clip(scores, -99, 99), PROTOCOL_TIERS[protocol], site_type)
        if labels.any():
            expected[site_type] = average_precision_score(labels, values)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_histogram_is_small_and_counts_to_one_part_in_256(shape):
    scores = np.sort(SHAPES[shape](np.random.default_rng(0).normal(-6, 1.5, 200_000).astype(np.float32)))
    bins = histogram(scores)
    assert len(bins) < 2000
    thresholds = np.unique(scores)
    exact = len(scores) - np.searchsorted(scores, thresholds)
    counted = np.r_[np.cumsum(bins["count"][::-1])[::-1], 0][np.searchsorted(bins["score"], thresholds)]
    assert (np.abs(counted - exact) <= exact / 256 + 0.5).all()


def test_resamples_agree_with_scikit_learn_under_the_same_weights():
    toy = Toy()
    scores = np.round(toy.scores(8, 5, 3), 1)
    weights = toy.random.integers(0, 4, (3, len(toy.loci))).astype(float)
    samples = Samples.observed(toy.tally(scores))
    # A tally orders its loci by strand first.
    resampled = samples.resampled(weights[:, [toy.loci.index(locus) for locus in samples.tally.loci]])
    for ranking in rankings(resampled, "comprehensive-alt"):
        labels, values, loci = toy.labelled(scores, (1, 2), ranking.site_type)
        expected = [average_precision_score(labels, values, sample_weight=row[loci]) for row in weights]
        assert ranking.average_precision() == pytest.approx(expected, abs=1e-3)


def donors_scored(scores, sites, strand="+", n_at=()):
    """A tally of chr1:101-110. `scores` are by offset, and `sites` are (position, tier)."""
    locus = Locus("chr1", 100, 110, strand)
    truth = Truth(site_table([("1", position, strand, "donor", tier, 5) for position, tier in sites]), [locus])
    bases, log_odds = np.zeros(10, np.uint8), np.zeros((10, 2), np.float32)
    bases[list(n_at)] = 4
    log_odds[list(scores), 0] = list(scores.values())
    return tally(truth, [(locus, bases, log_odds)])


@pytest.mark.parametrize(("tier", "expected"), [(0, 1), (3, 1), (None, 0.5)])
def test_other_annotated_sites_are_masked_but_unannotated_ones_are_negatives(tier, expected):
    assert average_precision(donors_scored({2: 1, 5: 9}, [(103, 2), (106, tier)]), "comprehensive-alt") == expected


def test_n_positions_are_neither_negatives_nor_positives():
    found = donors_scored({2: 1, 5: 9, 7: -9, 8: np.nan}, [(103, 0), (108, 0)], n_at=(5, 7, 8))
    assert average_precision(found, "canonical") == 1
    assert found.positions.tolist() == [7]


@pytest.mark.parametrize(("strand", "position", "offset"), [("+", 101, 0), ("+", 110, 9), ("-", 110, 0), ("-", 103, 7)])
def test_sites_are_found_in_the_direction_of_transcription(strand, position, offset):
    outside = [(100, 0), (111, 0)]
    assert average_precision(donors_scored({offset: 1}, [(position, 0), *outside], strand), "canonical") == 1


def test_ap_is_nan_without_positives_and_a_misspelt_protocol_is_refused():
    found = donors_scored({}, [(103, 0)])
    assert np.isnan(average_precision(found, "tier2"))
    with pytest.raises(ValueError, match="unknown protocol 'alt'"):
        average_precision(found, "alt")


@pytest.mark.parametrize(
    ("scores", "expected"),
    [({0: 3, 1: 2}, 1), ({0: 3, 5: 2, 1: 1}, 0.5), ({5: 3, 6: 2, 0: 1}, 0), ({0: 3, 1: 2, 5: 2}, 0.75), ({}, 0.2)],
)
def test_top_k_shares_out_a_tie_at_its_edge(scores, expected):
    (ranking,) = rankings(Samples.observed(donors_scored(scores, [(101, 0), (102, 0)])), "canonical")
    assert ranking.top_k()[0] == pytest.approx(expected)
