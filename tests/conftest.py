import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The real human data, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real human data is not beside this checkout")
    return folder


@pytest.fixture
def bfloat16(monkeypatch):
    """The networks use bfloat16 on any processor that can run it, however slowly."""
    import torch

    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this processor cannot run bfloat16")
    processor = {**torch.cpu.get_capabilities(), "avx512_bf16": True, "amx_bf16": True}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """The inputs of the smallest simulated experiment."""
    from metasplice.simulation import simulate

    return simulate(tmp_path_factory.mktemp("tiny"), "tiny").parent


@pytest.fixture(scope="session")
def tiny_run(tiny_folder, tmp_path_factory):
    """What `metasplice run` makes of `tiny_folder`."""
    from metasplice.workflow.local import run_experiment

    return run_experiment(tiny_folder / "experiment.yaml", tmp_path_factory.mktemp("run")).parent


@pytest.fixture(scope="session")
def tiny_store(tiny_run):
    from metasplice.features.store import Store

    return Store.open(tiny_run / "store")


@pytest.fixture(scope="session")
def tiny_table(tiny_run):
    from metasplice.labeler import SiteTable

    return SiteTable.load(tiny_run / "sites")


@pytest.fixture(scope="session")
def study(tiny_folder, tiny_store, tmp_path_factory):
    """The YAML file of a tiny experiment with seeds, ablations, held-back samples, paralogs and another tool."""
    from tests.workflow.whole_study import write_study

    return write_study(shutil.copytree(tiny_folder, tmp_path_factory.mktemp("study") / "inputs"), tiny_store)


@pytest.fixture(scope="session")
def study_run(study, tiny_run):
    from metasplice.workflow.local import run_experiment

    shutil.copytree(tiny_run / "store", study.parent.parent / "out" / "store")
    shutil.copy(tiny_run / "manifest.json", study.parent.parent / "out")
    return run_experiment(study, study.parent.parent / "out").parent


@pytest.fixture
def edited(tiny_folder, tmp_path):
    """Makes a copy of the tiny experiment with some settings replaced, and returns its YAML file."""
    folder = tmp_path / "inputs"
    shutil.copytree(tiny_folder, folder)

    def edit(**changes):
        settings = yaml.safe_load((tiny_folder / "experiment.yaml").read_text()) | changes
        (folder / "experiment.yaml").write_text(yaml.safe_dump(settings))
        return folder / "experiment.yaml"

    return edit


@pytest.fixture
def metasplice(monkeypatch):
    """Runs the command in this process. Returns None if it succeeds, and otherwise what it exits with."""
    from metasplice.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["metasplice", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code or None

    return run


@pytest.fixture(scope="session")
def tissue_folder(tmp_path_factory):
    """The inputs of a small experiment in which splicing factors tell ten tissues apart. Three are held out."""
    from dataclasses import replace

    from metasplice.simulation import SIZES, simulate

    tissues = ("brain_1", "brain_2", "brain_3", *(f"organ{number}" for number in range(1, 8)))
    settings = replace(
        SIZES["tissues"],
        genes_per_contig=(("chr1", 9), ("chr2", 24), ("chr3", 9), ("chr11", 6)),
        median_intron_length=200,
        tissues=tissues,
        held_out_tissues=tissues[-3:],
        base_training_steps=150,
        shards=2,
        training=(("epochs", 2), ("width", 8)),
    )
    return simulate(tmp_path_factory.mktemp("tissues"), settings).parent


@pytest.fixture(scope="session")
def tissue_run(tissue_folder, tmp_path_factory):
    from metasplice.workflow.local import run_experiment

    return run_experiment(tissue_folder / "experiment.yaml", tmp_path_factory.mktemp("tissue_run")).parent


@pytest.fixture(scope="session")
def tissue_table(tissue_run):
    from metasplice.labeler import SiteTable

    return SiteTable.load(tissue_run / "sites")
