"""What the benchmarks share: clocks, and Markdown tables with a verdict on each target.

Times are wall time. On a busy machine, set BENCHMARK_CLOCK=cpu and OMP_NUM_THREADS=1 to compare CPU times instead.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

METASPLICE = Path(sys.executable).with_name("metasplice")
CPU_TIME = os.environ.get("BENCHMARK_CLOCK") == "cpu"
clock = time.process_time if CPU_TIME else time.perf_counter

#: The verdicts so far that were not passes.
misses: list[str] = []


class Cost(NamedTuple):
    seconds: float
    memory_gb: float


def timed(*command: object, cwd: Path | None = None) -> Cost:
    """A command from start to exit. A small process starts it, since a child's peak memory counts its parent's."""
    words = [*map(str, command)]
    done = subprocess.run([sys.executable, __file__, *words], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"this failed: {' '.join(words)}\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def fastest(*calls: Callable[[], object], runs: int = 3) -> list[float]:
    """Each call's least seconds. They take turns, so that a slow spell of the machine meets them all."""
    best = [float("inf")] * len(calls)
    for _ in range(runs):
        for index, call in enumerate(calls):
            started = clock()
            call()
            best[index] = min(best[index], clock() - started)
    return best


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def at_least(value: float, target: float) -> str:
    return _verdict(value, f"≥ {target:g}", value >= target)


def at_most(value: float, target: float) -> str:
    return _verdict(value, f"≤ {target:g}", value <= target)


def _verdict(value: float, target: str, met: bool) -> str:
    text = f"{value:.3g} ({target}: {'pass' if met else 'FAIL'})"
    if not met:
        misses.append(text)
    return text


if __name__ == "__main__":
    began = time.perf_counter()
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime if CPU_TIME else time.perf_counter() - began
    print(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
    sys.exit(bool(status))
