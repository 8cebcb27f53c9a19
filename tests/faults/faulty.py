"""Commands in child processes that are killed, or find the disk full, just as they touch a file."""

import multiprocessing
import os
import re
import resource
import signal
import sys
from typing import NamedTuple

#: A process that has run Polars cannot fork, so children come from a server that has only imported things.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",
        "torch._dynamo",
        "matplotlib.backends.backend_svg",
        "Bio.bgzf",
        *(f"metasplice.{name}" for name in ("cli.main", "workflow.local", "workflow.predictors", "training.loop")),
        *(f"metasplice.{name}" for name in ("report.gene_plot", "prediction.variant_files")),
    ]
)
CHANGES = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "shutil.rmtree")


class Outcome(NamedTuple):
    """`struck` is where the fault struck, if it did. `error` is the message, or the repr of a traceback's error."""

    struck: str | None
    error: str | None
    status: int


def on_changes(folder, events, act):
    """Call `act` with a name for each change within `folder`, just before it. A hook is for life, so fork first."""

    def hook(event, arguments):
        if event in events and (event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            path = str(arguments[event == "os.rename"])
            if path.startswith(f"{folder}/") or (event != "open" and not path.startswith("/")):  # rmtree's are relative
                act(f"{event} " + re.sub(r"(?<=\.partial-)(run-)?\w{8}|(?<=shard-)\d+", "", path[len(str(folder)) :]))

    sys.addaudithook(hook)


def _child(pipe, arguments, folder, events, spared, room):
    from metasplice.cli.main import main

    struck = []

    def strike(change):
        if not struck and change not in spared:
            struck.append(change)
            pipe.send(("struck", change))
            if room is None:
                os.kill(os.getpid(), signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    for stream in (1, 2):  # pytest's own files would meet the limit too
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    on_changes(folder, events, strike)
    sys.argv = ["metasplice", *map(str, arguments)]
    try:
        main()
    except SystemExit as end:
        pipe.send(("error", end.code or None))
    except BaseException as error:
        pipe.send(("error", repr(error)))


def run(arguments, folder=None, events=(), spared=(), room=None):
    """At the first of `events` that is not `spared`, the command is killed, or else files may hold `room` bytes."""
    ours, theirs = _CONTEXT.Pipe()
    child = _CONTEXT.Process(target=_child, args=(theirs, arguments, folder, events, spared, room))
    child.start()
    child.join(300)
    child.kill()
    told = {}
    while ours.poll():
        told.update([ours.recv()])
    return Outcome(told.get("struck"), told.get("error"), child.exitcode)


def failures(arguments, folder, events, room=None):
    """Run the command again and again, each time with the fault at one more place, until it gets through."""
    spared = set()
    while (outcome := run(arguments, folder, events, spared, room)).error or outcome.status:
        assert outcome.struck, outcome
        assert outcome.status == -signal.SIGKILL if room is None else outcome.error.startswith("error: "), outcome
        spared.add(outcome.struck)
        yield outcome


def files_in(folder):
    """The contents of each file, apart from the drafts that a kill leaves."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if ".partial-" not in name}
