"""Writing results so that half of one is never taken for the whole, and the version that each carries."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
PARTIAL = ".partial-"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=target.parent) as scratch:
        draft = Path(scratch) / target.name
        yield draft
        draft.replace(target)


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


@dataclass(frozen=True)
class Format:
    """A kind of stored folder, described by the manifest.json inside it."""

    kind: str
    version: int

    def write(self, folder: Path, **fields: Any) -> None:
        manifest = {"format": f"metasplice {self.kind}", "version": self.version, **fields}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")

    def read(self, folder: Path) -> dict[str, Any]:
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise ValueError(f"{folder} is not a MetaSplice {self.kind}: it has no readable {MANIFEST}") from error
        if not isinstance(manifest, dict) or manifest.get("format") != f"metasplice {self.kind}":
            raise ValueError(f"{folder} is not a MetaSplice {self.kind}")
        if manifest["version"] > self.version:
            raise ValueError(
                f"{folder} is a {self.kind} of format version {manifest['version']}, "
                f"and this release reads up to {self.version}: upgrade MetaSplice"
            )
        return manifest
