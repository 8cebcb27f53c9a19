"""A run's folder. A result is reused only if its settings, its inputs' contents and its own files are unchanged.

Only the files that a record lists are ever moved or removed, so a kill at any moment loses nobody else's.
"""

import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from metasplice.progress import log
from metasplice.storage import MANIFEST, PARTIAL, Format, atomic, file_digest, scratch_beside, undamaged
from metasplice.workflow.preparation import Inputs
from metasplice.workflow.stages import STAGES
from metasplice.workflow.training import KEPT

#: Begins the name of a run's drafts, as against those of other commands that may be writing into its folder.
DRAFT = f"{PARTIAL}run-"
RECORD = ".task.json"

_RUN = Format("run", 1)
_RANDOM = "[a-z0-9_]" * 8  # what tempfile adds to a prefix
_DIGEST = "[0-9a-f]" * 64


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold a folder that is new, empty or ours from before, and keep any other run out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not _is_new(folder):
        try:
            _RUN.read(folder)
        except ValueError as error:
            raise ValueError(f"{error}. So that nothing is overwritten, give a new or empty folder") from error
    with (folder / MANIFEST).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ValueError(f"another run is using {folder}: wait for it, or give another folder") from error
        if _is_new(folder):
            _RUN.write(folder)
        _sweep(folder)
        yield


def _is_new(folder: Path) -> bool:
    """A run that was cut short in its first moment leaves no more than the beginning of its manifest."""
    return all(
        path.name == MANIFEST and path.is_file() and _RUN.manifest().encode().startswith(path.read_bytes())
        for path in folder.iterdir()
    )


class Results:
    """Runs tasks into a claimed folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[Path, str] = {}
        self._stamps: dict[Path, tuple[int, int]] = {}  # of the user's files, when their digests were taken

    def task(self, stage: str, place: str, settings: Mapping[str, Any], inputs: Inputs) -> Path:
        """The folder `place` with the stage's result in it."""
        out = self._folder / place
        recipe = {
            "stage": stage,
            "settings": {name: value for name, value in settings.items() if name != "device"},
            "inputs": {role: [self.digest(path) for path in paths] for role, paths in inputs.items()},
            # Base scores take longest, and the weights, the sequence and the layer format fix them.
            "code": None if stage == "base" else _code_digest(),
        }
        _sweep(out.parent)
        record, kept = _record(out), out.with_name(f".{out.name}.unfinished") / _checksum(recipe)
        files = record["files"]
        if record.get("recipe") == recipe and all(_holds(out / name, digest) for name, digest in files.items()):
            log.info("%s: reused", place)
        elif out.is_symlink():
            raise ValueError(f"{out} must be made again, and is a link to a result elsewhere: remove the link")
        else:
            started = time.monotonic()
            log.info("%s: started", place)
            with scratch_beside(out, DRAFT) as scratch:
                (draft := scratch / out.name).mkdir()
                STAGES[stage]({**inputs, KEPT: [kept]} if stage == "train" else inputs, draft, **settings)
                self._check_unchanged(path for paths in inputs.values() for path in paths)
                files = _contents(draft)
                made = {"recipe": recipe, "files": files, "metasplice": version("metasplice")}
                (draft / RECORD).write_text(json.dumps(made, indent=1))
                _move_in(draft, out, record["files"], files)
            log.info("%s: done in %.0f s", place, time.monotonic() - started)
        _sweep(kept.parent, PARTIAL)
        _remove(kept.parent, [path.name for path in kept.parent.glob(_DIGEST)], itself=True)
        return self._noted(out, files)

    def shards(self, result: Path) -> list[Path]:
        """The shards that a task wrote, whatever else lies beside them."""
        return sorted(folder for folder in result.glob("shard-*") if folder in self._digests)

    def drop_unused(self, place: str) -> None:
        """Remove the files that earlier runs' tasks wrote within `place`, where this run had no such task."""
        for record in list((self._folder / place).glob(f"*/{RECORD}")):
            if (out := record.parent) not in self._digests and not out.is_symlink():
                _remove(out, _record(out)["files"])
                _remove(out, [RECORD], itself=True)

    def withdraw(self, names: Collection[str]) -> None:
        """Remove what earlier runs published, so that it cannot pass for this run's should this one fail."""
        # Release 0.1.0 kept no record of what it published, which was always a copy of its report's files.
        ours = _record(self._folder / "report")["files"] | _record(self._folder)["files"]
        for name in names:
            if os.path.lexists(path := self._folder / name) and (path.is_symlink() or not _holds(path, ours.get(name))):
                raise _in_the_way(path)
        _remove(self._folder, names)

    def publish(self, name: str, content: bytes) -> None:
        """Write one of the withdrawn files at the top of the folder."""
        if os.path.lexists(path := self._folder / name):
            raise _in_the_way(path)
        record = {"files": _record(self._folder)["files"] | {name: hashlib.sha256(content).hexdigest()}}
        for target, data in ((self._folder / RECORD, json.dumps(record, indent=1).encode()), (path, content)):
            with atomic(target, DRAFT) as draft:
                draft.write_bytes(data)

    def digest(self, path: Path) -> str:
        if path not in self._digests and path.is_dir():
            self._digests[path] = _checksum(_contents(path))
        elif path not in self._digests:
            self._stamps[path], self._digests[path] = _stamp(path), file_digest(path)
        return self._digests[path]

    def _check_unchanged(self, inputs: Iterable[Path]) -> None:
        """Otherwise a result would be recorded as that of contents which it did not read."""
        for path in inputs:
            if path in self._stamps and self._stamps[path] != _stamp(path):
                raise ValueError(f"{path} changed during the run: run again once it is whole")

    def _noted(self, out: Path, files: dict[str, str]) -> Path:
        """Later tasks know a result, and each shard in it, by the files that we wrote there and by no others."""
        for folder in {out, *((out / name).parent for name in files)}:
            own = {out / name: digest for name, digest in files.items() if (out / name).is_relative_to(folder)}
            self._digests[folder] = _checksum({path.relative_to(folder).as_posix(): own[path] for path in own})
        return out


def _record(out: Path) -> dict[str, Any]:
    if not (out / RECORD).exists():
        return {"files": {}}
    with undamaged(out / RECORD, "remove it along with the results beside it, and they will be made again") as path:
        record = json.loads(path.read_bytes())
        return record | {"files": {**record["files"]}}


def _move_in(draft: Path, out: Path, old: Collection[str], new: Collection[str]) -> None:
    """Put the `new` files of `draft` in place of the `old` ones of `out`. No manifest ever stands beside a mixture."""
    if not out.exists():
        draft.rename(out)
        return
    for name in new:
        if name not in old and os.path.lexists(out / name):
            raise _in_the_way(out / name)
    # With no recipe, this record says only that all these files are ours.
    (interim := draft.with_name(RECORD)).write_text(json.dumps({"files": dict.fromkeys([*old, *new])}))
    interim.replace(out / RECORD)
    _remove(out, old)
    for name in (*sorted(new, key=_is_manifest), RECORD):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)


def _remove(folder: Path, names: Collection[str], itself: bool = False) -> None:
    """Remove the files, and the folders that this leaves empty."""
    for name in sorted(names, key=_is_manifest, reverse=True):
        (folder / name).unlink(missing_ok=True)
    for emptied in (*{(folder / name).parent for name in names} - {folder}, *[folder] * itself):
        with suppress(OSError):  # it holds someone else's files
            emptied.rmdir()


def _sweep(folder: Path, prefix: str = DRAFT) -> None:
    """Remove the drafts that a killed run left. It looks no deeper, since another run may have its folder there."""
    for draft in list(folder.glob(prefix + _RANDOM)):
        shutil.rmtree(draft, ignore_errors=True)


def _in_the_way(path: Path) -> FileExistsError:
    return FileExistsError(f"{path} is not as a run wrote it, and is in this one's way: move or remove it")


def _is_manifest(name: str) -> bool:
    return Path(name).name == MANIFEST


def _holds(path: Path, digest: str | None) -> bool:
    return path.is_file() and file_digest(path) == digest


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _contents(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


@cache
def _code_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*"))
    return _checksum([file_digest(path) for path in files if path.is_file() and "__pycache__" not in path.parts])


def _checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
