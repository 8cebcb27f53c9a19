from contextlib import chdir
from pathlib import Path

import polars as pl
import pyBigWig
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from metasplice.cli.main import app
from metasplice.labeler import WEIGHTINGS, read_sites
from tests.labeler import naive

TIERS = "tiers --canonical a.gtf --comprehensive b.gtf --junctions s.junc --out t.tsv"


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    plus = naive.Transcript("chr1", "+", "=1+1", "t", [(1, 4), (13, 16)])
    minus = naive.Transcript("chr1", "-", "H", "u", [(17, 20), (29, 32)])
    files = {
        "a.gtf": naive.gtf_lines([plus]),
        "b.gtf": naive.gtf_lines([plus, plus._replace(name="v", exons=[(1, 6), (13, 16)]), minus]),
        "s.junc": ["1\t4\t12\t.\t30\t+", "1\t6\t12\t.\t10\t+"],
        "g.fa": [">1", "CCCC" + "GTCCCCAG" + "CCCCCCCC" + "CTCCCCAC" + "CCCC"],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    with chdir(tmp_path):
        yield


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).output


@pytest.mark.parametrize("name", ["s.tsv", "s.tsv.gz", "s.csv", "s.parquet"])
def test_written_sites_are_accepted_as_an_annotation(name):
    assert "Wrote 6 rows" in run(f"sites b.gtf --out {name}")
    assert_frame_equal(read_sites(name), read_sites("b.gtf"))


def test_a_name_that_looks_like_a_formula_stays_text():
    run("sites a.gtf --out s.tsv")
    assert Path("s.tsv").read_text().splitlines()[1].split("\t")[4:7] == ["+", "donor", "'=1+1"]


def test_tiers_writes_usage_and_every_weighting():
    assert "Tier 1" in run(TIERS)
    table = pl.read_csv("t.tsv", separator="\t")
    assert {f"weight_{name}" for name in WEIGHTINGS} < set(table.columns)
    rows = table.select("chrom", "position", "tier", "psi_all", "weight_tier").rows()
    assert rows[:2] == [("chr1", 4, 0, 75, 1), ("chr1", 6, 1, 25, 0.8)]
    assert rows[-1] == ("chr1", 29, 1, None, 0.8)


@pytest.mark.parametrize(("option", "chrom", "length"), [("", "chr1", 29), ("--genome g.fa", "1", 32)])
def test_browser_files_mark_each_sites_own_base(option, chrom, length):
    run(f"{TIERS} --bed t.bed --bigwig t {option}")
    assert Path("t.bed").read_text().splitlines()[2].split("\t")[:6] == [chrom, "5", "6", "donor_tier1", "800", "+"]
    with pyBigWig.open("t.psi.plus.bw") as psi, pyBigWig.open("t.weight.minus.bw") as weight:
        assert psi.chroms() == {chrom: length}
        assert psi.intervals(chrom) == ((3, 4, 75), (5, 6, 25), (12, 13, 100))
        assert [start0 for start0, _, _ in weight.intervals(chrom)] == [19, 28]


def test_tiers_says_how_many_junctions_had_no_strand_and_shows_unannotated_sites():
    Path("s.junc").write_text("1\t2\t12\t.\t30\t+\n1\t7\t10\t.\t5\t.\n")
    assert "strand is unknown: 1; --genome" in run(f"{TIERS} --bed t.bed")
    assert Path("t.bed").read_text().splitlines()[1].split("\t")[3] == "donor_unannotated"


def test_overlaps_gives_the_motif_share_of_each_strand():
    assert "a & b" in run("overlaps a.gtf b.gtf --genome g.fa --out o.tsv")
    rows = pl.read_csv("o.tsv", separator="\t").select("annotations", "strand", "sites", "gt_ag_share").rows()
    assert rows == [("a & b", "+", 2, 1), ("b", "+", 1, 0), ("b", "-", 2, 1)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sites a.gtf --out s.xlsx", "end it in .tsv"),
        ("sites missing.gtf --out s.tsv", "missing.gtf"),
        ("tiers --canonical a.gtf --out t.tsv", "also give --curated"),
        (f"{TIERS} --weighting best", "choose from uniform"),
        ("tiers --canonical a.gtf --curated b.gtf --junctions old.tsv --out old.tsv", "one of the inputs"),
        ("sites a.gtf --out old.tsv/s.tsv", "not a writable folder"),
        (f"{TIERS} --bed old.tsv/t.bed", "not a writable folder"),
        (f"{TIERS} --bigwig old.tsv/t", "not a writable folder"),
    ],
)
def test_a_bad_request_writes_nothing(command, message):
    Path("old.tsv").write_text("kept")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises((ValueError, OSError), match=message):
        run(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
