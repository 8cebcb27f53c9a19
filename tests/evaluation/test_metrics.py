import csv
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from metasplice.evaluation import Tally, compute_metrics, write_metrics
from metasplice.evaluation.estimates import bootstrap_weights
from tests.evaluation.toy import NAMES, Toy, row

ALT = "Eval-GENCODE-Alt"
RESAMPLES = 40


@pytest.fixture(scope="module")
def toy():
    return Toy()


@pytest.fixture(scope="module")
def scores(toy):
    model = np.round(toy.scores(12, 7, 5), 1)
    return {"base": toy.scores(12, 4, 2), "junction-lookup": np.log1p(toy.reads), "model": model}


@pytest.fixture(scope="module")
def metrics(toy, scores):
    return compute_metrics({name: toy.tally(own) for name, own in scores.items()}, NAMES, resamples=RESAMPLES)


def dense_recall(toy, scores, rate, positive, drawn=slice(None)):
    negatives = np.sort(scores[drawn][toy.negative[drawn]], axis=None)[::-1]
    first_over = negatives[int(toy.evaluated[drawn].sum() * rate / 1e6)]
    return (scores[drawn][positive[drawn]] > first_over).mean()


def test_protocols_are_named_after_the_annotations_and_count_their_sites(toy, metrics):
    tiers = {
        "Eval-MANE": (0,),
        "Eval-RefSeq-Alt": (1, 3),
        ALT: (1, 2),
        "Tier-1": (1,),
        "Tier-2": (2,),
        "Only-RefSeq": (3,),
        "Overall-RefSeq": (0, 1, 3),
        "Overall-GENCODE": (0, 1, 2),
    }
    counted = dict(metrics.filter(model="base", metric="positives").select("protocol", "value").iter_rows())
    assert counted == {name: toy.positive(*own).sum() for name, own in tiers.items()}
    assert metrics.columns[:6] == ["model", "protocol", "metric", "value", "low", "high"]
    assert not metrics.select("model", "protocol", "metric", "site_type").is_duplicated().any()


@pytest.mark.parametrize("rate", [10, 100, 1000])
@pytest.mark.parametrize("model", ["base", "junction-lookup", "model"])
def test_recall_at_a_false_positive_rate_pools_donors_and_acceptors(toy, scores, metrics, model, rate):
    alt = toy.positive(1, 2)
    for suffix, positive in {
        "": alt,
        "_supported": alt & (toy.reads >= 3),
        "_unsupported": alt & (toy.reads < 3),
    }.items():
        found = row(metrics, model, ALT, f"recall_at_{rate}fp{suffix}", "pooled")
        assert found["value"] == pytest.approx(dense_recall(toy, scores[model], rate, positive))
        assert found["positives"] == positive.sum()


def test_intervals_of_differences_match_a_paired_bootstrap_done_the_long_way(toy, scores, metrics):
    order = [toy.loci.index(locus) for locus in toy.tally(scores["base"]).loci]
    draws = [np.repeat(order, weights.astype(int)) for weights in bootstrap_weights(len(order), RESAMPLES, 0)]

    def recall(name, drawn):
        return dense_recall(toy, scores[name], 100, toy.positive(1, 2), drawn)

    def donor_ap(name, drawn):
        labels, values, loci = toy.labelled(scores[name], (1, 2), 0)
        return average_precision_score(labels, values, sample_weight=np.bincount(drawn, minlength=len(order))[loci])

    for measure, metric, site_type in ((recall, "recall_at_100fp", "pooled"), (donor_ap, "ap", "donor")):
        gains = [measure("model", drawn) - measure("base", drawn) for drawn in draws]
        found = row(metrics, "model", ALT, f"{metric}_minus_base", site_type)
        assert [found["low"], found["high"]] == pytest.approx(np.quantile(gains, [0.025, 0.975]), abs=1e-3)


def test_thresholds_and_calibration_count_alternative_sites_and_negatives_only(toy, scores, metrics):
    labels, log_odds, _ = toy.labelled(scores["model"], (1, 2), 1)
    probability = 1 / (1 + np.exp(-log_odds))
    in_bin = (probability >= 0.01) & (probability < 0.05)
    expected = {
        "precision_at_0.2": labels[probability >= 0.2].mean(),
        "recall_at_0.5": (probability[labels] >= 0.5).mean(),
        "calibration_calls_0.01-0.05": in_bin.sum(),
        "calibration_observed_0.01-0.05": labels[in_bin].mean(),
        "calibration_predicted_0.01-0.05": probability[in_bin].mean(),
    }
    found = {metric: row(metrics, "model", ALT, metric, "acceptor")["value"] for metric in expected}
    assert found == pytest.approx(expected, abs=1e-4)
    assert not metrics.filter(model="junction-lookup")["metric"].str.contains(r"calibration|_at_0\.").any()


def test_calibration_error_is_the_gap_in_the_worst_full_bin():
    toy = Toy(sites=20, tiers=(1,))
    scores = np.where(toy.tiers == 1, 0, -20)
    scores[0, toy.negative[0].argmax()] = 20
    metrics = compute_metrics({"model": toy.tally(scores)}, NAMES, resamples=0)
    assert row(metrics, "model", ALT, "calibration_error", "pooled")["value"] == pytest.approx(0.5)


def test_two_annotations_and_an_empty_protocol_are_stated_without_nan():
    toy = Toy(loci=3, sites=1, tiers=(1,))
    names = {"canonical": "MANE", "curated": "Ensembl"}
    metrics = compute_metrics({"base": toy.tally(toy.scores())}, names, resamples=50)
    assert set(metrics["protocol"]) == {"Eval-MANE", "Eval-Ensembl-Alt", "Tier-1", "Tier-2", "Overall-Ensembl"}
    ((metric, value, note),) = metrics.filter(protocol="Tier-2").select("metric", "value", "note").rows()
    assert (metric, value) == ("positives", 0) and "no sites" in note
    assert metrics["value"].is_finite().all(ignore_nulls=False)
    assert metrics["low"].is_finite().all()


def test_scorers_on_different_loci_or_none_are_refused(toy, scores):
    with pytest.raises(ValueError, match="different loci"):
        compute_metrics({"a": toy.tally(scores["base"], [0]), "b": toy.tally(scores["base"], [1])}, NAMES)
    with pytest.raises(ValueError, match="nothing to evaluate"):
        compute_metrics({"a": Tally([])}, NAMES)


@pytest.mark.parametrize(("name", "written"), [("=1+1", "'=1+1"), ("@a", "'@a"), ("a\t=b\n", "a\t=b\n"), ("$a", "$a")])
def test_names_stay_text_in_the_file_and_negative_numbers_stay_numbers(metrics, tmp_path, name, written):
    write_metrics(metrics.head(2).with_columns(model=pl.lit(name), value=-0.5), tmp_path / "metrics.tsv")
    with (tmp_path / "metrics.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [(found["model"], float(found["value"])) for found in rows] == [(written, -0.5)] * 2


def test_neither_evaluation_nor_the_report_imports_torch():
    code = "import sys, metasplice.evaluation, metasplice.report; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
