import pytest
import torch
from torch import nn

from metasplice.networks.layers import Linear, ReluConv, centre


def assert_same_values_and_gradients(ours, plain, inputs, layer):
    results = []
    for function in (ours, plain):
        values = function(inputs)
        slopes = torch.randn(values.shape, generator=torch.Generator().manual_seed(1)).to(values.dtype)
        results.append([values.float(), *torch.autograd.grad(values, [inputs, *layer.parameters()], slopes)])
    for found, expected in zip(*results, strict=True):
        assert found.shape == expected.shape
        assert (found - expected).norm() <= 1e-4 * expected.norm()


@pytest.mark.parametrize("shape", [(1, 7), (3, 50, 2, 7), (0, 7)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_linear_equals_torchs(shape, dtype):
    torch.manual_seed(0)
    layer, inputs = Linear(7, 20, dtype=dtype), torch.randn(shape, dtype=dtype, requires_grad=True)
    assert_same_values_and_gradients(layer, lambda rows: nn.Linear.forward(layer, rows), inputs, layer)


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
