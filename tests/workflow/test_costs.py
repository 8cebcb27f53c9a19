import json
import shutil

import pytest

from metasplice.workflow.costs import estimate
from metasplice.workflow.experiment import Experiment, read_experiment
from metasplice.workflow.local import run_experiment
from metasplice.workflow.plan import make_plan

REQUIRED = {"genome": "g", "annotations": {"canonical": "a", "curated": "b"}, "base_model": "w", "rbp_peaks": "p"}


@pytest.fixture
def costs(tmp_path):
    def costs(megabases=100, cores=2, **changes):
        bases = {"training": megabases * 700_000, "validation": megabases * 100_000, "test": megabases * 200_000}
        sizes = {"bases": bases, "loci": 20 * megabases, "training_sites": 400 * megabases, "bytes": 0}
        sizes |= {"base_context": 10_000, "base_networks": 5}
        (tmp_path / "findings.json").write_text(json.dumps({"sizes": sizes}))
        settings = REQUIRED | {"models": ["m2c"], "ablation": False, "device": "cpu"} | changes
        return estimate(tmp_path, cores, **make_plan(Experiment(**settings)).estimate.settings)

    return costs


@pytest.mark.parametrize(
    ("changes", "times"),
    [
        ({"megabases": 300}, [3, 3, 3]),
        ({"models": ["m1-s", "m2c"]}, [1, 2, 2]),
        ({"seeds": 3}, [1, 3, 3]),
        ({"ablation": True}, [1, 1, 3]),
        ({"ablation": {"zero": False, "retrain": "m2c"}}, [1, 3, 3]),
        ({"report_on": "validation"}, [1, 1, 0.5]),
        ({"cores": 1}, [2, 2, 2]),
    ],
)
def test_base_scores_training_and_scoring_each_grow_with_their_own_work(costs, changes, times):
    pairs = zip(costs(**changes).seconds.values(), costs().seconds.values(), strict=True)
    assert [changed / plain for changed, plain in pairs] == pytest.approx(times)


def test_the_estimate_names_its_device(costs):
    cpu, gpu = costs(), costs(device="cuda")
    assert sum(gpu.seconds.values()) < sum(cpu.seconds.values()) / 5
    assert "Estimate" in str(cpu) and "minutes on 2 cores" in str(cpu) and "on a GPU" in str(gpu)


def test_the_disk_estimate_is_near_what_a_run_writes(tiny_folder, tiny_run):
    settings = make_plan(read_experiment(tiny_folder / "experiment.yaml")).estimate.settings | {"device": "cpu"}
    found = estimate(tiny_run / "check", 1, **settings)
    written = sum(path.stat().st_size for path in tiny_run.rglob("*") if path.is_file())
    assert 0.5 < (found.prepared_bytes + found.further_bytes) / written < 2


def test_a_run_with_no_room_stops_before_its_long_work_unless_that_is_done(
    tiny_folder, tiny_run, tmp_path, monkeypatch
):
    usage = shutil.disk_usage(tmp_path)._replace(free=200_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    out = shutil.copytree(tiny_run, tmp_path / "out")
    assert run_experiment(tiny_folder / "experiment.yaml", out).exists()
    for made in ("store/base", "models", "tallies"):
        shutil.rmtree(out / made)
    with pytest.raises(OSError, match=r"needs about .* more in .*out, whose disk has 200\.0 kB free"):
        run_experiment(tiny_folder / "experiment.yaml", out)
    assert not (out / "store" / "base").exists()
