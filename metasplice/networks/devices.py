"""Where the networks run, in what precision, and how work is shared between cores."""

import ctypes
import platform
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import attrgetter

import torch

#: By glibc's numbers: the free memory that it keeps, and the blocks that it maps singly.
_MALLOC_OPTIONS = {-1: 128 << 20, -3: 16 << 20}
#: Torch, or the calling program, may let these round float32 to 16 or 19 bits.
_WITH_PRECISION = ("cudnn.conv", "cuda.matmul", "mkldnn.matmul", "mkldnn.conv")


def pick_device(choice: str = "auto") -> torch.device:
    """`auto` is CUDA where there is a GPU, else the CPU."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise ValueError(f"the device {choice!r} was asked for, but torch sees no GPU: use 'auto' or 'cpu'")
    return torch.device("cuda")


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is fast. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    processor = torch.cpu.get_capabilities()
    if not (processor.get("avx512_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    # Intel's speed is in AMX, which a virtual machine may hide. Its AVX-512 products then run at half float32's rate.
    return processor["amx_bf16"] or "Intel" not in processor["cpu_name"]


def half_precision(device: torch.device) -> torch.dtype:
    """The most exact 16-bit type that is fast on the device, or float32 if none is."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@cache
def _keep_freed_memory() -> None:
    """By default glibc hands each tile's activations back to the system, and faults them in again for the next."""
    if glibc := _glibc():
        for option, value in _MALLOC_OPTIONS.items():
            glibc.mallopt(option, value)


def release_freed_memory() -> None:
    """Each training leaves hundreds of megabytes in gaps of the heap, which would add up over a study's models."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@contextmanager
def workers(device: torch.device) -> Iterator[Executor]:
    """A single-threaded worker for each core, or one worker for a GPU, with float32 at its full precision.

    Whole pieces of work per core are faster than sharing out each small operation, and their results do not depend on
    how many cores there are.
    """
    _keep_freed_memory()
    backends = attrgetter(*_WITH_PRECISION)(torch.backends)
    threads, precisions = torch.get_num_threads(), [backend.fp32_precision for backend in backends]
    torch.set_num_threads(1)
    for backend in backends:
        backend.fp32_precision = "ieee"
    pool = ThreadPoolExecutor(threads if device.type == "cpu" else 1, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
        for backend, precision in zip(backends, precisions, strict=True):
            backend.fp32_precision = precision
