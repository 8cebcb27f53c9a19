"""Another tool's scores, laid out on the evaluated loci and checked against their canonical sites."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.evaluation.histogram import logit
from metasplice.evaluation.truth import Truth
from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.score_tables import Convention
from metasplice.inputs.site_files import SITE_TYPES

_ROW = np.dtype([("cell", "<u4"), ("score", "<f4")])
_BASES_PER_FILE = 1 << 21

#: A site is a peak if no score within this many bases is higher. By chance, one position in 41 is.
_REACH = 20
_LEAST_PEAK_SHARE = 0.25
_ENOUGH_SITES = 5
#: A 0-based table of intron bases has half of its sites in the right place.
_TIMES_BETTER = 1.5


class ToolScores:
    """A table in any order and of any size: its rows in `loci` are sorted into files of a few Mb in `scratch`."""

    def __init__(self, batches: Iterable[pl.DataFrame], loci: Sequence[Locus], scratch: Path, is_rank: bool) -> None:
        self._loci, self._scratch = loci, scratch
        starts = np.cumsum([0, *(locus.length for locus in loci)])[:-1]
        self._files, self._firsts = np.divmod(starts, _BASES_PER_FILE)
        spans = pl.DataFrame(
            [(contig_key(locus.chrom), *locus[1:]) for locus in loci], Locus._fields, orient="row"
        ).with_columns(file=self._files, first=self._firsts)
        spans, position0 = spans.sort("start0"), pl.col("position0")
        forward, backward = position0 - pl.col("start0"), pl.col("end0") - 1 - position0
        offset = pl.col("first") + pl.when(strand="+").then(forward).otherwise(backward)
        self.rows = 0
        for batch in batches:
            inside = (
                batch.sort("position0")
                .join_asof(
                    spans, left_on="position0", right_on="start0", by=["chrom", "strand"], check_sortedness=False
                )
                .filter(position0 < pl.col("end0"))
                .select("file", "score", cell=2 * offset + pl.col("is_acceptor"))
            )
            self.rows += inside.height
            for (file,), part in inside.partition_by("file", as_dict=True).items():
                rows = np.empty(part.height, _ROW)
                with np.errstate(divide="ignore", over="ignore"):
                    rows["cell"], rows["score"] = part["cell"], part["score"] if is_rank else logit(part["score"])
                with (scratch / str(file)).open("ab") as stored:
                    stored.write(rows.tobytes())

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        """[L, 2] for each locus: the highest score given for each position, and -inf where there is none."""
        for file, group in groupby(zip(self._files, self._loci, strict=True), lambda pair: pair[0]):
            lengths = [locus.length for _, locus in group]
            first = self._firsts[np.searchsorted(self._files, file)]
            scores = np.full(2 * (first + sum(lengths)), -np.inf, np.float32)
            if (path := self._scratch / str(file)).exists():
                rows = np.fromfile(path, _ROW)
                np.maximum.at(scores, rows["cell"], rows["score"])
            yield from np.split(scores.reshape(-1, 2)[first:], np.cumsum(lengths)[:-1])


class Agreement:
    """Where a tool's peaks lie around the canonical sites. Any splice model finds most of those."""

    def __init__(self, truth: Truth, loci: Sequence[Locus], scores: Iterable[NDArray[np.float32]]) -> None:
        self._sites = np.zeros((2, 2), np.int64)  # [is minus, site type]
        self._peaks = np.zeros((2, 2, 2 * _REACH + 1, 2), np.int64)  # then [genomic distance, type of the score]
        #: Loci that have canonical sites, and those of them that have no score.
        self.expected, self.unscored = 0, 0
        for locus, own in zip(loci, scores, strict=True):
            sites = truth.sites(locus)[truth.sites(locus)["canonical"]]
            if not len(sites):
                continue
            self.expected += 1
            if np.isneginf(own).all():
                self.unscored += 1
                continue
            is_minus = int(locus.strand == "-")
            distances = np.arange(-_REACH, _REACH + 1) * (-1 if is_minus else 1)
            around = own.take(sites["offset"][:, None] + distances, axis=0, mode="clip")
            peaks = (around == around.max(axis=1, keepdims=True)) & (around > around.min(axis=1, keepdims=True))
            np.add.at(self._peaks[is_minus], sites["site_type"], peaks)
            np.add.at(self._sites[is_minus], sites["site_type"], 1)

    @property
    def share(self) -> float:
        """Of the canonical sites in the loci that have scores, those that are peaks."""
        return self._found(np.zeros((2, 2), np.int64)).sum() / max(int(self._sites.sum()), 1)

    def _found(self, distances: NDArray[np.int64], swapped: bool = False) -> NDArray[np.int64]:
        strand, site_type = np.indices((2, 2))
        return self._peaks[strand, site_type, _REACH + distances, site_type ^ swapped]

    def fault(self, convention: Convention) -> str | None:
        """Why the table, read by `convention`, cannot be meant as it stands, and what to set."""
        if 2 * self.unscored > self.expected:
            return (
                f"it has no score in {self.unscored:,} of the {self.expected:,} evaluated loci. Check its contigs, "
                "strands and genome build, and that it covers the contigs of `report_on`"
            )

        def shifts(of: Convention) -> NDArray[np.int64]:
            return np.array([[of.shift(minus, acceptor) for acceptor in (False, True)] for minus in (False, True)])

        others = [Convention(first, base) for first, base in product((1, 0), ("exon", "intron"))]  # type: ignore[arg-type]
        counts = {
            (other, swapped): self._found(shifts(convention) - shifts(other), swapped).sum()
            for swapped, other in product((False, True), others)
        }
        found, total = self._found(np.zeros((2, 2), np.int64)), self._sites.sum()
        (best, swapped), most = max(counts.items(), key=lambda item: item[1])
        if most >= max(_ENOUGH_SITES, _TIMES_BETTER * found.sum(), _LEAST_PEAK_SHARE * total):
            remedy = f"Set `first_position: {best.first_position}` and `site_base: {best.site_base}`"
            return (
                f"its scores peak at only {found.sum():,} of {total:,} canonical sites. "
                f"{'Swap its donors and acceptors' if swapped else remedy}, which makes it {most:,}"
            )
        for strand, site_type in np.argwhere(
            (self._sites >= _ENOUGH_SITES) & (found < _LEAST_PEAK_SHARE * self._sites)
        ):
            return (
                f"its scores peak at only {found[strand, site_type]:,} of {self._sites[strand, site_type]:,} canonical "
                f"{SITE_TYPES[site_type]}s on the {'+-'[strand]} strand. Check that it is of the genome's build, and "
                "that each position is the site's own base"
            )
        return None
