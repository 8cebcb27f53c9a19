"""A tally is all that evaluation keeps of one scorer's output. Tallies of different loci add up."""

import zipfile
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.evaluation.histogram import BIN, Histogram, histogram
from metasplice.evaluation.truth import SITE, UNANNOTATED, Sites, Truth
from metasplice.features.loci import Locus
from metasplice.inputs.genome import N
from metasplice.storage import atomic

Scored = tuple[Locus, NDArray[np.uint8], NDArray[np.float32]]

_VERSION = 1
# Infinite log-odds are clipped, so that there is always a number just above a score.
_LARGEST_SCORE = np.float32(1e30)


class LocusTally(NamedTuple):
    locus: Locus
    positions: int  # evaluated, so not N
    sites: Sites  # annotated, with their exact scores
    negatives: tuple[Histogram, Histogram]  # donor scores, acceptor scores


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

    def negatives(self, site_type: int, loci: slice = slice(None)) -> tuple[Histogram, NDArray[np.int64]]:
        """The histograms of `loci` end to end, and the number of bins in each."""
        histograms = [part.negatives[site_type] for part in self.parts[loci]]
        return _joined(histograms, BIN), np.array([len(bins) for bins in histograms], np.int64)

    @classmethod
    def merge(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(part for shard in tallies for part in shard.parts)

    def save(self, path: Path) -> None:
        """Write one NumPy archive, with no pickle in it."""
        (donors, donor_bins), (acceptors, acceptor_bins) = self.negatives(0), self.negatives(1)
        site_counts = np.bincount(self.site_loci, minlength=len(self.loci))
        with atomic(path) as draft, draft.open("wb") as file:
            np.savez(
                file,
                tally_version=_VERSION,
                names=np.array([(locus.chrom, locus.strand) for locus in self.loci], np.str_),
                spans=np.array([(locus.start0, locus.end0) for locus in self.loci], np.int64),
                positions=self.positions,
                sizes=np.stack([site_counts, donor_bins, acceptor_bins]),
                sites=self.sites,
                donors=donors,
                acceptors=acceptors,
            )

    @classmethod
    def load(cls, path: Path) -> "Tally":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                if archive["tally_version"] != _VERSION:
                    raise ValueError(f"it has format version {archive['tally_version']}, not {_VERSION}")
                columns = [archive[name].tolist() for name in ("names", "spans", "positions")]
                for name, sizes in zip(("sites", "donors", "acceptors"), archive["sizes"], strict=True):
                    columns.append(np.split(archive[name], np.cumsum(sizes))[:-1])
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} cannot be read as a MetaSplice tally: {error}") from error
        return cls(
            LocusTally(Locus(chrom, start0, end0, strand), positions, sites, (donors, acceptors))
            for (chrom, strand), (start0, end0), positions, sites, donors, acceptors in zip(*columns, strict=True)
        )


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
    scores = np.clip(log_odds.astype(np.float32, copy=False), -_LARGEST_SCORE, _LARGEST_SCORE)
    if np.isnan(scores).any() and np.isnan(scores[evaluated]).any():
        raise ValueError(f"some scores of {locus} are NaN: the model that gave them has diverged")
    sites = truth.sites(locus)
    sites = sites[(sites["tier"] != UNANNOTATED) & evaluated[sites["offset"]]]
    sites["score"] = scores[sites["offset"], sites["site_type"]]
    negative = evaluated.copy()
    negative[sites["offset"]] = False
    negatives = histogram(scores[:, 0][negative]), histogram(scores[:, 1][negative])
    return LocusTally(locus, int(np.count_nonzero(evaluated)), sites, negatives)


def _joined(arrays: list[NDArray[np.void]], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    # np.concatenate copies records field by field, many times slower than their bytes.
    return np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
