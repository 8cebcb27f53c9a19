"""Nothing that we did not write is replaced or removed, a changed input is noticed, and runs keep apart."""

import os
import shutil
import signal
from itertools import count

import pyfaidx
import pytest

from metasplice.storage import atomic, scratch_beside
from metasplice.workflow.local import run_experiment
from metasplice.workflow.results import DRAFT, Results, claim
from metasplice.workflow.stages import STAGES
from tests.faults.faulty import CHANGES, files_in, on_changes

THEIRS = (
    "metrics.tsv.bak",
    ".partial-notes/a",
    "toy/notes.txt",
    "toy/shard-000/notes.txt",
    "toy/shard-001/notes.txt",
    "toy/shard-000.bak/values",
    ".toy.unfinished/notes.txt",
    "other/.partial-run-abcd1234/draft",
)


def toy(inputs, out, *, shards):
    for number in range(shards):
        (shard := out / f"shard-{number:03}").mkdir()
        for name in ("values", "manifest.json"):
            (shard / name).write_bytes(inputs["text"][0].read_bytes())


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Brings tmp_path/out up to date with a text, through a stage that needs no library. Returns its shards."""
    monkeypatch.setitem(STAGES, "toy", toy)

    def run(text, shards=2, out=tmp_path / "out"):
        (tmp_path / "input").write_text(text)
        os.utime(tmp_path / "input", (0, 0))
        with claim(out):
            results = Results(out)
            results.withdraw(["metrics.tsv"])
            made = results.task("toy", "toy", {"shards": shards}, {"text": [tmp_path / "input"]})
            results.publish("metrics.tsv", text.encode())
        return [shard.name for shard in results.shards(made)]

    return run


def add_theirs(out):
    for name in THEIRS:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("mine")
    (out / "toy" / "empty").mkdir()
    (out / "toy" / "folder link").symlink_to(out.parent)
    (out / "toy" / "broken link").symlink_to("nowhere")


def has_theirs(out):
    others = all(os.path.lexists(out / "toy" / name) for name in ("empty", "folder link", "broken link"))
    return others and all((out / name).read_text() == "mine" for name in THEIRS)


def killed(action, folder, changes):
    """Whether `action` was killed, which happens after so many changes in `folder`."""
    if not (child := os.fork()):
        left = count(changes, -1)
        on_changes(folder, CHANGES, lambda _: next(left) or os.kill(os.getpid(), signal.SIGKILL))
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # the children use nothing that has threads
@pytest.mark.parametrize("update", [False, True])
def test_a_kill_before_any_change_to_the_folder_loses_nothing_and_mixes_nothing(run, tmp_path, update):
    out, shards = tmp_path / "out", {"old": 2, "new": 1}
    for text, number in shards.items():
        run(text, number, tmp_path / text)
    for changes in count():
        if update:
            add_theirs(shutil.copytree(tmp_path / "old", out))
        if not killed(lambda: run("new", 1), out, changes):
            break
        for manifest in out.glob("toy/*/manifest.json"):
            assert manifest.read_text() == manifest.with_name("values").read_text()
        out.mkdir(exist_ok=True)
        # The user may run the same again, or go back to what there was.
        for text, folder in (("old", shutil.copytree(out, tmp_path / "back", symlinks=True)), ("new", out)):
            assert len(run(text, shards[text], folder)) == shards[text]
            ours = {name: data for name, data in files_in(folder).items() if name not in THEIRS}
            assert ours == files_in(tmp_path / text)
            assert has_theirs(folder) if update else not list(folder.rglob(".partial-*"))
            shutil.rmtree(folder)
    assert changes > 15


@pytest.mark.parametrize("name", ["metrics.tsv", "toy/shard-002/values"])
@pytest.mark.parametrize("link", [False, True])
def test_a_file_of_the_users_under_one_of_our_names_stops_the_run(run, tmp_path, name, link):
    run("old")
    (path := tmp_path / "out" / name).parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    (tmp_path / "mine").write_text("mine")
    (path.symlink_to if link else path.hardlink_to)(tmp_path / "mine")
    with pytest.raises(FileExistsError, match=f"{name} is not as a run wrote it"):
        run("new", 3)
    assert path.read_text() == "mine" and path.is_symlink() == link
    assert (tmp_path / "out" / "toy" / "shard-000" / "values").read_text() == "old"


def test_a_linked_result_is_used_but_never_changed(run, tmp_path):
    run("old", out=tmp_path / "first")
    before = files_in(tmp_path / "first")
    with claim(tmp_path / "out"):
        (tmp_path / "out" / "toy").symlink_to(tmp_path / "first" / "toy")
    assert len(run("old")) == 2
    with pytest.raises(ValueError, match="remove the link"):
        run("new")
    assert files_in(tmp_path / "first") == before


def test_a_run_spares_the_drafts_of_a_command_that_is_writing_into_its_folder(run, tmp_path):
    run("old")
    with atomic(tmp_path / "out" / "predictions.tsv") as draft:
        draft.write_text("rows")
        run("new")
    assert (tmp_path / "out" / "predictions.tsv").read_text() == "rows"


@pytest.mark.parametrize("held", [b"", b'{\n "format": "metasp'])
def test_a_folder_whose_manifest_was_cut_short_is_still_new(run, tmp_path, held):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "manifest.json").write_bytes(held)
    assert run("new") and run("newer")


@pytest.mark.parametrize("name", ["manifest.json", ".metasplice-pipeline", "metrics.tsv"])
@pytest.mark.parametrize("command", ["run", "demo"])
def test_a_folder_of_the_users_or_of_the_pipeline_is_refused(metasplice, small, tmp_path, name, command):
    (tmp_path / name).write_text('{"mine": 1}')
    assert "give a new or empty folder" in metasplice(command, *[small] * (command == "run"), "--out", tmp_path)
    assert files_in(tmp_path) == {name: b'{"mine": 1}'}


def test_the_demo_leaves_a_real_run_alone(metasplice, small_run):
    before = files_in(small_run)
    assert "the demo would replace" in metasplice("demo", "--out", small_run)
    assert files_in(small_run) == before


def test_a_second_run_is_turned_away_before_it_touches_anything(metasplice, small, small_run):
    before = files_in(small_run)
    with claim(small_run), scratch_beside(small_run / "sites", DRAFT) as draft:
        assert "another run is using" in metasplice("run", small, "--out", small_run)
        assert draft.exists() and files_in(small_run) == before


def test_an_input_is_known_by_its_contents_and_may_not_change_under_a_task(run, tmp_path, monkeypatch):
    run("old")
    run("new")  # of the same size and date
    assert (tmp_path / "out" / "toy" / "shard-000" / "values").read_text() == "new"

    monkeypatch.setitem(STAGES, "toy", lambda inputs, out, **_: inputs["text"][0].write_text("longer"))
    with pytest.raises(ValueError, match="input changed during the run"):
        run("odd")


def test_nothing_is_written_beside_the_inputs_and_a_mended_fasta_index_is_noticed(edited, tmp_path):
    experiment = edited(tracks=None, rbp_peaks=None, junctions=None)
    pyfaidx.Faidx(str(experiment.parent / "genome.fa")).close()
    index = experiment.parent / "genome.fa.fai"
    rows = [line.split("\t") for line in index.read_text().splitlines()]
    index.write_text("".join("\t".join([*row[:2], rows[1][2], *row[3:]]) + "\n" for row in rows))
    before = files_in(experiment.parent)
    with pytest.raises(ValueError, match="genome"):
        run_experiment(experiment, tmp_path / "out")
    assert files_in(experiment.parent) == before and (tmp_path / "out" / "store" / "sequence").exists()

    index.unlink()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setitem(STAGES, "base", lambda *_, **__: 1 / 0)  # so the checks have passed
        run_experiment(experiment, tmp_path / "out")
    assert not index.exists()


@pytest.mark.parametrize(
    ("arguments", "victim"),
    [
        ("predict --experiment experiment.yaml --out regions.bed", "regions.bed"),
        ("predict --experiment experiment.yaml --out junctions/samples.tsv", "junctions/samples.tsv"),
        ("predict --experiment experiment.yaml --out x.bw", "x.donor.plus.bw"),
        ("predict --base-model base_model --genome genome.fa --regions regions.bed --out link.bed", "link.bed"),
        ("variants regions.bed --experiment experiment.yaml --out genome.fa", "genome.fa"),
        ("tiers --canonical canonical.gtf.gz --curated x.donor.plus.bw --out x.tsv --bigwig x", "x.donor.plus.bw"),
        ("tiers --canonical canonical.gtf.gz --curated curated.gtf.gz --junctions a.tsv --out b.tsv", "b.tsv"),
    ],
)
def test_no_output_replaces_an_input(metasplice, edited, monkeypatch, arguments, victim):
    monkeypatch.chdir(folder := edited(regions="regions.bed", tracks={"atac": "x.donor.plus.bw"}).parent)
    (folder / "regions.bed").write_text("chr1\t2000\t3000\n")
    (folder / "link.bed").symlink_to("regions.bed")
    (folder / "a.tsv").write_text("sample\ttissue\tpath\nb\tliver\tb.tsv\n")
    shutil.copy("junctions/star/liver_rep1.SJ.out.tab", "b.tsv")
    shutil.copy("tracks/atac_1.bw", "x.donor.plus.bw")
    before = files_in(folder)
    error = metasplice(*arguments.split())
    assert victim in error and "input" in error
    assert files_in(folder) == before


def test_a_named_output_replaces_a_file_or_a_link_but_no_pipe_and_no_file_that_a_link_leads_to(
    metasplice, tiny_folder, tmp_path
):
    for name in ("old.tsv", "mine"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "link.tsv").symlink_to("mine")
    os.mkfifo(tmp_path / "pipe.tsv")
    errors = {
        name: metasplice("sites", tiny_folder / "canonical.gtf.gz", "--out", tmp_path / f"{name}.tsv")
        for name in ("old", "link", "pipe")
    }
    assert not errors["old"] and not errors["link"] and "is a pipe" in errors["pipe"]
    files = files_in(tmp_path)
    assert files["old.tsv"] == files["link.tsv"] != files["mine"] == b"mine" and (tmp_path / "pipe.tsv").is_fifo()
