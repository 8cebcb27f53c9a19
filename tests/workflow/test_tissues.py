import gzip
import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch
import yaml

from metasplice.features.splits import split_loci
from metasplice.features.store import Store
from metasplice.features.tissues import Tissues
from metasplice.labeler import SiteTable
from metasplice.training import loop
from metasplice.training.presets import PRESETS, TrainingSettings
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.local import check_experiment, run_experiment
from metasplice.workflow.plan import make_plan

MODELS = ["m2e", "m2e-factors", "m2e-unconditioned", "m2e-shuffled", "m2e-factors-shuffled"]


@pytest.fixture
def changed(tissue_folder, tmp_path):
    """Copies the experiment, with some settings and some of those under `tissues` replaced."""
    folder = shutil.copytree(tissue_folder, tmp_path / "inputs")

    def change(tissues=None, **others):
        settings = yaml.safe_load((tissue_folder / "experiment.yaml").read_text()) | others
        settings["tissues"] |= tissues or {}
        (folder / "experiment.yaml").write_text(yaml.safe_dump(settings))
        return folder / "experiment.yaml"

    return change


def change_reads(folder, tissue, kept=slice(None)):
    """Deal a tissue's read counts to other junctions."""
    for path in folder.glob(f"junctions/star/{tissue}_rep*"):
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        counts = np.random.default_rng(0).permutation([row[6] for row in rows])
        lines = ["\t".join([*row[:6], count, *row[7:]]) + "\n" for row, count in zip(rows, counts, strict=True)]
        path.write_text("".join(lines[kept]))


def rerun(changed, tissue_run, tmp_path, tissue):
    experiment = changed({"controls": False}, models=["m2e-factors"], ablation=False)
    change_reads(experiment.parent, tissue, slice(None, None, 2))
    return run_experiment(experiment, shutil.copytree(tissue_run, tmp_path / "out")).parent


def test_a_tissue_s_reads_change_its_labels_and_no_input(changed, tissue_run, tmp_path):
    def lesson(run):
        store, tissues = Store.open(run / "store"), Tissues.load(run / "tissues")
        split = split_loci(store.loci, ["1", "3"], ["11"])
        channels = json.loads((run / "models/m2e-factors/manifest.json").read_text())["channels"]
        given = store, SiteTable.load(run / "sites"), (split["training"], split["validation"]), list(channels)
        dataset, _ = loop.datasets(*given, PRESETS["m2e-factors"], TrainingSettings(), tissues)
        dataset.chances = np.full(len(tissues.trained), 1 / len(tissues.trained))  # labels may move these
        rng = np.random.default_rng(0)
        return dataset.lesson(dataset.draw(rng), rng), store.loci, tissues

    before, after = lesson(tissue_run), lesson(rerun(changed, tissue_run, tmp_path, "organ1"))
    assert before[1:] == after[1:]
    assert all(map(torch.equal, before[0].inputs, after[0].inputs, strict=True))
    differs = (before[0].targets.labels != after[0].targets.labels).any(dim=1)
    assert before[0].inputs[3][differs].unique().tolist() == [before[2].trained.index("organ1")]


def test_a_held_out_tissue_s_reads_change_no_weight(changed, tissue_run, tmp_path):
    runs = tissue_run, rerun(changed, tissue_run, tmp_path, "organ7")
    assert len({(run / "models/m2e-factors/weights.safetensors").read_bytes() for run in runs}) == 1
    own = {"model": "m2e-factors", "protocol": "Tissue-Active-Held-Out", "metric": "ap", "tissue": "organ7"}
    assert len({metrics(run).filter(**own)["value"].item() for run in runs}) == 2


def metrics(run):
    return pl.read_csv(run / "metrics.tsv", separator="\t", infer_schema_length=None)


def test_each_model_stands_beside_its_controls_and_the_noise_floor(tissue_run):
    table = metrics(tissue_run)
    auroc = table.filter(metric="auroc")
    assert auroc.filter(protocol="Tissue-Specific")["model"].to_list() == [*MODELS, "base", "tissue-rate"]
    assert not {"m2e", "m2e-shuffled"} & {*auroc.filter(protocol="Tissue-Specific-Held-Out")["model"]}
    assert auroc.filter(model="m2e-unconditioned")["value"].to_list() == [0.5, 0.5]
    assert table.filter(model="m2e-factors", metric="ap_minus_unconditioned")["tissue"].drop_nulls().n_unique() == 10
    within, between = table.filter(protocol="Tissue-Replicates")["value"]
    assert 0 <= within < between / 2
    page = (tissue_run / "report.html").read_text()
    assert all(words in page for words in ("Predicted by m2e-factors", "One site that switches", "Noise floor"))
    assert "<image" not in page


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("samples", [1, 20])
def test_one_sample_or_any_tissue_s_name_gives_a_report(changed, tissue_run, tmp_path, samples):
    tissues = {"controls": False, "held_out": ["organ7"] * (samples > 1)}
    experiment = changed(tissues, models=["m2e"], ablation=False, training={"epochs": 1, "width": 2})
    sheet = experiment.parent / "junctions" / "samples.tsv"
    rows = sheet.read_text().replace("\tbrain_1\t", "\t<script>/$x$\t").splitlines(keepends=True)
    sheet.write_text("".join(rows[: 1 + samples]))
    report = run_experiment(experiment, shutil.copytree(tissue_run, tmp_path / "out"))
    assert "<script>/$x$" in metrics(report.parent)["tissue"]
    assert "<script" not in report.read_text()
    assert ("There is no noise floor" in report.read_text()) == (samples == 1)


def test_controls_train_as_their_model_does(changed):
    experiment = read_experiment(changed(training={"width": 4}, per_model={"m2e": {"training": {"epochs": 1}}}))
    trainings = {step.settings["name"]: step.settings["training"] for step in make_plan(experiment).train}
    assert {name: own["epochs"] == 1 for name, own in trainings.items()} == {
        f"{model}{control}": model == "m2e" for model in MODELS[:2] for control in ("", "-unconditioned", "-shuffled")
    }
    assert {(own["width"], own["weight_decay"]) for own in trainings.values()} == {
        (4, PRESETS["m2e"].training["weight_decay"])
    }


def test_a_thin_tissue_is_named_and_left_out_and_other_spellings_are_found(changed, caplog):
    experiment = changed({"held_out": "Organ 7", "columns": {"organ2": "kidney"}})
    change_reads(experiment.parent, "organ1", slice(60))
    table = experiment.parent / "median_tpm.gct.gz"
    table.write_bytes(gzip.decompress(table.read_bytes()).replace(b"brain_", b"Brain - ").replace(b"organ2", b"kidney"))
    with (experiment.parent / "splicing_factors.txt").open("a") as factors:
        ids = [line.split()[0] for line in table.read_text().splitlines() if "\tSF" in line]
        factors.write("\n".join(["NOVA9", *ids[:3]]))
    facts = check_experiment(experiment)["Tissues"]
    assert facts == {"Trained on": 8, "Held out": "organ7", "With replicates": 9, "Factors": 174}
    assert "under 100 supported junctions: organ1 (" in caplog.text
    assert "lacks values for 1 factors: NOVA9" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"held_out": ["orgn7"]}, "no tissue 'orgn7'; the nearest are 'organ7'"),
        ({"columns": {"organ1": "lung"}}, "no tissue 'lung'.*tissues.columns"),
        ({"least_junctions": 10**6}, "no tissue is left to train on"),
        ({"expression": None, "factors": None}, "set tissues.expression"),
        ({"rules": {"psi_percent": 1}}, "inactive_psi_percent <= psi_percent"),
    ],
)
def test_a_fault_is_found_before_any_long_work(changed, change, message):
    with pytest.raises(ValueError, match=message):
        check_experiment(changed(change))
