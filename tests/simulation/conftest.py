import polars as pl
import pytest

from metasplice.inputs.genome import Genome
from metasplice.simulation import simulate


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("tiny"), "tiny").parent


@pytest.fixture(scope="session")
def tiny_genome(tiny_folder):
    return Genome(tiny_folder / "genome.fa")


@pytest.fixture(scope="session")
def truth(tiny_folder):
    return pl.read_csv(tiny_folder / "truth.tsv", separator="\t", schema_overrides={"tier": pl.String})
