"""The meta-model's peer: the same network as plain float32 Conv1d layers, channels first, over windows of 5,001."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from metasplice.networks.meta import DilatedStream, MetaSpliceModel
from metasplice.training.losses import CrossEntropy
from metasplice.training.step import Lesson

WINDOW = 5001


def plain(model: MetaSpliceModel) -> MetaSpliceModel:
    """With the same weights. The per-position path has no convolution, and gets torch's own Linear layers."""
    model = deepcopy(model)
    model.sequence_stream, model.signal_stream = _Stream(model.sequence_stream), _Stream(model.signal_stream)
    model.fusion = _ChannelsFirst(*(layer for each in model.fusion for layer in (_conv1d(each), nn.ReLU())))
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.__class__ = nn.Linear
    return model


class PlainTrainer:
    def __init__(self, model: MetaSpliceModel) -> None:
        self._model = plain(model)
        self._optimizer = torch.optim.AdamW(self._model.parameters())

    def step(self, lesson: Lesson) -> float:
        device = self._model.alpha.device
        logits = self._model.logits(*(tensor.to(device) for tensor in lesson.inputs))
        loss = CrossEntropy()(logits, lesson.targets.to(device))
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        return loss.item()


def _conv1d(layer: nn.Conv1d) -> nn.Conv1d:
    copy = nn.Conv1d(layer.in_channels, layer.out_channels, layer.kernel_size, dilation=layer.dilation)
    copy.weight, copy.bias = layer.weight, layer.bias
    return copy


class _ChannelsFirst(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.mT.contiguous()).mT


class _Stream(nn.Module):
    def __init__(self, stream: DilatedStream) -> None:
        super().__init__()
        self.context, self.embedding = stream.context, stream.embedding
        self.convolutions = nn.ModuleList(map(_conv1d, stream.convolutions))

    def forward(self, inputs: Tensor, length: int) -> Tensor:
        spare = (inputs.shape[1] - length - self.context) // 2
        hidden = self.embedding(inputs[:, spare : inputs.shape[1] - spare]).mT.contiguous()
        for convolution in self.convolutions:
            change = convolution(hidden).relu()
            lost = (hidden.shape[2] - change.shape[2]) // 2
            hidden = hidden[..., lost:-lost] + change
        return hidden.mT
