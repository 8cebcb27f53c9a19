"""Whatever the server or the disk does, a file under its own name is whole, and a stranger's is left alone."""

import gzip
import hashlib
import os
import random
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest

from metasplice.fetch.catalogue import SOURCES
from metasplice.fetch.download import bytes_held
from metasplice.fetch.folder import Folder, genome_files
from metasplice.inputs.genome import Genome, index_files

MB = 1 << 20
NAME, GENOME = SOURCES["mane"].files[0].path, SOURCES["genome"].files[0].path
CONTENT = gzip.compress(random.Random(0).randbytes(6 * MB), 0, mtime=0)
FASTA = b">1 dna:chromosome\n" + b"ACGT\n" * 1000
CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}
SIZE_ASKED = {}  # the turn of the first request


@pytest.fixture(autouse=True)
def served(mirror):
    mirror.files = {NAME: CONTENT, GENOME: gzip.compress(FASTA)}


def visible(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file())


def pin(monkeypatch, algorithm):
    file = SOURCES["mane"].files[0]._replace(checksum=f"{algorithm}:{hashlib.new(algorithm, CONTENT).hexdigest()}")
    monkeypatch.setitem(SOURCES, "mane", replace(SOURCES["mane"], files=(file,)))


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}, CHUNKED])
def test_a_file_comes_as_it_is_and_only_once(fetch, mirror, headers):
    mirror.headers, mirror.url = headers, f"{mirror.url}/moved/"
    assert fetch("MANE") is None
    assert (fetch.out / NAME).read_bytes() == CONTENT
    assert not list(fetch.out.rglob(".partial*"))
    mirror.requests.clear()
    assert (fetch("mane"), mirror.requests) == (None, [])


def test_broken_connections_are_resumed_for_as_long_as_they_get_further(fetch, mirror):
    mirror.turns = [{"status": 429}, SIZE_ASKED, {"status": 503}, *[{"cut": MB + 1}] * 5]
    assert fetch("mane") is None
    assert (fetch.out / NAME).read_bytes() == CONTENT
    assert mirror.requests[-1][1] >= 5 * MB - 5


@pytest.mark.parametrize(
    ("resumes", "headers", "later"),
    [
        (False, {}, CONTENT),
        (True, {"ETag": None}, CONTENT[::-1]),
        (True, {}, CONTENT[::-1]),
        (True, {}, CONTENT[:100]),
    ],
    ids=["no ranges", "no version", "changed", "shrunk"],
)
def test_pieces_of_different_files_are_never_joined(fetch, mirror, resumes, headers, later):
    mirror.resumes, mirror.headers = resumes, headers
    mirror.turns = [SIZE_ASKED, {"cut": 2 * MB}, {"files": {NAME: later}}]
    assert fetch("mane") is None
    assert (fetch.out / NAME).read_bytes() == later


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"files": {}}, "404 Not Found"),
        ({"turns": [SIZE_ASKED, *[{"status": 500}] * 9]}, "500 Internal Server Error. Run the command again"),
        ({"turns": [{"cut": MB}] * 9, "resumes": False}, "the connection broke"),
        ({"turns": [{"cut": MB}] * 9, "resumes": False, "headers": CHUNKED}, "the connection broke"),
        ({"turns": [{"cut": MB}] * 9, "headers": {"Content-Length": None}}, "does not say how long"),
        ({"files": {NAME: b"\n<html>Please sign in</html>"}}, "a web page"),
        ({"files": {NAME: b""}}, "empty"),
    ],
)
def test_a_failure_is_explained_and_leaves_nothing_that_looks_finished(fetch, mirror, changes, message):
    vars(mirror).update(changes)
    assert message in fetch("mane")
    assert visible(fetch.out) == []


@pytest.mark.parametrize("algorithm", ["md5", "sha256"])
def test_a_wrong_checksum_throws_the_download_away(fetch, mirror, monkeypatch, algorithm):
    pin(monkeypatch, algorithm)
    mirror.files[NAME] = CONTENT[:-1] + b"x"
    assert f"its {algorithm} is" in fetch("mane")
    assert not list((fetch.out / NAME).parent.iterdir())
    mirror.files[NAME] = CONTENT
    assert fetch("mane") is None


def test_a_killed_fetch_is_resumed_and_a_running_one_keeps_others_out(fetch, mirror):
    hang = threading.Event()
    mirror.turns = [SIZE_ASKED, {"cut": 3 * MB, "hang": hang}]
    command = "from metasplice.cli.main import main; main()", "fetch", "mane", "--out", fetch.out
    with subprocess.Popen([sys.executable, "-c", *command, "--mirror", mirror.url]) as process:
        while process.poll() is None and bytes_held(fetch.out / NAME) < 3 * MB:
            time.sleep(0.02)
        second = fetch("mane")
        process.kill()
    hang.set()
    assert "another fetch is using" in second
    assert visible(fetch.out) == []
    assert fetch("mane") is None
    assert mirror.requests[-1] == (NAME, 3 * MB - 1)
    assert (fetch.out / NAME).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "content", "pinned", "problem"),
    [
        (NAME, CONTENT, False, None),
        (NAME, CONTENT, True, None),
        (NAME, CONTENT[:-1], False, "bytes and not"),
        (NAME, CONTENT[::-1], True, "its md5 is"),
        *((name, b"mine", False, "is in the way") for name in genome_files(GENOME)),
    ],
    ids=["same size", "same checksum", "cut off", "other checksum", "genome", "index"],
)
def test_a_file_of_the_users_is_taken_or_refused_but_never_replaced(fetch, monkeypatch, name, content, pinned, problem):
    if pinned:
        pin(monkeypatch, "md5")
    (path := fetch.out / name).parent.mkdir(parents=True)
    path.write_bytes(content)
    before = path.stat().st_ino
    error = fetch("mane" if name == NAME else "genome")
    assert problem in error if problem else error is None
    assert (visible(fetch.out), path.stat().st_ino, path.read_bytes()) == ([name], before, content)


def test_a_fetched_file_that_was_later_cut_off_is_noticed(fetch):
    fetch("mane")
    os.truncate(fetch.out / NAME, 100)
    assert "it has 100 bytes" in fetch("mane")


def test_a_dry_run_states_the_size_and_writes_nothing(fetch, caplog):
    assert fetch("mane", "--dry-run") is None
    assert "To fetch: 6.3 MB" in caplog.text
    assert not fetch.out.exists()


@pytest.mark.parametrize(("name", "file"), [("mane", NAME), ("genome", GENOME)])
def test_too_little_room_is_refused_before_any_download(fetch, mirror, monkeypatch, name, file):
    """The packed genome would fit, and the unpacked one would not."""
    monkeypatch.setattr(Folder, "free_bytes", lambda _: len(mirror.files[file]) + (1 if name == "genome" else -1))
    assert "too little room" in fetch(name)
    assert (len(mirror.requests), visible(fetch.out)) == (1, [])


def test_the_genome_is_left_indexed_even_after_a_copy_upsets_its_dates(fetch):
    plain, index = (fetch.out / name for name in genome_files(GENOME))
    assert fetch("genome") is None
    os.utime(index, (0, 0))
    assert fetch("genome") is None
    assert (plain.read_bytes(), index_files(plain), Genome(plain).lengths) == (FASTA, [index], {"1": 4000})


def test_a_damaged_genome_is_not_unpacked(fetch, mirror):
    mirror.files[GENOME] = mirror.files[GENOME][:-9]
    assert "is damaged" in fetch("genome")
    assert visible(fetch.out) == [GENOME]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hg38"], "choose from grch38-ensembl"),
        (["grch38-refseq", "--without", "atac, genome"], "cannot go without 'genome'"),
        (["mane", "--without", "atac"], "cannot go without 'atac'"),
    ],
)
def test_a_wrong_name_is_explained(fetch, arguments, message):
    assert message in fetch(*arguments)
    assert not fetch.out.exists()
