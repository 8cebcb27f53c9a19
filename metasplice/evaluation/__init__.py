"""Protocols, baselines and metrics, against every negative. Imports no torch."""

from metasplice.evaluation.baselines import (
    BASE,
    BASELINES,
    GT_AG,
    GT_AG_FLANK,
    JUNCTION_LOOKUP,
    gt_ag_scores,
    junction_lookup_scores,
)
from metasplice.evaluation.metrics import compute_metrics, write_metrics
from metasplice.evaluation.ranking import average_precision
from metasplice.evaluation.tallies import Scored, Tally, tally
from metasplice.evaluation.truth import Truth

__all__ = [
    "BASE",
    "BASELINES",
    "GT_AG",
    "GT_AG_FLANK",
    "JUNCTION_LOOKUP",
    "Scored",
    "Tally",
    "Truth",
    "average_precision",
    "compute_metrics",
    "gt_ag_scores",
    "junction_lookup_scores",
    "tally",
    "write_metrics",
]
