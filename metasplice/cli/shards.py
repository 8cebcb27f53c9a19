"""The command behind the processes of predict.nf. It changes along with them, and is not for other programs."""

import json
from pathlib import Path

from metasplice.cli.pipeline import Device, staged_file


def shard(name: str, settings: str, roles: str, out: Path, device: Device = "auto") -> None:
    """Run a task with JSON settings. inputs/N holds a file of the Nth of the JSON `roles`, and genome/ the genome."""
    from metasplice.workflow.sharding import TASKS

    files = {"genome": [staged_file(Path("genome"))]} if Path("genome").is_dir() else {}
    for number, role in enumerate(json.loads(roles), 1):
        files.setdefault(role, []).append(staged_file(Path("inputs") / str(number)))
    keywords = json.loads(settings)
    if keywords.get("predictor", {}).get("device") == "auto":
        keywords["predictor"]["device"] = device
    TASKS[name](files, out, **keywords)
