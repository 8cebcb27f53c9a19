import numpy as np
import pytest
from polars.testing import assert_frame_equal

from metasplice.evaluation import Tally, Truth, compute_metrics, tally
from metasplice.features.loci import Locus
from tests.evaluation.toy import NAMES, Toy, site_table


@pytest.mark.parametrize("shards", [1, 3, 8])
def test_shard_count_and_order_change_nothing(shards, tmp_path):
    toy = Toy(loci=6)
    scores = toy.scores(9, 5, 3)
    paths = [tmp_path / f"{index}.npz" for index in range(shards)]
    for path, which in zip(paths, np.array_split(toy.random.permutation(6), shards), strict=True):
        toy.tally(scores, which).save(path)
    merged = Tally.merge(map(Tally.load, reversed(paths)))
    found, expected = (compute_metrics({"m": t}, NAMES, resamples=50) for t in (merged, toy.tally(scores)))
    assert expected["low"].is_not_null().any()
    assert_frame_equal(found, expected, check_exact=True)


def test_a_locus_cannot_be_counted_twice():
    toy = Toy(loci=2)
    with pytest.raises(ValueError, match="counted twice"):
        Tally.merge([toy.tally(toy.scores()), toy.tally(toy.scores(), [1])])


def test_a_base_can_be_a_donor_and_an_acceptor_and_the_other_strand_is_apart():
    locus = Locus("NC_000001.11", 0, 4, "+")
    rows = [("1", 2, "+", "donor", 0, 0), ("1", 2, "+", "acceptor", 2, 0), ("1", 3, "-", "donor", 0, 0)]
    scores = np.arange(8, dtype=np.float32).reshape(4, 2)
    found = tally(Truth(site_table(rows), [locus]), [(locus, np.zeros(4, np.uint8), scores)])
    assert found.sites[["site_type", "tier", "score"]].tolist() == [(0, 0, 2), (1, 2, 3)]
    assert found.negatives(1)[0].tolist() == [(1, 1), (5, 1), (7, 1)]


@pytest.mark.parametrize(
    ("start0", "scores", "message"),
    [(0, np.zeros((4, 3)), "shape"), (0, np.full((4, 2), np.nan), "NaN"), (8, np.zeros((4, 2)), "not one of the loci")],
)
def test_bad_scores_are_refused(start0, scores, message):
    truth = Truth(site_table([]), [Locus("1", 0, 4, "+")])
    with pytest.raises(ValueError, match=message):
        tally(truth, [(Locus("1", start0, start0 + 4, "+"), np.zeros(4, np.uint8), scores)])


def test_a_cut_off_or_foreign_file_is_refused(tmp_path):
    toy, path = Toy(loci=1), tmp_path / "tally.npz"
    toy.tally(toy.scores()).save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cannot be read as a MetaSplice tally"):
        Tally.load(path)
    np.savez(path, tally_version=np.array([{}], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        Tally.load(path)
