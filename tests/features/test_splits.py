from metasplice.features.loci import Locus
from metasplice.features.splits import split_loci


def test_contigs_are_held_out_in_any_style_along_with_their_patches():
    names = ["chr1", "chr1_KI270762v1_alt", "chr10", "NC_000011.10", "scaffold_1", "scaffold_2"]
    splits = split_loci([Locus(name, 0, 1, "+") for name in names], ["1"], ["chr11", "scaffold_2"])
    assert splits == {"test": [0, 1], "validation": [3, 5], "training": [2, 4]}
