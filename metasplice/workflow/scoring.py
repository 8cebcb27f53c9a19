"""The stages that turn scores into tallies, called like those of `preparation`. Each writes NAME.npz for a scorer."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice import evaluation
from metasplice.evaluation.scorers import ZEROED, Ablation
from metasplice.evaluation.tallies import LocusTally
from metasplice.evaluation.tissue_tallies import tissue_file, tissue_part
from metasplice.evaluation.tools import Agreement, ToolScores
from metasplice.features.checks import Facts
from metasplice.features.splits import split_loci
from metasplice.features.store import BASE, SEQUENCE, Features, Store, unpack_base_scores
from metasplice.inputs.score_tables import Convention, read_scores
from metasplice.labeler import SiteTable
from metasplice.progress import progress
from metasplice.workflow.preparation import NOVEL_SITES, Inputs, write_findings

Scores = Iterable[NDArray[np.float32]]

#: With dozens of tissues, scores take far more room than features, so a long locus is scored in pieces.
_PIECE = 1 << 17


class _Ground:
    """The evaluated loci of the `layers`, with their `sites` and any `novel` ones."""

    def __init__(self, inputs: Inputs, splits: dict[str, list[str]], split: str) -> None:
        self.store, self.table = Store(inputs["layers"]), SiteTable.load(inputs["sites"][0])
        self.chosen = split_loci(self.store.loci, **splits)[split]
        self.loci = [self.store.loci[index] for index in self.chosen]
        novel = pl.read_parquet(inputs["novel"][0] / NOVEL_SITES, glob=False) if "novel" in inputs else None
        self.truth = evaluation.Truth(self.table.sites, self.loci, novel)

    def tally(self, name: str, scores: Scores, out: Path) -> None:
        def scored() -> Iterator[evaluation.Scored]:
            with progress(f"Scoring {name}", sum(locus.length for locus in self.loci)) as advance:
                for log_odds, index, locus in zip(scores, self.chosen, self.loci, strict=True):
                    yield locus, self.store.read_locus(SEQUENCE, index)[:, 0], log_odds
                    advance(locus.length)

        evaluation.tally(self.truth, scored()).save(out / f"{name}.npz")


class _Model:
    def __init__(self, folder: Path, device: str) -> None:
        from metasplice.networks.devices import pick_device
        from metasplice.training.checkpoint import Checkpoint

        self.checkpoint = checkpoint = Checkpoint.load(folder, pick_device(device))
        self.network, self.channels, self.name = checkpoint.model, checkpoint.channels, checkpoint.record["name"]

    def scores(self, ground: _Ground, zeroed: str | None = None) -> Scores:
        from metasplice.networks.scoring import against_rest, score_logits

        columns = np.flatnonzero([name == zeroed for name, own in self.channels.items() for _ in own])

        def features(index: int) -> Features:
            whole = ground.store.whole_locus(index, list(self.channels), self.network.base_reach)
            whole.channels[:, columns] = 0
            return whole

        return map(against_rest, score_logits(self.network, map(features, ground.chosen)))

    def scores_by_tissue(self, ground: _Ground, out: Path) -> Scores:
        """The average tissue's scores. The same pass tallies each tissue into `out`."""
        import torch

        from metasplice.networks.scoring import against_rest, score_logits
        from metasplice.prediction.tissues import known_vectors

        vectors = torch.nn.functional.pad(torch.stack([*known_vectors(self.checkpoint).values()]), (0, 0, 0, 1))
        reach = self.network.base_reach

        def pieces(index: int) -> Iterator[list[NDArray[Any]]]:
            whole = ground.store.whole_locus(index, list(self.channels), reach)
            for start in range(0, ground.store.loci[index].length, _PIECE):
                yield [array[start : start + _PIECE + 2 * reach] for array in whole]

        logits = score_logits(self.network, chain.from_iterable(map(pieces, ground.chosen)), tissues=vectors)
        parts: list[list[LocusTally]] = [[] for _ in vectors[:-1]]
        for index, locus in zip(ground.chosen, ground.loci, strict=True):
            own = list(islice(logits, -(-locus.length // _PIECE)))
            by_tissue = (against_rest(np.concatenate([each[:, row] for each in own])) for row in range(len(vectors)))
            bases = ground.store.read_locus(SEQUENCE, index)[:, 0]
            for tissue in parts:
                tissue.append(tissue_part(ground.truth, (locus, bases, next(by_tissue))))
            yield next(by_tissue)
        for number, tissue in enumerate(parts):
            evaluation.Tally(tissue).save(out / tissue_file(self.name, number))


def score(inputs: Inputs, out: Path, *, splits: dict[str, list[str]], split: str, device: str) -> None:
    """One shard's `layers` to the tally of the `model`; with no model, to the tallies of the baselines."""
    from metasplice.networks.scoring import against_rest

    ground = _Ground(inputs, splits, split)
    if "model" in inputs:
        model = _Model(inputs["model"][0], device)
        scores = model.scores_by_tissue(ground, out) if model.network.config.tissues else model.scores(ground)
        ground.tally(model.name, scores, out)
        return
    read = ground.store.read_locus
    ground.tally(evaluation.BASE, (against_rest(unpack_base_scores(read(BASE, each))) for each in ground.chosen), out)
    flanked = (read(SEQUENCE, index, evaluation.GT_AG_FLANK)[:, 0] for index in ground.chosen)
    ground.tally(evaluation.GT_AG, map(evaluation.gt_ag_scores, flanked), out)
    if ground.table.tissues:
        lookup = (evaluation.junction_lookup_scores(ground.truth, locus) for locus in ground.loci)
        ground.tally(evaluation.JUNCTION_LOOKUP, lookup, out)


def zero(
    inputs: Inputs, out: Path, *, name: str, channels: list[str], splits: dict[str, list[str]], split: str, device: str
) -> None:
    """One shard's `layers` to a tally of the `model` for each of `channels`, with that channel set to zero."""
    ground, model = _Ground(inputs, splits, split), _Model(inputs["model"][0], device)
    taken = [each for each in channels if each in model.channels]  # junctions are no input if nearly all annotated
    for channel in taken:
        ground.tally(str(Ablation(name, ZEROED, channel)), model.scores(ground, channel), out)
    if not taken:  # S3 keeps no empty folder, and Nextflow would miss the task's output
        (out / "nothing-zeroed").touch()


def tool(
    inputs: Inputs,
    out: Path,
    *,
    name: str,
    convention: dict[str, Any],
    check: bool,
    splits: dict[str, list[str]],
    split: str,
) -> None:
    """Another tool's `scores` and every sequence layer to that tool's tally."""
    ground, path, read_as = _Ground(inputs, splits, split), inputs["scores"][0], Convention(**convention)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        scores = ToolScores(read_scores(path, read_as), ground.loci, Path(scratch), read_as.scale == "rank")
        agreement = Agreement(ground.truth, ground.loci, scores)
        if (fault := agreement.fault(read_as)) and check:
            raise ValueError(
                f"tools.{name}: {path.name} does not fit: {fault}. To take it as it is, set `check: false`"
            )
        ground.tally(name, scores, out)
    facts: Facts = {
        "Scores in the evaluated loci": scores.rows,
        "Loci with no score": agreement.unscored,
        "Canonical sites that are peaks": f"{agreement.share:.1%}",
    }
    notes = []
    if fault:
        notes.append(f"The scores of {name} may be misplaced: {fault}.")
    elif agreement.unscored:
        notes.append(
            f"{name} has no score in {agreement.unscored:,} of {agreement.expected:,} loci, so it misses their sites."
        )
    write_findings(out, {f"Scores of {name}": facts}, notes)
