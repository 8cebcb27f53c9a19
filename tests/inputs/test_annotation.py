import gzip
import io
import os

import pytest
from Bio import bgzf
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from metasplice.inputs.annotation import read_annotation, read_gene_spans, read_sites
from tests.labeler import naive


def line(kind, start, end, attributes, *, chrom="chr1", strand="-", source="x"):
    return f"{chrom}\t{source}\t{kind}\t{start}\t{end}\t.\t{strand}\t.\t{attributes}\n"


def exons(attributes, spans=((11, 20), (41, 50)), **columns):
    return "".join(line("exon", *span, attributes, **columns) for span in spans)


def bgzip(data):
    packed = io.BytesIO()
    packed.close = lambda: None
    with bgzf.BgzfWriter(fileobj=packed) as writer:
        writer.write(data)
    return packed.getvalue()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("annotation") / "genes.gtf"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


IDS = 'gene_id "G"; transcript_id "T";'
MANY = "".join(exons(f'gene_id "G{n}"; transcript_id "T{n}";', [(n, n + 1), (n + 5, n + 9)]) for n in range(1, 9001))

DIALECTS = {
    "GENCODE GTF": "##provider: GENCODE\n"
    + exons(f'{IDS} gene_type "lncRNA"; gene_name "A;B"; transcript_type "lnc_RNA"; tag "a"; tag "b"; level 2;'),
    "Ensembl GTF": "#!genome-build GRCh38\n"
    + exons('gene_id "G"; gene_version "5"; transcript_id "T"; gene_name "A;B"; gene_biotype "lncRNA"; '
            'transcript_biotype "lnc_RNA";'),
    "RefSeq GTF": line("gene", 11, 50, 'gene_id "G"; transcript_id ""; gene "A;B"; gene_biotype "lncRNA"; ')
    + line("transcript", 11, 50, f'{IDS} note "x; transcript_id y"; transcript_biotype "lnc_RNA"; ')
    + exons(f'{IDS} db_xref "GeneID:1"; '),
    "GENCODE GFF3": line("gene", 11, 50, "ID=G;gene_id=G;gene_type=lncRNA;gene_name=A%3BB")
    + line("transcript", 11, 50, "ID=T;Parent=G;gene_id=G;transcript_id=T;transcript_type=lnc_RNA")
    + exons("ID=exon:T:1;Parent=T;gene_id=G;transcript_id=T"),
    "Ensembl GFF3": line("chromosome", 1, 99, "ID=chromosome:1", strand=".")
    + line("ncRNA_gene", 11, 50, "ID=gene:G;Name=A%3BB;biotype=lncRNA;gene_id=G")
    + line("lnc_RNA", 11, 50, "ID=transcript:T;Parent=gene:G;Name=A-201;biotype=lnc_RNA;transcript_id=T")
    + exons("Parent=transcript:T;Name=E;constitutive=1")
    + "###\n##FASTA\n>chr1\nACGT\n",
    "RefSeq GFF3": exons("ID=exon-T-1;Parent=rna-T;product=a b%2C c;gene=A%3BB")
    + line("lnc_RNA", 11, 50, "ID=rna-T;Parent=gene-G;Name=T")
    + line("gene", 11, 50, "ID=gene-G;Name=A%3BB;gene_biotype=lncRNA"),
}  # fmt: skip


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_sites_and_names(saved, dialect):
    path = saved(DIALECTS[dialect])
    names = ("G", "T", "A;B", "lncRNA", "lnc_RNA")
    assert read_sites(path).drop("exon_id").rows() == [
        ("chr1", 20, 20, 20, "-", "acceptor", *names, 2, 2),
        ("chr1", 41, 41, 41, "-", "donor", *names, 1, 1),
    ]
    assert read_gene_spans(path).rows() == [("chr1", 10, 50, "-", "G", "A;B")]


@pytest.mark.parametrize(
    "text",
    [
        "track name=refGene\n" + exons('gene_id "G"; transcript_id "T"; ') + line("CDS", 15, 20, IDS),
        line("transcript", 11, 50, f'{IDS} cov "2.5";') + exons(f'{IDS} exon_number "1"; cov "2.5";'),
        exons("transcript_id T; gene_id G"),
        exons(f'{IDS} ID "e"; Parent "mRNA-1"; # a remark'),
        exons(IDS) * 2,
    ],
    ids=["UCSC", "StringTie", "unquoted", "converted from GFF3", "repeated lines"],
)
def test_sparse_dialects_give_the_same_sites(saved, text):
    rows = read_sites(saved(text)).select("position", "splice_type", "gene_id", "transcript_id", "exon_rank").rows()
    assert rows == [(20, "acceptor", "G", "T", 2), (41, "donor", "G", "T", 1)]


@given(naive.transcripts(), st.sampled_from([naive.gtf_lines, naive.gff3_lines]), st.randoms(use_true_random=False))
def test_sites_agree_with_a_naive_reader_whatever_the_order_of_lines(saved, annotation, write, random):
    lines = write(annotation)
    in_order = read_sites(saved("\n".join(lines)))
    assert sorted(in_order.select(*naive.KEY, "gene_id", "transcript_id", "exon_rank").rows()) == naive.site_rows(
        annotation
    )
    assert_frame_equal(in_order, in_order.sort(naive.KEY, maintain_order=True))
    random.shuffle(lines)
    assert_frame_equal(read_sites(saved("\n".join(lines))), in_order)


@pytest.mark.parametrize(
    "change",
    [gzip.compress, bgzip, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"), lambda data: data[:-1]],
    ids=["gzip", "bgzip", "Windows", "no last newline"],
)
def test_packing_and_line_endings_change_nothing_in_a_file_of_many_blocks(saved, change):
    plain = read_sites(saved(MANY))
    assert plain.height == 18_000
    assert_frame_equal(read_sites(saved(change(MANY.encode()))), plain)


def test_distinct_transcripts_stay_distinct(saved):
    text = exons(IDS, chrom="chrX") + exons(IDS, [(111, 120), (141, 150)], chrom="chrY")
    text += exons('gene_id "H"; transcript_id "T";', [(211, 220), (241, 250)], chrom="chrY")
    text += exons('gene_id "G_PAR_Y"; transcript_id "T_PAR_Y";', [(311, 320)], chrom="chrY")
    assert read_sites(saved(text))["position"].to_list() == [20, 41, 120, 141, 220, 241]


def test_an_exon_with_two_parents_is_in_both(saved):
    text = exons("Parent=a,b", [(11, 20)]) + exons("Parent=a", [(41, 50)]) + exons("Parent=b", [(61, 70)])
    assert read_sites(saved(text)).select("position", "transcript_id").rows() == [
        (20, "a"),
        (20, "b"),
        (41, "a"),
        (61, "b"),
    ]


def test_exon_pairs_that_are_no_intron_are_counted(saved):
    text = exons(IDS, [(1, 10), (11, 30), (15, 20), (25, 28), (41, 50)]) + exons('transcript_id "U";', strand=".")
    annotation = read_annotation(saved(text))
    assert annotation.sites["position"].to_list() == [30, 41]
    assert annotation.skipped == {"abutting": 1, "overlapping": 2, "unstranded": 1}


def test_exon_ids_curation_and_support_come_from_the_file(saved):
    text = exons(f'{IDS} exon_number 7; exon_id "E"; transcript_support_level "2 (assigned)";', source="havana")
    text += exons('transcript_id "U"; level 3; transcript_support_level "NA";', chrom="chr0", source="HAVANA")
    sites = read_annotation(saved(text)).sites.select("exon_id", "exon_number", "curation", "support_level")
    assert sites.rows()[1:3] == [(None, 1, "automatic", None), ("E", 7, "manual", 2)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("chr1 x exon 1 9 . + . gene_id G\n", "nine columns separated by tabs"),
        (line("exon", "1,000", 2000, IDS), 'the start is "1,000"'),
        (line("exon", 1, 2**32, IDS), "from 0 to 4294967295"),
        (line("exon", 9, 5, IDS), "from 9 to 5"),
        (line("exon", 0, 5, IDS), "from 0 to 5"),
        (line("exon", 1, 5, IDS, strand="1"), 'the strand is "1"'),
        (line("exon", 1, 5, 'gene_id "G";'), "no transcript_id or Parent"),
        (line("exon", 1, 5, 'gene_id "G"; transcript_id "T'), "never closed"),
    ],
)
def test_the_first_bad_line_is_named(saved, bad, message):
    with pytest.raises(ValueError, match=rf"genes\.gtf, line 18002: .*{message}"):
        read_sites(saved(MANY + "\n" + bad + MANY + "junk\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no splice sites"),
        (exons(IDS, strand=".").encode(), "unstranded exon pairs: 1"),
        (gzip.compress(MANY.encode())[:-500], "cut off"),
        (gzip.compress(exons(IDS).encode())[:-9], "cut off"),
        (bgzip(MANY.encode())[:-28], "cut off"),
        (exons(IDS).encode("utf-16"), "it is UTF-16"),
        (exons(IDS).replace("\n", "\r").encode(), "carriage return"),
        (b"x" * (40 << 20), "limit of 16 MiB"),
    ],
    ids=["empty", "unstranded", "gzip", "short gzip", "bgzip", "UTF-16", "CR", "endless line"],
)
def test_a_file_that_cannot_be_an_annotation_is_named(saved, content, message):
    with pytest.raises(ValueError, match=rf"genes\.gtf.*{message}"):
        read_sites(saved(content))


def test_a_missing_file_and_a_pipe_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.gtf"):
        read_sites(tmp_path / "absent.gtf")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="is a pipe"):
        read_sites(tmp_path / "pipe")


@pytest.mark.parametrize(
    ("name", "rows", "distinct"),
    [("gencode.v43.chr10.gtf.gz", 112_086, 24_701), ("mane.refseq.chr22.gff.gz", 7_550, 7_548)],
)
def test_published_files_have_their_known_counts(real_data, name, rows, distinct):
    sites = read_sites(real_data / "annotation/as_published" / name)
    assert (sites.height, sites.n_unique(naive.KEY)) == (rows, distinct)
    assert sum(sites.null_count().row(0)) == 0


def test_small_and_large_files_are_turned_into_tables_alike(tiny_folder, monkeypatch):
    small = read_sites(tiny_folder / "comprehensive.gtf.gz")
    monkeypatch.setattr("metasplice.inputs.annotation._FEW_ROWS", 0)
    assert read_sites(tiny_folder / "comprehensive.gtf.gz").equals(small)
