"""Each stored file, damaged in each way, is refused with its name."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from metasplice.features.store import Store
from metasplice.labeler import SiteTable
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
from metasplice.training.checkpoint import Checkpoint
from metasplice.workflow.local import run_experiment

READERS = {"store": Store.open, "sites": SiteTable.load, "models/small": Checkpoint.load}


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def harms(path):
    whole = path.read_bytes()
    yield from {"empty": b"", "half": whole[: len(whole) // 2], "last bytes lost": whole[:-2]}.items()
    yield from {"zeros": bytes(len(whole)), "a web page": b"<html>404</html>"}.items()
    yield "a pickle", pickle.dumps(Touches(path.with_name("ran")))
    if path.name == "manifest.json":
        manifest = json.loads(whole)
        yield "nested", b"[" * 100_000
        yield "newer", json.dumps({"format": manifest["format"], "version": manifest["version"] + 1}).encode()
        for name in manifest.keys() - {"sha256", "contig_names"}:
            yield f"no {name}", json.dumps(manifest | {name: None}).encode()
        if "loci" in manifest:
            yield "other loci", json.dumps(manifest | {"loci": manifest["loci"][::-1]}).encode()
    elif path.suffix == ".npy":
        np.save(path, np.load(path)[:-1])
        yield "a row short", path.read_bytes()
        np.save(path, np.array([Touches(path.with_name("ran"))]))
        yield "an array of pickles", path.read_bytes()
    elif path.parent.parent.name == "models":
        yield "one bit", whole[:-50] + bytes([whole[-50] ^ 1]) + whole[-49:]
    if path.name not in ("landmarks.parquet", "manifest.json"):
        yield "missing", None


@pytest.fixture
def run(small_run, tmp_path):
    return shutil.copytree(small_run, tmp_path / "run")


@pytest.mark.parametrize("place", READERS)
def test_every_damaged_file_is_refused_by_name(run, place):
    # Of the store's landmarks only a run makes use, and it goes by checksums.
    files = [path for path in (run / place).rglob("[!.]*.*") if (place, path.name) != ("store", "landmarks.parquet")]
    assert len(files) >= 3
    wrong = []
    for path in files:
        whole = path.read_bytes()
        for harm, content in harms(path):
            path.unlink() if content is None else path.write_bytes(content)
            try:
                READERS[place](run / place)
                wrong.append((path, harm, "accepted"))
            except Exception as error:
                named = str(path.parent) in str(error) and (path.name in str(error) or harm == "a row short")
                if type(error) is not ValueError or not named or ("upgrade" in str(error)) != (harm == "newer"):
                    wrong.append((path, harm, error))
            path.write_bytes(whole)
    assert not wrong and not list(run.rglob("ran"))


@pytest.mark.parametrize(
    "sizes",
    [
        {"width": 20_000},
        {"width": 10**30},
        {"width": 1e9},
        {"mm_channels": 10**9},
        {"words": True, "tissues": 10**9},
        {"words": True, "tissues": 2, "factors": 10**8},
        {"words": True, "tissues": 2, "tissue_dimensions": 10**8},
    ],
    ids=str,
)
def test_absurd_sizes_are_refused_before_any_memory_is_taken(run, sizes, monkeypatch):
    file = run / "models" / "small" / "manifest.json"
    manifest = json.loads(file.read_text())
    file.write_text(json.dumps(manifest | {"config": manifest["config"] | sizes}))

    def without_storage(config):
        assert torch.empty(1).is_meta
        return MetaSpliceModel(config)

    monkeypatch.setattr("metasplice.training.checkpoint.MetaSpliceModel", without_storage)
    with pytest.raises(ValueError, match=re.escape(str(file))):
        Checkpoint.load(file.parent)


def test_a_model_with_many_channels_still_loads(tmp_path):
    columns = {"many": [str(number) for number in range(300)]}
    Checkpoint(MetaSpliceModel(MetaSpliceConfig(300, width=2)), columns, "", {}).save(tmp_path)
    assert Checkpoint.load(tmp_path).channels == columns


@pytest.mark.parametrize("content", ["", "[]", '{"files": 3}'])
def test_a_damaged_record_is_refused_by_name(small, run, content):
    (run / "sites" / ".task.json").write_text(content)
    with pytest.raises(ValueError, match=r"sites/\.task\.json is damaged"):
        run_experiment(small, run)
