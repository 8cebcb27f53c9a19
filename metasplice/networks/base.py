"""The frozen base model: an ensemble of OpenSpliceAI or SpliceAI networks."""

import hashlib
import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from metasplice.networks.devices import half_precision
from metasplice.networks.edits import Edit, Scores, score_edits
from metasplice.networks.member import Member
from metasplice.networks.openspliceai import OPENSPLICEAI, OpenSpliceAI
from metasplice.networks.spliceai import read_keras
from metasplice.networks.tiling import even_tiles, scan

#: A tile goes through the whole network, and pays for its context once.
_TILE = {"cpu": 200_000, "cuda": 4_000_000}


def read_network(path: Path) -> OpenSpliceAI:
    """One of OpenSpliceAI's `.pt` files or SpliceAI's `.h5` files. It gives the depth, and no code in it is run."""
    if path.suffix == ".h5":
        return read_keras(path)
    content = io.BytesIO(path.read_bytes())
    try:
        weights = torch.load(content, map_location="cpu", weights_only=True)
        network = OpenSpliceAI(sum(name.endswith(".conv.weight") for name in weights) - 1)
        network.load_state_dict(weights)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ValueError(f"{path} does not hold the weights of an OpenSpliceAI network, or is cut off") from error
    return network.eval()


class BaseModel:
    """An ensemble: the mean of its networks' probabilities, in the order donor, acceptor, neither.

    With `half`, the convolutions alone run in 16 bits, where those are fast.
    """

    def __init__(self, networks: Sequence[OpenSpliceAI], device: torch.device, half: bool = False) -> None:
        contexts = sorted({network.context for network in networks})
        if len(contexts) != 1:
            raise ValueError(f"the base model mixes networks with {contexts} bases of context: keep one kind")
        names = sorted({network.family.name for network in networks})
        if len(names) != 1:
            raise ValueError(f"the base model mixes networks of {' and '.join(names)}: keep one kind")
        self.name, self.context = names[0], contexts[0]
        self.device, self.network_count = device, len(networks)
        networks = sorted(networks, key=_digest)
        #: Identifies the weights, whatever their files are called.
        self.fingerprint = hashlib.sha256("".join(map(_digest, networks)).encode()).hexdigest()
        dtype = half_precision(device) if half else torch.float32
        self._members = [Member(network, device, dtype) for network in networks]
        self._networks = networks if dtype != torch.float32 else None

    @cached_property
    def _exact_members(self) -> list[Member]:
        """In 16 bits, the rounding errors of two alleles would pass for a difference between them."""
        return (
            [Member(each, self.device, torch.float32) for each in self._networks] if self._networks else self._members
        )

    @classmethod
    def load(cls, path: Path, device: torch.device, half: bool = False) -> "BaseModel":
        """From a folder of `.pt` or `.h5` files, or from one of them."""
        files = sorted([*path.glob("[!.]*.pt"), *path.glob("[!.]*.h5")]) if path.is_dir() else [path]
        if not files:
            raise ValueError(
                f"{path} holds no .pt files (OpenSpliceAI) or .h5 files (SpliceAI): "
                "give the folder with the base model's weights directly in it"
            )
        return cls([read_network(file) for file in files], device, half)

    def score(self, sequences: Iterable[NDArray[np.uint8]], tile: int | None = None) -> Iterator[NDArray[np.float32]]:
        """Probabilities [L, 3] for each sequence of base codes [L + context], in order."""
        tiling = partial(even_tiles, longest=tile or _TILE[self.device.type])
        return scan(self._members, ([codes] for codes in sequences), self.context, tiling, self.device)

    def score_edits(
        self, sequences: Iterable[tuple[NDArray[np.uint8], Sequence[Edit]]], exact: bool = True
    ) -> list[tuple[Scores, Scores]]:
        """For each edit of each sequence of base codes, in order, probabilities [*, 3] without it and with it.

        If `exact`, they are in float32 even where the model is `half`.
        """
        return score_edits(self._exact_members if exact else self._members, sequences, self.device)


def _digest(network: OpenSpliceAI) -> str:
    weights = b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())
    # Stored models know OpenSpliceAI by its weights alone.
    family = "" if network.family == OPENSPLICEAI else repr(tuple(network.family))
    return hashlib.sha256(weights + family.encode()).hexdigest()
