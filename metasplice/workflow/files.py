"""Finding the files that an experiment names, on this machine."""

import glob
import re
from pathlib import Path

from metasplice.labeler import junction_files
from metasplice.workflow.plan import Step

#: Every other role takes exactly one file.
_ROLES_OF_MANY = ("tracks", "peaks")


def find_files(step: Step, folder: Path) -> dict[str, list[Path]]:
    """A step's files by role, from paths and globs relative to `folder`. Those that a sheet lists are its `samples`."""
    found = {}
    for role, patterns in step.files.items():
        found[role] = list(dict.fromkeys(path for pattern in patterns for path in _matches(pattern, folder)))
        if len(found[role]) > 1 and role not in _ROLES_OF_MANY:
            raise ValueError(f"{patterns[0]} matches {len(found[role])} files, and must name just one")
    for sheet in found.get("junctions", []):
        if samples := [sheet.parent / _local(path) for path in junction_files(sheet)]:
            found["samples"] = samples
        for path in samples:
            if not path.is_file():
                raise FileNotFoundError(f"{sheet} lists {path}, which is not there: paths are relative to the sheet")
    return found


def _local(written: str) -> Path:
    if re.match(r"[A-Za-z][A-Za-z0-9]+://", written):
        raise ValueError(
            f"{written} is an address, and this command reads only files on this machine: download it and give its "
            "path, or run the experiment with the Nextflow pipeline, which stages s3:// and https:// files"
        )
    return Path(written).expanduser()


def _matches(pattern: str, folder: Path) -> list[Path]:
    path = _local(pattern)
    if (folder / path).exists():  # a real name wins, whatever brackets or stars it has
        return [folder / path]
    if matches := glob.glob(str(path), root_dir=folder, recursive=True):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        return sorted(folder / match for match in matches)
    remedy = "paths are relative to the experiment file"
    if odd := re.search("[\\\\\u2018\u2019\u201c\u201d\xa0]", pattern):
        remedy = f"it has the character {odd[0]!r}, so type it again with / between folders and plain quotes"
    raise FileNotFoundError(f"there is no file {folder / path}: {remedy}")
