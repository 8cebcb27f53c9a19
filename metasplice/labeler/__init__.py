"""Splice sites, tiers, usage, labels and weights. Nothing here imports torch."""

from metasplice.inputs.annotation import Annotation, read_annotation, read_gene_spans, read_sites
from metasplice.inputs.junction_sources import junction_files, junction_samples
from metasplice.inputs.junctions import Junctions, read_junctions
from metasplice.labeler.genes import build_splice_labels
from metasplice.labeler.index import ACCEPTOR, DONOR, NEITHER, SiteIndex
from metasplice.labeler.site_table import CURATED_ONLY, ROLES, SUPPORT_READS, SiteTable
from metasplice.labeler.tiers import build_site_table
from metasplice.labeler.weights import (
    WEIGHTINGS,
    JunctionWeighting,
    ProbabilisticWeighting,
    StrengthWeighting,
    TierWeighting,
    UniformWeighting,
    Weighting,
    compute_position_weight,
)
from metasplice.labeler.writers import write_table

__all__ = [
    "ACCEPTOR",
    "CURATED_ONLY",
    "DONOR",
    "NEITHER",
    "ROLES",
    "SUPPORT_READS",
    "WEIGHTINGS",
    "Annotation",
    "JunctionWeighting",
    "Junctions",
    "ProbabilisticWeighting",
    "SiteIndex",
    "SiteTable",
    "StrengthWeighting",
    "TierWeighting",
    "UniformWeighting",
    "Weighting",
    "build_site_table",
    "build_splice_labels",
    "compute_position_weight",
    "junction_files",
    "junction_samples",
    "read_annotation",
    "read_gene_spans",
    "read_junctions",
    "read_sites",
    "write_table",
]
