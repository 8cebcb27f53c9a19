import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score

from metasplice.features.splits import TEST_CONTIGS
from metasplice.networks.openspliceai import OpenSpliceAI
from metasplice.workflow.predictors import open_predictor

PLACE = ["chrom", "position", "strand"]


def read(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None)


def test_the_released_ensemble_gives_the_expected_scores(real_data, metasplice, tmp_path):
    status = metasplice(
        *("predict", "--genome", real_data / "genome" / "GRCh38.partial.fa.gz", "--out", tmp_path / "scores.tsv"),
        *("--regions", real_data / "expected" / "openspliceai_scores.bed", "--min-score", 0.001),
        *("--base-model", real_data / "models" / "openspliceai-mane" / "10000nt"),
    )
    assert status is None
    expected = read(real_data / "expected" / "openspliceai_scores.tsv").sort(PLACE)
    assert_frame_equal(read(tmp_path / "scores.tsv"), expected, abs_tol=1e-4, rel_tol=0)


def test_scikit_learn_finds_the_reports_ap_in_the_predictions(tiny_folder, tiny_run, tiny_table, metasplice, tmp_path):
    options = "--experiment", tiny_folder / "experiment.yaml", "--model", tiny_run / "models" / "m2c"
    assert metasplice("predict", *options, "--min-score", 0, "--out", tmp_path / "all.tsv") is None
    scores = read(tmp_path / "all.tsv")
    assert scores.columns == [*PLACE, "donor", "acceptor", "base_donor", "base_acceptor"]
    scores = scores.with_columns(pl.col("chrom").str.strip_prefix("chr")).filter(pl.col("chrom").is_in(TEST_CONTIGS))
    annotated = tiny_table.sites.drop_nulls("tier")
    negatives = scores.join(annotated, on=PLACE, how="anti")
    reported = read(tiny_run / "metrics.tsv").filter(protocol="Eval-Comprehensive-Alt", metric="ap")
    for site_type in ("donor", "acceptor"):
        sites = annotated.filter(comprehensive=True, canonical=False, splice_type=site_type)
        positives = scores.join(sites, on=PLACE, how="semi")
        truth = np.arange(positives.height + negatives.height) < positives.height
        for model, column in (("m2c", site_type), ("base", f"base_{site_type}")):
            expected = average_precision_score(truth, pl.concat([positives, negatives])[column])
            assert reported.filter(model=model, site_type=site_type)["value"].item() == pytest.approx(
                expected, abs=1e-3
            )


def test_a_score_does_not_depend_on_the_region_around_it(tiny_folder, tiny_run, monkeypatch):
    predictor, loci = open_predictor(tiny_run / "models" / "m2c", tiny_folder / "experiment.yaml")
    loci = [next(locus for locus in loci if locus.strand == strand and locus.length > 2000) for strand in "+-"]
    whole = predictor.sites(loci, 0)
    monkeypatch.setattr("metasplice.prediction.sites._LONGEST_SPAN", 100)
    inner = predictor.sites([locus.widened(-300) for locus in loci], 0)
    assert inner.height == whole.height - 1200
    assert_frame_equal(inner, whole.join(inner, on=PLACE, how="semi").sort(PLACE), abs_tol=1e-4)


def test_a_model_is_never_run_without_its_channels_or_on_other_base_weights(edited, tiny_run, metasplice, tmp_path):
    def predict(**changes):
        options = "--model", tiny_run / "models" / "m2c", "--out", tmp_path / "out.tsv"
        return metasplice("predict", "--experiment", edited(**changes), *options)

    assert "needs the channels junctions, rbp_count" in predict(junctions=None, rbp_peaks=None)
    torch.save(OpenSpliceAI(1).state_dict(), tmp_path / "other.pt")
    assert "other base weights" in predict(base_model=str(tmp_path / "other.pt"))
    assert not (tmp_path / "out.tsv").exists()


@pytest.mark.parametrize(
    "options", [[], ["--model", "m"], ["--base-model", "b"], ["--base-model", "b", "--experiment", "e"]]
)
def test_options_that_do_not_go_together_are_explained(metasplice, options):
    assert "--model with --experiment" in metasplice("predict", "--out", "out.tsv", *options)


@pytest.mark.parametrize("out", ["regions.tsv", "regions.tsv/out.tsv", "folder.tsv", "out.xlsx"])
def test_an_output_that_cannot_be_written_is_refused_before_anything_is_read(metasplice, tmp_path, out):
    (tmp_path / "regions.tsv").write_text("mine")
    (tmp_path / "folder.tsv").mkdir()
    inputs = "--base-model", "absent", "--genome", "absent", "--regions", tmp_path / "regions.tsv"
    assert str(tmp_path / out) in metasplice("predict", *inputs, "--out", tmp_path / out)
    assert (tmp_path / "regions.tsv").read_text() == "mine"


def test_a_channel_with_nothing_in_the_regions_is_named(edited, tiny_run, tmp_path, caplog):
    (tmp_path / "peak.bed").write_text("chr1\t0\t5\n")
    predictor, loci = open_predictor(tiny_run / "models" / "m2c", edited(rbp_peaks=str(tmp_path / "peak.bed")))
    predictor.sites(loci[-10:], 0.1)
    assert "rbp_count is zero" in caplog.text and "phylop" not in caplog.text
