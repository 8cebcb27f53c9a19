import csv
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Run(NamedTuple):
    status: int
    output: str
    tasks: list[dict[str, str]]

    def executed(self):
        """How many tasks of each process ran, as opposed to coming from the cache."""
        assert self.status == 0, self.output
        return Counter(task["process"].split(":")[-1] for task in self.tasks if task["status"] != "CACHED")


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def nextflow():
    """Runs a script from a launch folder. `commands` is a folder that goes first on PATH."""
    program = shutil.which("nextflow")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nextflow is not on PATH")
    installed = Path(sys.executable).parent
    path = os.environ["PATH"].split(os.pathsep)
    if installed.resolve() == (ROOT / ".venv" / "bin").resolve():  # the pipeline must find this one by itself
        path = [entry for entry in path if Path(entry).resolve() != installed.resolve()]
    else:
        path.insert(0, str(installed))

    def run(folder, *arguments, parser="v2", script=ROOT / "main.nf", commands=None):
        trace, home = folder / "trace.tsv", folder / "nextflow-home"
        trace.unlink(missing_ok=True)
        home.mkdir(exist_ok=True)
        (home / "config").write_text("trace.fields = 'process,tag,status,memory'\n")
        done = subprocess.run(
            [program, "run", script, "-ansi-log", "false", "-with-trace", trace, *arguments],
            cwd=folder,
            env=os.environ
            | {
                "NXF_SYNTAX_PARSER": parser,
                "NXF_HOME": str(home),
                "LC_ALL": "C.UTF-8",
                "PATH": os.pathsep.join([str(commands), *path] if commands else path),
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        tasks = list(csv.DictReader(trace.read_text().splitlines(), delimiter="\t")) if trace.exists() else []
        return Run(done.returncode, done.stdout, tasks)

    return run


@pytest.fixture(scope="session")
def assert_same_metrics(tiny_run):
    """Compares a folder's metrics.tsv with that of `metasplice run`, row by row, for all models or for some."""
    import polars as pl
    from polars.testing import assert_frame_equal

    def compare(outdir, models=None):
        ours, local = (
            pl.read_csv(folder / "metrics.tsv", separator="\t", infer_schema_length=None)
            for folder in (outdir, tiny_run)
        )
        if models:
            ours, local = (table.filter(pl.col("model").is_in(models)) for table in (ours, local))
            assert set(ours["model"]) == set(models)
        assert ours["value"].count() > 0
        assert_frame_equal(ours, local, rel_tol=0, abs_tol=1e-3)

    return compare
