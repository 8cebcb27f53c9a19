from functools import partial

import pytest
import torch
from torch import nn

from metasplice.networks.layers import Linear, ReluConv, centre
from metasplice.networks.meta import DilatedStream


def assert_same_values_and_gradients(ours, plain, inputs, layer, gradient_error=1e-4):
    results = []
    for function in (ours, plain):
        values = function(inputs)
        slopes = torch.randn(values.shape, generator=torch.Generator().manual_seed(1)).to(values.dtype)
        results.append([values.float(), *torch.autograd.grad(values, [inputs, *layer.parameters()], slopes)])
    torch.testing.assert_close(results[0][0], results[1][0])
    for found, expected in zip(*results, strict=True):
        assert found.shape == expected.shape
        assert (found - expected).norm() <= gradient_error * expected.norm()


@pytest.mark.parametrize("shape", [(1, 7), (3, 50, 2, 7), (0, 7)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("bfloat16", [False, *[True] * torch.ops.mkldnn._is_mkldnn_bf16_supported()])
def test_linear_equals_torchs(monkeypatch, shape, dtype, bfloat16):
    monkeypatch.setattr("metasplice.networks.layers.has_bfloat16", lambda _: bfloat16)
    torch.manual_seed(0)
    layer, inputs = Linear(7, 20, dtype=dtype), torch.randn(shape, dtype=dtype, requires_grad=True)
    plain = partial(nn.Linear.forward, layer)
    assert_same_values_and_gradients(layer, plain, inputs, layer, 1e-2 if bfloat16 else 1e-4)


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize(("batch", "kernel", "dilation"), [(1, 3, 1), (5, 11, 1), (2, 11, 4)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_convolution_equals_conv1d_and_a_relu(residual, batch, kernel, dilation, dtype):
    torch.manual_seed(0)
    layer = ReluConv(8, 8, kernel, dilation=dilation, dtype=dtype)

    def plain(rows):
        change = nn.Conv1d.forward(layer, rows.mT).relu().mT
        return change + residual * centre(rows, change.shape[1])

    inputs = torch.randn(batch, 60, 8, dtype=dtype, requires_grad=True)
    assert_same_values_and_gradients(lambda rows: layer(rows, residual), plain, inputs, layer)


def test_a_stream_equals_its_layers_one_after_another():
    torch.manual_seed(0)
    stream = DilatedStream(5, 8, (2, 1))

    def plain(rows):
        hidden = stream.embedding(rows)
        for convolution in stream.convolutions:
            hidden = convolution(hidden, residual=True)
        return hidden

    inputs = torch.randn(2, 20 + stream.context, 5, requires_grad=True)
    assert_same_values_and_gradients(lambda rows: stream(rows, 20), plain, inputs, stream)
