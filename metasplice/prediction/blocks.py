"""Loci cut along a fixed grid. Scoring block by block gives sorted rows in flat memory, however the work is shared."""

from collections.abc import Iterable, Sequence

import numpy as np

from metasplice.features.loci import Locus, merge

#: No score depends on where a span ends, and at this length the flanks add 1% to the work.
_BLOCK_BASES = 1_000_000


def blocks_of(loci: Iterable[Locus]) -> list[list[Locus]]:
    """For each cell of the grid in order of contig name and position, the parts of the loci within it."""
    blocks: dict[tuple[str, int], list[Locus]] = {}
    for locus in merge(loci):
        for start0 in range(locus.start0 - locus.start0 % _BLOCK_BASES, locus.end0, _BLOCK_BASES):
            span = locus._replace(start0=max(locus.start0, start0), end0=min(locus.end0, start0 + _BLOCK_BASES))
            blocks.setdefault((locus.chrom, start0), []).append(span)
    return [blocks[cell] for cell in sorted(blocks)]


def even_runs[Item](items: Sequence[Item], sizes: Sequence[int], count: int) -> list[list[Item]]:
    """At most `count` runs of neighbouring items, of about equal total size. Results in run order need no sorting."""
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    runs: dict[int, list[Item]] = {}
    for item, run in zip(items, (middles * count // sum(sizes)).tolist(), strict=True):
        runs.setdefault(run, []).append(item)
    return list(runs.values())
