"""Imports follow the flow of data, in the order that docs/method.md gives. Those inside functions count too."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "metasplice"
ORDER = [
    *("storage", "progress", "_core", "inputs", "labeler", "networks", "features", "training", "evaluation"),
    *("prediction", "report", "simulation", "fetch", "workflow", "cli", "__init__"),
]


def part_of(module):
    """`metasplice` itself, and any name taken from it, is its `__init__`."""
    path = module.removeprefix("metasplice.").replace(".", "/")
    return next((part for part in ORDER if f"{path}/".startswith(f"{part}/")), "__init__")


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file}, line {node.lineno}: a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            modules = (prefix + alias.name for alias in node.names)
            yield from (part_of(module) for module in modules if module.partition(".")[0] == "metasplice")


def test_no_import_runs_against_the_flow():
    files = {file: file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    assert set(files.values()) == set(ORDER) - {"_core"}
    imports = {(file.name, own, part) for file, own in files.items() for part in imported_parts(file)}
    assert {each for each in imports if ORDER.index(each[2]) > ORDER.index(each[1])} == set()
    assert {part for _, own, part in imports if own == "networks"} == {"networks"}


def test_the_manual_gives_the_same_order():
    table = (ROOT / "docs" / "method.md").read_text().partition("| Part | Job |")[2].partition("\n\n")[0]
    named = (name for cell in re.findall(r"(?m)^\| (.*?) \|", table) for name in re.findall("`(.*?)`", cell))
    assert [name.removesuffix(".py").rstrip("/") for name in named if name != "labeler_rs/"] == ORDER[:-1]
