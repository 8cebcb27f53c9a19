"""The base model's unpadded convolutions, direct or through a transform.

Both work on blocks of `hop` rows, as [row within its block, blocks, channels]. They take `reach` more rows than they
give, and end in a leaky ReLU if they have a `slope`.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv2d, leaky_relu_, pad

#: 32 output channels leave a GPU's 16-bit matrix units mostly idle, so they compute two outputs as one of 64 channels.
#: With four, the longest kernels fall off cuDNN's fast path.
_OUTPUTS_AT_ONCE = {torch.float16: 2}


def has_onednn(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkldnn.is_available()


class Convolution:
    """From a Conv1d's `weight` [out, in, kernel] and `bias`, on any device."""

    hop = 1

    def __init__(self, weight: Tensor, bias: Tensor, slope: float | None, dtype: torch.dtype, dilation: int) -> None:
        self.reach = (weight.shape[2] - 1) * dilation
        self._slope, self._dilation, self._group = slope, dilation, _OUTPUTS_AT_ONCE.get(dtype, 1)
        shifted = torch.cat([pad(weight, (shift, self._group - 1 - shift)) for shift in range(self._group)])
        kernel = shifted[:, :, None] if self._group == 1 else shifted[..., None]
        self._kernel = kernel.to(dtype).contiguous(memory_format=torch.channels_last)
        self._bias = bias.to(dtype)

    def __call__(self, rows: Tensor) -> Tensor:
        if self._group == 1:
            result = conv2d(_image(rows), self._kernel, self._bias, dilation=(1, self._dilation))[:, :, 0].mT
        else:
            result = self._grouped(rows[0])[None]
        return result if self._slope is None else leaky_relu_(result, self._slope)

    def _grouped(self, rows: Tensor) -> Tensor:
        length = len(rows) - self.reach
        if spare := -length % (self._group * self._dilation):
            rows = pad(rows, (0, 0, 0, spare))
        # In an image as wide as the dilation, the rows that a kernel joins stand above one another.
        image = rows.unflatten(0, (1, -1, self._dilation)).permute(0, 3, 1, 2)
        grouped = conv2d(image, self._kernel, stride=(self._group, 1))[0].permute(1, 2, 0)
        ordered = grouped.unflatten(2, (self._group, -1)).transpose(1, 2)
        result = torch.add(ordered, self._bias, out=ordered.new_empty(ordered.shape))
        return result.flatten(0, 2)[:length]


class PackedConvolution:
    """The same on a CPU, where `conv2d` would rearrange the weights for oneDNN at every call."""

    hop = 1

    def __init__(
        self, weight: Tensor, bias: Tensor, slope: float | None, dtype: torch.dtype, dilation: int = 1, groups: int = 1
    ) -> None:
        self.reach = (weight.shape[2] - 1) * dilation
        self._kernel = weight[:, :, None].to(dtype).contiguous(memory_format=torch.channels_last)
        self._bias, self._activation = bias.to(dtype), _activation(slope)
        self._shape = [0, 0], [1, 1], [1, dilation], groups
        self._by_length: dict[int, Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}

    def __call__(self, rows: Tensor) -> Tensor:
        image, onednn = _image(rows), torch.ops.mkldnn
        if (packed := self._by_length.get(image.shape[3])) is None:
            # The layout depends on the length, and changing one for another costs more than the convolution.
            packed = onednn._reorder_convolution_weight(self._kernel, *self._shape, image.shape)
            layout = onednn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            packed = self._by_length[image.shape[3]] = self._by_layout.setdefault(layout, packed)
        result = onednn._convolution_pointwise.default(image, packed, self._bias, *self._shape, *self._activation)
        return result[:, :, 0].mT


class SpectralConvolution:
    """The same by overlap-save, for an odd kernel: with 21 and 41 taps, in 31% and 22% of the operations.

    Two neighbouring blocks of kernel - 1 rows go through a Fourier transform, written as a matrix. Each block is
    transformed once, as if zeros followed it: standing second in a pair only flips the sign of its odd frequencies.
    A frequency's real and imaginary channels are then mixed as one group, and the two real frequencies share a group.
    """

    def __init__(self, weight: Tensor, bias: Tensor, slope: float | None, dtype: torch.dtype) -> None:
        self.reach = self.hop = hop = weight.shape[2] - 1
        steps = torch.arange(hop + 1, dtype=torch.float64)
        angles = torch.cat([steps[:hop:2], steps[1:hop:2]])[:, None] * steps * math.pi / hop  # even frequencies first
        waves = torch.stack([angles.cos(), -angles.sin()], dim=1)  # [frequency, part, step]
        waves[0, 1] = (steps * math.pi).cos()
        real, imaginary = torch.einsum("ois,fps->pfoi", weight.double(), waves)
        kernel = torch.cat([torch.cat([real, imaginary], dim=2), torch.cat([-imaginary, real], dim=2)], dim=1)
        kernel[0] = torch.block_diag(real[0], imaginary[0]) / 2
        offsets = pad(bias * hop, (0, (2 * hop - 1) * len(bias)))
        self._mix = PackedConvolution(kernel.flatten(0, 1)[..., None], offsets, None, dtype, groups=hop)
        waves = waves.flatten(0, 1)
        self._forward = waves[:, :hop].to(dtype).contiguous()
        self._inverse = (waves[:, :hop].T / hop).to(dtype).contiguous()
        self._activation = _activation(slope)

    def __call__(self, blocks: Tensor) -> Tensor:
        halves = _product(self._forward, blocks, _activation(None)).transpose(0, 1)
        spectra = halves.new_empty(halves[1:].shape)
        (even, odd), (sums, differences) = halves.chunk(2, dim=1), spectra.chunk(2, dim=1)
        torch.add(even[:-1], even[1:], out=sums)
        torch.sub(odd[:-1], odd[1:], out=differences)
        mixed = self._mix(spectra.view(1, len(spectra), -1)).view(spectra.shape)
        return _product(self._inverse, mixed.transpose(0, 1).contiguous(), self._activation)


def _image(rows: Tensor) -> Tensor:
    return rows[None].permute(0, 3, 1, 2)


def _activation(slope: float | None) -> tuple[str, list[float], str]:
    return ("none", [], "") if slope is None else ("leaky_relu", [slope], "")


def _product(matrix: Tensor, values: Tensor, activation: tuple[str, list[float], str]) -> Tensor:
    """`matrix` times the first axis of `values`, by oneDNN: `matmul` calls MKL, which runs at half speed on AMD."""
    product = torch.ops.mkldnn._linear_pointwise.default(matrix, values.flatten(1).T, None, *activation)
    return product.view(-1, *values.shape[1:])
