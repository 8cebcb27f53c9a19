import gzip
import os
import threading

import pysam
import pytest

from metasplice.inputs.vcf import escape, merge_vcfs, read_vcf, split_vcf, write_vcf

HEADER = "##fileformat=VCFv4.2\n##note=caf\u00e9\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tone\n"
TEXT = HEADER + "".join(f"chr1\t{position}\t.\tA\tC,G\t1.50\t.\tAF=1e-07\tGT\t0/1\n" for position in range(1, 8))


def copy(source, target):
    with read_vcf(source) as (vcf, _):
        write_vcf(target, [*vcf.header, *(record.line() for record in vcf)])


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        gzip.compress(TEXT.encode()),
        gzip.compress(TEXT[:99].encode()) + gzip.compress(TEXT[99:].encode()),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\n\n").encode(),
        TEXT.rstrip().encode(),
        TEXT.replace("\n", "  \n").encode(),
    ],
    ids=["plain", "gzip", "two members", "Windows", "blank lines", "no last line end", "trailing spaces"],
)
def test_records_come_out_as_they_went_in(tmp_path, saved):
    (tmp_path / "in").write_bytes(saved)
    copy(tmp_path / "in", tmp_path / "out.vcf")
    assert (tmp_path / "out.vcf").read_bytes() == TEXT.encode()


def test_text_in_another_encoding_passes_through(tmp_path):
    (tmp_path / "in").write_bytes(TEXT.encode("latin-1"))
    copy(tmp_path / "in", tmp_path / "out.vcf")
    assert (tmp_path / "out.vcf").read_bytes() == TEXT.encode("latin-1")


def test_named_pipes_are_read_and_written_in_place(tmp_path):
    source, target, received = tmp_path / "in", tmp_path / "out", []
    os.mkfifo(source)
    os.mkfifo(target)
    threading.Thread(target=source.write_bytes, args=[gzip.compress(TEXT.encode())], daemon=True).start()
    reader = threading.Thread(target=lambda: received.append(target.read_bytes()), daemon=True)
    reader.start()
    copy(source, target)
    reader.join(10)
    assert received == [TEXT.encode()]


def test_compressed_output_can_be_indexed(tmp_path):
    write_vcf(tmp_path / "out.vcf.gz", TEXT.replace("\u00e9", "e").splitlines())
    with pysam.TabixFile(pysam.tabix_index(str(tmp_path / "out.vcf.gz"), preset="vcf")) as indexed:
        assert len(list(indexed.fetch("chr1", 2, 5))) == 3


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "no #CHROM line"),
        (b"chr1\t5\t.\tA\tC\t.\t.\t.\n", "line 1: 'chr1.*is no VCF header line"),
        (TEXT.replace("\t", " ").encode(), "line 3: .*separated by tabs"),
        (TEXT.replace("\t5\t", "\t5.0E+00\t").encode(), r"line 8: POS is '5.0E\+00'"),
        (TEXT[:-8].encode(), "line 10: .* has 8 of the header's 10 columns"),
        (gzip.compress(TEXT.encode())[:-20], "cut off"),
        (gzip.compress(b"BCF\x02\x02" + TEXT.encode()), "bcftools view"),
    ],
    ids=["empty", "no header", "spaces", "position", "cut off", "cut-off gzip", "BCF"],
)
def test_a_broken_file_is_named_and_the_old_output_stays(tmp_path, saved, message):
    (tmp_path / "in.vcf").write_bytes(saved)
    (tmp_path / "out.vcf").write_text("mine")
    with pytest.raises(ValueError, match=rf"in\.vcf.*{message}"):
        merge_vcfs([tmp_path / "in.vcf"], tmp_path / "out.vcf")
    assert (tmp_path / "out.vcf").read_text() == "mine"


@pytest.mark.parametrize(("text", "records", "shards"), [(TEXT, 1, 7), (TEXT, 3, 3), (TEXT, 7, 1), (HEADER, 2, 1)])
def test_merging_undoes_splitting(tmp_path, text, records, shards):
    (tmp_path / "in.vcf").write_bytes(text.encode())
    assert len(split_vcf(tmp_path / "in.vcf", tmp_path / "shards", records)) == shards
    merge_vcfs(sorted((tmp_path / "shards").iterdir()), tmp_path / "out.vcf")
    assert (tmp_path / "out.vcf").read_bytes() == text.encode()


def test_bgzip_that_ends_after_a_whole_block_is_seen_to_be_cut_off(tmp_path):
    write_vcf(tmp_path / "in.vcf.gz", TEXT.splitlines())
    (tmp_path / "in.vcf.gz").write_bytes((tmp_path / "in.vcf.gz").read_bytes()[:-28])
    with pytest.raises(ValueError, match=r"in\.vcf\.gz is cut off"):
        copy(tmp_path / "in.vcf.gz", tmp_path / "out.vcf")


def test_shards_of_different_runs_are_not_merged(tmp_path):
    write_vcf(tmp_path / "a.vcf", TEXT.splitlines())
    write_vcf(tmp_path / "b.vcf", TEXT.replace("note", "other").splitlines())
    with pytest.raises(ValueError, match="different headers"):
        merge_vcfs([tmp_path / "a.vcf", tmp_path / "b.vcf"], tmp_path / "out.vcf")


def test_text_cannot_break_out_of_its_field():
    assert escape("a b;c=d,e|f%\t\n") == "a%20b%3Bc%3Dd%2Ce%7Cf%25%09%0A"
