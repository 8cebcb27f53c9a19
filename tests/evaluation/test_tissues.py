from itertools import product

import numpy as np
import polars as pl
import pytest

from metasplice.evaluation import Tally, Truth, tally
from metasplice.evaluation.replicates import agreement, halves
from metasplice.evaluation.tissue_tallies import tissue_part
from metasplice.evaluation.tissues import evaluate_tissues, within_site_auroc
from metasplice.features.loci import Locus
from metasplice.labeler import ACTIVE, INACTIVE
from metasplice.labeler.tissue_labels import TissueLabels


def test_auroc_counts_every_pair_within_a_site():
    rng = np.random.default_rng(0)
    scores, states = rng.integers(4, size=(60, 7)).astype(np.float32), rng.integers(-1, 2, (60, 7), np.int8)
    for found, own, state in zip(within_site_auroc(scores, states), scores, states, strict=True):
        pairs = [(high > low) + (high == low) / 2 for high, low in product(own[state == 1], own[state == 0])]
        assert found == pytest.approx(np.mean(pairs) if pairs else np.nan, nan_ok=True)


def test_agreement_counts_every_pair_of_halves():
    first, second = np.random.default_rng(0).integers(-1, 2, (2, 30, 4), np.int8)
    for found, ours, theirs in zip(agreement(first, second).tolist(), first, second, strict=True):
        pairs = [(i == j, a != b) for (i, a), (j, b) in product(enumerate(ours), enumerate(theirs)) if min(a, b) >= 0]
        within, between = ([differ for same, differ in pairs if same == kind] for kind in (True, False))
        assert found == (len(within), sum(within), len(between), sum(between))


def test_a_tissue_with_one_sample_has_no_halves():
    samples = {"a1": "a", "a2": "a", "a3": "a", "b1": "b", "c1": "c", "c2": "c"}
    assert halves(samples, ["a", "b"]) == (["a"], (["a1", "a3"], ["a2"]))


@pytest.fixture(scope="module")
def study(tissue_table):
    """Random scores at every base, and an oracle that knows each tissue's labels, on two contigs."""
    labels = TissueLabels.of(tissue_table, tissue_table.tissues)
    sites = labels.table.sites.with_row_index("row")
    spans = product(("1", "3"), range(0, 40_000, 10_000), "+-")
    loci = [Locus(f"chr{chrom}", start0, start0 + 10_000, strand) for chrom, start0, strand in spans]
    rng, noisy, oracle, cells = np.random.default_rng(0), [], [], []
    for locus in loci:
        own = sites.filter(pl.col("position").is_between(locus.start0 + 1, locus.end0), strand=locus.strand)
        own = own.filter(chrom=locus.chrom[3:])
        offsets, types = locus.offsets(own["position"].to_numpy() - 1), own["splice_type"] == "acceptor"
        states = np.full((locus.length, len(labels.tissues), 2), INACTIVE)
        states[offsets] = -1
        states[offsets, :, types.to_numpy().astype(int)] = labels.states[own["row"]]
        bases = np.zeros(locus.length, np.uint8)
        noisy.append((locus, bases, (rng.normal(-6, 2, states.shape) + 7 * (states == ACTIVE)).astype(np.float32)))
        oracle.append((locus, bases, np.where(states == ACTIVE, 5, -5).astype(np.float32)))
        cells.append(states)
    truth = Truth(tissue_table.sites, loci)
    tallies = {
        name: {
            tissue: Tally(tissue_part(truth, (*place, scores[:, number])) for *place, scores in scored)
            for number, tissue in enumerate(labels.tissues)
        }
        for name, scored in (("noisy", noisy), ("oracle", oracle))
    }
    tallies["blind"] = tally(truth, [(locus, bases, scores.max(axis=1)) for locus, bases, scores in oracle])
    tallies["by-name"] = {name: tallies["oracle"][name] for name in labels.tissues[:-3]}
    results = evaluate_tissues(tallies, labels, labels.tissues[-3:], unconditioned={"oracle": "blind"}, resamples=50)
    return results.metrics, labels, np.concatenate(cells), np.concatenate([scores for *_, scores in noisy])


def value(metrics, model, protocol, metric, tissue=None):
    return metrics.filter(pl.col("tissue").eq_missing(tissue), model=model, protocol=protocol, metric=metric).row(
        0, named=True
    )


@pytest.mark.parametrize("protocol", ["Tissue-Specific", "Tissue-Specific-Held-Out"])
def test_only_a_scorer_that_knows_the_tissue_does_well(study, protocol):
    metrics = study[0]
    assert value(metrics, "oracle", protocol, "auroc")["value"] == 1
    assert value(metrics, "oracle", protocol, "ap")["value"] == 1
    assert value(metrics, "blind", protocol, "auroc")["value"] == 0.5
    assert (
        value(metrics, "oracle", protocol, "ap_minus_unconditioned")["value"]
        == 1 - value(metrics, "blind", protocol, "ap")["value"]
        > 0
    )


def test_a_tissue_that_a_model_cannot_score_has_no_row(study):
    assert not study[0].filter(model="by-name")["protocol"].str.contains("Held-Out").any()


def test_a_tissue_s_ap_is_that_of_every_base(study):
    metrics, labels, states, scores = study
    expected = []
    for site_type in (0, 1):
        counted = states[:, 1, site_type] >= 0
        hits = states[counted, 1, site_type][np.argsort(-scores[counted, 1, site_type])] == ACTIVE
        expected.append((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean())
    found = value(metrics, "noisy", "Tissue-Active", "ap", labels.tissues[1])
    assert found["value"] == pytest.approx(np.mean(expected), abs=1e-3)
    assert found["low"] < found["value"] < found["high"]
