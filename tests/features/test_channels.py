import numpy as np
import polars as pl
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metasplice.features.channels import PeakChannel, TrackChannel
from metasplice.features.junction_channel import JunctionChannel, is_input, paired_columns
from metasplice.features.loci import Locus
from metasplice.labeler import build_site_table, read_junctions


def bigwig(path, chrom, length, entries):
    with pyBigWig.open(str(path), "w") as file:
        file.addHeader([(chrom, length)])
        starts, ends, values = map(list, zip(*entries, strict=True))
        file.addEntries([chrom] * len(starts), starts, ends=ends, values=values)
    return path


def test_tracks_combine_by_maximum_and_are_zero_where_none_has_a_value(tmp_path):
    first = bigwig(tmp_path / "a.bw", "chr1", 8, [(0, 2, -3.0), (2, 4, 1.0), (6, 7, float("nan"))])
    second = bigwig(tmp_path / "b.bw", "1", 8, [(3, 5, 1e6)])
    channel = TrackChannel("x", [first, second], "genome.fa", {"chr1": 8, "chrY": 9})
    expected = np.arcsinh([0, -3, -3, 1, 1e6, 1e6, 0, 0, 0, 0])
    np.testing.assert_allclose(channel.runs(Locus("chr1", -1, 9, "+")).dense()[:, 0], expected, rtol=1e-3)
    np.testing.assert_allclose(channel.runs(Locus("chr1", -1, 9, "-")).dense()[:, 0], expected[::-1], rtol=1e-3)
    assert not channel.runs(Locus("chrY", 0, 9, "+")).dense().any()


@pytest.mark.parametrize(("lengths", "message"), [({"chr1": 9}, "different genome builds"), ({"chr2": 8}, "none of")])
def test_a_track_of_another_genome_is_refused_naming_both_files(tmp_path, lengths, message):
    track = bigwig(tmp_path / "a.bw", "chr1", 8, [(0, 2, 1.0)])
    with pytest.raises(ValueError, match=message) as error:
        TrackChannel("x", [track], "genome.fa", lengths)
    assert "a.bw" in str(error.value) and "genome.fa" in str(error.value)


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 15), st.sampled_from("+-.")), min_size=1),
    st.sampled_from("+-"),
)
def test_peaks_are_counted_on_their_own_strand(tmp_path_factory, peaks, strand):
    path = tmp_path_factory.mktemp("peaks") / "peaks.bed"
    path.write_text("".join(f"1\t{start}\t{start + length}\tp\t0\t{own}\n" for start, length, own in peaks))
    counts = [
        sum(start <= at < start + length and own in (strand, ".") for start, length, own in peaks)
        for at in range(10, 35)
    ]
    found = PeakChannel("x", [path], "genome.fa", {"chr1": 99}).runs(Locus("chr1", 10, 35, strand)).dense()[:, 0]
    np.testing.assert_allclose(found, np.log1p(counts)[:: 1 if strand == "+" else -1], rtol=1e-3)


@pytest.fixture
def cassette(tmp_path):
    """On minus: exons end at 100, span 201 to 300 and begin at 401, with 90 reads including and 10 skipping."""

    def table(annotated):
        lines = [
            f"chr1\t{start}\t{end}\t2\t2\t0\t{reads}\t0\t30\n"
            for start, end, reads in ((101, 200, 90), (301, 400, 90), (101, 400, 10))
        ]
        (tmp_path / "SJ.out.tab").write_text("".join(lines))
        rows = [("chr1", position, "-", "acceptor" if position % 100 == 0 else "donor") for position in annotated]
        sites = pl.DataFrame(rows, ["chrom", "position", "strand", "splice_type"], orient="row")
        return build_site_table({"canonical": sites, "curated": sites}, read_junctions(tmp_path / "SJ.out.tab"))

    return table


def test_junction_columns_are_kept_by_strand_and_site_type(cassette):
    channel = JunctionChannel(cassette([100, 401]))
    columns = dict(zip(channel.columns, channel.runs(Locus("chr1", 0, 500, "-")).dense()[::-1].T, strict=True))

    def counts(name):
        return {
            index + 1: round(float(np.expm1(np.float64(value)))) for index, value in enumerate(columns[name]) if value
        }

    assert counts("donor log1p") == {201: 90, 401: 100}
    assert counts("acceptor log1p") == {100: 100, 300: 90}
    assert counts("donor partner log1p") == {201: 100, 401: 100}
    assert counts("donor usage") == pytest.approx({201: 9000, 401: 10_000}, rel=0.005)
    assert counts("spanning log1p") == {at: 10 if 200 < at <= 300 else 100 for at in range(101, 401)}
    assert paired_columns([*channel.columns, "donor_track"]) == 6
    assert not channel.runs(Locus("chr1", 0, 500, "+")).dense().any()


def test_junction_columns_do_not_tell_which_sites_are_annotated(cassette):
    span = Locus("chr1", 0, 500, "-")
    few, every = (JunctionChannel(cassette(sites)).runs(span).dense() for sites in ([100, 401], [100, 201, 300, 401]))
    np.testing.assert_array_equal(few, every)


def test_a_source_of_annotated_junctions_is_an_input_only_on_request(cassette):
    assert is_input(cassette([100, 401]), "auto")
    assert not is_input(cassette([100, 401]), False)
    assert not is_input(cassette([100, 201, 300, 401]), "auto")
    assert is_input(cassette([100, 201, 300, 401]), True)
