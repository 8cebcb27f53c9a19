"""The pipeline on real podman, Slurm and Singularity. `.ci/platforms` sets them up and names this file to pytest."""

import os
import re
import subprocess
from pathlib import Path

import pytest

STATE, IMAGE, USER = Path(os.environ["PLATFORM_FOLDER"]), os.environ["PLATFORM_IMAGE"], os.environ["PLATFORM_USER"]

# podman inside another sandbox may raise no limits, and crun refuses its cgroups. No task needs the network.
PODMAN = """
podman.engineOptions = '--runtime runc'
podman.runOptions = '--pull never --network none --ulimit nofile=1024:1024 --ulimit nproc=4096:4096'
"""


@pytest.fixture
def launch(request):
    """Unlike pytest's own folders, this one can be handed to another user."""
    folder = STATE / "runs" / request.node.name
    folder.mkdir()
    return folder


def assert_every_task_ran_under(run, engine):
    assert run.executed()["REPORT"] == 1
    for task in run.tasks:
        assert engine in (Path(task["workdir"]) / ".command.run").read_text()


def test_podman(nextflow, assert_same_metrics, launch):
    run = nextflow(launch, "-profile", "test,podman", "--image", IMAGE, config=PODMAN)
    assert_every_task_ran_under(run, "podman --runtime runc run")
    assert_same_metrics(launch / "results")


def test_slurm_with_singularity(nextflow, assert_same_metrics, launch):
    options = ["-profile", "test,slurm,singularity", "--image", STATE / "sandbox", "--queue", "main"]
    run = nextflow(launch, *options, config="executor.pollInterval = '1s'", user=USER, parser="v1")
    assert_every_task_ran_under(run, "singularity exec")
    assert_same_metrics(launch / "results")
    users = dict(re.findall(r"JobId=(\d+) UserId=([^(]+)", (STATE / "slurm" / "jobs.log").read_text()))
    assert {users.get(task["native_id"]) for task in run.tasks} == {USER}


def test_staged_inputs_alone(nextflow, assert_same_metrics, study, study_run, without_globs, web, checkout, tmp_path):
    """As on AWS Batch: a task gets copies of its inputs, and its container shows nothing else but bin/."""
    url, trust = web(without_globs(study).parent)
    options = ["-profile", "test,aws_batch,podman", "--image", IMAGE, "-process.executor", "local"]
    config = PODMAN + "process.stageInMode = 'copy'\nprocess.stageOutMode = 'move'\nprocess.scratch = true"
    # Far from bin/, since Nextflow mounts the common parent of two folders.
    run = nextflow(tmp_path, "--experiment", f"{url}/experiment.yaml", *options, config=config, env=trust)
    assert_every_task_ran_under(run, "podman --runtime runc run")
    assert_same_metrics(tmp_path / "results", reference=study_run)
    for task in run.tasks:
        mounts = re.findall(r" -v (\S+?):", (Path(task["workdir"]) / ".command.run").read_text())
        assert set(mounts) - {task["workdir"], '"$NXF_TASK_WORKDIR"'} == {str(checkout / "bin")}


def test_the_image_serves_batch_and_a_user_with_no_name():
    podman = ["podman", "--runtime", "runc", "run", "--rm", "--user", "4321", "--passwd=false", "--read-only"]
    options = PODMAN.split("'")[3].split()
    check = "aws --version && ps --version && python -c 'import getpass, mappy, pysam, torch; getpass.getuser()'"
    subprocess.run([*podman, *options, "-e", "AWS_EC2_METADATA_DISABLED=true", IMAGE, "bash", "-c", check], check=True)
