import numpy as np
import pytest

from metasplice.labeler import (
    WEIGHTINGS,
    JunctionWeighting,
    LatentWeighting,
    ProbabilisticWeighting,
    SiteIndex,
    TierWeighting,
    build_site_table,
    compute_position_weight,
    soft_targets,
)
from metasplice.labeler.label_model import ABSTAIN, LabelModel
from tests.labeler import naive

# By donor: 100 is Tier 0; 110, 115 and 900 are Tier 1; 120, 125, 127 and 910 are Tier 2; 130 is curated-only.
# Of three tissues, 110 is at 25% in one, 120 at 20% and 50% in two, 125 at 6% and 130 at 4% in one.
# 115 and 127 are measured as unused, and 900 and 910 are not measured.
DONORS = [100, 110, 115, 120, 125, 127, 130, 900, 910]
THIRD = 0.25 / 3
EXPECTED = {
    "uniform": [1] * 9,
    "tier": [1, 0.8, 0.8, 0.5, 0.5, 0.5, 0.8, 0.8, 0.5],
    "junction": [1, 0.515 + THIRD, 0.34, 0.51 + 2 * THIRD, 0.202 + THIRD, 0.16, 0.368 + THIRD, 0.8, 0.5],
    "strength": [1, 0.9, 0.6, 0.8, 0.5, 0.1, 0.9, 0.8, 0.5],
    "probabilistic": [1, 0.85, 0.85, 0.3, 0.3, 0.3, 0.85, 0.8, 0.5],
}


def weights(table, weighting):
    by_position = dict(zip(table.sites["position"], weighting(table).tolist(), strict=True))
    return [by_position[position] for position in DONORS]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_weighting_gives_the_weights_worked_out_by_hand(table, name):
    assert weights(table, WEIGHTINGS[name]()) == pytest.approx(EXPECTED[name])


def test_constants_are_settings(table):
    assert weights(table, TierWeighting(tier2=0.25))[3] == 0.25
    assert weights(table, JunctionWeighting(floor=0.25))[5] == 0.25
    assert weights(table, ProbabilisticWeighting(tissues=2))[3] == pytest.approx(0.85)


def test_tissue_counts_are_capped_at_the_number_of_tissues(scratch):
    site = naive.frame([("1", 5, "+", "donor")])
    annotations = {"canonical": site, "curated": site, "comprehensive": naive.frame([("1", 50, "+", "donor")])}
    table = build_site_table(annotations, naive.as_junctions({("1", 50, 90, "+"): [20]}, scratch))
    found = [WEIGHTINGS[name]()(table)[1] for name in ("strength", "probabilistic", "junction")]
    assert found == pytest.approx([0.8, 0.85, 0.76])


@pytest.mark.parametrize("name", WEIGHTINGS)
def test_every_weighting_works_without_junctions(name):
    sites = naive.frame([("1", 5, "+", "donor"), ("1", 9, "+", "donor")])
    found = WEIGHTINGS[name]()(build_site_table({"canonical": sites.head(1), "curated": sites}))
    assert found[0] == 1
    assert 0.5 < found[1] <= 1


@pytest.mark.parametrize(
    ("arguments", "expected"), [((2, 0, 0), 0.16), ((2, 25, 5), 0.46), ((0, 0, 0), 0.40), ((1, 100, 54), 0.94)]
)
def test_compute_position_weight_is_the_literal_formula(arguments, expected):
    assert compute_position_weight(*arguments) == pytest.approx(expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda: compute_position_weight(3, 0, 0),
        lambda: compute_position_weight(1, float("nan"), 0),
        lambda: TierWeighting(tier1=-1),
        lambda: JunctionWeighting(full_breadth=0),
        lambda: LatentWeighting(false_rate=0.9),
        lambda: soft_targets(np.zeros(1, np.int8), np.ones(1, np.float32), least=0.9),
    ],
)
def test_impossible_settings_are_refused(call):
    with pytest.raises(ValueError):
        call()


def test_the_label_model_recovers_the_sources_rates_from_listed_sites_alone():
    random = np.random.default_rng(0)
    truth = LabelModel(0.3, np.array([0.9, 0.7, 0.5, 0.8, 0.4]), np.array([0.02, 0.2, 0.05, 0.3, 0.4]))
    real = random.random(100_000) < truth.real_share
    votes = (random.random((len(real), 5)) < np.where(real[:, None], truth.sensitivity, truth.false_rate)).astype("i1")
    votes[random.random(len(real)) < 0.4, 3] = ABSTAIN
    listed = votes[(votes == 1).any(axis=1)]
    model = LabelModel(0.2, np.full(5, 0.6), np.full(5, 0.05)).fit(listed, prior_share=0.001)
    assert model.sensitivity == pytest.approx(truth.sensitivity, abs=0.02)
    assert model.false_rate == pytest.approx(truth.false_rate, abs=0.02)
    assert np.abs(model.posterior(listed) - truth.posterior(listed)).mean() < 0.01


def test_latent_weights_rise_with_each_source_that_agrees(table):
    found = dict(zip(DONORS, weights(table, LatentWeighting()), strict=True))
    assert found[100] == 1
    assert found[110] > found[900] > found[115]  # with reads, not measured, and measured as unused
    assert found[110] > found[120] > found[910] > found[127]


def test_soft_targets_keep_doubt_on_neither_unless_spread(table):
    labels, weight = SiteIndex(table, weighting="junction").windows(["1"], [0], 600, ["+"])
    targets = soft_targets(labels, weight)
    assert targets.sum(axis=-1) == pytest.approx(1)
    expected = [[0, 0, 1], [0.9, 0, 0.1], [0.648, 0, 0.352], [0, 0.9, 0.1]]
    assert targets[0, [0, 99, 126, 500]] == pytest.approx(np.array(expected), abs=1e-6)
    assert soft_targets(labels, weight, gain=0, spread=True)[0, 99] == pytest.approx([0.6, 0.2, 0.2])
