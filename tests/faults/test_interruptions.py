"""After a kill or a full disk, whatever looks finished is, and the same command gives the undisturbed result."""

import resource
import shutil
from dataclasses import replace

import numpy as np
import pytest

from metasplice.features.layers import Runs, write_layer
from metasplice.features.loci import Locus
from metasplice.labeler import SiteTable
from tests.faults.faulty import CHANGES, failures, files_in, run

STAGES = ("sites", "sequence", "channels", "check", "genes", "base", "gene_context", "models", "tallies", "report")
BASE = ["--base-model", "{inputs}/base_model", "--genome", "{inputs}/genome.fa"]
PREDICT = ["predict", *BASE, "--region", "chr1:2000-5000:+", "--min-score", "0"]
VARIANTS = ["variants", "{vcf}", *BASE, "--annotation", "{inputs}/canonical.gtf.gz"]
SITES = ["sites", "{inputs}/comprehensive.gtf.gz"]
TIERS = ["tiers", "--canonical", "{inputs}/canonical.gtf.gz", "--curated", "{inputs}/curated.gtf.gz"]
COMMANDS = {
    **{f"predict {kind}": [*PREDICT, "--out", f"{{out}}/x.{kind}"] for kind in ("tsv.gz", "parquet", "bed", "bw")},
    "predict plot": [*PREDICT, "--plot", "{out}/x.png"],
    **{f"variants {kind}": [*VARIANTS, "--out", f"{{out}}/x.{kind}"] for kind in ("vcf", "vcf.gz")},
    **{f"sites {kind}": [*SITES, "--out", f"{{out}}/x.{kind}"] for kind in ("tsv", "parquet")},
    "tiers": [*TIERS, "--out", "{out}/x.csv", "--bed", "{out}/x.bed", "--bigwig", "{out}/x"],
}


@pytest.mark.parametrize(("events", "room"), [(["os.rename"], None), (["os.mkdir"], 10)], ids=["kill", "full disk"])
def test_a_run_that_fails_at_every_stage_ends_like_one_that_never_does(small, small_run, tmp_path, events, room):
    whole, struck = files_in(small_run), []
    for outcome in failures(["run", small, "--out", tmp_path], tmp_path, events, room):
        struck.append(outcome.struck)
        finished = {name: data for name, data in files_in(tmp_path).items() if not name.startswith((".", "models/."))}
        assert finished.items() <= whole.items(), outcome
    assert all(any(stage in place for place in struck) for stage in STAGES), struck
    assert files_in(tmp_path) == whole
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.parametrize("kind", ["layer", "site table"])
def test_a_disk_that_fills_at_the_last_byte_of_a_stored_array_is_noticed(small_run, tmp_path, kind):
    table, rows = SiteTable.load(small_run / "sites"), 10**6 + 1
    table = replace(table, junction_reads=np.ones(rows, np.uint32))

    def write(folder):
        if kind == "layer":
            write_layer(folder, "x", [Locus("1", 0, rows, "+")], 0, [Runs(table.junction_reads[:, None])])
        else:
            table.save(folder)

    write(tmp_path / "whole")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, files_in(tmp_path).values())) - 1, before[1]))
        try:
            write(tmp_path / "cut")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not (tmp_path / "cut" / "manifest.json").exists()


@pytest.fixture(params=COMMANDS)
def command(request, tiny_folder, tmp_path):
    """Arguments, their folder in which each output is already there from before, and what they write if undisturbed."""
    (vcf := tmp_path / "in.vcf").write_text(
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        + "".join(f"chr1\t2093\t.\t{ref}\tA\t.\t.\t.\n" for ref in "CGT")
    )
    out = tmp_path / "out"
    arguments = [each.format(inputs=tiny_folder, out=out, vcf=vcf) for each in COMMANDS[request.param]]
    assert run(arguments) == (None, None, 0)
    whole = files_in(out)
    shutil.rmtree(out)
    out.mkdir()
    for name in whole:
        (out / name).write_text("earlier")
    return arguments, out, whole


def test_an_output_is_the_earlier_file_or_the_whole_new_one(command):
    arguments, out, whole = command
    earlier, largest = files_in(out), max(map(len, whole.values()))
    for room in (1, largest // 2, largest - 1):
        outcome = run(arguments, out, CHANGES, room=room)
        assert outcome.error and outcome.error.startswith("error: ") and str(out) in outcome.error, (room, outcome)
        assert {path.name: path.read_bytes() for path in out.iterdir()} == earlier
    kills = 0
    for _ in failures(arguments, out, ["os.rename"]):
        kills += 1
        assert all(data in (earlier[name], whole[name]) for name, data in files_in(out).items())
    assert kills >= len(whole) and files_in(out) == whole
