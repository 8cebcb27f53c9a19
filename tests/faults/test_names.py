"""Names that a browser, a spreadsheet, a shell or matplotlib would act on stay text, from inputs to outputs."""

import csv
import gzip
import hashlib
import json
import re
import shutil
from html.parser import HTMLParser
from importlib.metadata import version

import polars as pl
import pytest
import yaml

from metasplice.labeler import write_table
from tests.faults import faulty

ODD = r"<script>alert('x')<script> $(touch ran) $\frac$ & co"
GENE, PARALOG, TISSUE, SAMPLE = (f"={kind} {ODD}" for kind in ("gene", "paralog", 'tissue "a"', 'sample "b"'))
HELD_OUT = f"=unseen {ODD}"
CANONICAL, CURATED = f"=file {ODD}.gtf", f'@file "c" {ODD}.gtf'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.drawn, self._in_figure = set(), "", "", False
        self.feed(text)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)
        self._in_figure = tag == "text"

    def handle_data(self, data):
        self.texts += data
        self.drawn += data * self._in_figure


@pytest.fixture(scope="module")
def folder(small, tmp_path_factory):
    """The inputs, with a run of them in out/."""
    folder = shutil.copytree(small.parent, tmp_path_factory.mktemp("names") / "inputs")
    for name, role in ((CANONICAL, "canonical"), (CURATED, "curated")):
        text = gzip.decompress((folder / f"{role}.gtf.gz").read_bytes()).decode()
        for gene, new in (("SIM1G001", GENE), ("SIM3G001", PARALOG)):
            text = text.replace(f'gene_name "{gene}"', f'gene_name "{new}"')
        (folder / name).write_text(text)
    sheet = folder / "junctions" / "samples.tsv"
    with sheet.open() as file:
        rows = list(csv.reader(file, delimiter="\t"))
    with sheet.open("w", newline="") as file:
        renamed = {"brain": TISSUE, "muscle": HELD_OUT, "liver_rep1": SAMPLE}
        csv.writer(file, delimiter="\t").writerows([renamed.get(cell, cell) for cell in row] for row in rows)
    (folder / "paralogs.txt").write_text("SIM3G001\n")
    settings = yaml.safe_load(small.read_text()) | {
        "annotations": {"canonical": CANONICAL, "curated": CURATED},
        "annotation_names": {"canonical": f"=name {ODD}"},
        "junctions": {"path": "junctions/samples.tsv", "held_back": [SAMPLE, "muscle_rep1"]},
        "regions": None,
        "genes": [GENE],
        "paralogs": "paralogs.txt",
        "presets": {"small": {"like": "m2e"}},
        "tissues": {"controls": False, "least_junctions": 1, "held_out": [HELD_OUT]},
        "seeds": [7],
        "note": f"note {ODD}",
    }
    (folder / "odd.yaml").write_text(yaml.safe_dump(settings))
    assert faulty.run(["run", folder / "odd.yaml", "--out", folder / "out"]) == (None, None, 0)
    return folder


def test_the_report_shows_each_name_as_it_was_given(folder):
    page = Page((folder / "out" / "report.html").read_text())
    assert "script" not in page.tags
    for name in (GENE, PARALOG, HELD_OUT, SAMPLE, f"=name {ODD}", f"note {ODD}"):
        assert name in page.texts
    assert GENE in page.drawn


def test_no_table_or_plot_holds_a_formula_or_loses_a_name(folder, metasplice, monkeypatch):
    monkeypatch.chdir(folder)
    annotations = ["--canonical", CANONICAL, "--curated", CURATED]
    model = ["--experiment", "odd.yaml", "--model", "out/models/small", "--tissue", TISSUE, "--gene", GENE]
    commands = [
        ["sites", CANONICAL, "--out", "sites.csv"],
        ["tiers", *annotations, "--junctions", "junctions/samples.tsv", "--out", "tiers.tsv"],
        ["overlaps", CANONICAL, CURATED, "--out", "overlaps.csv"],
        ["predict", *model, "--min-score", "0.01", "--out", "predicted.tsv", "--plot", "plot.svg"],
    ]
    assert [metasplice(*command) for command in commands] == [None] * len(commands)
    tables = {"sites.csv": GENE, "tiers.tsv": TISSUE, "overlaps.csv": CURATED[:-4], "predicted.tsv": "_co_donor"}
    for table, name in (tables | {"out/metrics.tsv": TISSUE, "out/genes/paralogs.tsv": PARALOG}).items():
        with (folder / table).open(newline="") as file:
            rows = list(csv.reader(file, delimiter="," if table.endswith(".csv") else "\t"))
        cells = {cell for row in rows for cell in row}
        assert len({*map(len, rows)}) == 1 and any(cell.endswith(name) for cell in cells), table
        assert not [cell for cell in cells if re.match(r"[=@]|[+-][^\d]", cell)], table
    plot = (folder / "plot.svg").read_text()
    assert "script" not in Page(plot).tags and GENE in Page(plot).drawn
    assert not list(folder.rglob("ran"))


def test_a_heading_is_no_formula_either(tmp_path):
    write_table(pl.DataFrame({"=1+1": ["@a"], "strand": ["-"]}), tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text() == "'=1+1,strand\n'@a,-\n"


def test_the_provenance_has_versions_settings_seeds_and_the_checksum_of_every_input(folder):
    record = json.loads((folder / "out" / "provenance.json").read_text())
    assert {name: version(name) for name in ("metasplice", "torch", "polars")}.items() <= record["versions"].items()
    assert record["settings"]["genes"] == [GENE] and record["settings"]["splits"]["validation"] == ["11", "12"]
    model = record["models"]["small"]
    trained = json.loads((folder / "out" / "models" / "small" / "manifest.json").read_text())["record"]
    assert (model["preset"], model["training"] | {"seed": 7}) == (trained["preset"], trained["training"])
    assert model["seeds"] == [7]
    names = ["genome.fa", CANONICAL, CURATED, "paralogs.txt", "tracks/atac_1.bw", "junctions/samples.tsv"]
    files = [*(folder / name for name in names), *folder.glob("junctions/star/*"), *folder.glob("base_model/*")]
    expected = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files]
    assert sorted((each["file"], each["sha256"]) for each in record["inputs"]) == sorted(expected)
