import numpy as np

from metasplice.evaluation import average_precision, gt_ag_scores, junction_lookup_scores
from metasplice.inputs.genome import encode
from tests.evaluation.toy import Toy


def test_the_rule_marks_the_exon_base_beside_gt_and_ag_up_to_the_ends():
    scores = gt_ag_scores(encode("AG" + "CGTTAGCC" + "GT"))
    assert np.argwhere(scores).tolist() == [[0, 0], [0, 1], [6, 1], [7, 0]]


def test_the_rule_finds_every_site_and_still_scores_near_zero():
    toy = Toy(sites=8, tiers=(0,))
    flanked = np.pad(toy.bases, ((0, 0), (2, 2)))
    scores = np.stack([gt_ag_scores(bases) for bases in flanked])
    scores[toy.tiers == 0] = 1
    assert 0.005 < average_precision(toy.tally(scores), "canonical") < 0.02


def test_the_lookup_ranks_by_reads_at_annotated_and_unannotated_sites():
    toy = Toy(loci=2)
    scores = np.stack([junction_lookup_scores(toy.truth, locus) for locus in toy.loci])
    np.testing.assert_allclose(scores, np.log1p(toy.reads), rtol=1e-6)
