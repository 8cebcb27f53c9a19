"""The sentences that open the page."""

from typing import NamedTuple

from metasplice.evaluation.baselines import BASE, JUNCTION_LOOKUP
from metasplice.evaluation.metrics import difference_metric
from metasplice.evaluation.protocols import ALT, TIER2
from metasplice.evaluation.verdict import RICH_MODEL
from metasplice.report.results import Results

_REFERENCES = {BASE: "the base model", JUNCTION_LOOKUP: "the junction lookup"}
_ADVICE = {
    "yes": (
        "Go",
        "A model trained on every annotated site finds clearly more of the least established sites (Tier 2) than one "
        "trained on canonical sites alone, and it does about as well on canonical sites.",
    ),
    "no": (
        "No-go",
        "Training on every annotated site, and not on canonical sites alone, either gains too little on the least "
        "established sites (Tier 2) or costs too much on canonical ones.",
    ),
    "inconclusive": (
        "Undecided",
        "These loci cannot tell whether training on every annotated site beats training on canonical sites alone.",
    ),
}


class StatedVerdict(NamedTuple):
    outcome: str
    advice: str
    meaning: str
    reason: str


def headline(results: Results) -> str | None:
    """The best trained model against the base model, the lookup and other tools, in words."""
    best = results.best
    score = results.get(best, ALT, "ap") if best else None
    if best is None or score is None:
        return None
    seeds = f" (the mean of {len(results.seeds[best])} seeds)" if results.seeds[best][1:] else ""
    sentences = [f"The best trained model on alternative sites is {best}, with an AP of {score.value:.3f}{seeds}."]
    by_relation: dict[str, list[str]] = {}
    for reference, description in (_REFERENCES | {tool: tool for tool in results.tools}).items():
        gain, other = results.get(best, ALT, difference_metric("ap", reference)), results.get(reference, ALT, "ap")
        if gain is None or other is None:
            continue
        if gain.low is not None and gain.low > 0:
            relation = "beats"
        elif gain.high is not None and gain.high < 0:
            relation = "is worse than"
        else:
            relation = "cannot be told apart from"
        by_relation.setdefault(relation, []).append(f"{description} ({other.value:.3f})")
    for relation, (*others, last) in by_relation.items():
        sentences.append(f"It {relation} {', '.join(others) + ' and ' if others else ''}{last}.")
    return " ".join(sentences)


def stated_verdict(results: Results) -> StatedVerdict | None:
    """None unless both of the models that the rule compares were evaluated."""
    row = results.get(RICH_MODEL, TIER2, "verdict")
    if row is None or row.note is None:
        return None
    outcome, _, reason = row.note.partition(": ")
    return StatedVerdict(outcome, *_ADVICE[outcome], reason)
