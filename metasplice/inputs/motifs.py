"""The two bases at each end of an intron: they tell its strand, and whether its coordinates fit the genome."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.genome import A, C, G, Genome, N, T, reverse_complement

MIN_CANONICAL_SHARE = 0.8

_FETCH_BASES = 1 << 16  # about one bgzip block, the least that a fetch can cost
_SAMPLED, _ENOUGH, _TOO_FEW = 4000, 200, 20
_SHIFTS = (0, -1, 1, -2, 2)


def as_genome(genome: Genome | str | Path) -> Genome:
    return genome if isinstance(genome, Genome) else Genome(Path(genome))


def describe_change(start_shift: int, end_shift: int, swap_strand: bool) -> str:
    """A change to every junction, as an error's remedy words it."""
    changes = [
        f"adding {shift} to each {side}" for side, shift in (("start", start_shift), ("end", end_shift)) if shift
    ]
    return " and ".join(changes + ["swapping the strands"] * swap_strand)


def bases_from(genome: Genome, chroms: pl.Series, starts0: NDArray[np.int64], width: int) -> NDArray[np.uint8]:
    """[rows, width] codes of the plus strand, with N where the genome lacks the contig."""
    codes = np.full((len(starts0), width), N, np.uint8)
    wanted = pl.DataFrame({"chrom": chroms, "start0": starts0}).with_row_index("row").sort("chrom", "start0")
    stretches = wanted.group_by("chrom", stretch=pl.col("start0") // _FETCH_BASES, maintain_order=True).agg(pl.all())
    for chrom, rows, starts in stretches.select("chrom", "row", "start0").iter_rows():
        if name := genome.name(chrom):
            bases = genome.fetch(name, starts[0], starts[-1] + width)
            codes[rows] = bases[np.subtract(starts, starts[0])[:, None] + np.arange(width)]
    return codes


def gt_ag(flanked_bases: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """[..., L, 2] from [..., L + 4] bases in the direction of transcription: whether GT follows, and AG precedes."""
    donor = (flanked_bases[..., 3:-1] == G) & (flanked_bases[..., 4:] == T)
    acceptor = (flanked_bases[..., :-4] == A) & (flanked_bases[..., 1:-3] == G)
    return np.stack([donor, acceptor], axis=-1)


def site_motifs(sites: pl.DataFrame, around: NDArray[np.uint8]) -> pl.Series:
    """Whether each donor's intron starts with GT, or each acceptor's ends with AG. Null where either base is N.

    `around` is the five bases centred on each site, in the direction of transcription.
    """
    is_donor = (sites["splice_type"] == "donor").to_numpy()
    unknown = (np.where(is_donor[:, None], around[:, 3:], around[:, :2]) == N).any(axis=1)
    return pl.Series(np.where(is_donor, *gt_ag(around)[:, 0].T)).set(pl.Series(unknown), None)


def has_gt_ag(genome: Genome, sites: pl.DataFrame) -> pl.Series:
    """`site_motifs` in a genome."""
    around = bases_from(genome, sites["chrom"], sites["position"].to_numpy() - 3, 5)
    is_minus = (sites["strand"] == "-").to_numpy()
    around[is_minus] = reverse_complement(around[is_minus].T).T
    return site_motifs(sites, around)


def _intron_ends(genome: Genome, introns: pl.DataFrame, margin: int) -> list[NDArray[np.uint8]]:
    """The first two and the last two bases of each intron, with `margin` more on either side."""
    starts0 = np.concatenate([introns["start0"].to_numpy(), introns["end0"].to_numpy() - 2]) - margin
    return np.split(bases_from(genome, pl.concat([introns["chrom"]] * 2), starts0, 2 + 2 * margin), 2)


def _signs(first: NDArray[np.uint8], last: NDArray[np.uint8]) -> NDArray[np.int64]:
    """1 for GT-AG, GC-AG and AT-AC; -1 for their reverse complements; 0 for anything else."""
    table = np.zeros((N + 1,) * 4, np.int64)
    for motif in ((G, T, A, G), (G, C, A, G), (A, T, A, C)):
        table[motif] = 1
        table[tuple(T - base for base in reversed(motif))] = -1
    return table[first[:, 0], first[:, 1], last[:, 0], last[:, 1]]


def motif_signs(genome: Genome, introns: pl.DataFrame) -> NDArray[np.int64]:
    """The strand that each intron's motif implies: 1 for plus, -1 for minus and 0 for neither."""
    return _signs(*_intron_ends(genome, introns, 0))


def check_motifs(genome: Genome, introns: pl.DataFrame, source: str) -> float | None:
    """The share of canonical motifs in a sample of introns, or None if too few have sequence to say.

    A low share raises an error that names the change of coordinates or strand, if any, that would mend it.
    """
    margin = max(_SHIFTS)
    found = []
    sample = introns.sample(min(_SAMPLED, introns.height), seed=0, shuffle=True)
    for batch in sample.iter_slices(_ENOUGH * 2):
        first, last = _intron_ends(genome, batch, margin)
        claimed = batch["strand"].replace_strict({"+": 1, "-": -1}, default=0).fill_null(0).to_numpy()
        found.append(np.column_stack([first, last, claimed])[np.all((first != N) & (last != N), axis=1)])
        if sum(map(len, found)) >= _ENOUGH:
            break
    if sum(map(len, found)) < _TOO_FEW:
        return None
    known = np.concatenate(found)
    first, last, claimed = known[:, : 2 + 2 * margin], known[:, 2 + 2 * margin : -1], known[:, -1]

    def share(start_shift: int, end_shift: int, flip: int) -> float:
        signs = _signs(first[:, margin + start_shift :], last[:, margin + end_shift :])
        return float(np.mean((signs != 0) & (signs * claimed * flip >= 0)))

    if (as_given := share(0, 0, 1)) >= MIN_CANONICAL_SHARE:
        return as_given
    best = max(
        ((start, end, flip) for flip in (1, -1) for start in _SHIFTS for end in _SHIFTS), key=lambda x: share(*x)
    )
    remedy = f"{describe_change(best[0], best[1], best[2] < 0)} would make it {share(*best):.0%}"
    if share(*best) < MIN_CANONICAL_SHARE:
        remedy = "no shift or change of strand helps, so check that both are of one genome build"
    raise ValueError(f"only {as_given:.0%} of the junctions in {source} have a splice motif in {genome.path}; {remedy}")
