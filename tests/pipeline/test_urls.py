import yaml


def test_files_on_a_web_server_are_staged_whole_and_only_once(nextflow, without_globs, tiny_folder, web, tmp_path):
    experiment = without_globs(tiny_folder / "experiment.yaml")
    folder = experiment.parent
    url, trust = web(folder)
    sheet = folder / "junctions" / "samples.tsv"
    first, second, third = (line.split("\t")[2] for line in sheet.read_text().splitlines()[1:4])
    (sheet.parent / first).rename(folder / "é 100% + more.tab")
    rewritten = {
        first: "../é 100% + more.tab",
        second: f"{url}/junctions/{second}?signed=1",
        third: sheet.parent / third,
    }
    rows = [line.split("\t") for line in sheet.read_text().splitlines()]
    sheet.write_text("".join("\t".join(str(rewritten.get(cell, cell)) for cell in row) + "\n" for row in rows))
    settings = yaml.safe_load(experiment.read_text())
    settings |= {"genome": f"{url}/genome.fa", "tracks": {"atac": settings["tracks"]["atac"]}, "models": ["m2c"]}
    experiment.write_text(yaml.safe_dump(settings))

    def run():
        return nextflow(tmp_path, "--experiment", f"{url}/experiment.yaml", "-stub", "-resume", env=trust)

    done = run()
    assert done.executed()["REPORT"] == 1
    inputs = done.folders("SITES")[0] / "inputs"
    for name in ("genome.fa", "genome.fa.fai"):
        assert (inputs / "genome" / "1" / name).resolve().is_relative_to(tmp_path / "work")
        assert (inputs / "genome" / "1" / name).read_bytes() == (folder / name).read_bytes()
    samples = [folder / "é 100% + more.tab", *(sheet.parent / row[2] for row in rows[2:])]
    for number, sample in enumerate(samples, 1):
        (staged,) = (inputs / "samples" / str(number)).iterdir()
        assert staged.read_bytes() == sample.read_bytes()

    with (folder / settings["tracks"]["atac"][0]).open("ab") as track:
        track.write(b"changed")
    recorded = {"CHECKSUMS", "PROVENANCE", "ESTIMATE"}
    assert run().executed().keys() == recorded | {"PLAN", "CHANNEL", "CHECK", "TRAIN", "SCORE", "REPORT"}


def test_a_glob_on_a_web_server_starts_no_stage(nextflow, edited, web, tmp_path):
    url, trust = web(tmp_path / "inputs")
    run = nextflow(tmp_path, "--experiment", edited(rbp_peaks=f"{url}/eclip/*.bed.gz"), env=trust, parser="v1")
    assert run.status != 0
    assert run.with_status("COMPLETED") == {"PLAN": 1}
    assert f"cannot download a file from {url}/eclip/*.bed.gz" in run.output
