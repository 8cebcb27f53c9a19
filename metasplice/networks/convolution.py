"""The base model's unpadded, dilated convolution over rows [positions, channels]."""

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
