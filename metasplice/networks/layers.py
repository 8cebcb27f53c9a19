"""Trainable layers over [batch, positions, channels], with torch's own weights and results, and quicker on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from metasplice.networks.convolution import as_image, as_rows, has_onednn, times_transposed
from metasplice.networks.devices import has_bfloat16


class Linear(nn.Linear):
    """For wide layers whose values must be in float32. Their gradients may be in bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        if not _suits_onednn(input) or input.dtype != self.weight.dtype:
            return super().forward(input)
        return _Linear.apply(input.flatten(0, -2), self.weight, self.bias).unflatten(0, input.shape[:-1])


class ReluConv(nn.Conv1d):
    """An unpadded Conv1d and a ReLU."""

    def forward(self, input: Tensor, residual: bool = False) -> Tensor:
        return relu_conv(input, self.weight, self.get_parameter("bias"), self.dilation[0], residual)


def relu_conv(rows: Tensor, weight: Tensor, bias: Tensor, dilation: int, residual: bool = False) -> Tensor:
    """In the precision of `rows`, which are added to the result if `residual`."""
    kernel, bias = weight[:, :, None].to(rows.dtype, memory_format=torch.channels_last), bias.to(rows.dtype)
    if _suits_onednn(rows):
        return _ReluConv.apply(rows, kernel, bias, [1, dilation], residual)
    change = as_rows(conv2d(as_image(rows), kernel, bias, dilation=(1, dilation))).relu()
    return change + centre(rows, change.shape[1]) if residual else change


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
        of_bias = slopes.sum(0) if ctx.needs_input_grad[2] else None
        if has_bfloat16(rows.device):  # its rounding is far below the noise of a batch
            slopes = slopes.bfloat16()
            of_weight = slopes.T @ rows.bfloat16()
        else:
            of_weight = times_transposed(rows.T, slopes.T).T
        of_rows = times_transposed(slopes, weight.T.to(slopes.dtype)) if ctx.needs_input_grad[0] else None
        return of_rows, of_weight, of_bias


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
        wanted = [ctx.needs_input_grad[0], True, True]
        of_image, of_kernel, of_bias = torch.ops.aten.convolution_backward(
            active, image, kernel, [len(kernel)], [1, 1], [0, 0], ctx.dilation, False, [0, 0], 1, wanted
        )
        if of_image is None:
            return None, of_kernel, of_bias, None, None
        of_rows = as_rows(of_image)
        if ctx.residual:
            centre(of_rows, slopes.shape[1]).add_(slopes)
        return of_rows, of_kernel, of_bias, None, None
