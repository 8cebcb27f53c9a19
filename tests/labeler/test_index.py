import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metasplice.labeler import (
    ACCEPTOR,
    DONOR,
    NEITHER,
    ROLES,
    SiteIndex,
    build_site_table,
    build_splice_labels,
    read_annotation,
    read_sites,
)
from tests.labeler import naive

three_annotations = st.tuples(naive.transcripts(), naive.transcripts(), naive.transcripts())


def index_of(sets, labels="comprehensive"):
    return SiteIndex(build_site_table({role: naive.frame(own) for role, own in zip(ROLES, sets, strict=True)}), labels)


def naive_base(base, sets, labels):
    """The label and the tier weight of one (chrom, position, strand)."""
    labelled = sets[0].union(*(sets[ROLES.index(role)] for role in labels))
    found = [
        ({3: 1}.get(tier := naive.tier((*base, name), *sets), tier), label)
        for name, label in (("donor", DONOR), ("acceptor", ACCEPTOR))
        if (*base, name) in labelled
    ]
    if found:
        tier, label = min(found)
        return label, np.float32([1, 0.8, 0.5][tier])
    ignored = "comprehensive" in labels and any((*base, name) in sets[1] for name in ("donor", "acceptor"))
    return NEITHER, 0 if ignored else 1


@given(three_annotations, st.sets(st.sampled_from(ROLES), min_size=1), st.integers(-9, 30), st.integers(0, 50))
def test_windows_agree_with_a_base_by_base_labeler(annotations, labels, start0, length):
    sets = [naive.sites(each) for each in annotations]
    index = index_of(sets, labels)
    chroms, strands = ["chr1", "1", "X", "chrX", "7"], "+-+-+"
    for direction in ("genomic", "transcript"):
        found = index.windows(chroms, [start0] * 5, length, strands, direction)
        assert [array.dtype for array in found] == [np.int8, np.float32]
        for row, (chrom, strand) in enumerate(zip(chroms, strands, strict=True)):
            bases = [(chrom.removeprefix("chr"), start0 + 1 + offset, strand) for offset in range(length)]
            step = -1 if (strand, direction) == ("-", "transcript") else 1
            assert [*zip(found[0][row], found[1][row], strict=True)] == [
                naive_base(b, sets, labels) for b in bases[::step]
            ]


@given(three_annotations)
def test_a_reverse_complemented_genome_gives_the_same_labels_along_the_transcript(annotations):
    sets = [naive.sites(each) for each in annotations]
    other = {"+": "-", "-": "+"}
    mirrored = [{(chrom, 51 - at, other[strand], kind) for chrom, at, strand, kind in own} for own in sets]
    forward, backward = index_of(sets), index_of(mirrored)
    for strand in "+-":
        found = forward.chromosome("1", 50, strand, "transcript")
        assert np.array_equal(found, backward.chromosome("1", 50, other[strand], "transcript"))


@given(naive.transcripts(), st.integers(1, 20), st.integers(0, 45))
def test_gene_labels_are_the_union_over_its_transcripts(annotation, start, length):
    rows = naive.site_rows(annotation)
    for gene in {row[4] for row in rows}:
        types = [{row[3] for row in rows if (row[1], row[4]) == (start + offset, gene)} for offset in range(length)]
        expected = [DONOR if "donor" in found else ACCEPTOR if found else NEITHER for found in types]
        assert build_splice_labels(gene, start, length, naive.frame(rows)).tolist() == expected


def test_a_gene_with_no_sites_is_an_error_unless_allowed():
    sites = naive.frame([("1", 2, "+", "donor", "ENSG1.4")]).rename({"splice_type": "site_type"})
    with pytest.raises(ValueError, match=r"ids look like 'ENSG1\.4'"):
        build_splice_labels("ENSG2", 1, 3, sites)
    assert build_splice_labels("ENSG2", 1, 3, sites, allow_missing=True).tolist() == [2, 2, 2]
    assert build_splice_labels("ENSG1.4", 1, 3, sites).tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    ("asked", "position"),
    [("ENSG1", 2), ("ENSG1.3", 2), ("ENSG12.7", 3), ("ENSG1_PAR_Y", 4), ("STRG.1", 5), ("STRG", 0), ("STRG.2", 0)],
)
def test_only_ensembl_ids_match_whatever_their_version(asked, position):
    ids = ["ENSG1.4", "ENSG12", "ENSG1.4_PAR_Y", "STRG.1"]
    sites = naive.frame([("1", at, "+", "donor", gene) for at, gene in enumerate(ids, 2)])
    labels = build_splice_labels(asked, 1, 6, sites, allow_missing=True)
    assert labels.tolist() == [DONOR if at == position else NEITHER for at in range(1, 7)]
    if position:
        assert SiteIndex(sites).span(asked) == ("1", position - 1, position, "+")
        assert build_splice_labels(asked, 50, 1, sites).tolist() == [NEITHER]
    else:
        with pytest.raises(ValueError, match="no gene has the id"):
            SiteIndex(sites).span(asked)


def test_a_table_read_from_text_may_have_numbers_for_ids():
    sites = pl.read_csv(b"position,splice_type,gene_id\n2,donor,7157\n3,acceptor,71\n")
    assert build_splice_labels("7157", 1, 3, sites).tolist() == [2, 0, 2]
    with pytest.raises(ValueError, match="no column splice_type"):
        build_splice_labels("7157", 1, 3, sites.drop("splice_type"))
    with pytest.raises(ValueError, match="is 'Donor'; it must be"):
        build_splice_labels("7157", 1, 3, sites.with_columns(pl.col("splice_type").str.to_titlecase()))


@pytest.mark.parametrize("given", [str, Path, read_sites, read_annotation])
def test_one_annotation_in_any_form_makes_an_index(tmp_path, given):
    path = tmp_path / "a.gtf"
    path.write_text("\n".join(naive.gtf_lines([naive.Transcript("chr1", "+", "G", "a", [(1, 2), (5, 6)])])))
    labels, weights = SiteIndex(given(path)).window("1", 0, 6, "+")
    assert (labels.tolist(), weights.tolist()) == ([2, 0, 2, 2, 1, 2], [1] * 6)


def test_a_gene_spans_its_exons_in_every_annotation(tmp_path):
    def annotation(*transcripts):
        (tmp_path / "a.gtf").write_text("\n".join(naive.gtf_lines(transcripts)))
        return read_annotation(tmp_path / "a.gtf")

    short = naive.Transcript("chr1", "-", "G", "a", [(3, 4), (8, 10)])
    twice = [naive.Transcript(chrom, "+", "PAR", "b", [(1, 2)]) for chrom in "XY"]
    annotations = {
        "canonical": annotation(short),
        "curated": annotation(short._replace(exons=[(2, 4), (7, 9)]), *twice),
    }
    index = SiteIndex(build_site_table(annotations))
    assert index.span("G") == ("1", 1, 10, "-")
    assert index.gene("G")[0].tolist() == [2, 2, 0, 0, 2, 2, 1, 2, 2]
    assert index.gene("G", "genomic")[1].tolist() == pytest.approx([1, 1, 1, 1, 1, 0.8, 1, 1, 1])
    for gene, message in (("PAR", "several contigs"), ("H", "no gene has the id 'H'")):
        with pytest.raises(ValueError, match=message):
            index.gene(gene)


def test_junction_labels_need_support_but_no_annotation(table):
    sites = SiteIndex(table, "junctions", "uniform", support_reads=5).sites
    assert sites["position"].to_list() == [100, 110, 120, 125, 140, 501]


def test_pickled_copies_and_threads_give_the_same_windows(table):
    index = SiteIndex(table, weighting="junction")
    copy = pickle.loads(pickle.dumps(index))
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda start0: copy.window("1", start0, start0 + 500, "+")[1], range(64)))
    assert np.array_equal(rows, index.windows(["1"] * 64, np.arange(64), 500, ["+"] * 64)[1])
    assert np.array_equal(copy.gene("G"), index.gene("G"))
    assert index.windows([], [], 5, [])[0].shape == (0, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: SiteIndex(table, "gencode"), "choose from canonical"),
        (lambda table: SiteIndex(table, weighting="tiers"), "choose from uniform"),
        (lambda table: SiteIndex(table, tissue="Liver"), "tissue0"),
        (lambda table: SiteIndex(table).window("1", 0, 5, "."), "the strand is '.'"),
        (lambda table: SiteIndex(table).window("1", 5, 0, "+"), "-5 bases"),
        (lambda table: SiteIndex(table).window("1", 0, 5, "+", "reverse"), "the direction"),
        (lambda table: SiteIndex(table).windows(["1"], [0, 1], 5, "+"), "do not pair up"),
    ],
)
def test_bad_requests_are_refused(table, call, message):
    with pytest.raises(ValueError, match=message):
        call(table)


def test_unsigned_positions_before_the_window_do_not_wrap():
    sites = naive.frame([("1", 2, "+", "donor", "G"), ("1", 6, "+", "acceptor", "G")]).cast({"position": pl.UInt32})
    assert build_splice_labels("G", 5, 3, sites).tolist() == [2, 1, 2]


@pytest.mark.parametrize("first", ["metasplice.labeler", "metasplice.inputs.junctions"])
def test_importing_the_labeler_loads_nothing_heavy(first):
    code = f"import sys, {first}, metasplice.labeler; print(*{{'torch', 'pyfaidx', 'rich'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
