"""A run's folder. A result is reused only if its settings, its inputs' contents and its own files are unchanged."""

import fcntl
import hashlib
import json
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import metasplice
from metasplice.progress import log
from metasplice.storage import MANIFEST, PARTIAL, Format, atomic
from metasplice.workflow.preparation import Inputs
from metasplice.workflow.stages import STAGES
from metasplice.workflow.training import KEPT

_RUN = Format("run", 1)
_RECORD = ".task.json"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold a folder that is new, empty or ours from before, and keep any other run out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        _RUN.write(folder)
    try:
        _RUN.read(folder)
    except ValueError as error:
        raise ValueError(f"{error}. So that nothing is overwritten, give a new or empty folder") from error
    with (folder / MANIFEST).open("r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ValueError(f"another run is using {folder}: wait for it, or give another folder") from error
        for leftover in list(folder.rglob(f"{PARTIAL}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


class Results:
    """Runs tasks into a claimed folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[Path, str] = {}

    def task(self, stage: str, place: str, settings: Mapping[str, Any], inputs: Inputs) -> Path:
        """The folder `place` with the stage's result in it."""
        out = self._folder / place
        recipe = {
            "stage": stage,
            "settings": {name: value for name, value in settings.items() if name != "device"},
            "inputs": {role: [self._digest(path) for path in paths] for role, paths in inputs.items()},
            # Base scores take longest, and the weights, the sequence and the layer format fix them.
            "code": None if stage == "base" else _code_digest(),
        }
        record = json.loads((out / _RECORD).read_bytes()) if (out / _RECORD).exists() else {"files": {}}
        present = _contents(out)
        if record.get("recipe") == recipe and record["files"].items() <= present.items():
            log.info("%s: reused", place)
            return self._noted(out, record["files"])
        started = time.monotonic()
        log.info("%s: started", place)
        kept = out.with_name(f".{out.name}.unfinished") / _checksum(recipe)
        with atomic(out) as draft:
            draft.mkdir()
            STAGES[stage]({**inputs, KEPT: [kept]} if stage == "train" else inputs, draft, **settings)
            files = _contents(draft)
            made = {"recipe": recipe, "files": files, "metasplice": version("metasplice")}
            (draft / _RECORD).write_text(json.dumps(made, indent=1))
            _clear(out, draft, present.keys() - record["files"].keys())
        shutil.rmtree(kept.parent, ignore_errors=True)
        log.info("%s: done in %.0f s", place, time.monotonic() - started)
        return self._noted(out, files)

    def drop_unused(self, place: str) -> None:
        """Remove the files that earlier runs' tasks wrote within `place`, where this run had no such task."""
        for record in list((self._folder / place).glob(f"*/{_RECORD}")):
            if (out := record.parent) not in self._digests:
                files = [out / name for name in json.loads(record.read_bytes())["files"]]
                for path in (*files, record):
                    path.unlink(missing_ok=True)
                for folder in (*{path.parent for path in files}, out):
                    with suppress(OSError):  # it holds someone else's files
                        folder.rmdir()

    def _noted(self, out: Path, files: dict[str, str]) -> Path:
        """Later tasks know a result, and each shard in it, by the files that we wrote there and by no others."""
        for folder in {out, *((out / name).parent for name in files)}:
            own = {out / name: digest for name, digest in files.items() if (out / name).is_relative_to(folder)}
            self._digests[folder] = _checksum({path.relative_to(folder).as_posix(): own[path] for path in own})
        return out

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = _checksum(_contents(path)) if path.is_dir() else _file_digest(path)
        return self._digests[path]


def _clear(old: Path, draft: Path, foreign: set[str]) -> None:
    """Make way for `draft`, which takes over the files in `old` that we did not write."""
    for name in sorted(foreign):
        if (draft / name).exists():
            raise FileExistsError(f"{old / name} was not written by this run, and is in its way: move it")
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, draft / name, follow_symlinks=False)
    if old.exists():
        old.rename(draft.with_name(f"{draft.name}.old"))  # beside the draft, it is removed along with its folder


def _contents(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != _RECORD)
    return {path.relative_to(folder).as_posix(): _file_digest(path) for path in files}


@cache
def _code_digest() -> str:
    files = sorted(Path(metasplice.__file__).parent.rglob("*"))
    return _checksum([_file_digest(path) for path in files if path.is_file() and "__pycache__" not in path.parts])


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
