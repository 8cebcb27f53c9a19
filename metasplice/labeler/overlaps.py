"""How annotations overlap, and how often the sites of each overlap have the canonical motif."""

from __future__ import annotations  # or `inspect.signature` fails on `Genome`, which is imported late

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from metasplice.inputs.annotation import AnnotationLike, as_annotation
from metasplice.inputs.site_keys import SiteKeys, among, contigs_not_shared, distinct

if TYPE_CHECKING:
    from metasplice.inputs.genome import Genome


def overlap_summary(
    annotations: Mapping[str, AnnotationLike], genome: Genome | str | Path | None = None
) -> pl.DataFrame:
    """A row for each strand of each set of annotations, counting the sites that are in those and in no other.

    The columns are annotations, strand, sites, donors and acceptors. A genome adds `with_sequence`, the sites whose
    two intronic bases are known, and `gt_ag_share`, the share of those with GT at a donor or AG at an acceptor.
    """
    if not annotations:
        raise ValueError("there is no annotation to summarise; give at least one")
    tables = {name: as_annotation(each).sites for name, each in annotations.items()}
    contigs_not_shared(tables)
    coder = SiteKeys(tables.values())
    members = {name: distinct(coder.of_sites(table)) for name, table in tables.items()}
    keys = distinct(*members.values())
    names = [pl.when(pl.Series(among(keys, own))).then(pl.lit(name)) for name, own in members.items()]
    sites = coder.table(keys).with_columns(
        annotations=pl.concat_str(names, separator=" & ", ignore_nulls=True),
        sources=np.sum([among(keys, own) for own in members.values()], axis=0),
    )
    is_donor = pl.col("splice_type") == "donor"
    counts = {"sites": pl.len(), "donors": is_donor.sum(), "acceptors": (~is_donor).sum()}
    if genome is not None:
        # This loads the FASTA reader, which most callers do not need.
        from metasplice.inputs.motifs import as_genome, has_gt_ag

        sites = sites.with_columns(gt_ag=has_gt_ag(as_genome(genome), sites))
        counts |= {"with_sequence": pl.col("gt_ag").count(), "gt_ag_share": pl.col("gt_ag").mean()}
    summary = sites.group_by("sources", "annotations", "strand").agg(**counts)
    return summary.sort(-pl.col("sources"), "annotations", "strand").drop("sources")
