"""The short path of MetaSpliceModel: from one position's own inputs, and summaries of its surroundings, to Δ."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, relu

from metasplice.networks.layers import Linear

#: Distances that bound the rings in which the path sees the highest base scores.
RINGS = (1, 4, 32, 128, 512)
#: The first and last base of a donor's motif and of an acceptor's, counted from the site.
_MOTIF_SPANS = ((-2, 6), (-22, 2))
MOTIF_REACH = 22
_KNOTS = 8
_CODES = 5
_A, _G, _T = 0, 2, 3
#: Lets the line settle in the first steps, before the network takes its work on.
_LINE_GAIN = 8.0
#: An input that hardly varies in training is not blown up to the size of the others.
_LEAST_SPREAD = 0.1


class PositionPath(nn.Module):
    """One small network, run for each position as a donor and as an acceptor, so both types teach the same weights.

    It sees that type's own columns, the shared ones, its motif, and what lies on either side: the highest base
    scores in rings, and the sided columns. For an acceptor the sides are mirrored, so that the exon is always on one.
    """

    knots: Tensor
    shifts: Tensor
    gains: Tensor

    def __init__(self, columns: int, paired: int, sided: int, hidden: int) -> None:
        """Of the channels' `columns`, the first are `paired` pairs and the last are `sided` groups of four."""
        super().__init__()
        self.paired_columns, self.sided = 2 * (1 + paired), sided
        self.bent = min(2, 1 + paired)
        inputs = 1 + columns - paired + 1 + self.bent * _KNOTS + 4 * (len(RINGS) - 1) + 3
        self.motif = Motif()
        self.layers = nn.Sequential(
            Linear(inputs, hidden), nn.SiLU(), Linear(hidden, hidden), nn.SiLU(), silent(hidden, 1)
        )
        #: Of the base score and of 1. Weight decay spares this line, and so pulls Δ towards it rather than towards 0.
        self.line = nn.Parameter(torch.zeros(2))
        self.register_buffer("shifts", torch.zeros(inputs))
        self.register_buffer("gains", torch.ones(inputs))
        self.register_buffer("knots", torch.linspace(0, 3, _KNOTS + 1)[1:], persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        """`self.inputs` to [B, L, 2]."""
        standard = (inputs - self.shifts) * self.gains
        return self.layers(standard)[..., 0] + _LINE_GAIN * (self.line[0] * standard[..., 0] + self.line[1])

    def inputs(self, bases: Tensor, signal: Tensor, base: Tensor) -> Tensor:
        """[B, L, 2 site types, inputs], from `Motif`'s codes, signal [B, L, 2 + C] and base [B, L + 2 * 511, 2]."""
        first_sided = signal.shape[2] - 4 * self.sided
        typed = signal[..., : self.paired_columns].unflatten(2, (-1, 2)).transpose(2, 3)
        shared = signal[:, :, None, self.paired_columns : first_sided].expand(-1, -1, 2, -1)
        is_acceptor = torch.arange(2.0, device=signal.device)[:, None].expand_as(typed[..., :1])
        # Hinges let the network bend sharply along the base score and the first paired channel, the read count.
        hinges = relu(typed[..., : self.bent, None] - self.knots).flatten(3)
        sided = signal[..., first_sided:].unflatten(2, (self.sided, 2, 2))
        sides = torch.cat([ring_maxima(base, signal.shape[1]), sided], dim=2)
        sides = torch.stack([sides, sides.flip(3, 4)], dim=2).flatten(3)
        motif, other_type = self.motif(bases)[..., None], typed[..., :1].flip(2)
        return torch.cat(
            [typed, shared, is_acceptor, hinges, sides, motif, other_type, _gt_ag_flags(bases)[..., None]], dim=3
        )

    def standardise(self, inputs: Tensor) -> None:
        """Centre and scale by a sample [N, inputs]. What never varies in it cannot be learned, so is cut off."""
        spread = inputs.std(0, correction=0)
        self.shifts.copy_(inputs.mean(0))
        self.gains.copy_((inputs != inputs[0]).any(0) / spread.clamp_min(_LEAST_SPREAD))


class Motif(nn.Module):
    """How well the bases at a position match known sites: a first-order Markov chain's log-odds against random bases.

    The base model blends this strength with the wider context, and marks down a strong motif in the wrong place.
    """

    log_odds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("log_odds", torch.zeros(2 * MOTIF_REACH, _CODES, _CODES, 2))

    def forward(self, bases: Tensor) -> Tensor:
        """Codes [B, L + 2 * MOTIF_REACH] to [B, L, 2], as a donor and as an acceptor."""
        rows = self._rows(bases)
        return embedding_bag(rows.flatten(0, 1), self.log_odds.flatten(0, 2), mode="sum").unflatten(0, rows.shape[:2])

    def count(self, bases: Tensor, site_types: Tensor) -> None:
        """Fit to known sites: the codes around each [N, 1 + 2 * MOTIF_REACH], and their types [N]."""
        for site_type, (first, last) in enumerate(_MOTIF_SPANS):
            rows = self._rows(bases[site_types == site_type]).flatten()
            counts = rows.bincount(minlength=self.log_odds[..., 0].numel()).view(-1, _CODES, _CODES)
            pairs = slice(MOTIF_REACH + first, MOTIF_REACH + last)
            seen = counts[pairs, :4, :4] + 0.5
            chances = seen / seen.sum(2, keepdim=True)
            chances[0] = 4 * seen[0] / seen[0].sum()  # the first base has none before it
            self.log_odds[pairs, :4, :4, site_type] = (4 * chances).log()

    def _rows(self, bases: Tensor) -> Tensor:
        pairs = (bases[:, :-1].int() * _CODES + bases[:, 1:]).unfold(1, 2 * MOTIF_REACH, 1)
        return pairs + _CODES**2 * torch.arange(2 * MOTIF_REACH, device=bases.device, dtype=torch.int32)


def _gt_ag_flags(bases: Tensor) -> Tensor:
    """[B, L, 2] from the codes that `Motif` takes: whether GT follows a position, and whether AG precedes it."""

    def holds(offset: int, code: int) -> Tensor:
        return bases.narrow(1, MOTIF_REACH + offset, bases.shape[1] - 2 * MOTIF_REACH) == code

    return torch.stack([holds(1, _G) & holds(2, _T), holds(-2, _A) & holds(-1, _G)], dim=2).float()


def ring_maxima(values: Tensor, length: int) -> Tensor:
    """[B, length, rings, 2 sides, C]: the maxima upstream and downstream of the central positions of [B, *, C]."""
    middle = (values.shape[1] - length) // 2
    span, maxima = 1, []  # values[i] is the maximum over [i, i + span)
    for near, far in pairwise(RINGS):
        while span < far - near:
            step = min(span, far - near - span)
            values, span = torch.maximum(values[:, :-step], values[:, step:]), span + step
        maxima += [values.narrow(1, middle - far + 1, length), values.narrow(1, middle + near, length)]
    return torch.stack(maxima, dim=2).unflatten(2, (-1, 2))


def silent(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts by giving zeros."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
