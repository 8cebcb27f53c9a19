"""Splice sites, tiers, usage, labels and weights. Nothing here imports torch."""

from metasplice.inputs.annotation import Annotation, read_annotation, read_gene_spans, read_sites
from metasplice.inputs.evidence import read_evidence
from metasplice.inputs.junction_sources import junction_files, junction_samples
from metasplice.inputs.junctions import Junctions, read_junctions
from metasplice.labeler.browser import write_bed, write_bigwigs
from metasplice.labeler.genes import build_splice_labels
from metasplice.labeler.index import ACCEPTOR, DONOR, NEITHER, SiteIndex
from metasplice.labeler.overlaps import overlap_summary
from metasplice.labeler.site_table import CURATED_ONLY, ROLES, SUPPORT_READS, SiteTable
from metasplice.labeler.targets import soft_targets
from metasplice.labeler.tiers import build_site_table, split_tier2
from metasplice.labeler.tissues import ACTIVE, INACTIVE, UNDECIDED, TissueRules, tissue_states
from metasplice.labeler.weights import (
    WEIGHTINGS,
    JunctionWeighting,
    LatentWeighting,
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
    "ACTIVE",
    "CURATED_ONLY",
    "DONOR",
    "INACTIVE",
    "NEITHER",
    "ROLES",
    "SUPPORT_READS",
    "UNDECIDED",
    "WEIGHTINGS",
    "Annotation",
    "JunctionWeighting",
    "Junctions",
    "LatentWeighting",
    "ProbabilisticWeighting",
    "SiteIndex",
    "SiteTable",
    "StrengthWeighting",
    "TierWeighting",
    "TissueRules",
    "UniformWeighting",
    "Weighting",
    "build_site_table",
    "build_splice_labels",
    "compute_position_weight",
    "junction_files",
    "junction_samples",
    "overlap_summary",
    "read_annotation",
    "read_evidence",
    "read_gene_spans",
    "read_junctions",
    "read_sites",
    "soft_targets",
    "split_tier2",
    "tissue_states",
    "write_bed",
    "write_bigwigs",
    "write_table",
]
