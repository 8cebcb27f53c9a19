"""The base model's unpadded convolutions over rows [positions, channels], direct or through a transform."""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

#: 32 output channels leave a GPU's 16-bit matrix units mostly idle, so they compute two outputs as one of 64 channels.
#: With four, the longest kernels fall off cuDNN's fast path.
_OUTPUTS_AT_ONCE = {torch.float16: 2}


class Convolution:
    """From a Conv1d's `weight` [out, in, kernel] and `bias`. It takes `reach` more rows than it gives."""

    def __init__(self, weight: Tensor, bias: Tensor, dilation: int, dtype: torch.dtype) -> None:
        self.reach = (weight.shape[2] - 1) * dilation
        self._dilation, self._group = dilation, _OUTPUTS_AT_ONCE.get(dtype, 1)
        shifted = torch.cat([pad(weight, (shift, self._group - 1 - shift)) for shift in range(self._group)])
        kernel = shifted[:, :, None] if self._group == 1 else shifted[..., None]
        self._kernel = kernel.to(dtype).contiguous(memory_format=torch.channels_last)
        self._bias = bias.to(dtype)

    def __call__(self, rows: Tensor) -> Tensor:
        if self._group == 1:
            image = rows[None, None].permute(0, 3, 1, 2)
            return conv2d(image, self._kernel, self._bias, dilation=(1, self._dilation))[0, :, 0].T
        length = len(rows) - self.reach
        if spare := -length % (self._group * self._dilation):
            rows = pad(rows, (0, 0, 0, spare))
        # In an image as wide as the dilation, the rows that a kernel joins stand above one another.
        image = rows.unflatten(0, (1, -1, self._dilation)).permute(0, 3, 1, 2)
        grouped = conv2d(image, self._kernel, stride=(self._group, 1))[0].permute(1, 2, 0)
        ordered = grouped.unflatten(2, (self._group, -1)).transpose(1, 2)
        result = torch.add(ordered, self._bias, out=ordered.new_empty(ordered.shape))
        return result.flatten(0, 2)[:length]


class SpectralConvolution:
    """The same with a dilation of 1 and an odd kernel, by overlap-save: for 41 taps, in 30% of the operations.

    Blocks of kernel - 1 rows, which overlap by half, go through a Fourier transform written as a matrix. The kernel is
    cut in two, so each frequency is then a convolution of length 2 along the blocks. The frequencies lie half a step
    off the usual ones, which makes every one of them a (real, imaginary) pair.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.reach = block = weight.shape[2] - 1
        self._hop = hop = block // 2
        steps = torch.arange(block, dtype=torch.float64)
        angles = (2 * steps[:hop, None] + 1) * steps * math.pi / block
        waves = torch.stack([angles.cos(), -angles.sin()], dim=1)  # [frequency, part, step]
        halves = torch.stack([pad(weight[..., :hop], (0, 1)), weight[..., hop:]], dim=2).double()
        real, imaginary = torch.einsum("oihs,fps->pfoih", halves, waves[..., : hop + 1])
        kernel = torch.cat([torch.cat([real, imaginary], dim=2), torch.cat([-imaginary, real], dim=2)], dim=1)
        self._kernel = kernel.flatten(0, 1)[:, :, None].to(weight).contiguous(memory_format=torch.channels_last)
        transform = waves.flatten(0, 1)
        self._bias = torch.outer(transform[:, :hop].sum(1), bias.double()).flatten().to(weight)
        self._transform = transform.to(weight)
        self._inverse = (transform[:, :hop].T / hop).to(weight).contiguous()

    def __call__(self, rows: Tensor) -> Tensor:
        length = len(rows) - self.reach
        if spare := -length % self._hop:
            rows = pad(rows, (0, 0, 0, spare))
        blocks = rows.unfold(0, self.reach, self._hop).transpose(1, 2)
        spectra = torch.bmm(self._transform.expand(len(blocks), -1, -1), blocks)
        image = spectra.view(1, 1, len(blocks), -1).permute(0, 3, 1, 2)
        mixed = conv2d(image, self._kernel, self._bias, groups=self._hop)[0, :, 0].T.unflatten(1, (self.reach, -1))
        return torch.bmm(self._inverse.expand(len(mixed), -1, -1), mixed).flatten(0, 1)[:length]
