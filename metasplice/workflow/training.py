"""The training stage, called like those of `preparation`. As a program, it is one of its torchrun processes."""

import json
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from metasplice.features.gene_context import GENE_CONTEXT, join_landmarks
from metasplice.features.junction_channel import JUNCTIONS, is_input
from metasplice.features.splits import split_loci
from metasplice.features.store import BASE, Store
from metasplice.features.tissues import Tissues
from metasplice.labeler import SiteTable
from metasplice.progress import log
from metasplice.training.presets import Preset, TrainingSettings
from metasplice.workflow.preparation import Inputs

if TYPE_CHECKING:
    from metasplice.training.ranks import Ranks

#: The role of a file that outlasts a killed task, where the runner can offer one.
KEPT = "kept"
_KILLED = 128 + signal.SIGKILL


def train(inputs: Inputs, out: Path, **settings: Any) -> None:
    """Every shard's `layers`, the site table and any `tissues` to one model. The settings are those of `_train`."""
    processes = settings["training"]["processes"]
    if processes == 1:
        _train(inputs, out, None, **settings)
    else:
        _under_torchrun(processes, {"inputs": inputs, "out": out, "settings": settings, "parent": os.getpid()})


def _train(
    inputs: Inputs,
    out: Path,
    ranks: Ranks | None,
    *,
    name: str,
    preset: dict[str, Any],
    channels: list[str],
    training: dict[str, Any],
    splits: dict[str, list[str]],
    junctions_as_input: bool | Literal["auto"],
    device: str,
) -> None:
    from metasplice.networks.devices import pick_device
    from metasplice.training import loop
    from metasplice.training.checkpoint import Checkpoint

    store, table = Store(inputs["layers"]), SiteTable.load(inputs["sites"][0])
    split = split_loci(store.loci, **splits)
    channels = [each for each in channels if each != JUNCTIONS or is_input(table, junctions_as_input)]
    if GENE_CONTEXT in channels and not store.covered_bases(GENE_CONTEXT)[split["training"]].any():
        log.warning("No training locus holds a whole canonical gene, so %s goes without %s", name, GENE_CONTEXT)
        channels.remove(GENE_CONTEXT)
    loci, kept = (split["training"], split["validation"]), inputs[KEPT][0] if KEPT in inputs else None
    how = Preset(**preset), TrainingSettings(**training), pick_device(device)
    tissues = Tissues.load(inputs["tissues"][0]) if how[0].tissues else None
    trained = loop.train(name, store, table, loci, channels, *how, kept=kept, ranks=ranks, tissues=tissues)
    if ranks and ranks.number:
        return
    record: dict[str, Any] = {"name": name, "preset": preset, "training": training, "splits": splits}
    record |= {"history": trained.history, "best_epoch": trained.best_epoch}
    record |= {"tissues": asdict(tissues)} if tissues else {}
    columns = {each: store.channels[each] for each in channels}
    join_landmarks(inputs["layers"], out)
    Checkpoint(trained.model, columns, store.manifest(BASE)["base_model"], record).save(out)


def _under_torchrun(processes: int, job: dict[str, Any]) -> None:
    import torch
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from metasplice.networks.devices import pick_device

    if pick_device(job["settings"]["device"]).type == "cuda" and (gpus := torch.cuda.device_count()) < processes:
        raise ValueError(f"training.processes is {processes}, and each needs a GPU, but torch sees {gpus}")
    with tempfile.TemporaryDirectory(prefix="metasplice-torchrun-") as scratch:
        (file := Path(scratch) / "job.json").write_text(json.dumps(job, default=str))
        options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}", f"--log-dir={scratch}"]
        # torchrun takes these signals over, and does not give them back.
        handlers = {
            each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
        }
        try:
            run.run(run.parse_args([*options, "-m", __name__, str(file)]))
        except ChildFailedError as error:
            if (fault := file.with_suffix(".fault")).exists():
                raise ValueError(fault.read_text()) from error
            if any(failure.exitcode == -signal.SIGKILL for failure in error.failures.values()):
                log.error("A training process was killed, probably for lack of memory")
                raise SystemExit(_KILLED) from error  # a scheduler then tries again with more
            raise
        finally:
            for each, handler in handlers.items():
                signal.signal(each, handler)


def _as_rank(file: Path) -> None:
    from metasplice.networks.devices import pick_device
    from metasplice.training.ranks import joined

    job = json.loads(file.read_text())

    def end_with_parent() -> None:
        """A killed run cannot stop its processes, and they must not train on beside the next run."""
        while os.getppid() == job["parent"]:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    inputs = {role: list(map(Path, paths)) for role, paths in job["inputs"].items()}
    with joined(pick_device(job["settings"]["device"])) as ranks:
        logging.basicConfig(format="%(message)s")
        log.setLevel(logging.ERROR if ranks.number else logging.INFO)
        try:
            _train(inputs, Path(job["out"]), ranks, **job["settings"])
        except (ValueError, OSError) as error:
            file.with_suffix(".fault").write_text(str(error))
            sys.exit(1)


if __name__ == "__main__":
    _as_rank(Path(sys.argv[1]))
