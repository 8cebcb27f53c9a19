"""Trainable layers over [batch, positions, channels], with torch's own weights and results, and quicker on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from metasplice.networks.convolution import as_image, as_rows, has_onednn, times_transposed


class Linear(nn.Linear):
    """For wide layers in float32."""

    def forward(self, input: Tensor) -> Tensor:
        if not _suits_onednn(input) or input.dtype != self.weight.dtype:
            return super().forward(input)
        return _Linear.apply(input.flatten(0, -2), self.weight, self.bias).unflatten(0, input.shape[:-1])


class ReluConv(nn.Conv1d):
    """An unpadded Conv1d and a ReLU, in the input's precision. If `residual`, the input is added to the result."""

    def forward(self, input: Tensor, residual: bool = False) -> Tensor:
        kernel = self.weight[:, :, None].to(input.dtype, memory_format=torch.channels_last)
        bias, dilation = self.get_parameter("bias").to(input.dtype), [1, *self.dilation]
        if _suits_onednn(input):
            return _ReluConv.apply(input, kernel, bias, dilation, residual)
        change = as_rows(conv2d(as_image(input), kernel, bias, dilation=dilation)).relu()
        return change + centre(input, change.shape[1]) if residual else change


def centre(values: Tensor, length: int) -> Tensor:
    """The central `length` positions of [B, positions, ...]."""
    return values.narrow(1, (values.shape[1] - length) // 2, length)


def _suits_onednn(values: Tensor) -> bool:
    return has_onednn(values.device) and values.dtype != torch.float64 and values.numel() > 0


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return times_transposed(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        of_rows = times_transposed(slopes, weight.T) if ctx.needs_input_grad[0] else None
        return of_rows, times_transposed(rows.T, slopes.T).T, slopes.sum(0) if ctx.needs_input_grad[2] else None


class _ReluConv(torch.autograd.Function):
    """Spares the passes that autograd makes for the ReLU, and to pad the residual's gradient."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, kernel: Tensor, bias: Tensor, dilation: list[int], residual: bool) -> Tensor:
        convolve, image = torch.ops.mkldnn._convolution_pointwise.default, as_image(rows.contiguous())
        change = as_rows(convolve(image, kernel, bias, [0, 0], [1, 1], dilation, 1, "relu", [], ""))
        ctx.save_for_backward(image, kernel, change)
        ctx.dilation, ctx.residual = dilation, residual
        return change + centre(rows, change.shape[1]) if residual else change

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        image, kernel, change = ctx.saved_tensors
        active = as_image(torch.ops.aten.threshold_backward(slopes, change, 0))
        of_image, of_kernel, of_bias = torch.ops.aten.convolution_backward(
            active, image, kernel, [len(kernel)], [1, 1], [0, 0], ctx.dilation, False, [0, 0], 1, [True] * 3
        )
        of_rows = as_rows(of_image)
        if ctx.residual:
            centre(of_rows, slopes.shape[1]).add_(slopes)
        return of_rows, of_kernel, of_bias, None, None
