import gzip

import numpy as np
import polars as pl
import pyBigWig
import pytest
from polars.testing import assert_frame_equal

from metasplice import load_predictor, plot_gene
from metasplice.prediction.writers import write_sites


@pytest.fixture(scope="module")
def predictor(tiny_folder, tiny_run):
    return load_predictor(model=tiny_run / "models" / "m2c", experiment=tiny_folder / "experiment.yaml")


@pytest.fixture(scope="module")
def tables(predictor):
    loci = predictor.loci(["SIM2G001", "SIM11G001"], "chr1:1,900-9,000")
    return list(predictor.stream(loci, 0.01))


@pytest.mark.parametrize("name", ["a [1].parquet", "a.tsv", "a.tsv.gz", "A.CSV"])
@pytest.mark.parametrize("parts", [1, 4])
def test_a_table_written_in_parts_is_the_whole_table(tables, tmp_path, name, parts):
    expected, path = pl.concat(tables[:parts]), tmp_path / name
    assert write_sites(tables[:parts], path, {}) == (expected.height, [path])
    assert list(tmp_path.iterdir()) == [path]
    content = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    if name.endswith(".parquet"):
        assert_frame_equal(pl.read_parquet(content), expected)
    else:
        separator = "," if name.endswith("CSV") else "\t"
        assert_frame_equal(pl.read_csv(content, separator=separator, schema_overrides=expected.schema), expected)


def test_bed_is_zero_based_and_names_the_tier_and_the_base_score(tables, tmp_path):
    write_sites(tables, tmp_path / "a.bed", {})
    lines = [line.split("\t") for line in (tmp_path / "a.bed").read_text().splitlines()[1:]]
    for line, site in zip(lines, pl.concat(tables).iter_rows(named=True), strict=True):
        kind, (name, base) = site["splice_type"], line[3].split(":base=")
        assert (*line[:3], line[5]) == (site["chrom"], str(site["position"] - 1), str(site["position"]), site["strand"])
        assert name == f"{kind}_" + {None: "novel", 3: "curated_only"}.get(site["tier"], f"tier{site['tier']}")
        assert (int(line[4]) / 1000, float(base)) == pytest.approx((site[kind], site[f"base_{kind}"]), abs=6e-4)
    write_sites([table.select(table.columns[:5]) for table in tables], tmp_path / "a.bed", {})
    assert {line.split("\t")[3] for line in (tmp_path / "a.bed").read_text().splitlines()[1:]} == {"donor", "acceptor"}


@pytest.mark.parametrize(("parts", "zoomed_rows"), [(1, 10**6), (4, 10**6), (4, 5)])
def test_bigwigs_hold_each_score_of_each_strand(predictor, tables, tmp_path, monkeypatch, parts, zoomed_rows):
    monkeypatch.setattr("metasplice.prediction.writers._MOST_ZOOMED_ROWS", zoomed_rows)
    _, files = write_sites(tables[:parts], tmp_path / "a.v2.bw", predictor.genome.lengths)
    assert len(files) == 8 and sorted(files) == sorted(tmp_path.iterdir())
    for path in files:
        column, word = path.name.split(".")[2:4]
        rows = pl.concat(tables[:parts]).filter(strand="+" if word == "plus" else "-")
        with pyBigWig.open(str(path)) as track:
            assert track.chroms() == predictor.genome.lengths
            assert track.header()["nBasesCovered"] == rows.height
            found = [
                track.values(chrom, position - 1, position)[0] for chrom, position in rows["chrom", "position"].rows()
            ]
        np.testing.assert_array_equal(found, rows[column])


@pytest.mark.parametrize("name", ["a.parquet", "a.tsv.gz", "a.bed", "a.bw"])
def test_a_failure_midway_leaves_no_file(predictor, tables, tmp_path, name):
    def failing():
        yield from tables[:2]
        raise ValueError("cut off")

    with pytest.raises(ValueError, match="cut off"):
        write_sites(failing(), tmp_path / name, predictor.genome.lengths)
    assert not any(tmp_path.iterdir())


def test_a_plot_shows_transcripts_scores_and_evidence(predictor, tiny_folder, tiny_run, metasplice, tmp_path):
    command = "predict", "--model", tiny_run / "models" / "m2c", "--experiment", tiny_folder / "experiment.yaml"
    outputs = "--plot", tmp_path / "gene.svg", "--out", tmp_path / "gene.tsv"
    assert "one strand of one gene" in metasplice(*command, *outputs, "--region", "chr1:1-500")
    assert not any(tmp_path.iterdir())
    assert metasplice(*command, *outputs, "--gene", "SIM1G001", "--min-score", 0.9) is None
    drawn = (tmp_path / "gene.svg").read_text()
    assert all(
        f">{text}<" in drawn for text in ("SIM1G001T1", "Tier 0", "m2c", "Base model", "Junction reads", "phylop")
    )
    plot_gene(predictor, predictor.loci("SIM1G001"), tmp_path / "same.svg", "SIM1G001")
    assert (tmp_path / "same.svg").read_text().partition("</metadata>")[2] == drawn.partition("</metadata>")[2]
    assert metasplice(*command, *outputs, "--gene", "SIM1G001", "--annotation", tiny_folder / "curated.gtf.gz") is None
    assert ">Junction reads<" in (tmp_path / "gene.svg").read_text()


def test_a_bare_sequence_is_drawn_with_its_name_as_text(tiny_folder, tmp_path):
    (tmp_path / "mine.fa").write_text(">=<script>$x$\nACGT\n")
    predictor = load_predictor(base_model=tiny_folder / "base_model", fasta=tmp_path / "mine.fa")
    plot_gene(predictor, predictor.loci(strand="+"), tmp_path / "mine.svg")
    assert "=&lt;script&gt;$x$" in (tmp_path / "mine.svg").read_text()
    predictor.write(predictor.loci(), tmp_path / "mine.tsv", 0)
    assert (tmp_path / "mine.tsv").read_text().splitlines()[1].startswith("'=<script>$x$\t1\t+")
