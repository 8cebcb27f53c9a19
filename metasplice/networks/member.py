"""One network of the base ensemble, rearranged to run unpadded over long tiles with channels last."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_, pad

from metasplice.networks.convolution import Convolution, SpectralConvolution
from metasplice.networks.openspliceai import CLASSES, GROUP_SHAPES, UNITS_PER_GROUP, WIDTH, Family, OpenSpliceAI
from metasplice.networks.tiling import standard_tiles

#: Rows that go through one convolution at a time.
_CHUNK = {"cpu": 10_240, "cuda": 400 << 12}
#: In float32 on a CPU, kernels this long are faster through a transform.
_SPECTRAL_KERNEL = 21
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
        self.scale, self.shift = affine("batchnorm1")
        scale, shift = affine("batchnorm2")
        folded = weights[f"{name}.conv1.weight"] * scale[:, None, None], weights[f"{name}.conv1.bias"] * scale + shift
        pairs = folded, (weights[f"{name}.conv2.weight"], weights[f"{name}.conv2.bias"])
        spectral = scale.is_cpu and dtype == torch.float32 and folded[0].shape[2] >= _SPECTRAL_KERNEL
        #: A dilated convolution is a plain one over each of `dilation` interleaved phases.
        self.phases = dilation if spectral else 1
        self.first, self.second = (
            SpectralConvolution(*pair) if spectral else Convolution(*pair, dilation, dtype) for pair in pairs
        )
        #: Bases that an output sees on each side.
        self.reach = self.first.reach * self.phases

    def __call__(self, phases: Tensor) -> Tensor:
        """[phases, L, width] to [phases, L - 2 * reach, width]. They run end to end, and the seams are skipped."""
        count, length, _ = phases.shape
        reach, chunk, hidden = self.first.reach, _CHUNK[phases.device.type], phases.flatten(0, 1).contiguous()
        inner = hidden.new_empty(len(hidden) - reach, WIDTH, dtype=self.dtype)
        for start, end in standard_tiles(len(inner), chunk):
            active = inner.new_empty(end + reach - start, WIDTH)
            leaky_relu_(torch.addcmul(self.shift, hidden[start : end + reach], self.scale, out=active), self.slope)
            torch.ops.aten.leaky_relu.out(self.first(active), self.slope, out=inner[start:end])
        result = hidden.new_empty(len(inner) - reach, WIDTH)
        for start, end in standard_tiles(len(result), chunk):
            change = self.second(inner[start : end + reach])
            torch.add(hidden[start + reach : end + reach], change, out=result[start:end])
        return result.as_strided((count, length - 2 * reach, WIDTH), (length * WIDTH, WIDTH, 1))


def through(units: list[Unit], hidden: Tensor) -> Tensor:
    """[B, L, width] through some units of one group."""
    count, spare = units[0].phases, -hidden.shape[1] % units[0].phases
    padded = pad(hidden, (0, 0, 0, spare)) if spare else hidden
    phases = padded.unflatten(1, (-1, count)).transpose(1, 2).flatten(0, 1)
    for unit in units:
        phases = unit(phases)
    hidden = phases.unflatten(0, (-1, count)).transpose(1, 2).flatten(1, 2)
    return hidden[:, : hidden.shape[1] - spare]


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
        for units, readout in self.groups:
            hidden = through(units, hidden[None])[0]
            logits.addmm_(hidden.narrow(0, (len(hidden) - length) // 2, length), readout)
        return logits.T.softmax(0).T
