"""One small experiment with awkward names, killed part way, and then resumed after each of several edits."""

import html
import shutil
import signal
from collections import Counter
from functools import partial

import pyfaidx
import pytest
import yaml

NOTE = 'it\'s "$(touch expanded)" `touch expanded` $HOME \\n é'
OUTDIR = "my 'results' $(touch expanded)"
PLANNING = {"PLAN": 1}
EDITED = PLANNING | {"PROVENANCE": 1, "ESTIMATE": 1}


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    return tmp_path_factory.mktemp("launch")


@pytest.fixture(scope="module")
def experiment(tiny_folder, launch):
    folder = shutil.copytree(tiny_folder, launch / 'Ann\'s "data" (2) & more')

    def renamed(old, new):
        (folder / old).rename(folder / new)
        return new

    genome = renamed("genome.fa", "the genome's $(touch expanded).fa")
    pyfaidx.Faidx(str(folder / genome)).close()
    sheet = folder / "junctions" / "samples.tsv"
    first = sheet.read_text().splitlines()[1].split("\t")[2]
    renamed(f"junctions/{first}", "junctions/`touch expanded`; é.tab")
    sheet.write_text(sheet.read_text().replace(first, "`touch expanded`; é.tab"))
    # A shell would take the brackets for a glob, and stage the decoy.
    shutil.copy(folder / "canonical.gtf.gz", folder / "all1.gtf.gz")
    # Files of one channel may share a name.
    for number in (1, 2):
        (folder / f"replicate {number}").mkdir()
        renamed(f"tracks/h3k36me3_{number}.bw", f"replicate {number}/signal.bw")

    settings = yaml.safe_load((folder / "experiment.yaml").read_text())
    settings["annotations"]["comprehensive"] = renamed("comprehensive.gtf.gz", "all[1].gtf.gz")
    del settings["rbp_peaks"], settings["gene_expression"]
    settings |= {
        "note": NOTE,
        "genome": genome,
        "base_model": renamed("base_model", "$weights {a,b}"),
        "junctions": renamed("junctions/samples.tsv", "junctions/-my 'samples'.tsv"),
        "tracks": {"h3k36me3": "replicate */signal.bw"},
        "presets": {"mine": {"like": "m2c", "channels": ["junctions", "h3k36me3"]}},
        "models": ["mine"],
        "training": {"epochs": 1, "width": 8},
        "shards": 1,
    }
    path = folder / "-it's $(touch expanded).yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


@pytest.fixture(scope="module")
def run(nextflow, launch, experiment):
    return partial(nextflow, launch, "--experiment", experiment, "--outdir", OUTDIR, "-resume", parser="v1")


@pytest.fixture(scope="module")
def killed(run):
    return run(kill_after="CONTEXT")


@pytest.fixture(scope="module")
def first_run(run, killed):
    return run()


def test_a_run_that_was_killed_goes_on_where_it_stopped(killed, first_run):
    assert killed.status == -signal.SIGKILL
    done = {"SITES": 1, "SEQUENCE": 1, "CHANNEL": 2, "CHECK": 1, "GENES": 1, "CHECKSUMS": 7, "PROVENANCE": 1, "BASE": 1}
    done |= {"SAMPLES": 1, "ESTIMATE": 1}
    assert Counter(done) <= killed.with_status("COMPLETED")
    assert Counter(done) <= first_run.with_status("CACHED")
    # The kill races with the end of CONTEXT.
    cached = first_run.with_status("CACHED") - Counter(done)
    assert cached <= Counter(CONTEXT=1)
    assert first_run.executed() + cached == PLANNING | {"CONTEXT": 1, "TRAIN": 1, "SCORE": 2, "REPORT": 1}


def test_awkward_names_stay_text(first_run, launch, assert_same_metrics):
    from metasplice.evaluation import BASELINES

    assert first_run.status == 0, first_run.output
    assert_same_metrics(launch / OUTDIR, list(BASELINES))
    assert NOTE in html.unescape((launch / OUTDIR / "report.html").read_text())
    assert not list(launch.rglob("expanded"))
    assert len(list(launch.glob("work/*/*/inputs/genome/1/*.fa.fai"))) == 2


@pytest.mark.usefixtures("first_run")
def test_an_edit_reruns_only_the_tasks_that_it_touches(run, launch, experiment):
    settings = yaml.safe_load(experiment.read_text())
    metrics = launch / OUTDIR / "metrics.tsv"
    first_metrics = metrics.read_text()

    def rerun(**changes):
        experiment.write_text("# edited\n" + yaml.safe_dump(settings | changes, default_flow_style=True))
        return run().executed()

    presets = settings["presets"] | {"reweighted": settings["presets"]["mine"] | {"weighting": "junction"}}
    assert rerun(presets=presets, models=["mine", "reweighted"]) == EDITED | {"TRAIN": 1, "SCORE": 1, "REPORT": 1}
    assert "\nreweighted\t" in metrics.read_text()

    assert rerun() == PLANNING
    assert metrics.read_text() == first_metrics

    tracks = settings["tracks"] | {"atac": "tracks/atac_*.bw"}
    assert rerun(tracks=tracks) == EDITED | {"CHECKSUMS": 1, "CHANNEL": 1, "CHECK": 1, "REPORT": 1}
