from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from metasplice.labeler import WEIGHTINGS, SiteIndex, SiteTable, build_site_table
from tests.labeler import naive


def assert_same(loaded, table):
    assert_frame_equal(loaded.sites, table.sites)
    assert_frame_equal(loaded.genes, table.genes)
    for name in ("tissues", "roles", "evidence", "summary", "contig_names"):
        assert getattr(loaded, name) == getattr(table, name)
    assert np.array_equal(loaded.junction_reads, table.junction_reads)
    for weighting in WEIGHTINGS:
        windows = [SiteIndex(each, weighting=weighting).window("1", 0, 1000, "+") for each in (loaded, table)]
        assert np.array_equal(*windows)


def test_a_saved_table_loads_alike_and_saves_to_the_same_bytes(table, tmp_path_factory):
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    table.save(first)
    loaded = SiteTable.load(first)
    assert_same(loaded, table)
    assert_frame_equal(loaded.junctions, table.junctions)
    loaded.save(second)
    assert {path.name: path.read_bytes() for path in first.iterdir()} == {
        path.name: path.read_bytes() for path in second.iterdir()
    }


def test_a_table_without_junctions_loads_without_them(tmp_path):
    site = naive.frame([("1", 5, "+", "donor")])
    table = build_site_table({"canonical": site, "curated": site})
    table.save(tmp_path / "new")
    assert_same(SiteTable.load(tmp_path / "new"), table)
    assert SiteTable.load(tmp_path / "new").junctions is None


def test_a_table_stored_in_format_1_still_opens(table):
    stored = SiteTable.load(Path(__file__).parent / "site_table_v1")
    assert stored.sites.select(*naive.KEY, "tier").equals(table.sites.select(*naive.KEY, "tier"))
    for settings in ({"weighting": "strength"}, {"tissue": "tissue0"}):
        assert np.array_equal(SiteIndex(stored, **settings).gene("G"), SiteIndex(table, **settings).gene("G"))


@pytest.mark.parametrize("name", ["sites.parquet", "site_reads.npy"])
def test_a_damaged_table_is_refused(table, tmp_path, name):
    table.save(tmp_path)
    with pytest.raises(FileExistsError):
        table.save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    with pytest.raises(ValueError, match="is damaged"):
        SiteTable.load(tmp_path)
