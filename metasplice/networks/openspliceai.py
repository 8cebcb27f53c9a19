"""A plain, trainable network with the shape and the parameter names of the released OpenSpliceAI weights."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn.functional import leaky_relu

WIDTH = 32
UNITS_PER_GROUP = 4
GROUP_SHAPES = ((11, 1), (11, 4), (21, 10), (41, 25))  # (kernel, dilation)
CLASSES = ("neither", "acceptor", "donor")


class Family(NamedTuple):
    """What tells networks of this shape apart: the activation's slope below zero, and the normalisation's epsilon."""

    name: str
    slope: float
    epsilon: float


OPENSPLICEAI = Family("OpenSpliceAI", 0.1, 1e-5)


class OpenSpliceAI(nn.Module):
    """Maps one-hot bases [B, 4, L + context] to logits [B, 3, L] in the order of `CLASSES`.

    One to four groups give 80, 400, 2,000 or 10,000 bases of context, half on each side.
    """

    def __init__(self, groups: int, family: Family = OPENSPLICEAI) -> None:
        super().__init__()
        self.family = family
        if not 1 <= groups <= len(GROUP_SHAPES):
            raise ValueError(f"an OpenSpliceAI network has 1 to {len(GROUP_SHAPES)} groups, not {groups}")
        shapes = GROUP_SHAPES[:groups]
        self.context = sum(2 * UNITS_PER_GROUP * (kernel - 1) * dilation for kernel, dilation in shapes)
        self.initial_conv = nn.Conv1d(4, WIDTH, 1)
        self.initial_skip = _Skip()
        # The released weights number each group's skip connection along with its units.
        self.residual_units = nn.ModuleList()
        for kernel, dilation in shapes:
            self.residual_units.extend(_Unit(kernel, dilation, family) for _ in range(UNITS_PER_GROUP))
            self.residual_units.append(_Skip())
        self.final_conv = nn.Conv1d(WIDTH, len(CLASSES), 1)

    def forward(self, one_hot: Tensor) -> Tensor:
        length = one_hot.shape[-1] - self.context
        hidden = self.initial_conv(one_hot)
        skip = self.initial_skip(_centre(hidden, length))
        for layer in self.residual_units:
            if isinstance(layer, _Skip):
                skip = skip + layer(_centre(hidden, length))
            else:
                hidden = layer(hidden)
        return self.final_conv(skip)


class _Unit(nn.Module):
    """A residual unit. Its convolutions are unpadded, so it shortens its input at both ends."""

    def __init__(self, kernel: int, dilation: int, family: Family) -> None:
        super().__init__()
        self.slope = family.slope
        self.batchnorm1 = nn.BatchNorm1d(WIDTH, family.epsilon)
        self.batchnorm2 = nn.BatchNorm1d(WIDTH, family.epsilon)
        self.conv1 = nn.Conv1d(WIDTH, WIDTH, kernel, dilation=dilation)
        self.conv2 = nn.Conv1d(WIDTH, WIDTH, kernel, dilation=dilation)

    def forward(self, hidden: Tensor) -> Tensor:
        change = self.conv1(leaky_relu(self.batchnorm1(hidden), self.slope))
        change = self.conv2(leaky_relu(self.batchnorm2(change), self.slope))
        return _centre(hidden, change.shape[-1]) + change


class _Skip(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(WIDTH, WIDTH, 1)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.conv(hidden)


def _centre(hidden: Tensor, length: int) -> Tensor:
    return hidden.narrow(-1, (hidden.shape[-1] - length) // 2, length)
