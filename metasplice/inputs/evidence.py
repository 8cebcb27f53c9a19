"""Further evidence for sites: another annotation, or a BED file of what peptides or reads cover."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.annotation import Annotation, read_annotation
from metasplice.inputs.bed import read_bed
from metasplice.inputs.site_keys import Keys, SiteKeys


def read_evidence(path: str | Path) -> Annotation | pl.DataFrame:
    """A file named .bed or .bed.gz gives intervals (chrom, start0, end0, strand), and any other is an annotation.

    Each block of a line with 12 or more columns is an interval of its own, so that a peptide does not vouch for the
    intron it skips.
    """
    path = Path(path)
    if not path.name.lower().endswith((".bed", ".bed.gz")):
        return read_annotation(path)
    # Past column 6 a file may have columns of its own. Blocks show as a list of starts in column 12.
    bed = read_bed(path, size=10, offset=11).with_columns(
        pl.col("size", "offset").str.extract_all(r"\d+").cast(pl.List(pl.Int64), strict=False),
        is_blocked=pl.col("offset").str.contains(r"^\d+(,\d+)+,?$").fill_null(False),
    )
    uneven = bed.filter("is_blocked", pl.col("size").list.len() != pl.col("offset").list.len())
    for line in uneven["line"].head(1):
        raise ValueError(
            f"{path}, line {line}: the block sizes and starts differ in number; give one of each per block"
        )
    start0 = pl.col("start0") + pl.col("offset")
    blocks = (
        bed.filter("is_blocked").explode("size", "offset").with_columns(start0=start0, end0=start0 + pl.col("size"))
    )
    columns = "chrom", "start0", "end0", "strand"
    return pl.concat([bed.filter(~pl.col("is_blocked")).select(columns), blocks.select(columns).drop_nulls()])


def covered(keys: Keys, coder: SiteKeys, intervals: pl.DataFrame) -> NDArray[np.bool_]:
    """Whether each site's exonic base is in an interval on its own strand, or in one with no strand."""
    found = np.zeros(len(keys), np.bool_)
    for is_minus, other_strand in ((False, "-"), (True, "+")):
        before, after = coder.of_introns(intervals.filter(pl.col("strand").ne_missing(other_strand)), is_minus)
        opened, closed = np.searchsorted(np.sort(before | 3), keys), np.searchsorted(np.sort(after & ~3), keys, "right")
        found |= (opened > closed) & ((keys >> 1 & 1) == is_minus)
    return found
