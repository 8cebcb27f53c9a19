"""Seeds, ablations, held-back samples, paralogs and another tool, through `metasplice run`."""

import html
import json
import logging
import re
import shutil
from collections import Counter

import numpy as np
import polars as pl
import pytest
import yaml

from metasplice.evaluation import Tally
from metasplice.labeler import SiteTable, read_sites
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.local import check_experiment, run_experiment
from metasplice.workflow.plan import make_plan
from tests.evaluation.toy import row
from tests.workflow.whole_study import HELD_BACK

ALT = "Eval-Comprehensive-Alt"


def read_metrics(run):
    return pl.read_csv(run / "metrics.tsv", separator="\t", infer_schema_length=None)


@pytest.fixture(scope="module")
def metrics(study_run):
    return read_metrics(study_run)


@pytest.fixture(scope="module")
def page(study_run):
    return " ".join(html.unescape((study_run / "report.html").read_text()).split())


@pytest.fixture
def copy(study, study_run, tmp_path, caplog):
    """A copy of the study's inputs, and a function that reruns it and returns the places of the tasks that ran."""
    caplog.set_level(logging.INFO, "metasplice")
    shutil.copytree(study.parent.parent, tmp_path, dirs_exist_ok=True)

    def rerun(**changes):
        (tmp_path / "inputs" / study.name).write_text(yaml.safe_dump(yaml.safe_load(study.read_text()) | changes))
        caplog.clear()
        run_experiment(tmp_path / "inputs" / study.name, tmp_path / "out")
        return {message.removesuffix(": started") for message in caplog.messages if message.endswith(": started")}

    return tmp_path, rerun


def test_novel_sites_are_those_that_the_held_back_files_confirm(study, study_run):
    samples = Counter()
    for name in HELD_BACK:
        reads = Counter()
        for line in (study.parent / "junctions" / "star" / f"{name}.SJ.out.tab").read_text().splitlines():
            chrom, first, last, strand, _, _, unique, _, overhang = line.split("\t")
            for position, site_type in zip(
                (int(first) - 1, int(last) + 1), ("donor", "acceptor")[:: 1 if strand == "1" else -1], strict=True
            ):
                if int(overhang) >= 12 and strand != "0":
                    reads[chrom.removeprefix("chr"), position, "+-"[strand == "2"], site_type] += int(unique)
        samples.update(site for site, count in reads.items() if count >= 5)
    table = SiteTable.load(study_run / "sites")
    annotated = table.sites.drop_nulls("tier").select("chrom", "position", "strand", "splice_type").rows()
    expected = {site for site, count in samples.items() if count >= 2} - set(annotated)
    assert expected and set(pl.read_parquet(study_run / "novel" / "sites.parquet").rows()) == expected
    assert not set(table.summary["samples"]) & set(HELD_BACK)


def test_held_back_reads_change_eval_novel_and_nothing_else(copy, metrics):
    folder, rerun = copy
    for name in HELD_BACK:
        path = folder / "inputs" / "junctions" / "star" / f"{name}.SJ.out.tab"
        reads = pl.read_csv(path, separator="\t", has_header=False, infer_schema=False)
        reads.with_columns(pl.nth(6) + "0").write_csv(path, separator="\t", include_header=False)
    ran = rerun()
    assert {"sites", "novel"} <= ran
    assert not [place for place in ran if place.startswith(("models/", "store/"))]
    before, after = (
        each.filter(pl.col("protocol") != "Eval-Novel") for each in (metrics, read_metrics(folder / "out"))
    )
    assert before.equals(after)
    old, new = (row(each, "m2c", "Eval-Novel", "ap")["positives"] for each in (metrics, read_metrics(folder / "out")))
    assert 0 < old < new


def test_a_model_is_the_mean_of_its_seeds_and_its_folder_is_the_first(metrics, study_run, page):
    seeds = [row(metrics, f"m2c@seed{seed}", ALT, "ap")["value"] for seed in (3, 1)]
    mean = row(metrics, "m2c", ALT, "ap")
    assert seeds[0] != seeds[1]
    assert (mean["value"], mean["seed_sd"], mean["seeds"]) == pytest.approx(
        (np.mean(seeds), np.std(seeds, ddof=1), 2), abs=2e-6
    )
    assert f'{mean["value"]:.3f}<span class="spread"> ±{mean["seed_sd"]:.3f}' in page
    trained = {
        folder.name: json.loads((folder / "manifest.json").read_text())["record"]["training"]
        for folder in (study_run / "models").iterdir()
    }
    assert {name: (own["seed"], own["epochs"], own["width"]) for name, own in trained.items()} == {
        "m1-s": (0, 1, 2),
        "m2c": (3, 2, 2),
        "m2c@seed1": (1, 2, 2),
        "m2c@without-junctions": (3, 2, 2),
    }


def test_a_further_seed_and_another_gene_rerun_nothing_else(copy):
    ran = copy[1](seeds=2, genes=[])
    assert ran == {
        "models/m1-s@seed1",
        "tallies/m1-s@seed1/shard-000",
        "tallies/m1-s@seed1/shard-001",
        "genes",
        "report",
    }


@pytest.mark.parametrize("how", ["zeroed", "without"])
def test_an_ablation_is_compared_with_the_seed_that_it_came_from(metrics, page, how):
    ablated, full = (row(metrics, name, ALT, "ap")["value"] for name in (f"m2c@{how}-junctions", "m2c@seed3"))
    change = row(metrics, f"m2c@{how}-junctions", ALT, "ap_minus_full")
    assert change["value"] == pytest.approx(ablated - full, abs=2e-6)
    assert change["low"] < change["value"] < change["high"]
    assert how == "without" or change["high"] < 0
    assert f"{change['value']:+.3f}" in page.partition('id="ablation"')[2]


def test_zeroing_touches_only_its_own_channel(study_run, tiny_run, tmp_path):
    """Where a channel is zero already, zeroing it must change no score."""
    from metasplice.workflow import scoring

    layers = [shutil.copytree(path, tmp_path / str(n)) for n, path in enumerate(study_run.glob("store/**/shard-000"))]
    for layer in layers:
        if json.loads((layer / "manifest.json").read_text())["name"] == "h3k4me3":
            np.save(layer / "values.npy", np.zeros_like(np.load(layer / "values.npy")))
    inputs = {"layers": layers, "sites": [study_run / "sites"], "model": [study_run / "models" / "m2c"]}
    settings = {"splits": {"test": ["1"], "validation": []}, "split": "test", "device": "cpu"}
    scoring.score(inputs, tmp_path, **settings)
    scoring.zero(inputs, tmp_path, name="m2c", channels=["h3k4me3", "phylop"], **settings)
    full, same, other = (
        Tally.load(tmp_path / f"m2c{end}.npz").sites for end in ("", "@zeroed-h3k4me3", "@zeroed-phylop")
    )
    assert np.array_equal(full, same) and not np.array_equal(full, other)


def test_zeroing_nothing_leaves_a_file_since_s3_keeps_no_empty_folder(tiny_run, tmp_path):
    from metasplice.workflow import scoring

    layers = list(tiny_run.glob("store/**/shard-000"))
    inputs = {"layers": layers, "sites": [tiny_run / "sites"], "model": [tiny_run / "models" / "m2c"]}
    settings = {"splits": {"test": ["1"], "validation": []}, "split": "test", "device": "cpu"}
    scoring.zero(inputs, tmp_path, name="m2c", channels=["not-taken"], **settings)
    assert any(tmp_path.iterdir()) and not any(tmp_path.glob("*.npz"))


@pytest.mark.parametrize(
    ("changes", "zeroed"),
    [
        ({}, {"m2c": 10}),
        ({"models": ["m2d", "m1-s"]}, {"m2d": 10}),
        ({"ablation": False}, {}),
        ({"ablation": {"zero": "m1-s", "channels": "atac"}}, {"m1-s": 1}),
    ],
)
def test_by_default_only_the_main_model_is_zeroed(edited, changes, zeroed):
    plan = make_plan(read_experiment(edited(**{"ablation": None} | changes)))
    assert {step.settings["name"]: len(step.settings["channels"]) for step in plan.zero} == zeroed
    assert len(plan.train) == 2


def test_a_table_of_the_base_models_scores_gets_the_base_models_metrics(metrics, page):
    base, copied = (metrics.filter(~pl.col("metric").str.contains("_minus_"), model=name) for name in ("base", "copy"))
    assert base["metric"].equals(copied["metric"])
    assert np.abs(base["value"] - copied["value"]).max() < 1e-4
    assert row(metrics, "m2c", ALT, "ap_minus_copy")["low"] == pytest.approx(
        row(metrics, "m2c", ALT, "ap_minus_base")["low"], abs=1e-4
    )
    assert "other tool" in page


def test_listed_paralogs_are_left_out_and_counted(metrics, study_run, tiny_table, page):
    kept = tiny_table.genes.filter(
        pl.col("chrom").is_in(["1", "3"]), ~pl.col("gene_id").is_in(["SIM1G001", "SIM3G004"]), role="canonical"
    )
    inside = (
        tiny_table.sites.filter("canonical")
        .join(kept, on=["chrom", "strand"])
        .filter(pl.col("position").is_between("start0", "end0"))
    )
    assert row(metrics, "base", "Eval-MANE", "ap")["positives"] == inside.n_unique(["chrom", "position", "strand"])
    assert pl.read_csv(study_run / "genes" / "paralogs.tsv", separator="\t")["gene"].to_list() == [
        "SIM1G001",
        "SIM3G004",
    ]
    assert re.search(r"2 in all, with 2 of the \d+ test loci", page)
    assert "1 of the listed paralogs are in no annotation: NOSUCH1." in page


def test_every_kind_of_metric_reaches_the_table_and_the_page(metrics, page):
    kinds = [
        "top_k",
        "precision_at_0.1",
        "recall_at_0.1",
        "recall_at_1000fp",
        "recall_at_100fp_minus_base",
        "recall_at_100fp_unsupported",
        "recall_at_100fp_protein_coding",
    ]
    for metric in kinds:
        found = metrics.filter(model="m2c", protocol=ALT, metric=metric).row(0, named=True)
        number = "{:+.3f}" if "minus" in metric else "{:.3f}"
        assert f"{number}<small>{number} to {number}".format(found["value"], found["low"], found["high"]) in page
    assert metrics.filter(pl.col("metric").str.starts_with("calibration_observed"), model="m2c").height
    assert 'aria-label="The gene SIM1G002"' in page


@pytest.mark.parametrize(("columns", "drawn"), [([], 0), (["gene_id"], 3), (["gene_id", "transcript_id"], 3)])
def test_tables_of_sites_with_few_names_serve_as_annotations(edited, tmp_path, columns, drawn):
    folder = edited().parent
    annotations = {role: f"{role}.tsv" for role in ("canonical", "comprehensive")}
    for role, name in annotations.items():
        sites = read_sites(folder / f"{role}.gtf.gz").select("chrom", "position", "strand", "splice_type", *columns)
        sites.write_csv(folder / name, separator="\t")
    (folder / "r.bed").write_text("".join(f"chr{number}\t0\t20000\n" for number in (1, 2, 11)))
    absent = dict.fromkeys(["junctions", "tracks", "rbp_peaks", "gene_expression", "annotation_names"])
    experiment = edited(annotations=annotations, regions="r.bed", paralogs={"find": True}, **absent)
    if "transcript_id" in columns:
        assert check_experiment(experiment)["Paralogs"]["Genes found by alignment"] == 0
    else:
        with pytest.raises(ValueError, match="needs transcripts"):
            check_experiment(experiment)
    quick = {"models": ["m2c"], "training": {"epochs": 1, "width": 2}}
    report = run_experiment(edited(annotations=annotations, regions="r.bed", **absent | quick), tmp_path / "out")
    assert report.read_text().count('aria-label="The gene') == drawn
