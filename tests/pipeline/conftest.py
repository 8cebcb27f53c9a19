import csv
import os
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pyfaidx
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def process_of(task):
    return task["process"].split(":")[-1]


class Run(NamedTuple):
    status: int
    output: str
    tasks: list[dict[str, str]]

    def executed(self):
        """How many tasks of each process ran, as opposed to coming from the cache."""
        assert self.status == 0, self.output
        return Counter(process_of(task) for task in self.tasks if task["status"] != "CACHED")

    def with_status(self, status):
        return Counter(process_of(task) for task in self.tasks if task["status"] == status)

    def folders(self, process):
        return [Path(task["workdir"]) for task in self.tasks if process_of(task) == process]


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def environment():
    """What Nextflow runs in. It downloads nothing, and has no AWS account."""
    if shutil.which("nextflow") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nextflow is not on PATH")
    installed = Path(sys.executable).parent
    path = os.environ["PATH"].split(os.pathsep)
    if installed.resolve() == (ROOT / ".venv" / "bin").resolve():  # the pipeline must find this one by itself
        path = [entry for entry in path if Path(entry).resolve() != installed.resolve()]
    else:
        path.insert(0, str(installed))
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "PATH": os.pathsep.join(path),
        "LC_ALL": "C.UTF-8",
        "NXF_PLUGINS_DEFAULT": "false",
        "AWS_REGION": "eu-west-2",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@pytest.fixture(scope="session")
def nextflow(environment):
    """Runs a script from a launch folder.

    `commands` is a folder that goes first on PATH, and `config` is the user's own. With `kill_after`, Nextflow and its
    tasks get SIGKILL as soon as a task of that process is done.
    """

    def run(
        folder, *arguments, parser="v2", script=ROOT / "main.nf", commands=None, config="", env=None, user=None,
        kill_after=None,
    ):  # fmt: skip
        trace, home, log = folder / "trace.tsv", folder / "nextflow-home", folder / "output.txt"
        trace.unlink(missing_ok=True)
        home.mkdir(exist_ok=True)
        # The strict parser of Nextflow 25.04 loses the profiles if this is given with -c.
        (home / "config").write_text(f"trace.fields = 'process,tag,status,memory,workdir,native_id'\n{config}\n")
        variables = environment | {"NXF_SYNTAX_PARSER": parser, "NXF_HOME": str(home)} | (env or {})
        if commands:
            variables["PATH"] = f"{commands}{os.pathsep}{variables['PATH']}"
        command = ["nextflow", "run", script, "-ansi-log", "false", "-with-trace", trace, *arguments]
        if user:
            subprocess.run(["chown", "-R", user, folder], check=True)
            command = ["setpriv", "--reuid", user, "--regid", user, "--init-groups", *command]
            variables |= {"HOME": str(folder), "USER": user, "LOGNAME": user}

        def tasks():
            return list(csv.DictReader(trace.read_text().splitlines(), delimiter="\t")) if trace.exists() else []

        with log.open("w") as output:
            process = subprocess.Popen(
                command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                start_new_session=True,
            )  # fmt: skip
        deadline = time.monotonic() + 600
        try:
            while process.poll() is None and not (kill_after and kill_after in map(process_of, tasks())):
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        return Run(process.wait(), log.read_text(), tasks())

    return run


@pytest.fixture
def web(tmp_path):
    """Serves a folder over HTTPS on 127.0.0.1. Returns its URL, and the variables with which Java trusts it."""
    key, certificate, trusted = (tmp_path / name for name in ("key.pem", "certificate.pem", "trusted.p12"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    store = ["keytool", "-importcert", "-noprompt", "-storepass", "public", "-file", certificate, "-keystore", trusted]
    subprocess.run(store, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    trust = {"JAVA_TOOL_OPTIONS": f"-Djavax.net.ssl.trustStore={trusted} -Djavax.net.ssl.trustStorePassword=public"}

    with ExitStack() as servers:

        def serve(folder):
            handler = partial(QuietHandler, directory=folder)
            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            servers.callback(server.shutdown)
            return f"https://127.0.0.1:{server.server_port}", trust

        yield serve


@pytest.fixture
def without_globs(tmp_path):
    """Makes a copy of a simulated experiment that names each of its files, as one on a web server must."""

    def copy(experiment):
        folder = shutil.copytree(experiment.parent, tmp_path / "served")

        def names(patterns):
            patterns = [patterns] if isinstance(patterns, str) else patterns
            return [str(path.relative_to(folder)) for each in patterns for path in sorted(folder.glob(each))]

        settings = yaml.safe_load(experiment.read_text())
        (settings["base_model"],) = names(f"{settings['base_model']}/*.pt")
        settings["tracks"] = {name: names(patterns) for name, patterns in settings["tracks"].items()}
        settings["rbp_peaks"] = names(settings["rbp_peaks"])
        (folder / experiment.name).write_text(yaml.safe_dump(settings))
        pyfaidx.Faidx(str(folder / settings["genome"])).close()
        return folder / experiment.name

    return copy


@pytest.fixture(scope="session")
def assert_same_metrics(tiny_run):
    """Compares a folder's metrics.tsv with that of `metasplice run`, row by row, for all models or for some."""
    import polars as pl
    from polars.testing import assert_frame_equal

    def compare(outdir, models=None, reference=tiny_run):
        ours, local = (
            pl.read_csv(folder / "metrics.tsv", separator="\t", infer_schema_length=None)
            for folder in (outdir, reference)
        )
        if models:
            ours, local = (table.filter(pl.col("model").is_in(models)) for table in (ours, local))
            assert set(ours["model"]) == set(models)
        assert ours["value"].count() > 0
        assert_frame_equal(ours, local, rel_tol=0, abs_tol=1e-3)

    return compare
