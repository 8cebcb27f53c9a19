"""One network of the base ensemble, rearranged to run unpadded over long tiles with channels last."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from metasplice.networks.convolution import Convolution, PackedConvolution, SpectralConvolution, has_onednn
from metasplice.networks.openspliceai import CLASSES, GROUP_SHAPES, UNITS_PER_GROUP, WIDTH, Family, OpenSpliceAI
from metasplice.networks.tiling import HALVINGS, standard_tiles

#: Rows that go through one unit at a time. The shortest standard tile must be a whole number of any kernel's blocks.
_CHUNK = {"cpu": 5120, "cuda": 400 << 12}
_IN_PHASES = ("cpu",)
#: On a CPU, kernels this long are faster through a transform.
_SPECTRAL_KERNEL = 21
#: Torch's loops are slow over rows as short as ours. This divides every tile and every kernel's reach.
_ROWS_AS_ONE = 10
_OUR_ORDER = [CLASSES.index(name) for name in ("donor", "acceptor", "neither")]


class Unit:
    """A residual unit, with its first normalisation as a scale and shift and its second folded into a convolution."""

    def __init__(
        self, weights: dict[str, Tensor], name: str, dilation: int, family: Family, dtype: torch.dtype
    ) -> None:
        def affine(norm: str) -> tuple[Tensor, Tensor]:
            scale = weights[f"{name}.{norm}.weight"] * (weights[f"{name}.{norm}.running_var"] + family.epsilon).rsqrt()
            return scale, weights[f"{name}.{norm}.bias"] - scale * weights[f"{name}.{norm}.running_mean"]

        self.dtype, self.slope = dtype, family.slope
        self.scale, self.shift = (each.repeat(_ROWS_AS_ONE) for each in affine("batchnorm1"))
        scale, shift = affine("batchnorm2")
        folded = weights[f"{name}.conv1.weight"] * scale[:, None, None], weights[f"{name}.conv1.bias"] * scale + shift
        plain = weights[f"{name}.conv2.weight"], weights[f"{name}.conv2.bias"]
        kind: Callable[..., Convolution | PackedConvolution | SpectralConvolution]
        #: A dilated convolution is a plain one over each of `dilation` interleaved phases.
        self.phases = dilation if scale.device.type in _IN_PHASES else 1
        if not has_onednn(scale.device):
            kind = partial(Convolution, dilation=dilation // self.phases)
        else:
            kind = SpectralConvolution if folded[0].shape[2] >= _SPECTRAL_KERNEL else PackedConvolution
        self.first, self.second = kind(*folded, family.slope, dtype), kind(*plain, None, dtype)
        #: Bases that an output sees on each side.
        self.reach = self.first.reach * self.phases

    def update(self, rows: Tensor, tiles: list[tuple[int, int]]) -> None:
        """Add the unit's change to `rows` [L, width] in place. Consecutive `tiles` count from `first.reach` in."""
        reach, waiting = self.first.reach, None
        for start, end in tiles:
            seen = rows[start : end + 2 * reach].view(-1, len(self.scale))
            # A GPU narrows as it writes, and saves a pass. A CPU's arithmetic is slower in 16 bits.
            scaled = seen.new_empty(seen.shape, dtype=seen.dtype if seen.is_cpu else self.dtype)
            torch.addcmul(self.shift, seen, self.scale, out=scaled)
            active = self._blocks(leaky_relu_(scaled, self.slope).to(self.dtype))
            if waiting:  # only now, as this tile had to see the last one's rows unchanged
                Tensor.add_(*waiting)
            waiting = self._blocks(rows[start + reach : end + reach]), self.second(self.first(active))
        if waiting:
            Tensor.add_(*waiting)

    def _blocks(self, rows: Tensor) -> Tensor:
        return rows.view(-1, self.first.hop, WIDTH).transpose(0, 1)


def through(units: list[Unit], hidden: Tensor) -> Tensor:
    """[B, L, width] through some units of one group. All phases run end to end, and the seams are skipped."""
    count, reach, chunk = units[0].phases, units[0].first.reach, _CHUNK[hidden.device.type]
    if hidden.is_cpu:  # in 16 bits, the cache holds twice the rows
        chunk *= hidden.itemsize // units[0].dtype.itemsize
    (batch, length, _), shortest = hidden.shape, chunk >> HALVINGS
    whole, spare = divmod(length, count)
    used = batch * count * (whole + bool(spare))
    rows = hidden.new_empty(used + shortest, WIDTH)
    placed = rows[:used].view(batch, count, -1, WIDTH).transpose(1, 2)
    rows[used:], placed[:, whole:] = 0, 0  # a transform would spread a stray NaN over its whole block
    placed[:, :whole] = hidden[:, : whole * count].unflatten(1, (whole, count))
    placed[:, whole:, :spare] = hidden[:, None, whole * count :]
    for done, unit in enumerate(units):
        wanted = used - 2 * reach * (done + 1)
        unit.update(rows[reach * done :], standard_tiles(wanted + -wanted % shortest, chunk))
    lost = reach * len(units)
    return placed[:, lost:-lost].flatten(1, 2)[:, : length - 2 * lost * count]


class Member:
    """The skip connections and the final convolution are linear, so each skip is folded into a readout of 3 logits."""

    def __init__(self, network: OpenSpliceAI, device: torch.device, dtype: torch.dtype) -> None:
        weights = {name: tensor.to(device) for name, tensor in network.state_dict().items()}
        final = weights["final_conv.weight"][_OUR_ORDER, :, 0]
        self.context = network.context
        self.bias = weights["final_conv.bias"][_OUR_ORDER]

        def readout(skip: str) -> Tensor:
            self.bias = self.bias + final @ weights[f"{skip}.conv.bias"]
            return (final @ weights[f"{skip}.conv.weight"][:, :, 0]).T.contiguous()

        # A fifth row of zeros stands for N.
        self.embedding = torch.eye(5, 4, device=device) @ weights["initial_conv.weight"][:, :, 0].T
        self.embedding += weights["initial_conv.bias"]
        self.base_logits = self.embedding @ readout("initial_skip")
        self.groups: list[tuple[list[Unit], Tensor]] = []
        for first in range(0, len(network.residual_units), UNITS_PER_GROUP + 1):
            dilation = GROUP_SHAPES[len(self.groups)][1]
            names = [f"residual_units.{first + index}" for index in range(UNITS_PER_GROUP + 1)]
            units = [Unit(weights, name, dilation, network.family, dtype) for name in names[:-1]]
            self.groups.append((units, readout(names[-1])))

    def __call__(self, codes: Tensor) -> Tensor:
        """Base codes [L + context] to probabilities [L, 3]."""
        codes, length = codes.int(), len(codes) - self.context
        hidden = self.embedding.index_select(0, codes)
        logits = (self.base_logits + self.bias).index_select(0, codes.narrow(0, self.context // 2, length))
        logits = logits.T.contiguous()  # products and a softmax are slow over rows of three
        for units, readout in self.groups:
            hidden = through(units, hidden[None])[0]
            logits += readout.T @ hidden.narrow(0, (len(hidden) - length) // 2, length).T
        return logits.softmax(0).T
