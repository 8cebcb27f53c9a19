"""The main job on a simulated genome."""

from pathlib import Path

from metasplice.progress import log
from metasplice.simulation import simulate
from metasplice.storage import atomic
from metasplice.workflow.local import run_experiment
from metasplice.workflow.results import DRAFT, claim


def run_demo(out: Path, seed: int = 0) -> Path:
    """Simulate inputs into `out`/inputs-demo-SEED unless they are there, run them into `out`, and return the report."""
    inputs = out / f"inputs-demo-{seed}"
    with claim(out):
        if (out / "sites").exists() and not any(out.glob("inputs-*/truth.tsv")):
            raise ValueError(f"{out} holds a run that the demo would replace: give another folder")
        if not inputs.exists():
            log.info("Simulating a genome in %s", inputs)
            with atomic(inputs, DRAFT) as draft:
                draft.mkdir()
                simulate(draft, "demo", seed)
    return run_experiment(inputs / "experiment.yaml", out)
