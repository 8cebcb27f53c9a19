"""A YAML file as settings, with every fault put in the file's own words."""

import difflib
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from metasplice.training.presets import Settings

Kind = TypeVar("Kind", bound=Settings)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML would keep only the last of a repeated key. A key left blank is as good as absent."""
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def read_settings(path: Path, kind: type[Kind]) -> Kind:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        required = ", ".join(name for name, field in kind.model_fields.items() if field.is_required())
        raise ValueError(f"{path} holds no settings: it needs at least {required}")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise ValueError(f"{path}: " + "; ".join(map(_explain, error.errors()))) from error


def _explain(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"the setting {where} is missing"
    if problem["type"] == "extra_forbidden":
        known = {name for group in Settings.__subclasses__() for name in group.model_fields} - {problem["loc"][-1]}
        close = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
        return f"unknown setting {where}" + (f" (did you mean {close[0]}?)" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message
