import shutil

import polars as pl


def test_the_demos_m2c_beats_the_base_model_and_the_junction_lookup(metasplice, tmp_path, capsys):
    assert metasplice("demo", "--out", tmp_path) is None
    assert f"The report is {tmp_path / 'report.html'}" in capsys.readouterr().out
    metrics = pl.read_csv(tmp_path / "metrics.tsv", separator="\t", infer_schema_length=None)
    alt = metrics.filter(model="m2c", protocol="Eval-Comprehensive-Alt", site_type="mean")
    for baseline in ("base", "junction-lookup"):
        assert alt.filter(metric=f"ap_minus_{baseline}")["low"].item() > 0


def test_the_demo_leaves_another_run_alone(metasplice, tiny_run, tmp_path):
    shutil.copytree(tiny_run, tmp_path / "mine")
    assert "give another folder" in metasplice("demo", "--out", tmp_path / "mine")
    assert (tmp_path / "mine" / "metrics.tsv").read_text() == (tiny_run / "metrics.tsv").read_text()
