"""The files are read back by hand here, so that they are checked against the formats and not against our readers."""

import gzip
import re
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import polars as pl
import pyBigWig
import pytest
from sklearn.metrics import roc_auc_score

from metasplice.inputs.genome import encode


def rows(path):
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
    return [line.split("\t") for line in text.splitlines()]


def keys(sites):
    return set(sites.select("chrom", "position", "strand", "splice_type").rows())


def intron_sites(chrom, first, last, strand):
    left, right = ("donor", "acceptor") if strand == "+" else ("acceptor", "donor")
    return [(chrom, first - 1, strand, left), (chrom, last + 1, strand, right)]


def has_motif(genome, chrom, position, strand, splice_type):
    start0 = position if (strand == "+") == (splice_type == "donor") else position - 3
    expected = encode("GT" if splice_type == "donor" else "AG")
    return np.array_equal(genome.fetch(chrom, start0, start0 + 2, strand), expected)


@pytest.fixture(scope="module")
def star_rows(tiny_folder):
    samples = rows(tiny_folder / "junctions" / "samples.tsv")
    assert samples[0] == ["sample", "tissue", "path"]
    assert list(Counter(tissue for _, tissue, _ in samples[1:]).values()) == [2, 2, 2]
    return [tuple(map(int, row)) for *_, path in samples[1:] for row in rows(tiny_folder / "junctions" / path)]


@pytest.fixture(scope="module")
def reads_at_site(star_rows):
    reads = Counter()
    for contig, first, last, strand, _, _, unique, _, _ in star_rows:
        reads.update(dict.fromkeys(intron_sites(f"chr{contig}", first, last, "?+-"[strand]), unique))
    return reads


def test_the_fasta_has_masked_and_unsequenced_stretches(tiny_folder):
    sequence = "".join(line for (line,) in rows(tiny_folder / "genome.fa") if not line.startswith(">"))
    assert set(sequence.upper()) == set("ACGTN")
    assert re.search("[acgt]{100}", sequence)
    assert "N" * 100 in sequence.upper()


def test_every_site_is_listed_once_and_has_its_motif(truth, tiny_genome):
    assert len(keys(truth)) == truth.height
    assert set(truth["strand"]) == {"+", "-"}
    assert set(truth["event"]) == {"canonical", "alt_donor", "alt_acceptor", "cassette_exon"}
    assert all(has_motif(tiny_genome, *site) for site in keys(truth))


@pytest.mark.parametrize(
    ("annotation", "tiers"),
    [("canonical", ["0"]), ("curated", ["0", "1", "curated_only"]), ("comprehensive", ["0", "1", "2"])],
)
def test_each_annotation_holds_exactly_its_tiers(tiny_folder, truth, annotation, tiers):
    transcripts = defaultdict(list)
    for chrom, _, feature, start, end, _, strand, _, attributes in rows(tiny_folder / f"{annotation}.gtf.gz"):
        if feature == "exon":
            transcripts[chrom, strand, re.search(r'transcript_id "(\w+)"', attributes)[1]].append(
                (int(start), int(end))
            )
    sites = set()
    for (chrom, strand, _), exons in transcripts.items():
        for before, after in pairwise(sorted(exons)):
            sites.update(intron_sites(chrom, before[1] + 1, after[0] - 1, strand))
    assert sites == keys(truth.filter(pl.col("tier").is_in(tiers), "annotated"))


def test_junctions_are_canonical_and_about_half_are_unannotated(star_rows, reads_at_site, tiny_genome):
    assert all(has_motif(tiny_genome, *site) for site in reads_at_site)
    annotated = {row[:4]: row[5] for row in star_rows}
    assert 0.35 < np.mean(list(annotated.values())) < 0.65
    assert {row[5] for row in star_rows if row[8] < 12} == {1}  # only annotated junctions get in on a short overhang


def test_reads_cover_some_real_sites_and_no_false_one(truth, reads_at_site):
    def share_with_reads(*conditions):
        return np.mean([reads_at_site[site] > 0 for site in keys(truth.filter(*conditions))])

    assert share_with_reads(~pl.col("real")) == 0
    assert share_with_reads(~pl.col("annotated")) > 0
    alternative = share_with_reads("real", pl.col("tier") != "0")
    assert 0.3 < alternative < share_with_reads(pl.col("tier") == "0") < 1


def test_tracks_have_gaps_and_none_gives_the_sites_away(tiny_folder, tiny_genome, truth):
    separation = {}
    sites = truth.filter("real", pl.col("tier") != "0")
    for path in (tiny_folder / "tracks").iterdir():
        with pyBigWig.open(str(path)) as bigwig:
            assert bigwig.chroms() == tiny_genome.lengths
            values = {chrom: np.array(bigwig.values(chrom, 0, length)) for chrom, length in bigwig.chroms().items()}
        anywhere = np.concatenate(list(values.values()))[::20]
        assert 0.01 < np.isnan(anywhere).mean() < 0.2
        at_sites = [values[chrom][position - 1] for chrom, position in sites.select("chrom", "position").rows()]
        labels = [True] * len(at_sites) + [False] * len(anywhere)
        separation[path.stem] = roc_auc_score(labels, np.nan_to_num([*at_sites, *anywhere]))
    assert separation["phastcons_1"] > 0.55
    assert max(separation.values()) < 0.85


def test_u2af2_peaks_gather_at_acceptors_on_their_own_strand(tiny_folder, truth):
    peaks = rows(tiny_folder / "eclip" / "U2AF2.bed.gz")
    assert {len(peak) for peak in peaks} == {10}
    acceptors = keys(truth.filter("real", splice_type="acceptor"))

    def covered(same_strand):
        return sum(
            (chrom, position, strand if same_strand else "+-".replace(strand, ""), "acceptor") in acceptors
            for chrom, start0, end0, _, _, strand, *_ in peaks
            for position in range(int(start0) + 1, int(end0) + 1)
        )

    assert 5 * covered(same_strand=False) < covered(same_strand=True) < len(acceptors) / 2
