"""An allele as a change to the genome: checked against it, and spelled in one way."""

import re
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.inputs.genome import Genome, N, encode

#: The most bases that an allele may take out or put in.
LONGEST_CHANGE = 2000
_STEP = 64
_BASES = re.compile("[ACGTacgt]+")


class Variant(NamedTuple):
    """One ALT of a VCF record. `position` is 1-based, and the contig may be named in any style."""

    chrom: str
    position: int
    ref: str
    alt: str


class Skip(StrEnum):
    """Why an allele has no score."""

    no_change = "no_change"
    symbolic = "symbolic"
    not_acgt = "not_acgt"
    unknown_contig = "unknown_contig"
    no_sequence = "no_sequence"
    wrong_ref = "wrong_ref"
    too_long = "too_long"
    no_gene = "no_gene"


class Change(NamedTuple):
    """`bases` take the place of [start0, end0) on the plus strand. Neither is empty."""

    chrom: str
    start0: int
    end0: int
    bases: NDArray[np.uint8]


def as_change(variant: Variant, genome: Genome, normalise: bool) -> Change | Skip:
    """With `normalise`, the change is as short and as far left as it can be."""
    if variant.alt == "." or variant.alt.upper() == variant.ref.upper():
        return Skip.no_change
    if variant.alt == "*" or set(variant.alt) & set("<>[]."):
        return Skip.symbolic
    if (chrom := genome.name(variant.chrom)) is None:
        return Skip.unknown_contig
    if abs(len(variant.ref) - len(variant.alt)) > LONGEST_CHANGE:
        return Skip.too_long  # however it is spelled, so there is no need to read that much of the genome
    if not (_BASES.fullmatch(variant.ref) and _BASES.fullmatch(variant.alt)):
        return Skip.not_acgt
    ref, alt, start0 = encode(variant.ref), encode(variant.alt), variant.position - 1
    found = genome.fetch(chrom, start0, start0 + len(ref))
    if N in found:
        return Skip.no_sequence
    if not np.array_equal(found, ref):
        return Skip.wrong_ref
    change = Change(chrom, start0, start0 + len(ref), alt)
    if normalise:
        change = _normalised(change, ref, genome)
    return Skip.too_long if max(change.end0 - change.start0, len(change.bases)) > LONGEST_CHANGE + 1 else change


def _normalised(change: Change, ref: NDArray[np.uint8], genome: Genome) -> Change:
    chrom, start0, _, alt = change
    tail = _shared(ref[::-1], alt[::-1])
    ref, alt = ref[: len(ref) - tail], alt[: len(alt) - tail]
    head = _shared(ref, alt)
    ref, alt, start0 = ref[head:], alt[head:], start0 + head
    if len(ref) and len(alt):
        return Change(chrom, start0, start0 + len(ref), alt)
    # An insertion or a deletion slides left for as long as the genome repeats it.
    moved, steps = ref if len(ref) else alt, _STEP
    while steps == _STEP:
        steps = _shared(genome.fetch(chrom, start0 - _STEP, start0)[::-1], np.resize(moved[::-1], _STEP))
        moved, start0 = np.roll(moved, steps), start0 - steps
    anchor = genome.fetch(chrom, start0 - 1, start0)
    return Change(chrom, start0 - 1, start0 + len(ref), np.concatenate([anchor, moved[: len(alt)]]))


def _shared(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> int:
    """How many bases the two begin with in common."""
    length = min(len(first), len(second))
    return int(np.append(first[:length] != second[:length], True).argmax())
