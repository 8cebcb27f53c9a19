from unittest.mock import patch

import numpy as np
import polars as pl
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metasplice.features.channels import PeakChannel, TrackChannel
from metasplice.features.extraction import write_channel
from metasplice.features.junction_channel import JunctionChannel, is_input, paired_columns
from metasplice.features.layers import Runs, write_layer
from metasplice.features.loci import Locus
from metasplice.features.store import SEQUENCE, Store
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


_CONTIGS = {"chr1": 300, "chr2": 200, "chrY": 50}
_ENTRIES = st.lists(
    st.tuples(st.integers(0, 30), st.integers(1, 40), st.sampled_from([0.0, -2.0, 1.5, 7.0, np.inf, np.nan])),
    min_size=1,
    max_size=4,
)


@given(
    st.lists(st.fixed_dictionaries({"chr1": _ENTRIES}, optional={"chr2": _ENTRIES}), min_size=1, max_size=3),
    st.lists(
        st.tuples(st.sampled_from(list(_CONTIGS)), st.integers(0, 49), st.integers(1, 250), st.sampled_from("+-")),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([0, 1000]),
    st.sampled_from([1, 100, 1000]),
)
def test_a_tracks_layer_holds_what_each_base_has_however_it_is_read(tmp_path_factory, files, places, spare, together):
    folder, margin = tmp_path_factory.mktemp("tracks"), 7
    expected = {chrom: np.full(400, np.nan, np.float32) for chrom in _CONTIGS}  # the last few stand before the start
    for number, contigs in enumerate(files):
        with pyBigWig.open(str(folder / f"{number}.bw"), "w") as file:
            file.addHeader([("chr1", 300), ("chr2", 200)])
            for chrom, entries in sorted(contigs.items()):
                end0 = 0
                for gap, length, value in entries:
                    start0, end0 = end0 + gap, min(end0 + gap + length, _CONTIGS[chrom])
                    if start0 < end0:
                        file.addEntries([chrom], [start0], ends=[end0], values=[value])
                        expected[chrom][start0:end0] = np.fmax(expected[chrom][start0:end0], value)
    loci = sorted({Locus(chrom, at, min(at + size, _CONTIGS[chrom]), strand) for chrom, at, size, strand in places})
    blocks = [Runs(np.zeros((locus.length, 1), np.uint8)) for locus in loci]
    write_layer(folder / "shard", SEQUENCE, loci, 0, blocks, loci=loci, contig_lengths=_CONTIGS)
    with (
        patch.multiple("metasplice.features.tracks", _SPARE_INTERVALS=spare, _TOGETHER=together, _SHORTEST_READ=5),
        patch("metasplice.features.extraction.MARGIN", margin),
    ):
        channel = TrackChannel("x", sorted(folder.glob("*.bw")), "genome.fa", _CONTIGS)
        write_channel(folder / "x", [folder / "shard"], "x", channel)
    store = Store([folder / "shard", folder / "x/shard"])
    for index, locus in enumerate(loci):
        signal = expected[locus.chrom][locus.positions0(np.arange(-margin, locus.length + margin))]
        squashed = np.arcsinh(np.nan_to_num(signal)).astype(np.float16)
        np.testing.assert_array_equal(store.read_locus("x", index, margin)[:, 0], squashed)
        assert store.covered_bases("x")[index] == np.count_nonzero(squashed[margin:-margin])
