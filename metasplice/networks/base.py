"""The frozen OpenSpliceAI ensemble, run unpadded over long tiles with channels last."""

import hashlib
import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import leaky_relu_, pad

from metasplice.networks.convolution import Convolution, SpectralConvolution
from metasplice.networks.devices import half_precision
from metasplice.networks.openspliceai import CLASSES, GROUP_SHAPES, LEAKY_SLOPE, UNITS_PER_GROUP, WIDTH, OpenSpliceAI
from metasplice.networks.tiling import even_tiles, scan, standard_tiles

#: A tile goes through the whole network, and pays for its context once. A chunk of it goes through one convolution.
_TILE = {"cpu": 200_000, "cuda": 4_000_000}
_CHUNK = {"cpu": 10_240, "cuda": 400 << 12}
#: In float32 on a CPU, kernels this long are faster through a transform.
_SPECTRAL_KERNEL = 21
_OUR_ORDER = [CLASSES.index(name) for name in ("donor", "acceptor", "neither")]


class _Unit:
    """A residual unit, with its first normalisation as a scale and shift and its second folded into a convolution."""

    def __init__(self, weights: dict[str, Tensor], name: str, dilation: int, dtype: torch.dtype) -> None:
        def affine(norm: str) -> tuple[Tensor, Tensor]:
            scale = weights[f"{name}.{norm}.weight"] * (weights[f"{name}.{norm}.running_var"] + 1e-5).rsqrt()
            return scale, weights[f"{name}.{norm}.bias"] - scale * weights[f"{name}.{norm}.running_mean"]

        self.dtype = dtype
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

    def __call__(self, phases: Tensor) -> Tensor:
        """[phases, L, width] to [phases, L - 2 * reach, width]. They run end to end, and the seams are skipped."""
        count, length, _ = phases.shape
        reach, chunk, hidden = self.first.reach, _CHUNK[phases.device.type], phases.flatten(0, 1).contiguous()
        inner = hidden.new_empty(len(hidden) - reach, WIDTH, dtype=self.dtype)
        for start, end in standard_tiles(len(inner), chunk):
            active = inner.new_empty(end + reach - start, WIDTH)
            leaky_relu_(torch.addcmul(self.shift, hidden[start : end + reach], self.scale, out=active), LEAKY_SLOPE)
            torch.ops.aten.leaky_relu.out(self.first(active), LEAKY_SLOPE, out=inner[start:end])
        result = hidden.new_empty(len(inner) - reach, WIDTH)
        for start, end in standard_tiles(len(result), chunk):
            change = self.second(inner[start : end + reach])
            torch.add(hidden[start + reach : end + reach], change, out=result[start:end])
        return result.as_strided((count, length - 2 * reach, WIDTH), (length * WIDTH, WIDTH, 1))


def _through(group: list[_Unit], hidden: Tensor) -> Tensor:
    """[L, width] through one group of units."""
    spare = -len(hidden) % group[0].phases
    phases = (pad(hidden, (0, 0, 0, spare)) if spare else hidden).unflatten(0, (-1, group[0].phases)).transpose(0, 1)
    for unit in group:
        phases = unit(phases)
    hidden = phases.transpose(0, 1).flatten(0, 1)
    return hidden[: len(hidden) - spare]


class _Member:
    """One network of the ensemble, rearranged for inference.

    The skip connections and the final convolution are linear, so each skip is folded into a readout of 3 logits.
    """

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
        self.groups: list[tuple[list[_Unit], Tensor]] = []
        for first in range(0, len(network.residual_units), UNITS_PER_GROUP + 1):
            dilation = GROUP_SHAPES[len(self.groups)][1]
            names = [f"residual_units.{first + index}" for index in range(UNITS_PER_GROUP + 1)]
            self.groups.append(([_Unit(weights, name, dilation, dtype) for name in names[:-1]], readout(names[-1])))

    def __call__(self, codes: Tensor) -> Tensor:
        """Base codes [L + context] to probabilities [L, 3]."""
        codes, length = codes.int(), len(codes) - self.context
        hidden = self.embedding.index_select(0, codes)
        logits = (self.base_logits + self.bias).index_select(0, codes.narrow(0, self.context // 2, length))
        for units, readout in self.groups:
            hidden = _through(units, hidden)
            logits.addmm_(hidden.narrow(0, (len(hidden) - length) // 2, length), readout)
        return logits.T.softmax(0).T


def read_network(path: Path) -> OpenSpliceAI:
    """One released `.pt` file. Its depth is read from the weights, and no code in it is run."""
    content = io.BytesIO(path.read_bytes())
    try:
        weights = torch.load(content, map_location="cpu", weights_only=True)
        network = OpenSpliceAI(sum(name.endswith(".conv.weight") for name in weights) - 1)
        network.load_state_dict(weights)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ValueError(f"{path} does not hold the weights of an OpenSpliceAI network, or is cut off") from error
    return network.eval()


class BaseModel:
    """An ensemble: the mean of its networks' probabilities, in the order donor, acceptor, neither.

    With `half`, the convolutions alone run in 16 bits, where the hardware has them.
    """

    def __init__(self, networks: Sequence[OpenSpliceAI], device: torch.device, half: bool = False) -> None:
        contexts = sorted({network.context for network in networks})
        if len(contexts) != 1:
            raise ValueError(f"the base model mixes networks with {contexts} bases of context: keep one kind")
        self.context = contexts[0]
        self.device = device
        networks = sorted(networks, key=_digest)
        #: Identifies the weights, whatever their files are called.
        self.fingerprint = hashlib.sha256("".join(map(_digest, networks)).encode()).hexdigest()
        dtype = half_precision(device) if half else torch.float32
        self._members = [_Member(network, device, dtype) for network in networks]

    @classmethod
    def load(cls, path: Path, device: torch.device, half: bool = False) -> "BaseModel":
        """From a folder of `.pt` files, or from one of them."""
        files = sorted(path.glob("[!.]*.pt")) if path.is_dir() else [path]
        if not files:
            raise ValueError(f"{path} holds no .pt files: give the folder with the base model's weights directly in it")
        return cls([read_network(file) for file in files], device, half)

    def score(self, sequences: Iterable[NDArray[np.uint8]], tile: int | None = None) -> Iterator[NDArray[np.float32]]:
        """Probabilities [L, 3] for each sequence of base codes [L + context], in order."""
        tiling = partial(even_tiles, longest=tile or _TILE[self.device.type])
        return scan(self._members, ([codes] for codes in sequences), self.context, tiling, self.device)


def _digest(network: OpenSpliceAI) -> str:
    return hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())).hexdigest()
