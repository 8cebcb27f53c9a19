import polars as pl
import pytest

from metasplice.features.loci import Locus
from metasplice.inputs.genome import Genome
from metasplice.prediction.blocks import blocks_of, even_runs
from metasplice.prediction.targets import gene_loci, region_loci

GENES = pl.DataFrame(
    [
        ("1", 100, 200, "+", "ENSG01.5", "BRCA1"),
        ("1", 50, 180, "+", "ENSG01.3", "BRCA1"),
        ("1", 150, 400, "+", "ENSG02.1", "BRCA1-AS1"),
        ("1", 500, 600, "-", "ENSG03.1", "Y_RNA"),
        ("1", 700, 800, "-", "ENSG04.1", "Y_RNA"),
        ("1", 900, 950, "+", "FBgn1", "dl"),
        ("1", 970, 990, "+", "FBgn2", "Dl"),
        ("1_alt", 1, 9, "+", "ENSG05.1", "BRCA1"),
        ("Y", 1, 9, "+", "ENSG06.1", "SRY"),
        ("1", 1000, 1100, "-", "STRG.1", None),
    ],
    ["chrom", "start0", "end0", "strand", "gene_id", "gene_name"],
    orient="row",
)


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    path = tmp_path_factory.mktemp("genome") / "genome.fa"
    path.write_text(f">chr1\n{'A' * 3000}\n>HLA-A*01:01\nACGT\n")
    return Genome(path)


@pytest.mark.parametrize(
    ("text", "start0", "end0", "strands"),
    [
        ("chr1:1,000-2,000", 999, 2000, "+-"),
        (" 1:1000-2000:- ", 999, 2000, "-"),
        ("chr1:1,000–2,000(+)", 999, 2000, "+"),
        ("NC_000001.11:1000..2000", 999, 2000, "+-"),
        ("chr1: 1,000 - 2,000 (-)", 999, 2000, "-"),
        ("chr1:1000", 999, 1000, "+-"),
        ("chr1", 0, 3000, "+-"),
        ("1:-", 0, 3000, "-"),
    ],
)
def test_regions_are_read_as_browsers_show_them(genome, text, start0, end0, strands):
    assert region_loci(text, genome) == [Locus("chr1", start0, end0, strand) for strand in strands]


def test_a_contig_may_have_colons_in_its_name(genome):
    assert region_loci("HLA-A*01:01", genome)[0] == Locus("HLA-A*01:01", 0, 4, "+")
    assert region_loci("HLA-A*01:01:2-3:-", genome) == [Locus("HLA-A*01:01", 1, 3, "-")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1:0-10", "within chr1:1-3,000"),
        ("chr1:20-10", "must run upwards"),
        ("chr1:1-3,001", "within chr1:1-3,000"),
        ("chr2:1-10", "no contig 'chr2': it has chr1"),
        ("chr1:1.000-2.000", "cannot be read"),
        ("chr1:1,00-2,00", "cannot be read"),
        ("chr1:1000-", "cannot be read"),
        ("chr1 1000 2000", "cannot be read"),
        ("", "cannot be read"),
    ],
)
def test_a_region_that_is_unclear_or_off_the_genome_is_refused(genome, text, message):
    with pytest.raises(ValueError, match=message):
        region_loci(text, genome)


@pytest.mark.parametrize(
    ("name", "span"),
    [
        *((name, (50, 200, "+")) for name in ("BRCA1", " brca1 ", "ENSG01", "ENSG01.5", "ensg01.9")),
        ("ENSG04", (700, 800, "-")),
        ("dl", (900, 950, "+")),
        ("Dl", (970, 990, "+")),
        ("STRG.1", (1000, 1100, "-")),
    ],
)
def test_a_gene_is_found_by_name_or_id_with_its_span_in_all_annotations(genome, name, span):
    assert gene_loci([name], GENES, genome) == [Locus("chr1", *span)]


def test_genes_asked_for_together_are_found_as_each_is_alone(genome):
    names = ["Dl", "ensg01.9", "dl", "BRCA1", "STRG.1"]
    assert gene_loci(names, GENES, genome) == [gene_loci([name], GENES, genome)[0] for name in names]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("BRAC1", r"did you mean BRCA1\?"),
        ("Y_RNA", r"2 genes.*chr1:501-600:- \(ENSG03.1\), chr1:701-800:- \(ENSG04.1\)"),
        ("DL", "2 genes"),
        ("SRY", "on contig Y"),
        ("STRG.2", "no gene"),
        ("(.*", "no gene"),
        (" ", "is empty"),
    ],
)
def test_a_gene_that_is_unknown_or_ambiguous_gets_suggestions(genome, name, message):
    with pytest.raises(ValueError, match=message):
        gene_loci(["BRCA1", name], GENES, genome)


def test_shards_hold_every_base_once_in_order_and_about_as_many_each():
    loci = [Locus("b", 0, 20_500_000, "+"), Locus("b", 3_999_999, 4_000_001, "-"), Locus("a", 5, 9_000_000, "-")]
    blocks = blocks_of([*loci, Locus("a", 10, 20, "-")])
    sizes = [sum(span.length for span in block) for block in blocks]
    assert sum(sizes) == sum(locus.length for locus in loci)
    shards = even_runs(sizes, sizes, 4)
    assert len(shards) == 4 and [size for shard in shards for size in shard] == sizes
    assert all(abs(sum(shard) - sum(sizes) / 4) <= max(sizes) for shard in shards)
