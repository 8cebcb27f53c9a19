import pytest
import torch

from metasplice.networks.convolution import Convolution, PackedConvolution, SpectralConvolution, has_onednn
from metasplice.networks.openspliceai import GROUP_SHAPES
from tests.networks.test_base import DEVICES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("at_once", [1, 2])
@pytest.mark.parametrize(("kernel", "dilation"), GROUP_SHAPES)
def test_each_arrangement_equals_conv1d(monkeypatch, device, at_once, kernel, dilation):
    monkeypatch.setattr("metasplice.networks.convolution._OUTPUTS_AT_ONCE", {torch.float64: at_once})
    torch.manual_seed(0)
    plain = torch.nn.Conv1d(8, 8, kernel, dilation=dilation, device=device, dtype=torch.float64).requires_grad_(False)
    convolution = Convolution(plain.weight, plain.bias, None, torch.float64, dilation)
    for length in (1, 399, 400):
        rows = torch.randn(length + convolution.reach, 8, device=device, dtype=torch.float64)
        torch.testing.assert_close(convolution(rows[None])[0], plain(rows.T).T)


@pytest.mark.skipif(not has_onednn(torch.device("cpu")), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("kind", [PackedConvolution, SpectralConvolution])
@pytest.mark.parametrize("slope", [None, 0.0, 0.1])
@pytest.mark.parametrize("kernel", [3, 21, 41])
def test_the_convolutions_for_a_cpu_equal_conv1d(kind, slope, kernel):
    torch.manual_seed(0)
    plain = torch.nn.Conv1d(8, 8, kernel).requires_grad_(False)
    convolution = kind(plain.weight, plain.bias, slope, torch.float32)
    for length in (40, 400):
        rows = torch.randn(length + kernel - 1, 8)
        result = convolution(rows.view(-1, convolution.hop, 8).transpose(0, 1).contiguous())
        expected = torch.nn.functional.leaky_relu(plain(rows.T).T, 1 if slope is None else slope)
        torch.testing.assert_close(result.transpose(0, 1).flatten(0, 1), expected)
