"""A tally is all that evaluation keeps of one scorer's output. Tallies of different loci add up."""

import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import require_fields
from numpy.typing import NDArray

from metasplice.evaluation.histogram import BIN, GRID, Histogram, histogram, logit
from metasplice.evaluation.truth import CONFIRMED, SITE, UNANNOTATED, Sites, Truth
from metasplice.features.loci import Locus
from metasplice.inputs.genome import N
from metasplice.storage import atomic

Scored = tuple[Locus, NDArray[np.uint8], NDArray[np.float32]]

PEAK = np.dtype([("offset", "<u4"), ("site_type", "u1"), ("score", "<f4")])

_VERSION = 1
_MOST_PEAKS = 500
# Infinite log-odds are clipped, so that there is always a number just above a score.
_LARGEST_SCORE = np.float32(1e30)


class LocusTally(NamedTuple):
    locus: Locus
    positions: int  # evaluated, so not N
    sites: Sites  # annotated, with their exact scores
    negatives: tuple[Histogram, Histogram]  # donor scores, acceptor scores
    peaks: NDArray[np.void] = np.empty(0, PEAK)  # the highest scores, from which the gene view is drawn
    # Eval-Novel's positives are negatives of every other protocol, so it has negatives of its own.
    novel: LocusTally | None = None


class Tally:
    """Per-locus results in one fixed order, so that nothing depends on how the loci were sharded."""

    def __init__(self, parts: Iterable[LocusTally]) -> None:
        self.parts = sorted(parts, key=lambda part: (part.locus.chrom, part.locus.strand, part.locus.start0))
        self.loci = [part.locus for part in self.parts]
        for left, right in pairwise(self.loci):
            if (left.chrom, left.strand) == (right.chrom, right.strand) and right.start0 < left.end0:
                raise ValueError(f"{left} and {right} overlap, so their positions would be counted twice")
        self.positions = np.array([part.positions for part in self.parts], np.int64)

    @cached_property
    def sites(self) -> Sites:
        """Every annotated site, locus by locus."""
        return _joined([part.sites for part in self.parts], SITE)

    @cached_property
    def site_loci(self) -> NDArray[np.int64]:
        """The index in `loci` of each of `sites`."""
        return np.repeat(np.arange(len(self.parts)), np.array([len(part.sites) for part in self.parts], np.int64))

    @cached_property
    def novel(self) -> Tally | None:
        """The tally of Eval-Novel, where samples were held back."""
        parts = [part.novel for part in self.parts if part.novel]
        return Tally(parts) if parts else None

    def negatives(self, site_type: int, loci: slice = slice(None)) -> tuple[Histogram, NDArray[np.int64]]:
        """The histograms of `loci` end to end, and the number of bins in each."""
        histograms = [part.negatives[site_type] for part in self.parts[loci]]
        return _joined(histograms, BIN), np.array([len(bins) for bins in histograms], np.int64)

    @classmethod
    def merge(cls, tallies: Iterable[Tally]) -> Tally:
        return cls(part for shard in tallies for part in shard.parts)

    def without(self, loci: Collection[Locus]) -> Tally:
        return Tally(part for part in self.parts if part.locus not in loci)

    def save(self, path: Path) -> None:
        """Write one NumPy archive, with no pickle in it."""
        arrays = self._arrays() | {
            "tally_version": np.array(_VERSION),
            "names": np.array([(locus.chrom, locus.strand) for locus in self.loci], np.str_),
            "spans": np.array([(locus.start0, locus.end0) for locus in self.loci], np.int64),
            "positions": self.positions,
            "peaks": _joined([part.peaks for part in self.parts], PEAK),
            "peak_counts": np.array([len(part.peaks) for part in self.parts], np.int64),
        }
        if self.novel:
            arrays |= {f"novel_{name}": array for name, array in self.novel._arrays().items()}
        with atomic(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        (donors, donor_bins), (acceptors, acceptor_bins) = self.negatives(0), self.negatives(1)
        sizes = np.stack([np.bincount(self.site_loci, minlength=len(self.loci)), donor_bins, acceptor_bins])
        return {"sizes": sizes, "sites": self.sites, "donors": donors, "acceptors": acceptors}

    @classmethod
    def load(cls, path: Path) -> Tally:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                if archive["tally_version"] != _VERSION:
                    raise ValueError(f"it has format version {archive['tally_version']}, not {_VERSION}")
                parts = _stored_parts(archive, "")
                if "peaks" in archive:
                    peaks = _split(archive["peaks"], archive["peak_counts"])
                    parts = [part._replace(peaks=own) for part, own in zip(parts, peaks, strict=True)]
                if "novel_sizes" in archive:
                    novel = _stored_parts(archive, "novel_")
                    parts = [part._replace(novel=own) for part, own in zip(parts, novel, strict=True)]
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} cannot be read as a MetaSplice tally: {error}") from error
        return cls(parts)


class StoredTallies(Mapping[str, Tally]):
    """Each scorer's files, merged when it is asked for: a genome's tallies of many scorers do not fit in memory."""

    def __init__(self, files: Mapping[str, Sequence[Path]], left_out: Collection[Locus] = ()) -> None:
        self._files, self._left_out = files, set(left_out)

    def __getitem__(self, name: str) -> Tally:
        return Tally.merge(map(Tally.load, self._files[name])).without(self._left_out)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _stored_parts(archive: Mapping[str, NDArray[Any]], prefix: str) -> list[LocusTally]:
    columns = [archive[name].tolist() for name in ("names", "spans", "positions")]
    records = require_fields(archive[f"{prefix}sites"], SITE), archive[f"{prefix}donors"], archive[f"{prefix}acceptors"]
    columns += map(_split, records, archive[f"{prefix}sizes"], strict=True)
    return [
        LocusTally(Locus(chrom, start0, end0, strand), positions, sites, (donors, acceptors))
        for (chrom, strand), (start0, end0), positions, sites, donors, acceptors in zip(*columns, strict=True)
    ]


def _split(records: NDArray[np.void], sizes: NDArray[np.int64]) -> list[NDArray[np.void]]:
    return np.split(records, np.cumsum(sizes))[:-1]


def tally(truth: Truth, scored: Iterable[Scored]) -> Tally:
    """Reduce (locus, bases [L], log-odds [L, 2] of donor and acceptor), in the direction of transcription."""
    return Tally(_tally_locus(truth, *item) for item in scored)


def _tally_locus(truth: Truth, locus: Locus, bases: NDArray[np.uint8], log_odds: NDArray[np.float32]) -> LocusTally:
    if bases.shape != (locus.length,) or log_odds.shape != (locus.length, 2):
        raise ValueError(
            f"{locus} needs {locus.length} bases and scores of shape ({locus.length}, 2), "
            f"not {bases.shape} and {log_odds.shape}"
        )
    evaluated = bases != N
    scores = log_odds.astype(np.float32, copy=False).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    if np.isnan(scores).any() and np.isnan(scores[evaluated]).any():
        raise ValueError(f"some scores of {locus} are NaN: the model that gave them has diverged")
    sites = truth.sites(locus)
    sites = sites[(sites["tier"] != UNANNOTATED) & evaluated[sites["offset"]]]
    sites["score"] = scores[sites["offset"], sites["site_type"]]

    def part(kept: Sites, masked: Sites) -> LocusTally:
        negative = evaluated.copy()
        negative[masked["offset"]] = False
        negatives = histogram(scores[:, 0][negative]), histogram(scores[:, 1][negative])
        return LocusTally(locus, int(np.count_nonzero(evaluated)), kept, negatives)

    confirmed = sites["tier"] == CONFIRMED
    novel = part(sites[confirmed], sites) if truth.has_novel else None
    return part(sites[~confirmed], sites[~confirmed])._replace(peaks=_peaks(scores, evaluated), novel=novel)


def _peaks(scores: NDArray[np.float32], evaluated: NDArray[np.bool_]) -> NDArray[np.void]:
    cells = np.flatnonzero(scores >= logit(GRID[0]))
    cells = cells[evaluated[cells // 2]]
    if len(cells) > _MOST_PEAKS:
        cells = np.sort(cells[np.argpartition(scores.flat[cells], -_MOST_PEAKS)[-_MOST_PEAKS:]])
    peaks = np.empty(len(cells), PEAK)
    (peaks["offset"], peaks["site_type"]), peaks["score"] = np.divmod(cells, 2), scores.flat[cells]
    return peaks


def _joined(arrays: list[NDArray[np.void]], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    # np.concatenate copies records field by field, many times slower than their bytes.
    return np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
