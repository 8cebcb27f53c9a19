import fcntl
import re
import shutil

import pytest


def started(run):
    assert run.status != 0, run.output
    return {task["process"].split(":")[-1] for task in run.tasks}


def test_help_lists_the_options_and_runs_nothing(nextflow, tmp_path):
    run = nextflow(tmp_path, "--help")
    assert not run.executed()
    assert "--experiment FILE" in run.output
    assert "--gpu_queue NAME" in run.output
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --experiment FILE"),
        (["--experiment", "absent.yaml"], "there is no experiment file"),
        (["-profile", "test", "--out", "here"], "unknown option --out"),
    ],
)
def test_a_bad_command_line_starts_no_task(nextflow, tmp_path, arguments, message):
    run = nextflow(tmp_path, *arguments)
    assert not started(run)
    assert message in run.output


@pytest.mark.parametrize(
    ("changes", "message", "parser"),
    [
        ({"shard": 2}, "unknown setting shard (did you mean shards?)", "v2"),
        ({"tracks": {"atac": "absent/*.bw"}}, "absent/*.bw: paths are relative to the experiment file", "v1"),
        ({"genome": "*.gtf.gz"}, "*.gtf.gz matches 3 files, and must name just one", "v2"),
    ],
)
def test_a_bad_experiment_starts_no_stage(nextflow, edited, tmp_path, changes, message, parser):
    run = nextflow(tmp_path, "--experiment", edited(**changes), parser=parser)
    assert started(run) == {"PLAN"}
    assert message in run.output
    assert run.output.count("ERROR") <= 1, "a second error would hide the cause"


def test_a_missing_sample_starts_no_stage(nextflow, edited, tmp_path):
    experiment = edited()
    shutil.rmtree(experiment.parent / "junctions" / "star")
    run = nextflow(tmp_path, "--experiment", experiment)
    assert started(run) == {"PLAN", "SAMPLES"}
    assert "which is not there: paths are relative to the sheet" in run.output


def test_a_failed_check_starts_no_base_scoring_and_leaves_no_old_report(nextflow, edited, tmp_path):
    outdir = tmp_path / "results"
    outdir.mkdir()
    for name in (".metasplice-pipeline", "report.html"):
        (outdir / name).write_text("from an earlier run")
    experiment = edited(base_model="tracks", tracks=None, rbp_peaks=None, junctions=None, gene_expression=None)
    run = nextflow(tmp_path, "--experiment", experiment)
    assert started(run) - {"GENES"} == {"PLAN", "SAMPLES", "SITES", "SEQUENCE", "CHECK"}
    assert "holds no .pt files" in run.output
    assert run.output.count("ERROR") == 1
    assert not (outdir / "report.html").exists()


def test_results_of_other_origin_are_not_overwritten(nextflow, edited, tmp_path):
    theirs = tmp_path / "results" / "sites" / "notes.txt"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    run = nextflow(tmp_path, "--experiment", edited())
    assert started(run) == set()
    assert "sites was not written by this pipeline" in run.output
    assert theirs.read_text() == "mine"


def test_a_killed_task_is_retried_with_more_memory(nextflow, tmp_path):
    (tmp_path / "experiment.yaml").touch()
    (tmp_path / "metasplice").write_text("#!/bin/sh\nkill -KILL $$\n")
    (tmp_path / "metasplice").chmod(0o755)
    run = nextflow(tmp_path, "--experiment", "experiment.yaml", commands=tmp_path)
    assert started(run) == {"PLAN"}
    assert [task["memory"] for task in run.tasks] == ["1 GB", "2 GB", "3 GB"]


def test_no_script_uses_concat_which_can_hang_a_failed_run(checkout):
    """The hang is a rare race, so no run would show it. `chained` in main.nf says why."""
    scripts = [*checkout.glob("*.nf"), *checkout.glob("modules/**/*.nf")]
    assert len(scripts) > 2
    assert [script.name for script in scripts if re.search(r"[.|]\s*concat\b", script.read_text())] == []


@pytest.mark.parametrize("trial", [["-profile", "test"], ["--experiment", "experiment.yaml", "-stub"]])
def test_a_trial_leaves_real_results_alone(nextflow, tmp_path, trial):
    (tmp_path / "results").mkdir()
    for name in (".metasplice-pipeline", "report.html"):
        (tmp_path / "results" / name).write_text("from a real run")
    run = nextflow(tmp_path, *trial)
    assert not started(run)
    assert "the test run would replace" in run.output
    assert (tmp_path / "results" / "report.html").read_text() == "from a real run"


@pytest.mark.parametrize("parser", ["v1", "v2"])
def test_a_second_launch_cannot_use_the_results_folder_of_a_running_one(nextflow, edited, tmp_path, parser):
    (outdir := tmp_path / "results").mkdir()
    for name in (".metasplice-pipeline", "report.html"):
        (outdir / name).write_text("from the running one")
    with (outdir / ".metasplice-pipeline.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        run = nextflow(tmp_path, "--experiment", edited(), "-profile", "test", parser=parser)
    assert "another run is using" in run.output
    assert (outdir / "report.html").read_text() == "from the running one"
