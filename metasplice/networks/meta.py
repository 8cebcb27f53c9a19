"""MetaSpliceModel: a learned correction Δ to the frozen base model's log-odds.

Tensors are [batch, positions, channels] and run in the direction of transcription. Nothing is padded inside the
network, so a position's score depends on its surroundings alone and never on the window or tile that holds it.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad, relu

_KERNEL = 11
_SEQUENCE_DILATIONS = (1, 1, 1, 1, 2, 2, 2, 2)
_SIGNAL_DILATIONS = (1, 1, 2, 2, 4, 4)
#: Distances that bound the rings in which the per-position path sees the highest base scores.
_RINGS = (1, 4, 32, 128, 512)
_KNOTS = 8
#: Base log-odds below this all mean "no site".
_FLOOR = -14.0
#: Lets Δ reach several units of log-odds while the weights are still small.
_GAIN = 4.0
_N = 4


@dataclass(frozen=True)
class MetaSpliceConfig:
    """`mm_channels` counts channel columns. Of those, the first `2 * paired_channels` alternate donor, acceptor."""

    mm_channels: int = 9
    paired_channels: int = 0
    width: int = 32

    def __post_init__(self) -> None:
        if not 0 <= 2 * self.paired_channels <= self.mm_channels or self.width < 1:
            raise ValueError(f"{self} needs a width of 1 or more, and two of mm_channels for each of paired_channels")


class MetaSpliceModel(nn.Module):
    """`softmax(log(base) + α·Δ)`. Δ starts at zero, so an untrained model equals the base model.

    Δ is the sum of a short per-position path and of a head over three streams: sequence, base scores and channels.
    """

    #: Bases needed on each side of a scored position: of base scores, and of sequence and channels.
    base_reach = _RINGS[-1] - 1
    reach = (_KERNEL - 1) * max(sum(_SEQUENCE_DILATIONS), sum(_SIGNAL_DILATIONS)) // 2 + 2

    channel_scales: Tensor
    calibration: Tensor
    one_hot: Tensor

    def __init__(self, config: MetaSpliceConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or MetaSpliceConfig()
        width = config.width
        self.sequence_stream = _DilatedStream(4, width, _SEQUENCE_DILATIONS)
        self.base_stream = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width))
        self.signal_stream = _DilatedStream(2 + config.mm_channels, width, _SIGNAL_DILATIONS)
        self.fusion = nn.Sequential(
            _Conv(3 * width, 7 * width, 3), nn.ReLU(), _Conv(7 * width, 6 * width, 3), nn.ReLU()
        )
        self.head = _silent(6 * width, 2)
        self.position_path = _PositionPath(config)
        self.blend_logit = nn.Parameter(torch.zeros(()))
        self.register_buffer("channel_scales", torch.ones(config.mm_channels))
        self.register_buffer("calibration", torch.tensor([[1.0, 1.0], [0.0, 0.0]]))  # slopes, then intercepts
        self.register_buffer("one_hot", torch.eye(_N + 1, 4) - 0.25, persistent=False)

    @property
    def alpha(self) -> Tensor:
        return self.blend_logit.sigmoid()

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

    def logits(self, bases: Tensor, base_log_odds: Tensor, channels: Tensor) -> Tensor:
        """[B, L, 2]: log(donor / neither) and log(acceptor / neither).

        `base_log_odds` is the same for the base model, over L + 2 * base_reach positions. `bases` and `channels` cover
        at least L + 2 * reach, with the same centre.
        """
        length = base_log_odds.shape[1] - 2 * self.base_reach
        base = (base_log_odds.clamp_min(_FLOOR) - _FLOOR) / 5
        seen = length + 2 * self.reach
        signal = torch.cat([centre(base, seen), centre(channels, seen) / self.channel_scales], dim=2)
        fused = length + 4  # the two fusion convolutions each use one neighbour on either side
        streams = [
            self.sequence_stream(self.one_hot[centre(bases, seen).long()], fused),
            self.base_stream(centre(base, fused)),
            self.signal_stream(signal, fused),
        ]
        delta = self.head(self.fusion(torch.cat(streams, dim=2))).float()
        with torch.autocast(base.device.type, enabled=False):  # its few weights carry most of the ranking
            delta = delta + _GAIN * self.position_path(centre(signal, length), base)
        slopes, intercepts = self.calibration
        return (centre(base_log_odds, length) + self.alpha * delta) * slopes + intercepts


class _PositionPath(nn.Module):
    """One small network, run for each position as a donor and as an acceptor, so both types teach the same weights.

    It sees that type's own columns, the shared ones, and the highest base scores in rings on either side. For an
    acceptor the rings are mirrored, so that the exon always lies on the same side.
    """

    knots: Tensor

    def __init__(self, config: MetaSpliceConfig) -> None:
        super().__init__()
        self.paired_columns = 2 * (1 + config.paired_channels)
        self.bent = min(2, 1 + config.paired_channels)
        own = 1 + config.mm_channels - config.paired_channels
        inputs, hidden = own + 1 + self.bent * _KNOTS + 4 * (len(_RINGS) - 1), 3 * config.width
        self.layers = nn.Sequential(
            nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), _silent(hidden, 1)
        )
        self.register_buffer("knots", torch.linspace(0, 3, _KNOTS + 1)[1:], persistent=False)

    def forward(self, signal: Tensor, base: Tensor) -> Tensor:
        """[B, L, 2 + C] and [B, L + 2 * base_reach, 2] to [B, L, 2]."""
        typed = signal[..., : self.paired_columns].unflatten(2, (-1, 2)).transpose(2, 3)
        shared = signal[:, :, None, self.paired_columns :].expand(-1, -1, 2, -1)
        is_acceptor = torch.arange(2.0, device=signal.device)[:, None].expand_as(typed[..., :1])
        # Hinges let the network bend sharply along the base score and the first paired channel, the read count.
        hinges = relu(typed[..., : self.bent, None] - self.knots).flatten(3)
        rings = _ring_maxima(base, signal.shape[1])
        rings = torch.stack([rings, rings.flip(3, 4)], dim=2).flatten(3)
        return self.layers(torch.cat([typed, shared, is_acceptor, hinges, rings], dim=3))[..., 0]


def _ring_maxima(values: Tensor, length: int) -> Tensor:
    """[B, length, rings, 2 sides, C]: the maxima upstream and downstream of the central positions of [B, *, C]."""
    middle = (values.shape[1] - length) // 2
    span, maxima = 1, []  # values[i] is the maximum over [i, i + span)
    for near, far in pairwise(_RINGS):
        while span < far - near:
            step = min(span, far - near - span)
            values, span = torch.maximum(values[:, :-step], values[:, step:]), span + step
        maxima += [values.narrow(1, middle - far + 1, length), values.narrow(1, middle + near, length)]
    return torch.stack(maxima, dim=2).unflatten(2, (-1, 2))


class _DilatedStream(nn.Module):
    def __init__(self, inputs: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.context = (_KERNEL - 1) * sum(dilations)
        self.embedding = nn.Linear(inputs, width)
        self.convolutions = nn.ModuleList(_Conv(width, width, _KERNEL, dilation=dilation) for dilation in dilations)

    def forward(self, inputs: Tensor, length: int) -> Tensor:
        hidden = self.embedding(centre(inputs, length + self.context))
        for convolution in self.convolutions:
            change = relu(convolution(hidden))
            hidden = change + centre(hidden, change.shape[1])
        return hidden


class _Conv(nn.Conv1d):
    """Conv1d over [B, L, C]. Only the 2D kernels keep channels last, which is what makes them fast."""

    def forward(self, input: Tensor) -> Tensor:
        image = input[:, None].permute(0, 3, 1, 2)
        return conv2d(image, self.weight[:, :, None], self.bias, dilation=(1, *self.dilation))[:, :, 0].transpose(1, 2)


def _silent(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def centre(values: Tensor, length: int) -> Tensor:
    """The central `length` positions of [B, positions, ...]."""
    return values.narrow(1, (values.shape[1] - length) // 2, length)
