import gzip

import pytest

from metasplice.inputs.annotation import read_gene_spans, read_sites

CLEAN = "chrom\tposition\tstrand\tsplice_type\tgene_id\n1\t41\t-\tdonor\t007\n1\t20\t-\tacceptor\t007\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("splice_type", "site_type"),
        "\ufeff" + CLEAN.replace("\t", ",").replace("\n", "\r\n") + ",,,,\r\n\r\n",
        "Sites of one gene\n\n" + CLEAN.replace("\t", ";").title().replace("41", "41.0"),
        "#" + CLEAN.replace("\t", " \t").replace("\n1", "\n# a remark\n1"),
        CLEAN.replace("\n", "\tnote\n"),
        CLEAN.replace("\n", "\r"),
    ],
    ids=["clean", "older", "spreadsheet", "titled", "padded", "further column", "CR"],
)
def test_a_site_table_as_people_save_it_gives_the_same_sites(tmp_path, text):
    (tmp_path / "sites.tsv").write_bytes(text.encode())
    rows = read_sites(tmp_path / "sites.tsv").select("chrom", "start", "position", "splice_type", "gene_id").rows()
    assert rows == [("1", 20, 20, "acceptor", "007"), ("1", 41, 41, "donor", "007")]
    assert read_gene_spans(tmp_path / "sites.tsv").rows() == [("1", 19, 41, "-", "007", None)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1\t0\t-\tdonor\tG", "line 5: the position is '0'"),
        ("1\t1,200\t-\tdonor\tG", "line 5: the position is '1,200'"),
        ("1\t1.5\t-\tdonor\tG", "line 5: the position is '1.5'"),
        ("1\t5\t.\tdonor\tG", "line 5: the strand is '.'"),
        ("1\t5\t-\tneither\tG", "line 5: the splice_type is 'neither'"),
        ("\t5\t-\tdonor\tG", "line 5: the chrom is ''"),
        ("1\t5\t-\tdonor\tG\tmore", "cannot be read as a table"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "sites.tsv").write_text(f"{CLEAN}\n{row}\n")
    with pytest.raises(ValueError, match=rf"sites\.tsv.*{message}"):
        read_sites(tmp_path / "sites.tsv")


def test_a_missing_column_is_not_taken_for_a_bad_gtf(tmp_path):
    (tmp_path / "sites.tsv").write_text(CLEAN.replace("strand", "sense"))
    with pytest.raises(ValueError, match="line 1: a table of sites needs chrom, position, strand"):
        read_sites(tmp_path / "sites.tsv")


@pytest.mark.parametrize("name", ["sites.tsv", "sites.parquet"])
def test_a_header_alone_is_refused(tmp_path, name):
    (tmp_path / name).write_text(CLEAN.splitlines()[0])
    with pytest.raises(ValueError, match=name):
        read_sites(tmp_path / name)


@pytest.mark.parametrize("rows", [1, 50_000])
@pytest.mark.parametrize("lost_bytes", [4, 20])
def test_a_table_that_is_cut_off_is_named(tmp_path, rows, lost_bytes):
    text = CLEAN + "".join(f"1\t{row + 1}\t+\tdonor\tG\n" for row in range(rows))
    (tmp_path / "sites.tsv.gz").write_bytes(gzip.compress(text.encode())[:-lost_bytes])
    with pytest.raises(ValueError, match=r"sites\.tsv\.gz.* cut off"):
        read_sites(tmp_path / "sites.tsv.gz")
