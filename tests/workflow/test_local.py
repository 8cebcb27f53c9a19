import logging
import shutil

import polars as pl
import pytest

from metasplice.training.checkpoint import Checkpoint
from metasplice.workflow.datasets import open_dataset
from metasplice.workflow.local import run_experiment
from metasplice.workflow.results import claim

QUICK = {"models": ["m2c"], "training": {"epochs": 1, "width": 2}}


def metrics(run):
    return pl.read_csv(run / "metrics.tsv", separator="\t", infer_schema_length=None)


@pytest.fixture
def rerun(tiny_run, edited, tmp_path, caplog):
    """Brings a copy of the tiny run up to date with some changes, and returns the places of the tasks that ran."""
    caplog.set_level(logging.INFO, "metasplice")
    shutil.copytree(tiny_run, tmp_path / "out")

    def run(**changes):
        caplog.clear()
        run_experiment(edited(**changes), tmp_path / "out")
        return {message.removesuffix(": started") for message in caplog.messages if message.endswith(": started")}

    return run


def test_a_run_reports_every_scorer_and_uses_all_nine_channels(tiny_run):
    alt = metrics(tiny_run).filter(protocol="Eval-Comprehensive-Alt", metric="ap", site_type="mean")
    ap = dict(alt.select("model", "value").rows())
    assert set(ap) == {"base", "junction-lookup", "gt-ag", "m1-s", "m2c"}
    assert ap["m2c"] > ap["base"] > 10 * ap["gt-ag"]
    assert "Simulated data" in (tiny_run / "report.html").read_text()
    channels = Checkpoint.load(tiny_run / "models" / "m2c").channels
    assert set(channels) - {"gene_context", "gene_expression"} == {
        "junctions",
        "rbp_count",
        "phylop",
        "phastcons",
        "h3k36me3",
        "h3k4me3",
        "atac",
        "dnase",
    }


def test_the_number_of_shards_changes_nothing(tiny_run, edited, tmp_path):
    run_experiment(edited(shards=5), tmp_path / "out")
    assert len(list((tmp_path / "out" / "store" / "base").iterdir())) == 5
    assert (tmp_path / "out" / "metrics.tsv").read_text() == (tiny_run / "metrics.tsv").read_text()


def test_only_the_required_settings_are_needed(edited, tmp_path):
    annotations = {"canonical": "canonical.gtf.gz", "comprehensive": "comprehensive.gtf.gz"}
    absent = dict.fromkeys(["junctions", "tracks", "rbp_peaks", "annotation_names", "note", "shards"])
    run_experiment(edited(annotations=annotations, **absent, **QUICK | {"models": ["m2-s", "m2d"]}), tmp_path / "out")
    table = metrics(tmp_path / "out")
    assert set(table["model"]) == {"base", "gt-ag", "m2-s", "m2d"}
    assert "There are no junctions" in (tmp_path / "out" / "report.html").read_text()
    assert table.filter(protocol="Tier-2", metric="positives")["value"].max() == 0


def test_a_rerun_does_only_what_a_change_touches(rerun, tmp_path):
    assert rerun() == set()
    own = {"lean": {"like": "m2c", "constants": {"tier2": 0.1}, "channels": ["junctions"]}}
    settings = QUICK | {"presets": own, "models": ["lean"]}
    assert rerun(**settings) == {"models/lean", "tallies/lean/shard-000", "tallies/lean/shard-001", "report"}
    assert list(Checkpoint.load(tmp_path / "out" / "models" / "lean").channels) == ["junctions"]
    settings["tracks"] = {"mine": "tracks/atac_1.bw"}
    assert rerun(**settings) == {"store/channels/mine", "check", "report"}
    tracks = tmp_path / "inputs" / "tracks"
    shutil.copy(tracks / "dnase_1.bw", tracks / "atac_1.bw")
    assert rerun(**settings) == {"store/channels/mine", "check", "report"}


def test_a_runs_dataset_follows_its_latest_splits_channels_and_shards(rerun, tmp_path):
    junctions = {"path": "junctions/samples.tsv", "as_input": False}
    rerun(shards=1, tracks=None, gene_expression=None, junctions=junctions, splits={"test": ["chr2"]}, **QUICK)
    dataset = open_dataset(tmp_path / "out")
    assert {dataset.store.loci[index].chrom for index in dataset.loci} == {"chr1", "chr3", "chr4"}
    assert (
        dataset.channels
        == list(Checkpoint.load(tmp_path / "out" / "models" / "m2c").channels)
        == ["rbp_count", "gene_context"]
    )
    assert {path.name for path in (tmp_path / "out" / "store" / "channels").iterdir()} == {"junctions", "rbp_count"}


def test_a_damaged_result_is_made_again_and_a_users_file_in_it_is_kept(rerun, tmp_path):
    shard = tmp_path / "out" / "store" / "base" / "shard-000"
    whole = (shard / "values.npy").read_bytes()
    (shard / "values.npy").write_bytes(whole[:-2])
    (shard / "notes.txt").write_text("mine")
    assert rerun() == {"store/base/shard-000"}
    assert (shard / "values.npy").read_bytes() == whole
    assert (shard / "notes.txt").read_text() == "mine"


def test_a_folder_of_other_files_or_of_a_running_run_is_left_alone(tiny_folder, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ValueError, match="new or empty folder"):
        run_experiment(tiny_folder / "experiment.yaml", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with claim(tmp_path / "out"), pytest.raises(ValueError, match="another run"):
        run_experiment(tiny_folder / "experiment.yaml", tmp_path / "out")
