"""Every reader, on its file as it is packed, joined and saved."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pytest

from metasplice.inputs.annotation import read_sites
from metasplice.inputs.bed import read_bed
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.evidence import read_evidence
from metasplice.inputs.expression import read_expression
from metasplice.inputs.gene_lists import read_gene_list
from metasplice.inputs.genome import Genome
from metasplice.inputs.junctions import read_junctions
from metasplice.inputs.sample_sheets import read_sample_sheet, read_tissues
from metasplice.inputs.score_tables import Convention, read_scores
from metasplice.inputs.sequences import Sequences
from metasplice.inputs.text import read_bytes
from metasplice.inputs.vcf import read_vcf
from tests.inputs.test_annotation import IDS, bgzip, exons


def bases(genome):
    return [genome.fetch(name, 0, length).tolist() for name, length in genome.lengths.items()]


def records(path):
    with read_vcf(path) as (vcf, _):
        return vcf.contig_lengths, [(contig_key(each.chrom), each.position, each.alts) for each in vcf]


FASTA = ">a\nACGT\nNA\n>b\nT\n"
#: A clean file, its reader, and its values.
FILES = {
    "sheet": (
        "sample\ttissue\tpath\n007\tCôlon, left\tx/a.tab\nb\tLiver\tb.tab\n",
        lambda path: [sample[:3] for sample in read_sample_sheet(path)],
        [("007", "Côlon, left", "x/a.tab"), ("b", "Liver", "b.tab")],
    ),
    "attributes": ("SAMPID\tSMTSD\na\tLiver\nb\tLung\n", read_tissues, {"a": "Liver", "b": "Lung"}),
    "BED": (
        "chrom\tstart\tend\tname\tscore\tstrand\n1\t5\t20\ta, b; c\t0\t-\n2\t0\t7\t\t0\t+\n",
        lambda path: read_bed(path).drop("line").rows(),
        [("1", 5, 20, "-"), ("2", 0, 7, "+")],
    ),
    "BED12": (
        "1\t5\t20\tp\t0\t-\t5\t20\t0\t2\t2,3\t0,12\n2\t0\t7\tq\t0\t+\t0\t7\t0\t1\t7\t0\n",
        lambda path: sorted(read_evidence(path).rows()),
        [("1", 5, 7, "-"), ("1", 17, 20, "-"), ("2", 0, 7, "+")],
    ),
    "expression": (
        "gene\tLiver\nQKI\t15\nNOVA1\t7\n",
        lambda path: read_expression(path, [["NOVA1"], ["QKI"]]).tpm("Liver").tolist(),
        [7, 15],
    ),
    "gene list": ("Gene name\tfamily\nQKI\tSTAR, or GSG\nNOVA1\tKH\n", read_gene_list, ["QKI", "NOVA1"]),
    "scores": (
        "chrom\tposition\tstrand\tsplice_type\tscore\n1\t5\t+\tdonor\t1\nchr2\t9\t-\tacceptor\t0\n",
        lambda path: [row for batch in read_scores(path, Convention()) for row in batch.rows()],
        [("1", "+", False, 1, 4), ("2", "-", True, 0, 8)],
    ),
    "sites": (
        "chrom\tposition\tstrand\tsplice_type\n1\t5\t+\tdonor\n2\t9\t-\tacceptor\n",
        lambda path: read_sites(path).select("chrom", "position").rows(),
        [("1", 5), ("2", 9)],
    ),
    "GTF": (exons(IDS), lambda path: read_sites(path).select("position", "gene_id").rows(), [(20, "G"), (41, "G")]),
    "junctions": (
        "1\t11\t20\t1\t1\t1\t5\t0\t30\n2\t11\t20\t2\t2\t1\t7\t0\t30\n",
        lambda path: read_junctions(path).table.select("chrom", "reads").rows(),
        [("1", 5), ("2", 7)],
    ),
    "VCF": (
        "##contig=<ID=1,length=9>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n1\t5\t.\tA\tC,G\t.\t.\t.\n",
        records,
        ({"1": 9}, [("1", 5, ["C", "G"])]),
    ),
    "genome": (FASTA, lambda path: bases(Genome(path)), [[0, 1, 2, 3, 4, 0], [3]]),
    "sequences": (FASTA, lambda path: bases(Sequences(path)), [[0, 1, 2, 3, 4, 0], [3]]),
}
TABLES = ["sheet", "attributes", "BED", "BED12", "expression", "gene list", "scores", "sites"]


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("sheet1.xml", data)
    return packed.getvalue()


def from_spreadsheet(text, separator):
    rows, saved = [line.split("\t") for line in text.splitlines()], io.StringIO()
    width = max(map(len, rows))
    csv.writer(saved, delimiter=separator).writerows(row + [""] * (width - len(row)) for row in [*rows, []])
    return saved.getvalue().encode("utf-8-sig")


@pytest.fixture
def read(tmp_path):
    def read(kind, content):
        path = tmp_path / ("mine.bed" if "BED" in kind else "mine.txt")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return FILES[kind][1](path)

    return read


@pytest.mark.parametrize("kind", FILES)
def test_packing_windows_and_joining_change_no_value(read, kind):
    text, _, values = FILES[kind]
    windows = text.replace("\n", "\r\n").encode("utf-8-sig")
    joined = b"".join(line.encode("utf-8-sig") for line in text.splitlines(keepends=True))
    for content in (text, gzip.compress(windows), bgzip(text.encode()), windows, joined, text.rstrip("\n")):
        assert read(kind, content) == values


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("kind", TABLES)
def test_a_spreadsheet_and_a_repeated_header_change_no_value(read, kind, separator):
    text, _, values = FILES[kind]
    header, *rows = text.splitlines(keepends=True)
    assert read(kind, from_spreadsheet(text, separator)) == values
    if kind != "BED12":
        assert read(kind, b"".join(from_spreadsheet(header + row, separator) for row in rows)) == values


def test_a_spreadsheets_quotes_are_taken_off_a_vcf_and_refused_in_a_gtf(read):
    assert (
        read("VCF", FILES["VCF"][0].replace("C,G", '"C,G"').replace("##c", '"##c').replace(">", '>"\t\t'))
        == (FILES["VCF"][2])
    )
    with pytest.raises(ValueError, match=r"mine\.txt, line 1: a spreadsheet or R has put the attributes"):
        read("GTF", from_spreadsheet(FILES["GTF"][0], "\t"))


@pytest.mark.parametrize("kind", FILES)
def test_a_file_that_is_cut_off_or_is_not_text_is_called_what_it_is(read, kind):
    text = FILES[kind][0]
    data = text.encode()
    for content, cause in [
        (gzip.compress(data)[:-9], "cut off"),
        (bgzip(data)[:-28], "cut off"),
        (text.encode("utf-16"), "UTF-16"),
        (text.encode("utf-16-le"), "UTF-16"),
        (zipped(data), "a workbook or a zip archive"),
        (bz2.compress(data), "bzip2"),
        (lzma.compress(data), "xz"),
        (gzip.compress(gzip.compress(data)), "gzip twice"),
        (b"<!DOCTYPE html>\n<p>Not found</p>\n", "a web page"),
        (b"{\\rtf1\\ansi\n" + data, "rich text"),
        (b"genes.gtf".ljust(512, b"\0") + data, "a tar archive"),
    ]:
        with pytest.raises(ValueError, match=rf"mine\.\w+:? .*{cause}"):
            read(kind, content)


@pytest.mark.parametrize("before", range(2**16 - 4, 2**16 + 1))
def test_a_byte_order_mark_goes_wherever_the_reads_end(tmp_path, before):
    (tmp_path / "a").write_bytes(b"a" * before + "\ufeffｱ\n".encode())
    assert read_bytes(tmp_path / "a") == b"a" * before + "ｱ\n".encode()


def test_a_sheet_as_windows_and_macos_write_it_names_the_same_files_and_tissues(read):
    text, _, values = FILES["sheet"]
    assert read("sheet", text.replace("/", "\\").replace("ô", "o\u0302")) == values
    with pytest.raises(ValueError, match=r"line 4: the path '\./b\.tab' is also on line 3"):
        read("sheet", text + "c\tLiver\t./b.tab\n")


def test_a_sample_that_looks_like_a_comment_is_not_left_out_in_silence(read, caplog):
    assert len(read("sheet", FILES["sheet"][0].replace("007", "#7"))) == 1
    assert "line 2: '#7' starts with #" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "QKI\nNOVA1 # neural\n",
        "QKI, NOVA1\r\n\x1a",
        '"Gene"\n"QKI"\n"NOVA1"\n',
        "My factors\n\nnote,hgnc_symbol\nnot CAT,QKI\n,NOVA1\n",
        '"gene"\t"family"\n"1"\t"QKI"\t"STAR"\n"2"\t"NOVA1"\t"KH"\n',
        "gene,paralog\nQKI,NOVA1\n",
    ],
)
def test_a_gene_list_gives_its_genes_and_no_other_words(read, text):
    assert read("gene list", text) == ["QKI", "NOVA1"]


@pytest.mark.parametrize("date", ["2-Sep", "01-Mar-24", "Sep-09", "9/2/2024", "2024-03-01"])
def test_a_gene_that_a_spreadsheet_made_a_date_is_refused(read, date):
    with pytest.raises(ValueError, match=f"line 3: a spreadsheet has made a gene the date {date}"):
        read("gene list", f"SEPT2\nOct-4\n{date}\n")


def test_bed_coordinates_as_r_and_pandas_write_them_are_exact(read):
    assert read("BED", "1\t1e+05\t1.2e+07\n1\t5.0\t9\n") == [("1", 100_000, 12_000_000, "."), ("1", 5, 9, ".")]
    for inexact in ("15.000", "1.25e+01"):
        with pytest.raises(ValueError, match="line 1: expected"):
            read("BED", f"1\t{inexact}\t99000\n")


def test_rna_letters_in_a_genome_are_not_taken_for_n(read):
    assert read("genome", FASTA.replace("T", "u")) == FILES["genome"][2]


@pytest.mark.parametrize("text", ["gene family\nQKI STAR\n", '"rank" "symbol" "note"\n1 "QKI" "CAT"\n'])
def test_a_gene_table_that_spaces_separate_is_refused(read, text):
    with pytest.raises(ValueError, match="line 1: spaces separate"):
        read("gene list", text)
