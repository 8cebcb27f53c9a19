"""A copy of MetaSpliceModel for scoring one long tile at a time on a CPU. It cannot learn."""

from collections.abc import Callable, Iterable
from copy import deepcopy

import torch
from torch import Tensor, nn

from metasplice.networks.convolution import PackedConvolution, has_onednn
from metasplice.networks.devices import has_bfloat16
from metasplice.networks.layers import centre
from metasplice.networks.meta import DilatedStream, MetaSpliceModel

#: The streams run in bfloat16, as they were trained, if that moves no log-odds of a probe by this much.
_HARMLESS = 1e-4
_PROBE_LENGTH = 256


@torch.no_grad()
def fused(model: MetaSpliceModel) -> MetaSpliceModel:
    """The model with each activation joined to the product before it, or the model itself where there is no oneDNN."""
    device = model.alpha.device
    if not has_onednn(device):
        return model
    if has_bfloat16(device) and _error(half := _fused(model, torch.bfloat16), model) < _HARMLESS:
        return half
    return _fused(model, torch.float32)


def _error(candidate: MetaSpliceModel, model: MetaSpliceModel) -> float:
    """On inputs that are always the same, so that the choice cannot depend on which loci are scored together."""
    shape, seeded = (1, _PROBE_LENGTH + 2 * model.base_reach), torch.Generator().manual_seed(0)
    bases = torch.randint(4, shape, generator=seeded)
    base_log_odds = 25 * torch.rand(*shape, 2, generator=seeded) - 20
    channels = 2 * torch.rand(*shape, model.config.mm_channels, generator=seeded) * model.channel_scales
    tissues = model.tissue_encoder() if model.tissue_encoder else None
    found, exact = (each.logits(bases, base_log_odds, channels, tissues=tissues) for each in (candidate, model))
    return (found - exact).abs().max().item()


def _fused(model: MetaSpliceModel, dtype: torch.dtype) -> MetaSpliceModel:
    model = deepcopy(model).requires_grad_(False)
    for name in ("sequence_stream", "signal_stream"):
        setattr(model, name, _Layer(_stream(getattr(model, name), dtype)))
    model.base_stream.to(dtype).insert(0, _Layer(lambda hidden: hidden.to(dtype)))
    model.fusion = nn.Sequential(*map(_Layer, _with_relu(model.fusion, dtype)))
    for head in filter(None, (model.head, model.tissue_head)):
        head.to(dtype)
    return model


class _Layer(nn.Module):
    def __init__(self, forward: Callable[..., Tensor]) -> None:
        super().__init__()
        self.forward = forward


def _with_relu(layers: Iterable[nn.Module], dtype: torch.dtype) -> list[PackedConvolution]:
    return [
        PackedConvolution(each.weight, each.get_parameter("bias"), 0.0, dtype, each.dilation[0])
        for each in layers
        if isinstance(each, nn.Conv1d)
    ]


def _stream(stream: DilatedStream, dtype: torch.dtype) -> Callable[[Tensor, int], Tensor]:
    weight, bias, dilation = stream.opening()
    opening, others = PackedConvolution(weight, bias, 0.0, dtype, dilation), _with_relu(stream.convolutions, dtype)[1:]
    embedding = stream.embedding.to(dtype)

    def forward(inputs: Tensor, length: int) -> Tensor:
        inputs = centre(inputs, length + stream.context).to(dtype).contiguous()
        change = opening(inputs)
        hidden = change.add_(centre(embedding(inputs), change.shape[1]))
        for convolution in others:
            change = convolution(hidden)
            hidden = change.add_(centre(hidden, change.shape[1]))
        return hidden

    return forward
