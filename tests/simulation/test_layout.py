from itertools import combinations

import numpy as np
import pytest

from metasplice.simulation import SIZES
from metasplice.simulation.genes import ANNOTATIONS_OF_TIER
from metasplice.simulation.layout import draw_contig


@pytest.mark.parametrize("seed", range(20))
def test_the_shortest_contig_has_every_tier_and_arrangement(seed):
    settings = SIZES["tiny"]
    fewest = min(count for _, count in settings.genes_per_contig)
    genes = draw_contig(np.random.default_rng(seed), "chr1", fewest, settings).genes

    with_sites = [isoform for gene in genes for isoform in gene.isoforms if isoform.own_sites]
    assert {isoform.tier for isoform in with_sites if isoform.real} == set(ANNOTATIONS_OF_TIER)
    assert {isoform.tier for isoform in with_sites if not isoform.real} == {"1", "2"}
    pairs = combinations([gene.locus for gene in genes], 2)
    assert {a.strand == b.strand for a, b in pairs if a.start0 < b.end0 and b.start0 < a.end0} == {True, False}
    assert any(len(gene.canonical.exons) == 1 for gene in genes)
    assert any(not gene.expression.any() for gene in genes)
