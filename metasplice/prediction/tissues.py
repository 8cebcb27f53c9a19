"""The tissues and samples that a user asks a conditioned model to score, as the vectors that it takes."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from metasplice.features.tissues import Tissues
from metasplice.inputs.expression import read_expression
from metasplice.inputs.tissue_names import find_tissue
from metasplice.networks.devices import workers
from metasplice.networks.tissues import TissueEncoder
from metasplice.prediction.writers import BASE_PREFIX
from metasplice.progress import log
from metasplice.training.checkpoint import Checkpoint

ALL = "all"

_MOST_SAMPLES = 200
_LONGEST_PREFIX = 60
_MOST_MISSING_SHARE = 0.2
#: A sample is not TPM if its median factor lies this many deviations from the training tissues' mean.
_FURTHEST_MEDIAN = 3.5
#: No log of TPM exceeds log2 of a million.
_HIGHEST_LOG = 20


def known_vectors(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """The tissues that the model can score by name: those it trained on and, by their expression, those held out."""
    if (encoder := checkpoint.model.tissue_encoder) is None:
        return {}
    tissues = Tissues(**checkpoint.record["tissues"])
    if not checkpoint.model.config.factors:
        return _encoded(encoder, tissues.trained)
    return _encoded(encoder, tissues.names, encoder.tpm.new_tensor([tissues.tpm[name] for name in tissues.names]))


def _encoded(encoder: TissueEncoder, names: Sequence[str], tpm: Tensor | None = None) -> dict[str, Tensor]:
    with torch.no_grad(), workers(encoder.tpm.device):  # on one thread, the sums do not depend on the number of cores
        return dict(zip(names, encoder(tpm), strict=True))


def tissue_vectors(
    checkpoint: Checkpoint | None, names: Sequence[str] = (), expression: Path | None = None
) -> dict[str, Tensor]:
    """The vector of each tissue in `names`, or with "all" of every one. With `expression`, they are its samples."""
    if not names and expression is None:
        return {}
    if checkpoint is None or (encoder := checkpoint.model.tissue_encoder) is None:
        raise ValueError("this model scores every tissue alike: give a model of the preset m2e or m2e-factors")
    if expression is None:
        known = known_vectors(checkpoint)
        return {name: known[name] for name in _chosen(names, list(known), "the model")}
    if not checkpoint.model.config.factors:
        raise ValueError(
            f"this model knows its tissues by name, and cannot use {expression}: give an m2e-factors model"
        )
    return _from_expression(encoder, Tissues(**checkpoint.record["tissues"]).factors, names, expression)


def column_prefixes(names: Iterable[str]) -> list[str]:
    """`Brain - Cortex` gives `Brain_Cortex_`. They also name files, so they differ whatever the letters' case."""
    prefixes = [BASE_PREFIX]
    for name in names:
        stem = "_".join(re.findall(r"[^\W_]+(?:[+-]\B)?", name))[:_LONGEST_PREFIX] or "tissue"
        choices = (f"{stem}_", *(f"{stem}_{number}_" for number in range(2, len(prefixes) + 2)))
        taken = {each.casefold() for each in prefixes}
        prefixes.append(next(each for each in choices if each.casefold() not in taken))
    return prefixes[1:]


def _chosen(names: Sequence[str], known: list[str], owner: str) -> list[str]:
    if not names or (ALL in names and ALL not in known):
        return known
    return list(dict.fromkeys(find_tissue(name, known, owner) for name in names))


def _from_expression(
    encoder: TissueEncoder, factors: list[list[str]], names: Sequence[str], path: Path
) -> dict[str, Tensor]:
    expression = read_expression(path, factors)
    samples = _chosen(names, expression.samples, str(path))
    if not 0 < len(samples) <= _MOST_SAMPLES:
        raise ValueError(f"{path} has {len(samples):,} columns of numbers; choose 1 to {_MOST_SAMPLES:,} with --tissue")
    tpm = encoder.tpm.new_tensor(np.array([expression.tpm(name) for name in samples]))
    faults = {}
    for name, values, deviations in zip(samples, tpm, encoder.deviations(tpm), strict=True):
        missing = ["/".join(factors[place]) for place in deviations.isnan().nonzero()[:, 0].tolist()]
        if len(missing) > _MOST_MISSING_SHARE * len(factors):
            faults[name] = f"lacks {len(missing)} of the model's {len(factors)} factors, such as {missing[0]}"
        elif deviations.abs().nanmedian() > _FURTHEST_MEDIAN or _like_logs(values, encoder.tpm):
            faults[name] = "is unlike any tissue's TPM"
    # A table may hold other numbers, such as gene lengths, which are left out unless they were asked for.
    if faults and (len(faults) == len(samples) or (names and ALL not in names)):
        name, fault = next(iter(faults.items()))
        raise ValueError(f"{path}: the column {name!r} {fault}; give each factor's TPM, not counts or logs")
    for name, fault in faults.items():
        log.warning("%s: the column %r %s, and is left out", path.name, name, fault)
    kept = [place for place, name in enumerate(samples) if name not in faults]
    if lacking := ["/".join(factors[place]) for place in tpm[kept].isnan().any(0).nonzero()[:, 0].tolist()]:
        log.warning("%s lacks values for %s: they stand at the training tissues' mean", path.name, ", ".join(lacking))
    return _encoded(encoder, [samples[place] for place in kept], tpm[kept])


def _like_logs(values: Tensor, known: Tensor) -> bool:
    """The median misses log2, which is close to TPM for most factors. It is the most abundant ones that show it."""
    given = ~values.isnan()
    return bool(values[given].max() <= _HIGHEST_LOG and known[:, given].amax(1).min() > 3 * _HIGHEST_LOG)
