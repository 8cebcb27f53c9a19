"""A channel that says where in its gene a base lies: how far from the ends, and from the base model's calls.

Alternative sites gather in first introns and short genes, and shun the depths of long introns. All of that is beyond
the networks' reach. Of the annotation, only the canonical genes' first and last bases are used, and no splice site.
"""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.gene_spans import GeneSpans
from metasplice.features.layers import Runs
from metasplice.features.loci import Locus

GENE_CONTEXT = "gene_context"
LANDMARKS = "landmarks.parquet"

#: Base log-odds from which a position is a weak call, and a strong one.
_WEAK, _STRONG = -4.0, 0.0
#: A distance is given as how many of these it reaches, so that a column changes seldom and is stored as few runs.
_STEPS = 64 << np.arange(13)
_SIDES = [f"{side} {site_type}" for side in ("upstream", "downstream") for site_type in ("donor", "acceptor")]
_SIDED = ("strong distance", "weak distance", "strong count")
COLUMNS = ["gene log length", "gene start distance", "gene end distance"]
COLUMNS += [f"{side} {name}" for name in _SIDED for side in _SIDES]


class Landmarks(NamedTuple):
    """The sorted offsets, within one gene, of the base model's calls. Strong calls are among the weak ones."""

    strong_donors: NDArray[np.int64]
    strong_acceptors: NDArray[np.int64]
    weak_donors: NDArray[np.int64]
    weak_acceptors: NDArray[np.int64]

    @classmethod
    def of(cls, base_log_odds: NDArray[np.float32]) -> Landmarks:
        """From [the gene's length, 2]."""
        return cls(*(np.flatnonzero(scores > least) for least in (_STRONG, _WEAK) for scores in base_log_odds.T))


def sequence_key(codes: NDArray[np.uint8]) -> str:
    """Names a gene by its bases and flanks, which with the base weights fix its landmarks."""
    return hashlib.sha256(codes.tobytes()).hexdigest()


def landmark_table(genes: Iterable[tuple[str, Landmarks]]) -> pl.DataFrame:
    schema = pl.Schema({"key": pl.String()} | dict.fromkeys(Landmarks._fields, pl.List(pl.Int64)))
    return pl.DataFrame([(key, *(each.tolist() for each in own)) for key, own in genes], schema, orient="row")


def join_landmarks(folders: Iterable[Path], out: Path) -> None:
    """Gather the tables of the layers that have one into the folder `out`."""
    if tables := [pl.read_parquet(file, glob=False) for folder in folders if (file := folder / LANDMARKS).exists()]:
        pl.concat(tables).unique("key").sort("key").rechunk().write_parquet(out / LANDMARKS)


def sided_groups(columns: list[str]) -> int:
    """How many groups of four, upstream and downstream by donor and acceptor, a model's columns end in."""
    return len(_SIDED) if columns[-len(COLUMNS) :] == COLUMNS else 0


class GeneContext:
    """`genes` has chrom, start0, end0 and strand. Outside them, and in a gene whose `landmarks` are None, all is 0.

    Where genes overlap on one strand, the shortest counts.
    """

    columns = COLUMNS

    def __init__(self, genes: pl.DataFrame, landmarks: Callable[[Locus], Landmarks | None]) -> None:
        self.spans, self._landmarks = GeneSpans(genes), landmarks

    def genes(self, span: Locus) -> list[Locus]:
        """Those that overlap `span`, longest first."""
        return list(self.spans.overlapping(span))

    def runs(self, span: Locus) -> Runs:
        placed = [
            (span.rows(gene).start, gene.length, landmarks)
            for gene in self.genes(span)
            if (landmarks := self._landmarks(gene)) is not None
        ]
        changes = np.concatenate([[0], *(first + _changes(length, landmarks) for first, length, landmarks in placed)])
        starts = np.unique(changes[(changes >= 0) & (changes < span.length)])
        values = np.zeros((len(starts), len(COLUMNS)), np.float16)
        for first, length, landmarks in placed:
            inside = slice(*np.searchsorted(starts, (first, first + length)))
            values[inside] = _values(starts[inside] - first, length, landmarks)
        return Runs(values, np.diff(starts, append=span.length).astype(np.int32))


def _changes(length: int, landmarks: Landmarks) -> NDArray[np.int64]:
    """The offsets in a gene at which a column may change."""
    changes = []
    for marks in (np.array([0, length - 1]), *landmarks):
        gaps = np.diff(marks, prepend=0, append=length)[:, None]
        after, before = marks[:, None] + _STEPS, marks[:, None] - _STEPS + 1
        changes += [marks, marks + 1, after[gaps[1:] >= _STEPS], before[gaps[:-1] >= _STEPS]]
    return np.concatenate(changes)


def _values(offsets: NDArray[np.int64], length: int, landmarks: Landmarks) -> NDArray[np.float64]:
    """[offsets, COLUMNS]. A call at the position itself is on neither side."""

    def steps(distances: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(_STEPS, distances, side="right")

    distances, counts = [], []
    for marks in landmarks:
        before, not_after = np.searchsorted(marks, offsets), np.searchsorted(marks, offsets, side="right")
        fenced = np.concatenate([[-_STEPS[-1]], marks, [length + _STEPS[-1]]])
        distances.append(steps(np.stack([offsets - fenced[before], fenced[not_after + 1] - offsets])))
        counts.append(np.log1p([before, len(marks) - not_after]))
    groups = np.array([distances[:2], distances[2:], counts[:2]]).swapaxes(1, 2)
    ends = [np.full(len(offsets), np.log1p(length)), steps(offsets), steps(length - 1 - offsets)]
    return np.concatenate([ends, groups.reshape(4 * len(_SIDED), len(offsets))]).T
