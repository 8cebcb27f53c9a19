"""metasplice/cli/pipeline.py, without Nextflow."""

import json
import os
import re
import tomllib

import pytest
from packaging.requirements import Requirement

from metasplice.inputs.genome import index_files
from metasplice.workflow.stages import STAGES


@pytest.fixture
def stage(metasplice, monkeypatch, tmp_path):
    """Runs a stage on tmp_path/inputs, and returns the files and settings that it was given."""
    (tmp_path / "inputs").mkdir()
    calls = []
    monkeypatch.setitem(STAGES, "probe", lambda files, out, **settings: calls.append((files, settings)))

    def run(**settings):
        assert metasplice("pipeline", "stage", "probe", json.dumps(settings), tmp_path / "inputs", tmp_path) is None
        return calls[-1]

    return run


def test_the_gpu_profile_turns_auto_into_cuda(stage, monkeypatch):
    assert stage(device="auto")[1] == {"device": "auto"}
    monkeypatch.setenv("METASPLICE_DEVICE", "cuda")
    assert stage(device="auto")[1] == {"device": "cuda"}
    assert stage(shards=2)[1] == {"shards": 2}


def test_the_gpu_profile_refuses_an_experiment_for_the_cpu(metasplice, edited, monkeypatch):
    monkeypatch.setenv("METASPLICE_DEVICE", "cuda")
    assert "GPUs would stand idle" in metasplice("pipeline", "plan", edited(device="cpu"))


def test_an_index_that_arrived_before_its_genome_is_used_and_its_source_left_alone(stage, tmp_path):
    slot, source = tmp_path / "inputs" / "genome" / "1", tmp_path / "downloaded.fai"
    slot.mkdir(parents=True)
    source.write_text("index")
    os.utime(source, (0, 0))
    (slot / "genome.fa.fai").symlink_to(source)
    (slot / "genome.fa").touch()

    (genome,) = stage()[0]["genome"]
    assert [index.read_text() for index in index_files(genome)] == ["index"]
    assert source.stat().st_mtime == 0


def test_the_images_pin_every_dependency(checkout):
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)$", (checkout / "containers" / "requirements.txt").read_text(), re.M))
    for needed in map(Requirement, tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert needed.name in pins
        assert pins[needed.name] in needed.specifier
