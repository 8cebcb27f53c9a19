"""Training that is killed, or shared between processes, gives the model that one undisturbed process gives."""

import logging
import shutil
import subprocess
import sys

import pytest
import torch

from metasplice.training.checkpoint import Checkpoint
from metasplice.training.step import Trainer
from metasplice.workflow.local import run_experiment

TRAINING = {"epochs": 3, "batch_size": 256, "width": 4, "stream_share": 0.5}
#: Runs an experiment, and sends itself SIGKILL in the middle of the third epoch, after the streams have joined.
KILLED = """
import os, signal, sys
from metasplice.training.step import Trainer
from metasplice.workflow.local import run_experiment

step = Trainer.step
Trainer.step = lambda self, parts, done, pool: (
    step(self, parts, done, pool) if done < 0.8 else os.kill(os.getpid(), signal.SIGKILL)
)
run_experiment(*sys.argv[1:])
"""


@pytest.fixture
def run(edited, tiny_run, tmp_path):
    """Gives an experiment file and a folder that already holds the store."""

    def prepare(name, **training):
        if not (out := tmp_path / name).exists():
            shutil.copytree(tiny_run, out, ignore=shutil.ignore_patterns("models"))
        return edited(models=["m2c"], training=TRAINING | training), out

    return prepare


def trained(experiment, out):
    return Checkpoint.load(run_experiment(experiment, out).parent / "models" / "m2c")


def test_a_killed_training_goes_on_from_its_last_epoch_to_the_same_model(run, caplog):
    whole = trained(*run("whole"))
    experiment, out = run("killed")
    assert subprocess.run([sys.executable, "-c", KILLED, experiment, out], check=False).returncode == -9
    caplog.clear()
    with caplog.at_level(logging.INFO, "metasplice"):
        resumed = trained(experiment, out)
    assert "going on after epoch 2" in caplog.text and "m2c, epoch 1:" not in caplog.text
    assert resumed.record == whole.record
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)
    assert [path.name for path in (out / "models").iterdir()] == ["m2c"]


@pytest.mark.parametrize("change", ["setting", "damage"])
def test_training_starts_again_unless_what_was_kept_is_whole_and_its_own(run, change, caplog, monkeypatch):
    experiment, out = run("stopped", epochs=2)
    step = Trainer.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "step", lambda *given: step(*given) if given[2] < 0.5 else 1 / 0)
        run_experiment(experiment, out)
    (kept,) = out.glob("models/.m2c*/*")
    if change == "damage":
        kept.write_bytes(kept.read_bytes()[:-10])
    caplog.clear()
    with caplog.at_level(logging.INFO, "metasplice"):
        run_experiment(*run("stopped", epochs=2, seed=int(change == "setting")))
    assert "m2c, epoch 1:" in caplog.text and "going on" not in caplog.text


def test_two_processes_under_torchrun_train_the_model_that_one_does(run):
    one, two = trained(*run("one")), trained(*run("two", processes=2))
    assert one.record["history"][-1]["validation_loss"] < 0.95 * one.record["history"][0]["validation_loss"]
    assert two.record["history"][1:] == [pytest.approx(epoch, rel=1e-4) for epoch in one.record["history"][1:]]
    torch.testing.assert_close(two.model.state_dict(), one.model.state_dict(), atol=1e-4, rtol=0)


def test_an_error_in_a_torchrun_process_reaches_the_user(run):
    with pytest.raises(ValueError, match="diverged"):
        run_experiment(*run("diverging", processes=2, learning_rate=1e30))
