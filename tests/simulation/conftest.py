import polars as pl
import pytest

from metasplice.inputs.genome import Genome


@pytest.fixture(scope="session")
def tiny_genome(tiny_folder):
    return Genome(tiny_folder / "genome.fa")


@pytest.fixture(scope="session")
def truth(tiny_folder):
    return pl.read_csv(tiny_folder / "truth.tsv", separator="\t", schema_overrides={"tier": pl.String})
