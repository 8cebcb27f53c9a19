"""An estimate of a run's disk and time, from the sizes that the check stage found. No stage depends on it."""

import json
import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rich.filesize import decimal

from metasplice.evaluation.baselines import BASELINES
from metasplice.features.checks import Facts
from metasplice.features.store import MARGIN
from metasplice.training.presets import TrainingSettings
from metasplice.workflow.preparation import FINDINGS

ESTIMATE = "Estimate, for a run that reuses nothing"


class _Rates(NamedTuple):
    """In a second. Base scores are by five networks with 10,000 bases of context, and streams are 32 wide."""

    base_bases: float
    half_base_bases: float
    scored_bases: float
    scored_bases_without_streams: float
    windows: float
    windows_without_streams: float


#: Of one core of the processor in docs/speed.md, and of its GPU.
_RATES = {"cpu": _Rates(45e3, 64e3, 300e3, 800e3, 2300, 20e3), "cuda": _Rates(2.1e6, 9e6, 15e6, 15e6, 19e3, 19e3)}
_GROUPS_OF_LAYERS = 5 * 4
# These were measured on human genes.
_WINDOWS_PER_BASE, _WINDOWS_PER_SITE, _WINDOWS_PER_CORE = 1 / 2048, 1.6, 128
_BASE_BYTES, _CONTEXT_BYTES, _TALLY_BYTES, _MODEL_BYTES = 4, 0.3, 0.25, 1.7e6
#: A disk with less than this share of the estimate is surely too small, since most of it is known exactly.
_SURE_SHARE = 0.9


class Costs(NamedTuple):
    """`prepared_bytes` are written by the time of the check, and `further_bytes` after it."""

    prepared_bytes: int
    further_bytes: int
    seconds: dict[str, float]
    hardware: str

    def facts(self) -> Facts:
        return {
            "Disk": f"about {decimal(self.prepared_bytes + self.further_bytes)}",
            "Time": f"{_duration(sum(self.seconds.values()))} {self.hardware}",
            **{work: _duration(seconds) for work, seconds in self.seconds.items()},
        }

    def __str__(self) -> str:
        return f"{ESTIMATE}. " + "; ".join(f"{name}: {value}" for name, value in self.facts().items())

    def require_room(self, out: Path, reusable: Iterable[Path]) -> None:
        """What an earlier run left in the `reusable` folders is kept or replaced, and so needs no new room."""
        held = sum(path.stat().st_size for folder in reusable for path in folder.rglob("*") if path.is_file())
        needed, free = self.further_bytes - held, shutil.disk_usage(out).free
        if free < _SURE_SHARE * self.further_bytes - held:
            raise OSError(
                f"the run needs about {decimal(needed)} more in {out}, whose disk has {decimal(free)} free: "
                "make room, or give another --out"
            )


def estimate(
    check: Path, cores: int | None, *, models: Sequence[Mapping[str, Any]], split: str, half: bool, device: str
) -> Costs:
    """Each of `models` has its `training` settings and its number of `zeroed` channels. `device` is cpu or cuda.

    With no number of `cores`, the time is that of all tasks added up.
    """
    sizes, rates = json.loads((check / FINDINGS).read_bytes())["sizes"], _RATES[device]
    sharing = cores if cores and device == "cpu" else 1
    bases, stored = sizes["bases"], sum(sizes["bases"].values()) + 2 * MARGIN * sizes["loci"]
    groups = sizes["base_networks"] * math.log(sizes["base_context"] / 16, 5)  # each makes the context 5 times as long
    base_rate = (rates.half_base_bases if half else rates.base_bases) * _GROUPS_OF_LAYERS / groups
    windows = _WINDOWS_PER_BASE * bases["training"] + _WINDOWS_PER_SITE * sizes["training_sites"]
    training = scoring = 0.0
    for model in models:
        own = TrainingSettings(**model["training"])
        wider = max(own.width / 32, (own.width / 32) ** 2)
        a_window = own.stream_share * wider / rates.windows + (1 - own.stream_share) / rates.windows_without_streams
        a_base = max(bool(own.stream_share) * wider / rates.scored_bases, 1 / rates.scored_bases_without_streams)
        training += own.epochs * windows * a_window / min(sharing, math.ceil(own.batch_size / _WINDOWS_PER_CORE))
        training += bases["validation"] * a_base / sharing  # calibration
        scoring += (1 + model["zeroed"]) * bases[split] * a_base / sharing
    passes = sum(1 + model["zeroed"] for model in models)
    further = (_BASE_BYTES + _CONTEXT_BYTES) * stored + _MODEL_BYTES * len(models)
    further += _TALLY_BYTES * bases[split] * (passes + len(BASELINES))
    seconds = {
        "Base scores": (stored + sizes["base_context"] * sizes["loci"]) / base_rate / sharing,
        f"Training {_counted(len(models), 'model')}": training,
        f"Scoring {_counted(passes, 'time')}": scoring,
    }
    processor = f"on {_counted(cores, 'core')}" if cores else "of CPU time, over all tasks"
    return Costs(sizes["bytes"], round(further), seconds, "on a GPU like an H100" if device == "cuda" else processor)


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"about {_counted(round(seconds / 60), 'minute')}" if seconds < 7200 else f"about {seconds / 3600:.0f} hours"
