"""Metrics of novel sites, of biotypes and of seeds, against dense arrays."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score

from metasplice.evaluation import Tally, Truth, compute_metrics
from tests.evaluation.toy import NAMES, UNANNOTATED, Toy, row

ALT = "Eval-GENCODE-Alt"


def test_novel_sites_are_positives_of_their_own_protocol_and_stay_negatives_of_the_others(tmp_path):
    toy = Toy()
    scores = toy.scores(9, 5, 3) + 4 * (toy.tiers == UNANNOTATED)
    plain = compute_metrics({"m": toy.tally(scores)}, NAMES, resamples=20)
    # The site table lacks a site that only the held-back samples use.
    seen = toy.sites.filter(pl.col("tier").is_not_null() | (pl.col("reads") > 0))
    toy.truth = Truth(seen, toy.loci, toy.sites.filter(pl.col("tier").is_null()))
    toy.tally(scores).save(tmp_path / "m.npz")
    metrics = compute_metrics({"m": Tally.load(tmp_path / "m.npz")}, NAMES, resamples=20)
    assert_frame_equal(metrics.filter(pl.col("protocol") != "Eval-Novel"), plain, check_exact=True)
    positive = toy.positive(UNANNOTATED)[..., 0]
    kept = positive | (toy.negative & (toy.tiers != UNANNOTATED).all(axis=2))
    found = row(metrics, "m", "Eval-Novel", "ap", "donor")
    assert found["positives"] == positive.sum()
    assert found["value"] == pytest.approx(average_precision_score(positive[kept], scores[..., 0][kept]), abs=1e-3)


def test_recall_is_split_by_the_biotype_of_the_gene():
    toy = Toy(loci=5, tiers=(1,))
    biotypes = ["protein_coding", "lincRNA", "unprocessed_pseudogene", "TEC", None]
    locus = (toy.sites["position"] - 101) // 5000
    toy.truth = Truth(toy.sites.with_columns(gene_biotype=pl.Series(biotypes).gather(locus)), toy.loci)
    found = toy.positive(1) & (toy.random.random(toy.tiers.shape) < np.linspace(0.1, 0.9, 5)[:, None, None])
    metrics = compute_metrics({"m": toy.tally(found.astype(np.float32))}, NAMES, resamples=0)
    for index, group in enumerate(["protein_coding", "lncrna", "pseudogene", "other_biotype", "unknown_biotype"]):
        recall = row(metrics, "m", ALT, f"recall_at_100fp_{group}", "pooled")
        assert recall["value"] == pytest.approx(found[index].sum() / toy.positive(1)[index].sum())


def test_the_interval_of_a_mean_over_seeds_is_paired_and_the_verdict_uses_the_mean():
    toy = Toy()
    base, good = toy.tally(toy.scores(20, 3, 2)), toy.tally(toy.scores(20, 8, 8))
    tallies = {"base": base, "m1-s@seed0": base, "m1-s@seed1": base, "m2c@seed0": base, "m2c@seed1": good}
    metrics = compute_metrics(tallies, NAMES, resamples=50)
    mean, alone = (row(metrics, name, ALT, "ap_minus_base") for name in ("m2c", "m2c@seed1"))
    for column in ("value", "low", "high"):
        assert mean[column] == pytest.approx(alone[column] / 2)
    assert (mean["seeds"], alone["seeds"]) == (2, None)
    assert mean["seed_sd"] == pytest.approx(alone["value"] / np.sqrt(2))
    gain = row(metrics, "m2c", "Tier-2", "recall_at_100fp_minus_m1-s", "pooled")["value"]
    assert f"{gain * 100:.1f} points above" in row(metrics, "m2c", "Tier-2", "verdict", "pooled")["note"]
