import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from metasplice.workflow.experiment import Experiment, read_experiment

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "usage.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_python_examples_run(edited, monkeypatch):
    monkeypatch.chdir(edited(models=["m2c"], training={"epochs": 1, "width": 2}).parent)
    names = {}
    for block in blocks("python"):
        exec(block, names)
    assert names["sites"].height > 0
    assert (names["scores"].shape, names["logits"].shape) == ((1, 1000, 3), (4, 100, 2))


def test_every_name_in_the_table_of_the_python_api_exists():
    rows = re.findall(r"^\|[^|]+\| `(metasplice[\w.]*)` \|([^|]+)\|", PAGE, re.MULTILINE)
    listed = {(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert {name for module, name in listed if module == "metasplice"} == set(import_module("metasplice").__all__)
    assert [(module, name) for module, name in listed if not hasattr(import_module(module), name)] == []


@pytest.mark.parametrize("name", ["metasplice", "metasplice.labeler", "metasplice.evaluation"])
def test_editors_can_read_every_public_signature(name):
    module = import_module(name)
    public = [getattr(module, each) for each in module.__all__]
    methods = [member for kind in filter(inspect.isclass, public) for _, member in inspect.getmembers(kind)]
    functions = [each for each in public + methods if inspect.isroutine(each) and hasattr(each, "__annotate__")]
    assert [inspect.signature(each) for each in functions]


def test_the_experiments_are_valid_and_every_setting_is_described():
    assert Experiment(**yaml.safe_load(blocks("yaml")[0])).models
    assert read_experiment(ROOT / "examples" / "benchmark.yaml").names()["curated"] == "RefSeq"
    assert [name for name in Experiment.model_fields if f"| `{name}` |" not in PAGE] == []


def test_the_settings_on_the_evaluation_pages_are_valid():
    for page in ("evaluation.md", "comparisons.md"):
        (block,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        assert Experiment(**yaml.safe_load(blocks("yaml")[0]) | yaml.safe_load(block)).junctions
