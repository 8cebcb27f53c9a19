"""provenance.json: a run's versions, settings, seeds and input checksums, alike under both runners."""

import json
import platform
import re
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import distributions, requires
from pathlib import Path
from typing import Any

from metasplice.storage import file_digest

PROVENANCE = "provenance.json"

Checksum = dict[str, Any]


def checksums(paths: Iterable[Path], digest: Callable[[Path], str] = file_digest, *, role: str) -> Iterator[Checksum]:
    """A folder stands for its files. Only names are given, since a task sees no more of a path."""
    for path in paths:
        for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
            yield {"role": role, "file": file.name, "bytes": file.stat().st_size, "sha256": digest(file)}


def provenance(inputs: Iterable[Checksum], *, settings: dict[str, Any], models: dict[str, Any]) -> str:
    needed = (each for each in requires("metasplice") or () if "extra ==" not in each)
    names = ["metasplice", *(re.split(r"[^\w.-]", each)[0] for each in needed)]
    versions = {name: found.version for name in names if (found := next(iter(distributions(name=name)), None))}
    record = {
        "versions": versions | {"python": platform.python_version()},
        "settings": settings,
        "models": models,
        "inputs": sorted(inputs, key=lambda each: each["role"]),
    }
    return json.dumps(record, indent=1, sort_keys=True) + "\n"
