import pytest
import torch

from metasplice.networks.convolution import Convolution, SpectralConvolution
from metasplice.networks.openspliceai import GROUP_SHAPES


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
@pytest.mark.parametrize("at_once", [1, 2])
@pytest.mark.parametrize(("kernel", "dilation"), GROUP_SHAPES)
def test_each_arrangement_equals_conv1d(monkeypatch, device, at_once, kernel, dilation):
    monkeypatch.setattr("metasplice.networks.convolution._OUTPUTS_AT_ONCE", {torch.float64: at_once})
    torch.manual_seed(0)
    plain = torch.nn.Conv1d(8, 8, kernel, dilation=dilation, device=device, dtype=torch.float64).requires_grad_(False)
    convolution = Convolution(plain.weight, plain.bias, dilation, torch.float64)
    for length in (1, 399, 400):
        rows = torch.randn(length + convolution.reach, 8, device=device, dtype=torch.float64)
        torch.testing.assert_close(convolution(rows), plain(rows.T).T)


@pytest.mark.parametrize("kernel", [3, 21, 41])
def test_the_spectral_convolution_equals_conv1d(kernel):
    torch.manual_seed(0)
    plain = torch.nn.Conv1d(8, 8, kernel, dtype=torch.float64).requires_grad_(False)
    for length in (1, 399, 400):
        rows = torch.randn(length + kernel - 1, 8, dtype=torch.float64)
        torch.testing.assert_close(SpectralConvolution(plain.weight, plain.bias)(rows), plain(rows.T).T)
