"""Writing results so that half of one is never taken for the whole, and the version that each carries."""

import errno
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

MANIFEST = "manifest.json"
PARTIAL = ".partial-"

# Polars reports a full disk in words alone, and not always as an OSError.
_NO_ROOM = re.compile("|".join(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))))


@contextmanager
def scratch_beside(target: Path, prefix: str = PARTIAL) -> Iterator[Path]:
    """Yield an empty folder on the disk of `target`, and remove it afterwards. A full disk is blamed on `target`."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as scratch:
            yield Path(scratch)
    except Exception as error:
        if cause := _NO_ROOM.search(str(error)):
            raise OSError(f"there is no room to write {target} ({cause[0]}): free some space and run again") from error
        raise


@contextmanager
def atomic(target: Path, prefix: str = PARTIAL) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` only if the block succeeds.

    If `target` is a link, the link is replaced, and what it led to is left alone.
    """
    if target.exists() and not target.is_file() and not target.is_dir():
        raise ValueError(f"{target} is a pipe or a device, and would be replaced by a file: give another name")
    with scratch_beside(target, prefix) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


def check_destination(target: Path, inputs: Iterable[Path | None]) -> None:
    """Find out before long work whether the file `target` can be written."""
    if target.is_dir() or (
        target.exists() and any(path and path.exists() and target.samefile(path) for path in inputs)
    ):
        raise ValueError(f"{target} is a folder or one of the inputs: give another name for the output")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise OSError(f"{target} cannot be written, since {target.parent} is not a writable folder") from error


def save_array(path: Path, array: Any) -> None:
    """As `np.save`, which says nothing if the disk fills within the last few kB, unless it has to call `write`."""
    import numpy as np

    with path.open("wb") as file:
        np.lib.format.write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def undamaged(path: Path, remedy: str) -> Iterator[Path]:
    """Blame the stored file `path` for whatever goes wrong as it is read. Polars' panics are not even Exceptions."""
    try:
        yield path
    except KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except FileNotFoundError as error:
        raise ValueError(f"{path} is missing: {remedy}") from error
    except BaseException as error:
        if isinstance(error, OSError) and error.errno:  # no fault of the contents
            raise
        raise ValueError(f"{path} is damaged or cut off: {remedy}") from error


@dataclass(frozen=True)
class Format:
    """A kind of stored folder, described by the manifest.json inside it."""

    kind: str
    version: int

    def manifest(self, **fields: Any) -> str:
        return json.dumps({"format": f"metasplice {self.kind}", "version": self.version, **fields}, indent=1) + "\n"

    def write(self, folder: Path, **fields: Any) -> None:
        (folder / MANIFEST).write_text(self.manifest(**fields))

    def read(self, folder: Path, /, **required: type) -> dict[str, Any]:
        """The manifest, which must have the `required` fields, each of the type given."""
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError) as error:
            raise ValueError(f"{folder} is not a MetaSplice {self.kind}: it has no readable {MANIFEST}") from error
        if not isinstance(manifest, dict) or manifest.get("format") != f"metasplice {self.kind}":
            raise ValueError(f"{folder} is not a MetaSplice {self.kind}, going by its {MANIFEST}")
        require_fields(folder, manifest, version=int)
        if manifest["version"] > self.version:
            raise ValueError(
                f"{folder / MANIFEST} is of {self.kind} format version {manifest['version']}, "
                f"and this release reads up to {self.version}: upgrade MetaSplice"
            )
        require_fields(folder, manifest, **required)
        return manifest


def require_fields(folder: Path, manifest: dict[str, Any], /, **kinds: type) -> None:
    for name, kind in kinds.items():
        if not isinstance(manifest.get(name), kind):
            raise ValueError(f"{folder / MANIFEST} is damaged: its {name} is missing or of the wrong type")
