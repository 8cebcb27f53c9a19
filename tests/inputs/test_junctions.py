import gzip

import numpy as np
import pytest

from metasplice.inputs.genome import Genome
from metasplice.inputs.junction_sources import junction_files, junction_samples
from metasplice.inputs.junctions import read_junctions
from metasplice.labeler import build_site_table
from tests.labeler import naive

GCT = "#1.2\n1\t3\nName\tDescription\ta\tb\tc\n"
SNAPTRON = "7\tchr1\t15039\t15795\t757\t-\t1\tGT\tAG\t0\t0\t,1:4,2:8,3:18\t3\t30\t10\t8\t0"
ONE_INTRON = {
    "STAR": "chr1\t15039\t15795\t2\t2\t1\t30\t99\t40",
    "GTEx v8": f"{GCT}chr1_15039_15795\tG\t4\t8\t18",
    "GTEx v10": f"{GCT}chr1:15039-15795:-\tG\t4\t8.0\t18",
    "regtools": "track name=j\nchr1\t14988\t15845\tJUNC1\t30\t?\t14988\t15845\t255,0,0\t2\t50,50\t0,807",
    "junc": "chr1\t15038\t15795\t.\t30\t-",
    "junc, quoted by R": '"chr1"\t15038\t15795\t"."\t3e+01\t"-"',
    "LeafCutter counts": "a b c\nchr1:15038:15796:clu_1_- 4 8 18",
    "LeafCutter ratios": "chrom a b c\nchr1:15038:15796:clu_1 4/9 8/8 18/20",
    "Snaptron service": f"DataSource:Type\tsnaptron_id\tchromosome\nGTEX:I\t{SNAPTRON}",
    "Snaptron file": SNAPTRON,
}
SITES = [("1", 15038, "-", "acceptor"), ("1", 15796, "-", "donor")]
ANNOTATION = naive.frame(SITES)
SHEET = "sample\ttissue\tpath\na\tLiver\ta.tab\nb\tBrain, cortex\tb.tab\nc\tLiver\tc.tab\n"


@pytest.fixture
def save(tmp_path):
    def write(text, name="reads"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def star(start, end, strand=1, reads=5, overhang=30, chrom="1"):
    return f"{chrom}\t{start}\t{end}\t{strand}\t1\t1\t{reads}\t50\t{overhang}\n"


@pytest.fixture
def star_files(save):
    texts = {
        "a.tab": star(11, 20, reads=3) + star(31, 40, overhang=11) + star(51, 60, reads=0),
        "b.tab": star(11, 20, reads=4, chrom="chr1") + star(31, 40, overhang=12),
        "c.tab": star(11, 20, reads=5) + star(11, 20, reads=1),
    }
    return [save(text, name) for name, text in texts.items()]


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(f"{text}\n\n".replace("\n", "\r\n").encode())])
@pytest.mark.parametrize("name", ONE_INTRON)
def test_one_intron_in_every_format_gives_the_same_two_sites(save, name, pack):
    junctions = read_junctions(save(pack(ONE_INTRON[name])), annotations=[ANNOTATION])
    sites = build_site_table({"canonical": ANNOTATION, "curated": ANNOTATION}, junctions).sites
    assert sites.select(*naive.KEY, "reads").rows() == [(*site, 30) for site in SITES]


@pytest.mark.parametrize("name", ["GTEx v8", "GTEx v10", "LeafCutter ratios", "Snaptron file"])
def test_attributes_sum_a_matrixs_samples_by_tissue(save, name):
    attributes = save(
        "SAMPID\trail_id\tSMTSD\nc\t3\tLiver\nb\t2\tBrain\na\t1\tLiver\nd\t4\t\ne\t5\tNA\n", "attributes.tsv"
    )
    source = save(ONE_INTRON[name])
    junctions = read_junctions(source, attributes=attributes, annotations=[ANNOTATION])
    assert (junctions.tissues, junctions.tissue_reads.tolist()) == (("Brain", "Liver"), [[8, 22]])
    assert junctions.table["samples"].item() == 3
    assert junction_files(source) == []
    first = min(junction_samples(source, attributes))
    chosen = read_junctions(source, attributes=attributes, annotations=[ANNOTATION], samples=[first])
    assert (chosen.tissues, chosen.tissue_reads.tolist()) == (("Liver",), [[4]])


def test_a_wide_gct_of_many_blocks_sums_as_numpy_does(save):
    random = np.random.default_rng(0)
    counts = random.geometric(0.01, (600, 500)) * random.integers(0, 2, (600, 500))
    rows = ["\t".join([f"chrUn_a_b:{row + 2}-999:+", "G", *map(str, reads)]) for row, reads in enumerate(counts)]
    header = ["#1.2", "601\t500", "\t".join(["Name", "Description", *map(str, range(500))])]
    attributes = save("sample,tissue\n" + "".join(f"{column},T{column % 5}\n" for column in range(495)), "a.csv")
    junctions = read_junctions(save("\n".join([*header, *rows, rows[0]])), attributes=attributes)
    assert np.array_equal(junctions.tissue_reads, counts[:, :495].reshape(600, 99, 5).sum(axis=1))
    assert junctions.table["samples"].to_list() == np.count_nonzero(counts[:, :495], axis=1).tolist()


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        '\ufeffSample,Tissue,Path,\r\na,Liver,a.tab,\r\n,,,\r\nb,"Brain, cortex",b.tab,\r\n\r\nc, Liver ,c.tab,\r\n',
        'note\tsample\ttissue\tpath\n"2 cm\ta\t"Liver"\ta.tab\n\tb\t"Brain, cortex"\tb.tab\n\tc\tLiver\tc.tab',
        "My samples\n\npath;tissue;sample;age\na.tab;Liver;a;1\n# a remark\nb.tab;Brain, cortex;b\nc.tab;Liver;c;3",
    ],
    ids=["clean", "spreadsheet", "stray quote", "titled"],
)
def test_a_sheet_pools_unique_reads_with_long_overhangs(save, star_files, text):
    junctions = read_junctions(save(text))
    assert junctions.table.rows() == [("1", 10, 20, "+", 13, 3), ("1", 30, 40, "+", 5, 1)]
    assert (junctions.tissues, junctions.tissue_reads.tolist()) == (("Brain, cortex", "Liver"), [[4, 9], [5, 0]])
    assert junctions.dropped == {"short_overhang": 1, "few_reads": 1, "unknown_strand": 0}
    assert junction_files(save(text)) == ["a.tab", "b.tab", "c.tab"]


def test_staged_files_replace_a_sheets_paths(save, star_files):
    sheet = save(SHEET.replace(".tab", ".absent"))
    junctions = read_junctions(sheet, files=star_files, samples=["a", "c"], per_sample=True, min_overhang=0)
    assert (junctions.tissues, junctions.tissue_reads.tolist()) == (("a", "c"), [[3, 6], [5, 0]])
    with pytest.raises(ValueError, match="lists 3 files, and 2 were given"):
        read_junctions(sheet, files=star_files[:2])
    with pytest.raises(FileNotFoundError, match=r"line 2: there is no file .*a\.absent"):
        read_junctions(sheet)
    with pytest.raises(ValueError, match="has no sample 'z'"):
        read_junctions(sheet, files=star_files, samples=["z"])


def test_an_unknown_strand_comes_from_the_annotation_then_the_motif(save):
    genome = Genome(save(">chr1\n" + "CCGTCCAGCC" + "CCCTCCGCCC" + "C" * 20, "genome.fa"))
    source = save("".join(star(start, start + 5, strand=0) for start in (3, 13, 23, 33)) + star(3, 8, reads=2))
    junctions = read_junctions(source, annotations=[naive.frame([("chr1", 29, "-", "donor")])], genome=genome)
    assert junctions.table.select("start0", "strand", "reads").rows() == [(2, "+", 7), (12, "-", 5), (22, "-", 5)]
    assert junctions.dropped["unknown_strand"] == 1


def test_annotations_and_the_genome_may_be_given_in_any_form(save):
    source, sites = save(star(3, 8, strand=0)), save("chrom,position,strand,splice_type\n1,9,-,donor\n", "sites.csv")
    for annotations in (sites, str(sites), [sites], {"canonical": sites}):
        assert read_junctions(source, annotations=annotations).table["strand"].item() == "-"
    assert read_junctions(source, genome=str(save(">1\nCCGTCCAGCC", "genome.fa"))).table["strand"].item() == "+"


@pytest.mark.parametrize(
    ("start", "end", "strand", "message"),
    [
        (10, 20, 1, "adding 1 to each start would make it 100%"),
        (12, 21, 1, "adding -1 to each start and adding -1 to each end would"),
        (11, 20, 2, "; swapping the strands would"),
        (4, 27, 1, "one genome build"),
    ],
)
def test_a_low_motif_share_says_what_would_mend_it(save, start, end, strand, message):
    genome = Genome(save(">1\n" + ("C" * 10 + "GTCCCCCCAG" + "C" * 10) * 30, "genome.fa"))
    right = read_junctions(save("".join(star(at + 11, at + 20) for at in range(0, 900, 30))), genome=genome)
    assert right.motif_share == 1
    with pytest.raises(ValueError, match=message):
        read_junctions(save("".join(star(at + start, at + end, strand) for at in range(0, 900, 30))), genome=genome)


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(("start", "end", "strand"), [(10, 20, 1), (11, 21, 1), (11, 20, 2), (4, 27, 1)])
def test_one_misplaced_file_among_good_ones_is_named(save, place, start, end, strand):
    genome = Genome(save(">1\n" + ("C" * 10 + "GTCCCCCCAG" + "C" * 10) * 1000, "genome.fa"))
    genes = range(0, 30_000, 30)
    sites = naive.frame(
        [("1", at + base, "+", kind) for at in genes for base, kind in ((10, "donor"), (21, "acceptor"))]
    )
    sheet = save("sample,tissue,path\n" + "".join(f"s{number},Liver,{number}.tab\n" for number in range(3)))
    for number in range(3):
        save("".join(star(at + 11, at + 20) for at in genes), f"{number}.tab")
    assert read_junctions(sheet, annotations=sites, genome=genome).motif_share == 1
    save("".join(star(at + start, at + end, strand) for at in genes[:60]), f"{place}.tab")
    with pytest.raises(ValueError, match=rf"only 0% of the junctions in .*/{place}\.tab"):
        read_junctions(sheet, annotations=sites, genome=genome)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("some words\nand more", "not a junction file"),
        (star(11, 20) + "1\t31\t40\t1", "line 2: .* needs 9 columns"),
        (star(11, 20) + star(40, 31), "line 2: 40 to 31"),
        (star(11, 20, reads=-1), 'line 1: the read count is "-1"'),
        (star(11, 20, strand=3), "STAR writes 0, 1 or 2"),
        (star(11, 20, overhang=5), "no junction with"),
        (star(11, 20, strand=0), "known strand"),
        (ONE_INTRON["regtools"].replace("\t2\t", "\t3\t"), 'line 2: it has "3" blocks'),
        (f"{GCT}chr1_11_20\tG\t1\t2", "line 4: it has 2 counts"),
        (f"{GCT}chr1_11_20\tG\t1\t\t2", 'line 4: the read count is ""'),
        (f"{GCT}chr1_11_20\tG\t1\t0.5\t2", 'line 4: the read count is "0.5"'),
        (f"{GCT}chr1_11_20\tG\t1\t18446744073709551617\t2", "line 4: the read count"),
        (f"{GCT}ENSG1\tG\t1\t2\t3", 'line 4: "ENSG1" must be a junction'),
        (GCT, "0 junctions and its second line declares 1"),
        (GCT.replace("\t3", "\t4"), "line 3: 3 samples are named and 4 declared"),
        (GCT.replace("\tc", "\ta"), "two columns for the sample 'a'"),
        (SHEET + "a\tLiver\td.tab", "line 5: the sample 'a' is also on line 2"),
        (SHEET + "d\tLiver\ta.tab", "line 5: the path 'a.tab' is also on line 2"),
        (SHEET + "d\t\td.tab", "line 5: the tissue is empty"),
        (SHEET + "d\tliver\td.tab", "line 5: the tissue 'liver' is also spelled 'Liver'"),
        *(
            (SHEET + f"d\tA - B\td\ne\tA {dash} B\te", "line 6: .* is also spelled")
            for dash in "\u2011\u2013\u2014\u2212"
        ),
        ((SHEET + "d\tCôlon\td.tab").encode("cp1252"), "line 5: .* is not UTF-8"),
        (SHEET.replace("\t", ","), "line 3: it has more cells than the header"),
    ],
)
def test_bad_input_is_named(save, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read_junctions(save(text, "bad.txt"))
    assert "bad.txt" in str(error.value)


def test_attributes_of_other_samples_are_refused(save):
    with pytest.raises(ValueError, match="gives a tissue for no sample"):
        read_junctions(save(ONE_INTRON["GTEx v10"]), attributes=save("SAMPID\tSMTSD\nz\tLiver\n", "attributes.tsv"))
