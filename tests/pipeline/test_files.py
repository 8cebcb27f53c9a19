"""modules/files.nf against metasplice/workflow/files.py."""

import json
import os
import zipfile

import pytest

from metasplice.workflow.files import find_files
from metasplice.workflow.plan import Step

FILES = ["a.bw", "b.bw", ".c.bw", "[a].bw", "{a,b}.bw", "[x.bw", "d/a.bw", "d/e/f.bw", "d-2/a.bw", ".g/a.bw"]
PATTERNS = ["*.bw", ".*.bw", "?.bw", "[a].bw", "[ab].bw", "[!a].bw", "{a,b}.*", "[x.*", "*/a.bw", "**/*.bw", "d/**"]


@pytest.fixture
def evaluate(nextflow, checkout, tmp_path):
    """The value of a Groovy expression, which sees `findFiles`, `stamp` and `given`."""

    def run(expression, given, parser="v2"):
        (tmp_path / "given.json").write_text(json.dumps(given))
        (tmp_path / "probe.nf").write_text(
            f"include {{ findFiles }} from '{checkout}/modules/files'\n"
            f"include {{ stamp }} from '{checkout}/modules/staging'\n"
            "workflow {\n"
            "    def given = new groovy.json.JsonSlurper().parseText(file('given.json').text)\n"
            f"    def value = {expression}\n"
            "    file('value.json').write(groovy.json.JsonOutput.toJson(value))\n"
            "}\n"
        )
        done = nextflow(tmp_path, script=tmp_path / "probe.nf", parser=parser, env={"HOME": str(tmp_path / "home")})
        assert done.status == 0, done.output
        return json.loads((tmp_path / "value.json").read_text())

    return run


@pytest.mark.parametrize("parser", ["v1", "v2"])
def test_both_runners_find_the_same_files(evaluate, tmp_path, monkeypatch, parser):
    folder = tmp_path / "run [1] {a,b}"
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (tmp_path / "home").symlink_to(folder / "d")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cases = [[pattern] for pattern in (*PATTERNS, "~/*.bw", "d/../*.bw", f"{tmp_path}/run*/a.bw")] + [["b.bw", "?.bw"]]

    found = evaluate(
        "given.cases.collect { patterns -> findFiles([files: [tracks: patterns]], file(given.folder, glob: false))"
        ".files.tracks.collect { path -> path.toString() } }",
        {"folder": str(folder), "cases": cases},
        parser,
    )
    assert found == [[str(path) for path in find_files(Step({}, {"tracks": case}), folder)["tracks"]] for case in cases]


def test_globs_work_on_a_store_that_is_no_local_folder(evaluate, tmp_path):
    """A zip file stands in for a bucket, which Nextflow reads through the same interface."""
    with zipfile.ZipFile(tmp_path / "bucket.zip", "w") as bucket:
        for name in FILES:
            bucket.writestr(name, "")
    found = evaluate(
        "findFiles([files: [tracks: given]], java.nio.file.FileSystems.newFileSystem(file('bucket.zip')).getPath('/d'))"
        ".files.tracks.collect { path -> path.scheme + ':' + path }",
        ["**/*.bw", "../?.bw", str(tmp_path / "*.zip")],
    )
    assert found == ["jar:/d/a.bw", "jar:/d/e/f.bw", "jar:/a.bw", "jar:/b.bw", f"file:{tmp_path}/bucket.zip"]


def test_weights_that_are_overwritten_in_their_folder_change_its_stamp(evaluate, tmp_path):
    weights = tmp_path / "weights" / "model.pt"
    weights.parent.mkdir()
    weights.write_text("old")
    os.utime(weights, (0, 0))
    (tmp_path / "link").symlink_to(weights.parent)
    before, again, _, after = evaluate(
        "[stamp(file(given)), stamp(file(given)), file(given).resolve('model.pt').write('new'), stamp(file(given))]",
        str(tmp_path / "link"),
    )
    assert before == again != after
