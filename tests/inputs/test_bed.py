import gzip

import pytest

from metasplice.inputs.bed import read_bed

CLEAN = "chr1\t5\t20\tmy gene\t0\t+\n2\t0\t7\tb\t0\t-\n"
SAVED_AS = {
    "clean": CLEAN.encode(),
    "Windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "Latin-1": CLEAN.replace("gene", "gène").encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last newline": CLEAN.strip().encode(),
    "browser lines": f'browser position chr1:1-9\ntrack name="x y"\n# note\n\n{CLEAN}\t\t\n'.encode(),
    "header": f"chrom\tstart\tend\tname\tscore\tstrand\n{CLEAN}".encode(),
    "spaces": CLEAN.replace("my ", "").replace("\t", "  ").encode(),
    "quoted": CLEAN.replace("chr1", '"chr1"').replace("+", '"+"').encode(),
    "narrowPeak": CLEAN.replace("\n", "\t3.4\t4.1\t-1\t-1\n").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_intervals(tmp_path, form):
    (tmp_path / "a.bed").write_bytes(SAVED_AS[form])
    assert read_bed(tmp_path / "a.bed").drop("line").rows() == [("chr1", 5, 20, "+"), ("2", 0, 7, "-")]


@pytest.mark.parametrize(
    "line",
    [
        "chr1\t5",
        "chr1\tfive\t9",
        "chr1\t1.2E+06\t9",
        "chr1\t-1\t9",
        "chr1\t9\t9",
        "chr1\t1\t9\tg\t0\tplus",
        "chr1:1-9",
        "chr1\t1\t9\t-",
        "chr1\t1\t9\tg\t+",
    ],
)
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "a.bed").write_text(f"{CLEAN}{line}\n")
    with pytest.raises(ValueError, match=r"a\.bed, line 3: "):
        read_bed(tmp_path / "a.bed")
