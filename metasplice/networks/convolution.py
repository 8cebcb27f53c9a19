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
            result = as_rows(conv2d(as_image(rows), self._kernel, self._bias, dilation=(1, self._dilation)))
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
        image, onednn = as_image(rows), torch.ops.mkldnn
        if (packed := self._by_length.get(image.shape[3])) is None:
            # The layout depends on the length, and changing one for another costs more than the convolution.
            packed = onednn._reorder_convolution_weight(self._kernel, *self._shape, image.shape)
            layout = onednn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            packed = self._by_length[image.shape[3]] = self._by_layout.setdefault(layout, packed)
        result = onednn._convolution_pointwise.default(image, packed, self._bias, *self._shape, *self._activation)
        return as_rows(result)


class SpectralConvolution:
    """The same by overlap-save, for an odd kernel: with 21 and 41 taps, in 31% and 22% of the operations.

    Two neighbouring blocks of kernel - 1 rows go through a Fourier transform, written as a matrix. Each block is
    transformed once, as if zeros followed it: standing second in a pair only flips the sign of its odd frequencies.
    A frequency's real and imaginary channels are then mixed as one group, and the two real frequencies share a group.
    """

    def __init__(self, weight: Tensor, bias: Tensor, slope: float | None, dtype: torch.dtype) -> None:
        self.reach = self.hop = hop = weight.shape[2] - 1
        steps = torch.arange(hop + 1, dtype=torch.float64)
        angles = steps[:hop, None] * steps * math.pi / hop
        waves = torch.stack([angles.cos(), -angles.sin()], dim=1)  # [frequency, part, step]
        waves[0, 1] = (steps * math.pi).cos()
        real, imaginary = torch.einsum("ois,fps->pfoi", weight.double(), waves)
        kernel = torch.cat([torch.cat([real, imaginary], dim=2), torch.cat([-imaginary, real], dim=2)], dim=1)
        kernel[0] = torch.block_diag(real[0], imaginary[0]) / 2
        offsets = pad(bias * hop, (0, (2 * hop - 1) * len(bias)))
        self._mix = PackedConvolution(kernel.flatten(0, 1)[..., None], offsets, None, dtype, groups=hop)
        waves = waves.flatten(0, 1)
        pairs = torch.tensor([[[1.0, (-1) ** frequency]] for frequency in range(hop)])
        pairs = pairs.repeat_interleave(2 * len(bias), dim=0)
        # As a convolution of each channel by itself: torch's own sums are slow in 16 bits and over short rows.
        self._join = PackedConvolution(pairs, torch.zeros(len(pairs)), None, dtype, groups=len(pairs))
        self._forward = waves[:, :hop].to(dtype).contiguous()
        self._inverse = (waves[:, :hop].T / hop).to(dtype).contiguous()
        self._slope = slope

    def __call__(self, blocks: Tensor) -> Tensor:
        halves = _product(self._forward, blocks).transpose(0, 1)
        mixed = self._mix(self._join(halves.reshape(1, len(halves), -1))).view(-1, *halves.shape[1:])
        return _product(self._inverse, mixed.transpose(0, 1), self._slope)


def as_image(rows: Tensor) -> Tensor:
    """[B, L, C] as [B, C, 1, L]. Only the 2D kernels keep channels last, which is what makes them fast."""
    return rows[:, None].permute(0, 3, 1, 2)


def as_rows(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(1)  # an index would hand its gradient back with channels first


def times_transposed(left: Tensor, right: Tensor, bias: Tensor | None = None, slope: float | None = None) -> Tensor:
    """`left @ right.T`, by oneDNN: `matmul` calls MKL, which runs at half speed on AMD."""
    return torch.ops.mkldnn._linear_pointwise.default(left, right, bias, *_activation(slope))


def _activation(slope: float | None) -> tuple[str, list[float], str]:
    return ("none", [], "") if slope is None else ("leaky_relu", [slope], "")


def _product(matrix: Tensor, values: Tensor, slope: float | None = None) -> Tensor:
    """`matrix` times the first axis of `values`."""
    if matrix.dtype == torch.bfloat16:  # only in this type has oneDNN a batched product, which spares turning blocks
        product = torch.bmm(matrix.expand(values.shape[1], -1, -1), values.transpose(0, 1))
        return (product if slope is None else leaky_relu_(product, slope)).transpose(0, 1)
    return times_transposed(matrix, values.flatten(1).T, slope=slope).view(-1, *values.shape[1:])
