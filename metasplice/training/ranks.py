"""The processes that train one model together under torchrun. Needs only torch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, distributed


class Ranks(NamedTuple):
    """This process's `number` among `size`. Each takes a share of every batch, and all make the same update."""

    number: int = 0
    size: int = 1

    def share[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.number :: self.size]

    def add_up(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """Each tensor summed over the processes, in one exchange."""
        if self.size == 1:
            return tensors
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        pieces = flat.split([tensor.numel() for tensor in tensors])
        return [piece.view(tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True)]


@contextmanager
def joined(device: torch.device) -> Iterator[Ranks]:
    """Join the group that torchrun started. On CUDA, each process takes a GPU of its own."""
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
