"""What the seeds and the ablations of a model are called: m2c@seed1, m2c@zeroed-atac and m2c@without-atac.

No name in an experiment file may hold an @, so none of these can be taken for one.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

ZEROED, RETRAINED = "zeroed", "without"
#: What an ablation's differences call the model that it came from.
FULL = "full"


class Ablation(NamedTuple):
    model: str
    how: str
    channel: str

    def __str__(self) -> str:
        return f"{self.model}@{self.how}-{self.channel}"


def ablation_of(scorer: str) -> Ablation | None:
    found = re.fullmatch(f"(.+)@({ZEROED}|{RETRAINED})-(.+)", scorer)
    return Ablation(*found.groups()) if found else None


def seed_name(model: str, seed: int) -> str:
    return f"{model}@seed{seed}"


def model_of(scorer: str) -> str:
    """The model of which `scorer` is a seed, or else `scorer` itself."""
    return re.sub(r"(?<=.)@seed\d+$", "", scorer)


def seeds_by_model(scorers: Iterable[str]) -> dict[str, list[str]]:
    """Each model's seeds, in order. A scorer with no seed in its name stands alone, and ablations are left out."""
    seeds: dict[str, list[str]] = {}
    for scorer in scorers:
        if not ablation_of(scorer):
            seeds.setdefault(model_of(scorer), []).append(scorer)
    return seeds
