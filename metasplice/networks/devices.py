"""Where the networks run, in what precision, and how work is shared between cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def pick_device(choice: str = "auto") -> torch.device:
    """`auto` is CUDA where there is a GPU, else the CPU."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise ValueError(f"the device {choice!r} was asked for, but torch sees no GPU: use 'auto' or 'cpu'")
    return torch.device("cuda")


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def workers(device: torch.device) -> Iterator[Executor]:
    """A single-threaded worker for each core, or one worker for a GPU, with float32 at its full precision.

    Whole pieces of work per core are faster than sharing out each small operation, and their results do not depend on
    how many cores there are.
    """
    threads, tf32 = torch.get_num_threads(), torch.backends.cudnn.allow_tf32
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    pool = ThreadPoolExecutor(threads if device.type == "cpu" else 1, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
        torch.backends.cudnn.allow_tf32 = tf32


def map_groups(
    function: Callable[[Piece], Result], groups: Iterable[Iterable[Piece]], device: torch.device
) -> Iterator[list[Result]]:
    """The results of each group of pieces, in order. Only as many groups are read ahead as keep every core busy."""
    ahead = 2 * torch.get_num_threads()
    pending: deque[list[Future[Result]]] = deque()
    with workers(device) as pool:
        for group in groups:
            pending.append([pool.submit(function, piece) for piece in group])
            while sum(map(len, pending)) - len(pending[0]) >= ahead:
                yield [future.result() for future in pending.popleft()]
        for futures in pending:
            yield [future.result() for future in futures]


def even_tiles(length: int, longest: int) -> list[tuple[int, int]]:
    """(start, end) of the fewest tiles of at most `longest` that cover `length`, all of about one size."""
    count = -(-length // longest)
    return [(length * index // count, length * (index + 1) // count) for index in range(count)]
