"""MetaSplice finds alternative splice sites. Names load on first use, so that the labeler needs no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
    from metasplice.prediction.sites import Predictor
    from metasplice.report.gene_plot import plot_gene
    from metasplice.training.windows import SequenceLevelDataset
    from metasplice.workflow.predictors import load_predictor, open_predictor

__all__ = [
    "MetaSpliceConfig",
    "MetaSpliceModel",
    "Predictor",
    "SequenceLevelDataset",
    "load_predictor",
    "open_predictor",
    "plot_gene",
]

_HOMES = {
    "MetaSpliceConfig": "metasplice.networks.meta",
    "MetaSpliceModel": "metasplice.networks.meta",
    "Predictor": "metasplice.prediction.sites",
    "SequenceLevelDataset": "metasplice.training.windows",
    "load_predictor": "metasplice.workflow.predictors",
    "open_predictor": "metasplice.workflow.predictors",
    "plot_gene": "metasplice.report.gene_plot",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metasplice' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
