"""MetaSplice finds alternative splice sites. Names load on first use, so that the labeler needs no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
    from metasplice.training.windows import SequenceLevelDataset

__all__ = ["MetaSpliceConfig", "MetaSpliceModel", "SequenceLevelDataset"]

_HOMES = {
    "MetaSpliceConfig": "metasplice.networks.meta",
    "MetaSpliceModel": "metasplice.networks.meta",
    "SequenceLevelDataset": "metasplice.training.windows",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metasplice' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
