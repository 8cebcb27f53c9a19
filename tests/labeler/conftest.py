import pytest

from metasplice.labeler import build_site_table
from tests.labeler import naive


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A folder that the examples of a property test can share."""
    return tmp_path_factory.mktemp("labeler")


@pytest.fixture(scope="session")
def table(scratch):
    """One intron from 100 to 500, with rival donors of every tier, in three tissues."""

    def annotation(*donors):
        rows = [("chr1", position, "+", "donor", "G") for position in donors]
        return naive.frame([*rows, ("chr1", 501, "+", "acceptor", "G")])

    annotations = {
        "canonical": annotation(100),
        "curated": annotation(100, 110, 115, 130, 900),
        "comprehensive": annotation(100, 110, 115, 120, 125, 127, 900, 910),
    }
    donors = {100: [40, 50, 0], 110: [25, 0, 0], 120: [20, 50, 0], 125: [6, 0, 0], 130: [4, 0, 0], 140: [5, 0, 0]}
    reads = {("1", start0, 500, "+"): counts for start0, counts in donors.items()}
    return build_site_table(annotations, naive.as_junctions(reads, scratch))
