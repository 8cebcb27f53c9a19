"""MetaSpliceModel: a learned correction Δ to the frozen base model's log-odds.

Tensors are [batch, positions, channels] and run in the direction of transcription. Nothing is padded inside the
network, so a position's score depends on its surroundings alone and never on the window or tile that holds it.
"""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Literal, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from metasplice.networks.layers import ReluConv, centre, relu_conv
from metasplice.networks.position_path import MOTIF_REACH, RINGS, PositionPath, silent
from metasplice.networks.tissues import TissueEncoder, WordPath

_KERNEL = 11
_SEQUENCE_DILATIONS = (1, 1, 1, 1, 2, 2, 2, 2)
_SIGNAL_DILATIONS = (1, 1, 2, 2, 4, 4)
#: Base log-odds below this all mean "no site".
_FLOOR = -14.0
#: Lets Δ reach several units of log-odds while the weights are still small.
_GAIN = 4.0
_N = 4


@dataclass(frozen=True)
class MetaSpliceConfig:
    """`mm_channels` counts channel columns. Of those, the first `2 * paired_channels` alternate donor, acceptor.

    The last `4 * sided_channels` run upstream donor, upstream acceptor, downstream donor, downstream acceptor.
    `words` adds learned filters for short words. With them, a model can tell `tissues` apart: by name, or by the
    expression of so many `factors`.
    """

    mm_channels: int = 9
    paired_channels: int = 0
    width: int = 32
    sided_channels: int = 0
    blend: Literal["logit", "probability"] = "logit"
    words: bool = False
    tissues: int = 0
    factors: int = 0
    tissue_dimensions: int = 16

    def __post_init__(self) -> None:
        paired, sided = self.paired_channels, self.sided_channels
        if min(paired, sided) < 0 or 2 * paired + 4 * sided > self.mm_channels or self.width < 1:
            raise ValueError(f"{self} needs a width of 1 or more, and mm_channels for its paired and sided channels")
        if self.blend not in ("logit", "probability"):
            raise ValueError(f"the blend is {self.blend!r}; it must be 'logit' or 'probability'")
        if (self.factors and not self.tissues) or (self.tissues and not (self.words and self.tissue_dimensions > 0)):
            raise ValueError(f"{self} needs tissues for its factors, and words and dimensions for its tissues")


class MetaSpliceModel(nn.Module):
    """`softmax(log(base) + α·Δ)`. Δ starts at zero, so an untrained model equals the base model.

    Δ is the sum of a short per-position path and of a head over three streams: sequence, base scores and channels.
    The `probability` blend is `α·softmax(log(base) + Δ) + (1 - α)·base`.
    In a conditioned model, the head and the words also give a position a vector, whose product with a tissue's joins Δ.
    """

    #: Bases needed on each side of a scored position: of base scores, and of sequence and channels.
    base_reach = RINGS[-1] - 1
    reach = (_KERNEL - 1) * max(sum(_SEQUENCE_DILATIONS), sum(_SIGNAL_DILATIONS)) // 2 + 2

    channel_scales: Tensor
    calibration: Tensor
    one_hot: Tensor

    def __init__(self, config: MetaSpliceConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or MetaSpliceConfig()
        width = config.width
        self._streamed_columns = 2 + config.mm_channels - 4 * config.sided_channels
        self.sequence_stream = DilatedStream(4, width, _SEQUENCE_DILATIONS)
        self.base_stream = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width))
        self.signal_stream = DilatedStream(self._streamed_columns, width, _SIGNAL_DILATIONS)
        fusion = ReluConv(3 * width, 7 * width, 3), ReluConv(7 * width, 6 * width, 3)
        self.fusion = nn.Sequential(OrderedDict(zip(("0", "2"), fusion, strict=True)))  # as stored models name them
        self.head = silent(6 * width, 2)
        self.position_path = PositionPath(config.mm_channels, config.paired_channels, config.sided_channels, 3 * width)
        dimensions = config.tissue_dimensions if config.tissues else 0
        self.word_path = WordPath(1 + dimensions) if config.words else None
        self.tissue_head = silent(6 * width, 2 * dimensions) if dimensions else None
        self.tissue_encoder = TissueEncoder(config.tissues, config.factors, dimensions) if dimensions else None
        self.blend_logit = nn.Parameter(torch.zeros(()))
        self.register_buffer("channel_scales", torch.ones(config.mm_channels))
        self.register_buffer("calibration", torch.tensor([[1.0, 1.0], [0.0, 0.0]]))  # slopes, then intercepts
        self.register_buffer("one_hot", torch.eye(_N + 1, 4) - 0.25, persistent=False)

    @property
    def alpha(self) -> Tensor:
        return self.blend_logit.sigmoid()

    def stream_parameters(self) -> list[nn.Parameter]:
        """Those of the three streams, their fusion and its head."""
        modules = self.sequence_stream, self.base_stream, self.signal_stream, self.fusion, self.head, self.tissue_head
        return [parameter for module in modules if module for parameter in module.parameters()]

    def forward(self, bases: Tensor, base_scores: Tensor, channels: Tensor) -> Tensor:
        """Codes [B, L] (A, C, G, T, N), base probabilities [B, L, 3] and channels [B, L, C] to probabilities [B, L, 3].

        The order is donor, acceptor, neither. Beyond the ends, the model sees N and no signal.
        """
        logs = base_scores.clamp_min(1e-30).log()
        logits = self.logits(
            pad(bases, (self.reach, self.reach), value=_N),
            pad(logs[..., :2] - logs[..., 2:], (0, 0, self.base_reach, self.base_reach), value=_FLOOR),
            pad(channels, (0, 0, self.reach, self.reach)),
        )
        return pad(logits, (0, 1)).softmax(-1)

    def logits(
        self,
        bases: Tensor,
        base_log_odds: Tensor,
        channels: Tensor,
        *,
        streams: bool = True,
        tissues: Tensor | None = None,
    ) -> Tensor:
        """[B, L, 2]: log(donor / neither) and log(acceptor / neither).

        `base_log_odds` is the same for the base model, over L + 2 * base_reach positions. `bases` and `channels` cover
        at least L + 2 * reach, with the same centre. Untrained `streams` add nothing, and can be spared.
        With the vectors of `tissues`, [T, d] or [B, T, d], the result is [B, L, T, 2]; without, the average tissue's.
        """
        original = centre(base_log_odds, base_log_odds.shape[1] - 2 * self.base_reach)
        with torch.autocast(original.device.type, enabled=False):  # its few weights carry most of the ranking
            delta = _GAIN * self.position_path(self.path_inputs(bases, base_log_odds, channels))
        fused = self._fused(bases, base_log_odds, channels) if streams else None
        if fused is not None:
            delta = delta + self.head(fused).float()
        if self.word_path is not None:
            words = self.word_path(self.one_hot[centre(bases, original.shape[1] + 2 * WordPath.reach).long()]).float()
            delta, vectors = delta + _GAIN * words[..., 0], _GAIN * words[..., 1:]
        if tissues is not None:
            if self.tissue_head is None:
                raise ValueError("this model scores every tissue alike, so it takes no tissues")
            if fused is not None:
                vectors = vectors + self.tissue_head(fused).unflatten(2, (2, -1)).float()
            with torch.autocast(original.device.type, enabled=False):
                changes = (vectors.flatten(1, 2) @ tissues.mT).unflatten(1, (-1, 2)).mT
            original, delta = original[:, :, None], delta[:, :, None] + changes
        slopes, intercepts = self.calibration
        return self._blended(original, delta) * slopes + intercepts

    def path_inputs(self, bases: Tensor, base_log_odds: Tensor, channels: Tensor) -> Tensor:
        """What the per-position path reads of the arguments of `logits`."""
        length, base = base_log_odds.shape[1] - 2 * self.base_reach, _scaled(base_log_odds)
        signal = torch.cat([centre(base, length), centre(channels, length) / self.channel_scales], dim=2)
        return self.position_path.inputs(centre(bases, length + 2 * MOTIF_REACH), signal, base)

    def _fused(self, bases: Tensor, base_log_odds: Tensor, channels: Tensor) -> Tensor:
        length = base_log_odds.shape[1] - 2 * self.base_reach
        seen, fused = length + 2 * self.reach, length + 4  # each fusion convolution uses one neighbour on either side
        base, columns = _scaled(centre(base_log_odds, seen)), slice(self._streamed_columns - 2)
        signal = torch.cat([base, centre(channels, seen)[..., columns] / self.channel_scales[columns]], dim=2)
        streams = [
            self.sequence_stream(self.one_hot[centre(bases, seen).long()], fused),
            self.base_stream(centre(base, fused)),
            self.signal_stream(signal, fused),
        ]
        return self.fusion(torch.cat(streams, dim=2))

    def _blended(self, original: Tensor, delta: Tensor) -> Tensor:
        if self.config.blend == "logit":
            return original + self.alpha * delta
        refined, base = (pad(logits, (0, 1)).log_softmax(-1) for logits in (original + delta, original))
        mixed = torch.logaddexp(refined + logsigmoid(self.blend_logit), base + logsigmoid(-self.blend_logit))
        return mixed[..., :2] - mixed[..., 2:]


def _scaled(base_log_odds: Tensor) -> Tensor:
    return (base_log_odds.clamp_min(_FLOOR) - _FLOOR) / 5


class DilatedStream(nn.Module):
    def __init__(self, inputs: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.context = (_KERNEL - 1) * sum(dilations)
        self.embedding = nn.Linear(inputs, width)
        self.convolutions = nn.ModuleList(ReluConv(width, width, _KERNEL, dilation=each) for each in dilations)

    def forward(self, inputs: Tensor, length: int) -> Tensor:
        inputs = centre(inputs, length + self.context)
        hidden = self.embedding(inputs)
        change = relu_conv(inputs.to(hidden.dtype), *self.opening())
        hidden = change + centre(hidden, change.shape[1])
        for convolution in self.convolutions[1:]:
            hidden = convolution(hidden, residual=True)
        return hidden

    def opening(self) -> tuple[Tensor, Tensor, int]:
        """Weight, bias and dilation of the embedding and the first convolution in one, over the narrower inputs."""
        first = cast(ReluConv, self.convolutions[0])
        with torch.autocast(first.weight.device.type, enabled=False):
            weight = (first.weight.mT @ self.embedding.weight).mT
            return weight, first.weight.sum(2) @ self.embedding.bias + first.get_parameter("bias"), first.dilation[0]
