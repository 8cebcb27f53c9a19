"""The parts of MetaSpliceModel that make a score depend on the tissue.

A position's sequence gives it a vector, a tissue has another, and their product is added to Δ. All the work on the
sequence is therefore shared, however many tissues are scored.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

_WORD = 7
_FILTERS = 64
_WORDS_PER_SIDE = 64  # a power of two
_POOLED_GAIN = 0.25
_HIDDEN = 32
#: The optimiser moves each weight at about one speed, so these set how fast tissues' vectors can change.
_EMBEDDING_GAIN, _FACTOR_GAIN = 3.0, 0.3
#: A factor that hardly varies between the training tissues must not turn a new sample's noise into a signal.
_LEAST_SPREAD = 0.1
_FURTHEST_DEVIATIONS = 5.0


class WordPath(nn.Module):
    """Learned filters for short words, summed on either side of a position, as a factor's binding sites would add up.

    The streams could express the same, but learn a few thousand sites by heart long before they find it.
    """

    reach = _WORDS_PER_SIDE + _WORD - 1

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.filters = nn.Linear(4 * _WORD, _FILTERS)
        nn.init.normal_(self.filters.weight, std=0.4)
        nn.init.constant_(self.filters.bias, -1.0)
        # Donors and acceptors share what a word does in the exon or the intron, and each adds what it does for them.
        self.shared = nn.Linear(2 * _FILTERS, outputs)
        self.own = nn.Linear(2 * _FILTERS, 2 * outputs, bias=False)
        for weights in (self.shared.weight, self.shared.bias, self.own.weight):
            nn.init.zeros_(weights)

    def forward(self, one_hot: Tensor) -> Tensor:
        """[B, L + 2 * reach, 4] to [B, L, 2 site types, outputs]."""
        length = one_hot.shape[1] - 2 * self.reach
        matches = relu(self.filters(one_hot.unfold(1, _WORD, 1).flatten(2)))
        sides = _POOLED_GAIN * _side_sums(matches * matches, length)
        exon_first = torch.stack([sides, sides.flip(2)], dim=2).flatten(3)
        return self.shared(exon_first) + _POOLED_GAIN * self.own(sides.flatten(2)).unflatten(2, (2, -1))


def _side_sums(values: Tensor, length: int) -> Tensor:
    """[B, length, 2, C]: from [B, words, C], the sums upstream and downstream of each central position."""
    firsts = 0, values.shape[1] - _WORDS_PER_SIDE - length + 1
    if length <= _WORDS_PER_SIDE:  # for training's short windows, one product is twice as fast
        band = values.new_ones(length, values.shape[1])
        bands = torch.stack([band.triu(first).tril(first + _WORDS_PER_SIDE - 1) for first in firsts], dim=1)
        return torch.bmm(bands.flatten(0, 1).expand(len(values), -1, -1), values).unflatten(1, (-1, 2))
    for span in (1 << doublings for doublings in range(_WORDS_PER_SIDE.bit_length() - 1)):
        values = values[:, :-span] + values[:, span:]  # unlike a running total, this rounds alike in every tile
    return torch.stack([values.narrow(1, first, length) for first in firsts], dim=2)


class TissueEncoder(nn.Module):
    """A vector for each training tissue: learned outright, or made from its factors' TPM by a small network.

    The training tissues' vectors have a mean of zero, so the zero vector is the average tissue.
    """

    tpm: Tensor

    def __init__(self, tissues: int, factors: int, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("tpm", torch.zeros(tissues, factors))
        if factors:
            self.direct = nn.Linear(factors, dimensions, bias=False)
            self.hidden = nn.Sequential(
                nn.Linear(factors, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, dimensions, bias=False)
            )
        else:
            self.embedding = nn.Parameter(0.3 / _EMBEDDING_GAIN * torch.randn(tissues, dimensions))

    def forward(self, tpm: Tensor | None = None) -> Tensor:
        """[tissues, dimensions] for the training tissues, or for the samples of `tpm` [samples, factors]."""
        known = self._encode(self.tpm) if self.tpm.shape[1] else _EMBEDDING_GAIN * self.embedding
        return (known if tpm is None else self._encode(tpm)) - known.mean(0)

    def deviations(self, tpm: Tensor) -> Tensor:
        """Each factor's log TPM in standard deviations from the training tissues' mean. NaN stays NaN."""
        known = self.tpm.log1p()
        return (tpm.log1p() - known.mean(0)) / known.std(0, correction=0).clamp_min(_LEAST_SPREAD)

    def _encode(self, tpm: Tensor) -> Tensor:
        levels = self.deviations(tpm).nan_to_num().clamp(-_FURTHEST_DEVIATIONS, _FURTHEST_DEVIATIONS)
        return _FACTOR_GAIN * (self.direct(levels) + self.hidden(levels))
