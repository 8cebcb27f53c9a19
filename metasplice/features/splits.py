"""Which contigs train, which validate and which test."""

from collections.abc import Iterable, Sequence

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import contig_key

#: The released base models never saw these.
TEST_CONTIGS = ("1", "3", "5", "7", "9")
VALIDATION_CONTIGS = ("11", "12")


def split_loci(loci: Sequence[Locus], test: Iterable[str], validation: Iterable[str]) -> dict[str, list[int]]:
    """The numbers of the loci in each of training, validation and test. Contigs may be named in any style.

    A patch or alternative haplotype such as chr1_KI270762v1_alt goes with its chromosome, whose genes it repeats.
    """
    held_out = dict.fromkeys(map(contig_key, test), "test") | dict.fromkeys(map(contig_key, validation), "validation")
    splits: dict[str, list[int]] = {"training": [], "validation": [], "test": []}
    for index, locus in enumerate(loci):
        key = contig_key(locus.chrom)
        splits[held_out.get(key) or held_out.get(key.partition("_")[0], "training")].append(index)
    return splits
