import shutil

import polars as pl
import yaml
from polars.testing import assert_frame_equal


def test_the_pipeline_gives_the_tissue_results_of_metasplice_run(nextflow, tissue_folder, tissue_run, tmp_path):
    experiment = shutil.copytree(tissue_folder, tmp_path / "inputs") / "experiment.yaml"
    settings = yaml.safe_load(experiment.read_text()) | {"models": ["m2e-factors", "m1-s"], "ablation": False}
    settings["tissues"]["controls"] = False
    experiment.write_text(yaml.safe_dump(settings))
    run = nextflow(tmp_path, "-profile", "test", "--experiment", experiment)

    assert (run.executed()["TISSUES"], run.executed()["TRAIN"]) == (1, 2)
    assert sorted((folder / "inputs" / "tissues").exists() for folder in run.folders("TRAIN")) == [False, True]
    ours, local = (
        pl.read_csv(folder / "metrics.tsv", separator="\t", infer_schema_length=None).filter(
            pl.col("model").is_in(["m2e-factors", "labels"]), ~pl.col("metric").str.ends_with("unconditioned")
        )
        for folder in (tmp_path / "results", tissue_run)
    )
    assert ours["tissue"].drop_nulls().n_unique() == 10
    assert_frame_equal(ours, local, rel_tol=0, abs_tol=1e-3)


def test_prediction_in_shards_takes_samples_of_an_expression_table(
    nextflow, metasplice, checkout, tissue_folder, tissue_run, tmp_path
):
    shared = "--model", tissue_run / "models" / "m2e-factors", "--experiment", tissue_folder / "experiment.yaml"
    shared += "--expression", tissue_folder / "median_tpm.gct.gz"
    options = "--genes", "SIM1G001", "--tissue", "Brain 1; organ7"
    run = nextflow(tmp_path, "-profile", "test", *shared, *options, script=checkout / "predict.nf")

    assert run.executed()["SCORE_LOCI"] == 1
    options = "--gene", "SIM1G001", "--tissue", "brain_1", "--tissue", "organ7", "--out", tmp_path / "one.tsv"
    assert metasplice("predict", *shared, *options) is None
    assert (tmp_path / "results" / "predictions.tsv").read_text() == (tmp_path / "one.tsv").read_text()
