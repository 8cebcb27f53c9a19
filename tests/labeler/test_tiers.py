import json

import polars as pl
import pytest
from hypothesis import given

from metasplice.labeler import (
    ROLES,
    build_site_table,
    overlap_summary,
    read_annotation,
    read_evidence,
    read_junctions,
    split_tier2,
)
from tests.labeler import naive


def donors(*positions, chrom="1", strand="+"):
    return naive.frame([(chrom, position, strand, "donor") for position in positions])


@given(naive.transcripts(), naive.transcripts(), naive.transcripts())
def test_tiers_agree_with_the_definition_in_any_contig_style(first, second, third):
    sets = [naive.sites(each) for each in (first, second, third)]
    styles = [{}, {"1": "chr1", "X": "chrX"}, {"1": "NC_000001.11", "X": "NC_000023.11"}]
    frames = [naive.frame(own).with_columns(pl.col("chrom").replace(s)) for own, s in zip(sets, styles, strict=True)]
    table = build_site_table(dict(zip(ROLES, frames, strict=True)))
    expected = [(*site, *(site in own for own in sets), naive.tier(site, *sets)) for site in sorted(set.union(*sets))]
    assert table.sites.select(*naive.KEY, *ROLES, "tier").rows() == expected
    assert table.summary["dual_bases"] == len(expected) - len({row[:3] for row in expected})


@pytest.mark.parametrize("role", ["curated", "comprehensive"])
def test_a_second_annotation_serves_in_both_roles(role):
    table = build_site_table({"canonical": donors(10), role: donors(10, 20)})
    assert table.sites.select("tier", "curated", "comprehensive").rows() == [(0, True, True), (1, True, True)]
    assert table.roles == ("canonical", role)


def test_an_empty_tier_2_is_reported(caplog):
    build_site_table({"canonical": donors(10), "curated": donors(10, 20), "comprehensive": donors(20)})
    assert "Tier 2 is empty" in caplog.text


def test_the_summary_counts_what_was_read(table):
    summary = json.loads(json.dumps(table.summary))
    assert summary["sites_by_tier"] == {"0": 2, "1": 3, "2": 4, "curated_only": 1, "unannotated": 1}
    assert summary["annotated_junction_share"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ({"canonical": donors(1)}, "give canonical, and curated"),
        ({"curated": donors(1), "comprehensive": donors(1)}, "give canonical"),
        ({"canonical": donors(1), "curated": donors(1), "gencode": donors(1)}, "gencode"),
        ({"canonical": donors(1), "curated": donors(1, chrom="2L")}, "share no contig"),
        ({"canonical": donors(1), "curated": donors(1).clear()}, "curated is empty"),
        ({"canonical": donors(1), "curated": donors(1, strand=".")}, "the strand is '.'"),
        ({"canonical": donors(1), "curated": donors(1).drop("strand")}, "there is no strand"),
    ],
)
def test_annotations_that_cannot_be_compared_are_refused(annotations, message):
    with pytest.raises(ValueError, match=message):
        build_site_table(annotations)


def test_evidence_marks_the_sites_that_it_lists_or_covers(tmp_path):
    lines = ["chr1\t9\t20\tpeptide\t0\t+", "chr1\t29\t30\tpeptide\t0\t-", "chr1\t39\t40\tpeptide\t0\t."]
    lines.append("chr1\t45\t75\tspliced\t0\t+\t45\t75\t0\t2\t5,6,\t0,24,")
    (tmp_path / "peptides.bed").write_text("\n".join(lines))
    evidence = {"peptides": read_evidence(tmp_path / "peptides.bed"), "long_reads": donors(20, 99)}
    annotation = donors(9, 10, 20, 21, 30, 40, 50, 60, 70)
    sites = build_site_table({"canonical": annotation, "curated": annotation}, evidence=evidence).sites
    assert sites.filter("in_peptides")["position"].to_list() == [10, 20, 40, 50, 70]
    assert sites.filter("in_long_reads").select("position", "tier").rows() == [(20, 0), (99, None)]


@pytest.mark.parametrize(
    ("ending", "separator", "newline", "positions"),
    [
        ("2 5,6, 0,24,", "\t", "\n", [50, 70]),
        ("2 5,6 0,24 P04637 SEQENCE unique", "\t", "\r\n", [50, 70]),
        ("2 5,6 0,24", " ", "\r", [50, 70]),
        ("1 30 0", "\t", "\n", [50, 60, 70]),
        ("0.5 3.25 note", "\t", "\n", [50, 60, 70]),
    ],
    ids=["BED12", "further columns", "spaces", "one block", "other columns"],
)
def test_evidence_does_not_cover_the_gap_between_its_blocks(tmp_path, ending, separator, newline, positions):
    line = f"chr1 45 75 café 0 + 45 75 0 {ending}".replace(" ", separator)
    (tmp_path / "a.bed").write_bytes(newline.join(["# peptides", line, ""]).encode("cp1252"))
    annotations = dict.fromkeys(ROLES[:2], donors(50, 60, 70, 80))
    sites = build_site_table(annotations, evidence={"peptides": tmp_path / "a.bed"}).sites
    assert sites.filter("in_peptides")["position"].to_list() == positions


def test_junctions_dropped_for_their_strand_do_not_raise_the_annotated_share(tmp_path):
    annotation = naive.frame(naive.intron_sites("1", 10, 20, "+"))
    (tmp_path / "a.junc").write_text("".join(f"1\t{at}\t{at + 10}\t.\t5\t.\n" for at in (10, 30, 50, 70)))
    junctions = read_junctions(tmp_path / "a.junc", annotations=annotation)
    assert build_site_table(dict.fromkeys(ROLES[:2], annotation), junctions).summary["annotated_junction_share"] == 0.25


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.parametrize(
    ("start", "end", "swap", "message"),
    [
        (1, 0, False, "adding -1 to each start would make it 60"),
        (0, -1, False, "; adding 1 to each end would"),
        (0, 0, True, "only 0 of 60 junctions join annotated sites; swapping the strands would"),
    ],
)
def test_misplaced_junctions_are_refused_without_a_genome(scratch, strand, start, end, swap, message):
    starts0 = range(100, 6100, 100)
    annotation = naive.frame([site for at in starts0 for site in naive.intron_sites("1", at, at + 50, strand)])
    annotations, given = dict.fromkeys(ROLES[:2], annotation), "+-"[(strand == "-") != swap]
    misplaced = naive.as_junctions({("1", at + start, at + 50 + end, given): [5] for at in starts0}, scratch)
    with pytest.raises(ValueError, match=message):
        build_site_table(annotations, misplaced)
    novel = naive.as_junctions({("1", at + 9, at + 50, given): [5] for at in starts0}, scratch)
    assert build_site_table(annotations, novel).summary["annotated_junction_share"] == 0


def test_tier_2_splits_by_the_best_of_a_sites_transcripts(table):
    comprehensive = donors(20, 20, 30).with_columns(
        gene_biotype=pl.Series(["lncRNA", "protein_coding", "lncRNA"]),
        transcript_biotype=pl.Series(["lnc_RNA", "mRNA", None]),
        curation=pl.Series(["automatic", "manual", None]),
        support_level=pl.Series([5, 2, None]),
    )
    built = build_site_table({"canonical": donors(10), "curated": donors(10), "comprehensive": comprehensive})
    assert split_tier2(built, "gene_biotype")["group"].to_list() == ["protein_coding", "lncRNA"]
    assert split_tier2(built, "transcript_biotype")["group"].to_list() == ["mRNA", "unknown"]
    assert split_tier2(built, "curation")["group"].to_list() == ["manual", "unknown"]
    assert split_tier2(built, "support_level")["group"].to_list() == ["2", "unknown"]
    assert split_tier2(table, "reads")["group"].to_list() == ["10-99", "3-9", "0", "0"]
    with pytest.raises(ValueError, match="choose from gene_biotype"):
        split_tier2(table, "colour")


def test_overlaps_count_each_site_once():
    summary = overlap_summary({"a": donors(1, 2, 3), "b": pl.concat([donors(3, 4), donors(3, strand="-")])})
    expected = [("a & b", "+", 1), ("a", "+", 2), ("b", "+", 1), ("b", "-", 1)]
    assert summary.select("annotations", "strand", "sites").rows() == expected


def test_the_real_tiers_have_their_known_sizes(real_data):
    names = dict(zip(ROLES, ["mane", "refseq", "gencode"], strict=True))
    annotations = {role: read_annotation(real_data / f"annotation/{name}.gtf.gz") for role, name in names.items()}
    table = build_site_table(annotations)
    assert annotations["comprehensive"].sites.height == 2_142_130
    counts = {role: dict(table.sites.filter(role)["splice_type"].value_counts().rows()) for role in ROLES}
    assert counts["canonical"] == {"donor": 181_844, "acceptor": 181_816}
    assert counts["comprehensive"] == {"donor": 294_615, "acceptor": 286_666}
    # Taking abutting exons for introns would give one more of each.
    assert counts["curated"] == {"donor": 280_462, "acceptor": 272_338}
    assert table.summary["skipped_exon_pairs"]["curated"]["abutting"] == 3
    assert [table.summary["sites_by_tier"][tier] for tier in "12"] == [97_583, 120_784]
