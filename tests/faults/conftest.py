import pytest
import yaml

from tests.faults import faulty

SMALL = {
    "tracks": {"atac": "tracks/atac_1.bw"},
    "rbp_peaks": None,
    "gene_expression": None,
    "regions": "few.bed",
    "genes": [],
    "shards": 1,
    "presets": {"small": {"like": "m2c"}},
    "models": ["small"],
    "training": {"epochs": 1, "width": 2, "stream_share": 0},
}


@pytest.fixture(scope="session")
def small(tiny_folder, tmp_path_factory):
    """An experiment with one small model, on the first genes of one contig of each split."""
    folder = tmp_path_factory.mktemp("small")
    for path in tiny_folder.iterdir():
        (folder / path.name).symlink_to(path)
    (folder / "few.bed").write_text("".join(f"{chrom}\t0\t20000\n" for chrom in ("chr1", "chr2", "chr11")))
    settings = yaml.safe_load((tiny_folder / "experiment.yaml").read_text()) | SMALL
    (folder / "small.yaml").write_text(yaml.safe_dump(settings))
    return folder / "small.yaml"


@pytest.fixture(scope="session")
def small_run(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("small_run")
    assert faulty.run(["run", small, "--out", out]) == (None, None, 0)
    return out
