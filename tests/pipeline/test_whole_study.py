import polars as pl
from polars.testing import assert_frame_equal


def test_seeds_ablations_novel_sites_paralogs_and_tools_give_the_local_numbers(nextflow, study, study_run, tmp_path):
    ran = nextflow(tmp_path, "-profile", "test", "--experiment", study).executed()

    assert [ran[name] for name in ("NOVEL", "GENES", "TOOL", "TRAIN", "SCORE", "ZERO")] == [1, 1, 1, 4, 10, 2]
    folders = tmp_path / "results", study_run
    ours, local = (pl.read_csv(folder / "metrics.tsv", separator="\t", infer_schema_length=None) for folder in folders)
    assert_frame_equal(ours, local, rel_tol=0, abs_tol=1e-3)
    ours, local = (
        {path.name for name in ("models", "genes") for path in (top / name).glob("[!.]*")} for top in folders
    )
    assert ours == local
