"""Do richer labels help? The rule compares a model trained on every tier with one trained on canonical sites."""

from typing import Literal, NamedTuple

from metasplice.evaluation.estimates import Estimate

RICH_MODEL, CANONICAL_MODEL = "m2c", "m1-s"
RATE = 100

_NEEDED_GAIN = 0.05
_ALLOWED_FALL = 0.002
# Recalls are ratios of counts, so a gain of exactly 5 points does occur, and rounding must not decide it.
_ROUNDING = 1e-9


class Verdict(NamedTuple):
    outcome: Literal["yes", "no", "inconclusive"]
    reason: str

    def __str__(self) -> str:
        return f"{self.outcome}: {self.reason}"


def decide(recall_gain: Estimate | None, canonical_ap_change: Estimate | None, canonical_name: str) -> Verdict:
    """Judge m2c minus m1-s, in Tier 2 recall and in canonical AP. None stands for a protocol with no sites.

    "No" needs an interval that rules out "yes". A miss that could be chance is "inconclusive".
    """
    if recall_gain is None or canonical_ap_change is None:
        missing = "Tier 2" if recall_gain is None else canonical_name
        return Verdict("inconclusive", f"The evaluated loci hold no {missing} sites, so the rule cannot be applied.")
    gain, change = recall_gain.values[0], canonical_ap_change.values[0]
    (low, high), (_, change_high) = recall_gain.interval(), canonical_ap_change.interval()
    if low is None or high is None or change_high is None:
        return Verdict("inconclusive", "There are too few loci for an interval, so the rule cannot be applied.")
    finding = (
        f"At {RATE} false positives per Mb, {RICH_MODEL}'s Tier 2 recall is {abs(gain) * 100:.1f} points "
        f"{'below' if gain < 0 else 'above'} {CANONICAL_MODEL}'s (95% interval {low * 100:+.1f} to {high * 100:+.1f}), "
        f"and its {canonical_name} AP differs by {change:+.4f}."
    )
    needed = f"{_NEEDED_GAIN * 100:.0f} points"
    fall = f"{canonical_name} AP falls by more than the {_ALLOWED_FALL} allowed"
    if change_high < -_ALLOWED_FALL:
        return Verdict("no", f"{finding} {fall}.")
    if high <= _NEEDED_GAIN + _ROUNDING:
        return Verdict("no", f"{finding} The interval rules out the gain of more than {needed} that is needed.")
    if gain <= _NEEDED_GAIN + _ROUNDING:
        return Verdict("inconclusive", f"{finding} The gain is not over {needed}, but the interval allows that it is.")
    if low <= 0:
        return Verdict("inconclusive", f"{finding} The gain is over {needed}, but its interval includes 0.")
    if change < -_ALLOWED_FALL:
        return Verdict("inconclusive", f"{finding} {fall}, though that could be chance.")
    return Verdict(
        "yes",
        f"{finding} The gain is over {needed}, its interval excludes 0, "
        f"and {canonical_name} AP falls by no more than {_ALLOWED_FALL}.",
    )
