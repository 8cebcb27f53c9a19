"""What each profile asks of its platform, which is a stand-in here. platforms.py runs the real ones."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

BIG_MB = 1000
ENGINE = 'while [ $# -gt 0 ] && [ "$1" != /bin/bash ]; do shift; done; exec "$@"'
STAND_INS = dict.fromkeys(["docker", "podman", "singularity", "apptainer"], ENGINE) | {
    "sinfo": "echo short; echo cards",
    "squeue": "",
    "sbatch": 'bash "$1" > .command.log 2>&1; echo "Submitted batch job $$"',
    # Any task but planning fails unless its process has a stub.
    "metasplice": 'case $2 in plan | samples) exec "$real" "$@" ;; *) exit 1 ;; esac',
}


@pytest.fixture
def stand_ins(checkout, tmp_path):
    real = shlex.quote(str(Path(sys.executable).with_name("metasplice")))
    start = f"#!/bin/bash\nreal={real}\nexport PYTHONPATH={shlex.quote(str(checkout))}\n"
    folder = tmp_path / "stand-ins"
    folder.mkdir()
    (tmp_path / "mine.sif").touch()
    for name, script in STAND_INS.items():
        (folder / name).write_text(start + script)
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def asked(nextflow, edited, stand_ins, tmp_path):
    """For each process of a stub run with two training ranks, what matches a pattern in its tasks' launch scripts."""
    experiment = edited(models=["m2c"], training={"processes": 2}, tracks=None, rbp_peaks=None, junctions="big.tab")
    with (experiment.parent / "big.tab").open("w") as junctions:
        junctions.write("1\t100\t200\t1\t1\t0\t5\t0\t30\n" * 10_000)
        junctions.truncate(BIG_MB * 2**20)  # the rest is a hole, which takes no disk and which planning does not read

    def run(*arguments, **options):
        done = nextflow(tmp_path, "--experiment", experiment, "-stub", *arguments, commands=stand_ins, **options)

        made = [path for task in done.tasks for path in Path(task["workdir"]).rglob("*") if path.is_dir()]
        assert not [path for path in made if not any(path.iterdir())], "a bucket keeps no empty folder"

        def find(pattern):
            scripts = {name: [path / ".command.run" for path in done.folders(name)] for name in done.executed()}
            found = {
                name: {hit for path in scripts[name] for hit in re.findall(pattern, path.read_text())}
                for name in scripts
            }
            return {name: hits for name, hits in found.items() if hits}

        return find

    return run


def test_every_process_has_resources_and_every_stage_a_stub(checkout):
    modules = sorted((checkout / "modules").glob("*.nf"))
    processes = [
        (path, *found) for path in modules for found in re.findall(r"(?ms)^process (\w+) {(.*?)^}", path.read_text())
    ]
    assert processes
    for path, name, body in processes:
        assert len(re.findall("label '(light|tables|network)'", body)) == 1, name
        assert ("stub:" in body) == (path.name != "planning.nf"), name


def test_slurm_jobs_get_gpus_only_where_they_run_a_network(asked):
    queues = ["--queue", "short", "--gpu_queue", "cards"]
    find = asked(
        "-profile", "slurm,singularity,gpu", "--image", "mine.sif", *queues, config="executor.pollInterval = '100ms'"
    )

    assert find(r"#SBATCH --gres=(\S+)") == {"BASE": {"gpu:1"}, "TRAIN": {"gpu:2"}, "SCORE": {"gpu:1"}}
    assert find("singularity exec .* --nv ").keys() == find("#SBATCH -p cards").keys() == {"BASE", "TRAIN", "SCORE"}
    assert find("#SBATCH -p short").keys() >= {"PLAN", "SITES", "CHANNEL", "REPORT"}
    every = find("#SBATCH -J").keys()
    for pattern in ("#SBATCH -t", "#SBATCH --mem", 'METASPLICE_DEVICE="cuda"', "SINGULARITYENV_CUDA_VISIBLE_DEVICES"):
        assert find(pattern).keys() == every, pattern
    memory = find(r"#SBATCH --mem (\d+)M")
    assert int(*memory["TRAIN"]) == 2 * int(*memory["BASE"])
    assert int(*memory["SITES"]) == int(*memory["SEQUENCE"]) + BIG_MB


def test_batch_jobs_get_gpus_only_where_they_run_a_network(asked):
    shown = 'process.beforeScript = { "# queue ${task.queue}, GPUs ${task.accelerator?.request}" }'
    options = ["--queue", "spot", "--gpu_queue", "cards", "-process.executor", "local"]
    find = asked("-profile", "aws_batch,gpu", *options, config=shown, parser="v1")

    found = find(r"# queue (\w+), GPUs (\w+)")
    assert found.pop("BASE") == {("cards", "1")}
    assert found.pop("TRAIN") == {("cards", "2")}
    assert found.pop("SCORE") == {("cards", "1"), ("spot", "null")}, "the baselines run no network"
    assert set().union(*found.values()) == {("spot", "null")}


@pytest.mark.parametrize("parser", ["v1", "v2"])
def test_the_resolved_config_of_aws_batch(environment, checkout, tmp_path, parser):
    command = ["nextflow", "config", "-profile", "aws_batch", "-properties", checkout]
    variables = environment | {"NXF_SYNTAX_PARSER": parser, "NXF_HOME": str(tmp_path)}
    shown = subprocess.run(command, cwd=tmp_path, env=variables, check=True, capture_output=True, text=True).stdout
    config = dict(line.split("=", 1) for line in shown.splitlines() if "=" in line)

    assert config["process.executor"] == "awsbatch"
    assert config["aws.region"] == environment["AWS_REGION"]
    assert int(config["aws.batch.maxSpotAttempts"]) > 1
    assert not {"process.containerOptions", "process.clusterOptions", "env.METASPLICE_DEVICE"} & config.keys()


@pytest.mark.parametrize(
    ("profiles", "option"),
    [
        ("docker", None),
        ("docker,gpu", "--gpus all"),
        ("podman,gpu", "--device nvidia.com/gpu=all"),
        ("apptainer,gpu", "--nv"),
    ],
)
def test_a_container_sees_gpus_only_when_asked(nextflow, checkout, stand_ins, tmp_path, profiles, option):
    (tmp_path / "probe.nf").write_text("process PROBE {\nlabel 'network'\nscript:\n'true'\n}\nworkflow {\nPROBE()\n}\n")
    # It also asks for more than any machine has, which the local executor runs only if that is capped.
    (tmp_path / "greedy.config").write_text("process { withLabel: network { cpus = 4096; memory = 64.TB } }")
    arguments = ["-c", checkout / "nextflow.config", "-c", "greedy.config", "-profile", profiles, "--image", "mine.sif"]
    run = nextflow(tmp_path, *arguments, script=tmp_path / "probe.nf", commands=stand_ins, parser="v1")

    assert run.executed() == {"PROBE": 1}
    engine = profiles.split(",")[0]
    (launch,) = re.findall(rf"{engine} (?:run|exec) .*mine.sif", (run.folders("PROBE")[0] / ".command.run").read_text())
    assert option in launch if option else "gpu" not in launch.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("arguments", "messages"),
    [
        (
            ["-profile", "aws_batch", "--gpu_queue"],
            ["give --image", "give --queue", "--gpu_queue needs a value", "set AWS_REGION", "-work-dir s3://"],
        ),
        (
            ["-profile", "slurm,apptainer", "--image", "absent.sif", "--queue", "short", "--gpu_queue", "card"],
            ["there is no image absent.sif", "Slurm has no partition card: choose from short, cards"],
        ),
        (["--image", "metasplice:cpu"], ["--image needs -profile docker"]),
    ],
)
def test_all_that_a_platform_lacks_is_reported_before_any_task(nextflow, stand_ins, tmp_path, arguments, messages):
    run = nextflow(tmp_path, "--experiment", "unread.yaml", *arguments, commands=stand_ins, env={"AWS_REGION": ""})
    assert run.status != 0
    assert not run.tasks
    for message in messages:
        assert message in run.output
