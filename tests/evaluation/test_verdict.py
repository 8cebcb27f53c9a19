import numpy as np
import pytest

from metasplice.evaluation import compute_metrics
from metasplice.evaluation.estimates import Estimate
from metasplice.evaluation.verdict import decide
from tests.evaluation.toy import NAMES, Toy, row


def estimate(value, spread):
    return Estimate(np.r_[value, np.repeat([value - spread, value + spread], 50)], 100)


@pytest.mark.parametrize(
    ("gain", "change", "outcome", "reason"),
    [
        ((0.10, 0.08), (-0.001, 0.005), "yes", "10.0 points above"),
        ((0.01, 0.02), (0, 0.001), "no", "rules out"),
        ((0.55 - 0.5, 0), (0, 0.001), "no", "rules out"),
        ((0.20, 0.05), (-0.01, 0.001), "no", "MANE AP falls by more"),
        ((0.10, 0.12), (0, 0.001), "inconclusive", "includes 0"),
        ((0.04, 0.03), (0, 0.001), "inconclusive", "not over 5 points"),
        ((0.20, 0.05), (-0.003, 0.004), "inconclusive", "could be chance"),
    ],
)
def test_the_rule(gain, change, outcome, reason):
    verdict = decide(estimate(*gain), estimate(*change), "MANE")
    assert verdict.outcome == outcome
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("settings", "tier2_lift", "expected"),
    [
        ({}, 9, "yes: "),
        ({}, 0, "no: "),
        ({"tiers": (0, 1)}, 9, "inconclusive: The evaluated loci hold no Tier 2 sites"),
        ({"loci": 1}, 9, "inconclusive: There are too few loci"),
    ],
)
def test_the_verdict_follows_from_the_scores(settings, tier2_lift, expected):
    toy = Toy(**settings)
    tallies = {"m1-s": toy.tally(toy.scores(20, 3, 3)), "m2c": toy.tally(toy.scores(20, 3, tier2_lift))}
    found = row(compute_metrics(tallies, NAMES, resamples=50), "m2c", "Tier-2", "verdict", "pooled")
    assert found["note"].startswith(expected)
    assert found["value"] == expected.startswith("yes")


def test_there_is_no_verdict_without_both_models():
    toy = Toy(loci=2)
    assert "verdict" not in compute_metrics({"m2c": toy.tally(toy.scores())}, NAMES, resamples=5)["metric"]
