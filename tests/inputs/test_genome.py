import gzip
import os

import pyfaidx
import pytest
from Bio import bgzf

from metasplice.inputs.contigs import contig_key
from metasplice.inputs.genome import Genome

FASTA = b">chr1 the first\nACGTa\ncgtRN\nGG\n>chrM\nTTTA\n"


def letters(genome, *span):
    return "".join("ACGTN"[code] for code in genome.fetch(*span))


def write_bgzip(path):
    with bgzf.BgzfWriter(path) as file:
        file.write(FASTA)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("form", ["plain", "Windows", "bgzip", "gzip"])
def test_every_form_gives_the_same_bases_and_nothing_is_written_beside_it(tmp_path, form, indexed):
    path = tmp_path / ("genome.fa.gz" if "zip" in form else "genome.fa")
    path.write_bytes({"Windows": FASTA.replace(b"\n", b"\r\n"), "gzip": gzip.compress(FASTA)}.get(form, FASTA))
    if form == "bgzip":
        write_bgzip(path)
    if indexed and form != "gzip":
        pyfaidx.Faidx(path).close()
    before = set(tmp_path.iterdir())
    genome = Genome(path)
    assert letters(genome, "chr1", -1, 14) == "NACGTACGTNNGGNN"
    assert letters(genome, genome.name("MT"), 1, 5, "-") == "NTAA"
    assert set(tmp_path.iterdir()) == before


def test_an_index_older_than_the_genome_is_not_used(tmp_path):
    path = tmp_path / "genome.fa"
    path.write_bytes(FASTA)
    pyfaidx.Faidx(path).close()
    os.utime(f"{path}.fai", (0, 0))
    path.write_bytes(FASTA.replace(b" the first", b""))
    assert letters(Genome(path), "chr1", 0, 4) == "ACGT"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fa", b""),
        ("a.fa", b"chr1\t1\t2\n"),
        ("a.fa", FASTA * 2),
        ("a.fa", FASTA.replace(b"\n", b"\r")),
        ("a.fa.gz", gzip.compress(FASTA)[:-9]),
    ],
)
def test_a_file_that_is_not_a_genome_is_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=rf"{name} cannot be read as FASTA|{name}: the gzip stream is cut off"):
        Genome(tmp_path / name)


@pytest.mark.parametrize(
    "names",
    [
        ("chr1", "1", "NC_000001.11", "Chr1"),
        ("chrX", "X", "NC_000023.11", "chrx", "chrX\xa0"),
        ("chrM", "MT", "NC_012920.1"),
    ],
)
def test_styles_of_one_contig_share_a_key(names):
    assert {contig_key(name) for name in names} == {names[1]}


@pytest.mark.parametrize("ending", [b" \n", b"\t\n", b"  \r\n"])
def test_space_within_the_lines_never_shifts_the_bases(tmp_path, ending):
    (tmp_path / "a.fa").write_bytes(FASTA.replace(b"\n", ending))
    with pytest.raises(ValueError, match=r"a\.fa has spaces"):
        Genome(tmp_path / "a.fa").fetch("chr1", 0, 12)
