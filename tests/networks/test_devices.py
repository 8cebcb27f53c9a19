import numpy as np
import pytest
import torch

from metasplice import MetaSpliceConfig
from metasplice.networks.devices import half_precision
from metasplice.training.losses import CrossEntropy, Targets
from metasplice.training.step import Lesson
from tests.networks.test_meta import disturbed, inputs

INTEL = {"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": False}


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        (INTEL, torch.float32),
        (INTEL | {"amx_bf16": True}, torch.bfloat16),
        (INTEL | {"avx512_bf16": False}, torch.float32),
        ({"cpu_name": "AMD EPYC 9654", "avx512_bf16": True, "amx_bf16": False}, torch.bfloat16),
        ({"cpu_name": "AMD EPYC 7763", "avx512_bf16": False, "amx_bf16": False}, torch.float32),
        ({"cpu_name": "Apple M2", "bf16": True}, torch.float32),
    ],
)
def test_a_processor_gets_16_bits_only_where_they_are_faster(monkeypatch, processor, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    assert half_precision(torch.device("cpu")) == expected


def test_gradients_in_mixed_precision_are_near_those_in_float32(bfloat16, monkeypatch):
    model = disturbed(MetaSpliceConfig())
    labels = torch.from_numpy(np.random.default_rng(0).integers(3, size=(1, 64)))
    arrays = inputs(model.config, 64 + 2 * model.base_reach)
    lesson = Lesson([torch.tensor(array[None]) for array in arrays], Targets(labels, torch.ones(labels.shape)))

    def gradients():
        each = torch.autograd.grad(lesson.loss(model, CrossEntropy()), list(model.parameters()))
        return torch.nn.utils.parameters_to_vector([gradient.contiguous() for gradient in each])

    mixed = gradients()
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: INTEL)
    exact = gradients()
    assert 0 < (mixed - exact).norm() < 0.1 * exact.norm()
