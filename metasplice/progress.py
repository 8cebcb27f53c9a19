"""Progress with time left: a bar on a terminal, and plain log lines anywhere else."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

Advance = Callable[[float], None]

console = Console(stderr=True)
log = logging.getLogger("metasplice")

_SECONDS_BETWEEN_LINES = 20
_part = ContextVar("part", default=(0, 1))


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """Progress within this block is shown as that of a whole job of `count` equal parts, with `index` done before."""
    token = _part.set((index, count))
    try:
        yield
    finally:
        _part.reset(token)


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Yield a function to call with each amount of `total` that gets done."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    clocks = TimeElapsedColumn(), TimeRemainingColumn(), TextColumn("left")
    with Progress(*columns, *clocks, console=console, transient=True, disable=not console.is_terminal) as bars:
        index, count = _part.get()
        task_id = bars.add_task(description, total=count * total, completed=int(index * total))
        task = bars.tasks[0]
        started = last_line = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal last_line
            bars.advance(task_id, amount)
            now = time.monotonic()
            if bars.disable and amount and now - last_line >= _SECONDS_BETWEEN_LINES:
                last_line, done = now, task.completed - int(index * total)
                left = timedelta(seconds=round((now - started) * max(count * total - task.completed, 0) / done))
                log.info("%s: %.0f%%, %s left", description, task.percentage, left)

        yield advance


def first_few(names: Sequence[str], most: int) -> str:
    """For a message: "a, b and 3 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
