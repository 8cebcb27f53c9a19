import numpy as np
import polars as pl
import pytest
from hypothesis import given

from metasplice.labeler import build_site_table, read_annotation, read_junctions
from tests.labeler import naive

ANY_SITE = naive.frame([("1", 5, "+", "donor")])


def usage_table(reads, folder, **settings):
    return build_site_table({"canonical": ANY_SITE, "curated": ANY_SITE}, naive.as_junctions(reads, folder), **settings)


@given(annotation=naive.transcripts(), reads=naive.junction_reads())
def test_usage_agrees_with_the_definition(scratch, annotation, reads):
    annotated = naive.frame(naive.sites(annotation))
    table = build_site_table({"canonical": annotated, "curated": annotated}, naive.as_junctions(reads, scratch))
    expected = sorted(naive.sites(annotation) | {site for intron in reads for site in naive.intron_sites(*intron)})
    assert table.sites.select(naive.KEY).rows() == expected
    for index, (site, row) in enumerate(zip(expected, table.sites.rows(named=True), strict=True)):
        counts = [naive.usage(site, reads, tissue) for tissue in range(2)]
        assert list(zip(table.usage.reads[index], table.usage.competing_reads[index], strict=True)) == counts
        measured = [100 * own / (own + others) for own, others in counts if own + others >= 10]
        assert row["junction_psi"] == (pytest.approx(max(measured)) if measured else None)
        assert row["breadth"] == sum(psi > 1 for psi in measured)
        assert [row["reads"], row["competing_reads"]] == np.sum(counts, axis=0).tolist()


def test_a_cassette_exon_is_at_90_and_its_neighbours_at_100(scratch):
    reads = {("1", 100, 200, "+"): [90], ("1", 300, 400, "+"): [90], ("1", 100, 400, "+"): [10]}
    sites = usage_table(reads, scratch).sites
    assert dict(sites.select("position", "junction_psi").rows()) == {5: None, 100: 100, 201: 90, 300: 90, 401: 100}


def test_not_measured_is_not_zero(scratch):
    reads = {("1", 2, 50, "+"): [9]}
    assert usage_table(reads, scratch).sites.filter(position=5)["junction_psi"].item() is None
    assert usage_table(reads, scratch, min_usage_reads=9).sites.filter(position=5)["junction_psi"].item() == 0


def test_star_files_and_their_gct_give_the_same_usage(real_data):
    folder = real_data / "junctions"
    annotation = read_annotation(real_data / "annotation/mane.gtf.gz")
    # A GCT has no overhangs, so the rule that drops short ones cannot apply to both.
    star = read_junctions(folder / "samples.tsv", min_overhang=0)
    attributes = folder / "sgnex.sample_attributes.tsv"
    gct = read_junctions(folder / "sgnex.junctions.gct.gz", attributes=attributes, annotations=[annotation])
    shared = star.table.with_row_index().join(gct.table, on=["chrom", "start0", "end0", "strand"], how="semi")
    assert shared.height > 0.999 * gct.table.height > 300_000

    def sites(junctions):
        introns = junctions.table.with_row_index().join(shared, on=["chrom", "start0", "end0", "strand"], how="semi")
        rows = introns["index"].sort()
        kept = type(junctions)(junctions.table[rows], junctions.tissues, junctions.tissue_reads[rows], {}, {})
        return build_site_table({"canonical": annotation, "curated": annotation}, kept).sites

    from_star = sites(star)
    assert from_star.equals(sites(gct))
    assert from_star.filter(pl.col("canonical"))["junction_psi"].median() > 99
