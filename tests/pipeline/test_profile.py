def test_the_test_profile_gives_the_results_of_metasplice_run(nextflow, assert_same_metrics, tiny_run, tmp_path):
    run = nextflow(tmp_path, "-profile", "test")

    once = dict.fromkeys(["SIMULATE", "PLAN", "SAMPLES", "SITES", "SEQUENCE", "CHECK", "GENES", "CONTEXT", "REPORT"], 1)
    recorded = {"CHECKSUMS": 14, "PROVENANCE": 1, "ESTIMATE": 1}
    assert run.executed() == once | recorded | {"CHANNEL": 9, "BASE": 2, "TRAIN": 2, "SCORE": 6}
    outdir = tmp_path / "results"
    assert_same_metrics(outdir)
    assert (outdir / "provenance.json").read_text() == (tiny_run / "provenance.json").read_text()
    assert "Estimate, for a run that reuses nothing. Disk: about" in run.output
    assert f"The report is {outdir / 'report.html'}" in run.output
    assert "Simulated data" in (outdir / "report.html").read_text()
    assert not any(path.is_symlink() for path in outdir.rglob("*"))
    for folder in ("models", "sites"):
        ours, local = ({path.relative_to(top) for path in (top / folder).rglob("[!.]*")} for top in (outdir, tiny_run))
        assert ours == local
