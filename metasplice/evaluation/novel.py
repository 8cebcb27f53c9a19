"""The positives of Eval-Novel: sites that no annotation has, and that samples kept from every model confirm."""

from collections.abc import Collection, Mapping
from pathlib import Path

import polars as pl

from metasplice.inputs.site_files import SITE_KEY
from metasplice.labeler import Annotation, Junctions, build_site_table

NOVEL_READS, NOVEL_SAMPLES = 5, 2


def samples_in_use(samples: Collection[str], held_back: Collection[str], source: Path) -> list[str]:
    """Those of a junction source's `samples` that models, labels, weights and the lookup may see."""
    if unknown := [name for name in held_back if name not in samples]:
        some = ", ".join(list(samples)[:5]) + " and more" * (len(samples) > 5) or "none without an attributes file"
        raise ValueError(f"junctions.held_back names {unknown[0]!r}, which is no sample of {source}: it has {some}")
    if not (kept := [name for name in samples if name not in held_back]):
        raise ValueError(f"junctions.held_back names every sample of {source}: leave at least one for the models")
    return kept


def novel_sites(annotations: Mapping[str, Annotation], held_back: Junctions) -> pl.DataFrame:
    """chrom, position, strand and splice_type, from junctions that were read with `per_sample`."""
    table = build_site_table(annotations, held_back)
    confirmed = (table.usage.reads >= NOVEL_READS).sum(axis=1) >= NOVEL_SAMPLES
    return table.sites.filter(confirmed, pl.col("tier").is_null()).select(SITE_KEY)
