import pytest
from hypothesis import given
from hypothesis import strategies as st

from metasplice.features.loci import Locus, balanced_shards, from_regions, merge
from metasplice.inputs.genome import Genome

spans = st.lists(
    st.builds(
        lambda chrom, start0, length, strand: Locus(chrom, start0, start0 + length, strand),
        st.sampled_from("12"),
        st.integers(0, 60),
        st.integers(1, 20),
        st.sampled_from("+-"),
    ),
    min_size=1,
)


def bases(loci):
    return [(each.chrom, each.strand, position) for each in loci for position in range(each.start0, each.end0)]


@given(spans)
def test_loci_hold_each_base_of_each_strand_once(genes):
    assert sorted(bases(merge(genes))) == sorted(set(bases(genes)))


@given(spans, st.integers(1, 6))
def test_shards_share_out_the_loci_evenly(loci, count):
    shards = balanced_shards(loci, count)
    assert sorted(locus for shard in shards for locus in shard) == sorted(loci)
    sizes = [len(bases(shard)) for shard in shards]
    assert len(shards) == min(count, len(loci))
    assert max(sizes) - min(sizes) <= max(locus.length for locus in loci)


@pytest.fixture
def regions(tmp_path):
    (tmp_path / "genome.fa").write_text(">chr1\n" + "ACGT" * 25 + "\n")

    def read(text):
        (tmp_path / "regions.bed").write_text(text)
        return from_regions(tmp_path / "regions.bed", Genome(tmp_path / "genome.fa"))

    return read


def test_regions_take_the_genomes_names_and_both_strands_if_they_have_none(regions, caplog):
    assert regions("1\t5\t20\nchr1\t10\t30\tg\t0\t-\nchrX\t1\t2\tg\t0\t+\n") == [
        Locus("chr1", 5, 20, "+"),
        Locus("chr1", 5, 30, "-"),
    ]
    assert "left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [("# none\n", "no regions"), ("chr2\t1\t5\n", "no contig in common"), ("chr1\t1\t101\n", "genome builds")],
)
def test_regions_that_do_not_fit_the_genome_are_refused(regions, text, message):
    with pytest.raises(ValueError, match=message):
        regions(text)
