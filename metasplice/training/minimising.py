"""Fitting the few numbers of a calibration."""

from collections.abc import Callable

import torch
from torch import Tensor

from metasplice.networks.devices import workers


def minimise(loss: Callable[[], Tensor], *parameters: Tensor) -> None:
    """By L-BFGS, in place. On one thread, the sums do not depend on the number of cores."""
    optimizer = torch.optim.LBFGS(parameters, max_iter=200, line_search_fn="strong_wolfe")

    def with_gradients() -> Tensor:
        optimizer.zero_grad()
        (total := loss()).backward()
        return total

    with workers(torch.device("cpu")):
        optimizer.step(with_gradients)
