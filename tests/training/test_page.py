import re
from pathlib import Path

import yaml

from metasplice.training.presets import PRESETS, Preset, TrainingSettings
from metasplice.workflow.experiment import Experiment

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "training.md").read_text()


def test_every_preset_field_and_default_is_described():
    pages = PAGE + (DOCS / "tissues.md").read_text()
    assert [name for name in (*PRESETS, *Preset.model_fields) if f"`{name}`" not in pages] == []
    for name, field in TrainingSettings.model_fields.items():
        assert float(re.search(rf"\| `{name}` \| (\S+) \|", PAGE)[1]) == field.default


def test_the_example_is_valid():
    example = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    files = {"genome": "a", "base_model": "b", "annotations": {"canonical": "c", "curated": "d"}, "junctions": "e"}
    presets = Experiment(**files | example).chosen_presets()
    assert presets["no-reads"].inputs(["junctions", "atac"]) == ["atac"]
    assert (presets["both"].weighting, presets["both"].loss) == ("tier", "focal")
