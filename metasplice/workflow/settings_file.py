"""A YAML file as settings, with every fault put in the file's own words."""

import difflib
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from metasplice.training.presets import Settings

LARGEST_SETTINGS = 1 << 20

#: What is typed or pasted, and is hard to see, with the remedy.
_PITFALLS = {
    "\t": "use spaces, not tabs",
    "\xa0": "it has a no-break space, as text copied from a page does, so type it again",
    r"[\s\[,]\*": "put a glob that starts with * in quotes",
    r'".*\\': "write / between folders",
    r"^\s*\w+:\S": "put a space after the colon",
}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML would keep only the last of a repeated key. A key left blank is as good as absent."""
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def _number_or_text(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """YAML would make 8 of 010, 12 of 1_2 and a date of 2024-01-02. As text, each is read as its setting needs."""
    is_number = re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d*[1-9]|\.0)?", node.value, re.ASCII)
    return (float if "." in node.value else int)(node.value) if is_number else node.value


for _tag in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number_or_text)


def read_settings[Kind: Settings](path: Path, kind: type[Kind]) -> Kind:
    with path.open("rb") as file:
        written = file.read(LARGEST_SETTINGS + 1)
    if len(written) > LARGEST_SETTINGS:
        raise ValueError(f"{path} is larger than the limit of {LARGEST_SETTINGS >> 20} MiB: give the YAML file")
    try:
        content = yaml.load(written, _Loader)
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {_locate(error)}") from error
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: it is not UTF-8 text, so unpack it or save it as that") from error
    if not isinstance(content, dict):
        required = ", ".join(name for name, field in kind.model_fields.items() if field.is_required())
        raise ValueError(f"{path} holds no settings: it needs at least {required}")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise ValueError(f"{path}: " + "; ".join(map(_explain, error.errors()))) from error


def _locate(error: yaml.MarkedYAMLError) -> str:
    """The line that YAML stopped at. The cause is often on the line before."""
    mark = error.problem_mark
    if mark is None or mark.buffer is None:
        return str(error.problem)
    lines = [*mark.buffer.rstrip("\0").splitlines(), ""][: mark.line + 1]
    for number in range(len(lines), max(len(lines) - 2, 0), -1):
        for sign, remedy in _PITFALLS.items():
            if re.search(sign, lines[number - 1]):
                return f"line {number}, {lines[number - 1][:80]!r}: {error.problem}; {remedy}"
    return f"line {len(lines)}, {lines[-1][:80]!r}: {error.problem}"


def _explain(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"the setting {where} is missing"
    if problem["type"] == "extra_forbidden":
        known = {name for group in Settings.__subclasses__() for name in group.model_fields} - {problem["loc"][-1]}
        close = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
        return f"unknown setting {where}" + (f" (did you mean {close[0]}?)" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f" (it is {problem['input']!r:.60})"
    return f"{where}: {message}" if where else message
