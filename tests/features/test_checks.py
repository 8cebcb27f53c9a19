"""Each check, tripped by the bad input that it is for, on a genome that is small enough to reason about."""

import pyBigWig
import pytest

from metasplice.features.checks import check_inputs
from metasplice.features.junction_channel import is_input
from metasplice.features.store import Store
from metasplice.labeler import SiteTable
from metasplice.workflow import preparation

# A gene whose canonical intron is 31-70. Alternative ones start at 41 and at 51.
PLUS = "C" * 30 + "GTCCCCCCCC" * 3 + "CCCCCCCCAG" + "C" * 30
MINUS = PLUS[::-1].translate(str.maketrans("ACGT", "TGCA"))
GENES, CONTIGS = 24, (1, 2, 11)
LENGTH = 100 * GENES
SPLITS = {"test": ["1"], "validation": ["11"]}
MOTIFS = "GT-AG share of the sites in the loci"


def introns(donors, contigs=CONTIGS, style="chr{}"):
    """Contig, the gene's offset, its strand, and the intron's first and last base."""
    return [
        (style.format(contig), at, *(("-", at + 31, at + 100 - donor) if at % 200 else ("+", at + donor + 1, at + 70)))
        for contig in contigs
        for at in range(0, LENGTH, 100)
        for donor in donors
    ]


def gtf(rows, shifted=""):
    return "".join(
        f'{chrom}\tx\texon\t{start}\t{end}\t.\t{strand}\t.\tgene_id "G{at}"; transcript_id "T{first}.{last}";\n'
        for chrom, at, strand, first, last in rows
        for start, end in ((at + 1, first - 1 + (strand in shifted)), (last + 1 + (strand in shifted), at + 100))
    )


def star(rows, shift=0):
    return "".join(
        f"{chrom}\t{first + shift}\t{last}\t{1 + (strand == '-')}\t1\t0\t9\t0\t30\n"
        for chrom, _, strand, first, last in rows
    )


def peaks(contigs=CONTIGS, style="chr{}"):
    return "".join(f"{style.format(contig)}\t0\t240\tp\t0\t+\n" for contig in contigs)


def fasta(plus=PLUS, style="chr{}"):
    return "".join(f">{style.format(contig)}\n{(plus + MINUS) * (GENES // 2)}\n" for contig in CONTIGS)


GOOD = {
    "genome": fasta(),
    "canonical": gtf(introns([30])),
    "curated": gtf(introns([30, 40])),
    "comprehensive": gtf(introns([30, 40, 50])),
    "junctions": star(introns([30, 40]) + introns([50], [1])),
    "peaks": peaks(),
    "regions": "".join(f"chr{contig}\t0\t{LENGTH}\n" for contig in CONTIGS),
}


@pytest.fixture
def check(tmp_path_factory):
    """The stages up to the check, on the good files with some replaced. The track is (style, length, contigs)."""

    def check(track=("chr{}", LENGTH, CONTIGS), splits=SPLITS, **changes):
        folder, files = tmp_path_factory.mktemp("check"), {}
        for role, text in (GOOD | changes).items():
            files[role] = [folder / f"{role}.txt"]
            files[role][0].write_text(text)
        with pyBigWig.open(str(folder / "track.bw"), "w") as bigwig:
            bigwig.addHeader([(track[0].format(contig), track[1]) for contig in track[2]])
            for contig in track[2]:
                bigwig.addEntries(track[0].format(contig), [0, 600], values=[1.0, float("nan")], span=600)
        (folder / "sites").mkdir()
        preparation.sites(files, folder / "sites", min_reads=1, held_back=[])
        preparation.sequence(files, folder / "store", shards=1)
        layers = {"layers": [folder / "store" / "shard-000"]}
        for name, source in {"rbp": {"peaks": files["peaks"]}, "track": {"tracks": [folder / "track.bw"]}}.items():
            preparation.channel(layers | source, folder / "store" / name, name=name, genome="genome.txt")
        table, paths = SiteTable.load(folder / "sites"), {role: own[0].name for role, own in files.items()}
        return check_inputs(Store.open(folder / "store"), table, splits, is_input(table, True), paths)

    return check


def test_good_inputs_give_their_counts_and_no_note(check):
    facts, notes, _, sizes = check()
    assert not notes
    assert set(facts[MOTIFS].values()) == {"100.0%"} and len(facts[MOTIFS]) == 6
    assert set(facts["Contigs"].values()) == {"3 of the loci's 3, and 0 others"} and len(facts["Contigs"]) == 4
    for split in ("Training", "Validation", "Test"):
        assert [facts[f"{split} loci"][name] for name in ("Bases", "Tier 0", "Tier 1", "Tier 2")] == [4800, 48, 24, 24]
    assert facts["Bases that each channel covers"] == {"rbp": "5.00%", "track": "25.00%"}
    assert facts["Junctions"]["With a splice motif, in a sample"] == "100.0%"
    assert (sizes["training_sites"], sizes["loci"]) == (96, 6)


def test_a_different_contig_style_in_each_file_changes_nothing(check):
    styled = check(
        ("{}", LENGTH, CONTIGS),
        canonical=gtf(introns([30], style="NC_0000{:02}.11")),
        curated=gtf(introns([30, 40], style="{}")),
        junctions=GOOD["junctions"].replace("chr", ""),
        peaks=peaks(style="NC_0000{:02}.11"),
        regions=GOOD["regions"].replace("chr", "Chr"),
    )
    assert styled == check()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"curated": gtf(introns([30], style="ctg{}"))}, "curated .* share no contig"),
        ({"junctions": star(introns([30], style="ctg{}"))}, r"junctions\.txt and .*genome\.txt share no contig"),
        ({"regions": "ctg1\t0\t9\n"}, r"regions\.txt and .*genome\.txt have no contig in common"),
        ({"peaks": peaks(style="ctg{}")}, "rbp has no peak on any contig"),
        ({"track": ("ctg{}", LENGTH, CONTIGS)}, r"track\.bw has none of the contigs"),
        ({"track": ("chr{}", LENGTH + 1, CONTIGS)}, r"track\.bw and genome\.txt are of different genome builds"),
        ({"regions": f"chr1\t0\t{LENGTH + 1}\n"}, r"regions\.txt .*genome\.txt: .* different genome builds"),
        ({"curated": gtf(introns([30]), "+")}, r"0% of the \+ strand's sites in curated\.txt .* genome\.txt"),
        ({"curated": gtf(introns([30]), "-")}, r"0% of the - strand's sites in curated\.txt .* genome\.txt"),
        ({"junctions": star(introns([30]), -1)}, "adding 1 to each start would make it 100%"),
        ({"peaks": peaks([1, 11])}, "rbp covers nothing in the training loci"),
        ({"peaks": peaks([1, 2])}, "rbp covers nothing in the validation loci"),
        ({"track": ("chr{}", LENGTH, (2, 11))}, "track covers nothing in the test loci"),
        ({"splits": SPLITS | {"test": ["1", "2"]}}, "no locus falls in the training split"),
        ({"splits": SPLITS | {"validation": ["12"]}}, "no locus falls in the validation split"),
        ({"splits": SPLITS | {"test": ["3"]}}, "no locus falls in the test split"),
        ({"canonical": gtf(introns([30], [2, 11]))}, r"the test loci hold no site of canonical\.txt"),
    ],
)
def test_inputs_that_do_not_belong_together_are_refused(check, changes, message):
    with pytest.raises(ValueError, match=message):
        check(**changes)


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"curated": gtf(introns([30, 40], [1, 2]))}, "on chr11, and there are none in the curated annotation"),
        ({"junctions": star(introns([30], [2, 11]))}, "on chr1, and there are none in the junctions"),
        ({"junctions": star(introns([30])[::GENES])}, "Only 4% of the canonical sites in the loci have junction reads"),
        ({"curated": GOOD["comprehensive"]}, "Tier 2 is empty"),
        ({"canonical": GOOD["canonical"] + gtf(introns([40, 50], [1]))}, "The test loci hold no alternative sites"),
    ],
)
def test_inputs_that_may_be_incomplete_get_a_note(check, changes, note):
    assert any(note in each for each in check(**changes).notes)


def test_skipped_contigs_and_unannotated_junctions_are_counted(check):
    facts = check(comprehensive=gtf(introns([30, 40], [*CONTIGS, 5, 6]))).facts
    assert facts["Contigs"]["Of the comprehensive annotation"] == "3 of the loci's 3, and 2 others"
    assert facts["Junctions"]["With both ends annotated"] == f"{6 / 7:.0%}"


def test_motif_shares_leave_out_n_and_the_sites_outside_the_loci(check):
    assert set(check(genome=fasta(PLUS.replace("GT", "NN"))).facts[MOTIFS].values()) == {"100.0%"}
    elsewhere = gtf(introns([30, 40], [5]), "+-")
    assert set(check(curated=GOOD["curated"] + elsewhere).facts[MOTIFS].values()) == {"100.0%"}


def test_one_file_of_peaks_on_other_contigs_is_named(tmp_path, caplog):
    from metasplice.workflow.preparation import file_channel

    files = tmp_path / "human.bed", tmp_path / "mouse.bed"
    for file, style in zip(files, ("chr{}", "ctg{}"), strict=True):
        file.write_text(peaks(style=style))
    file_channel({"peaks": files}, "rbp", "genome.fa", {"chr1": LENGTH})
    assert "human.bed" not in caplog.text
    assert "mouse.bed has no peak on any contig of the loci" in caplog.text
