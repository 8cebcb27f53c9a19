"""Labels for one gene, straight from the per-transcript table."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.labeler.index import ACCEPTOR, DONOR, NEITHER


def build_splice_labels(
    gene_id: str, start: int, gene_len: int, splice_sites_df: pl.DataFrame, *, allow_missing: bool = False
) -> NDArray[np.int8]:
    """[gene_len] labels (donor 0, acceptor 1, neither 2), the union over the gene's transcripts, in genomic order.

    Index i is the 1-based position `start + i`. A base that is both a donor and an acceptor is a donor. An id that
    matches no row is an error unless `allow_missing`, since a single-exon gene and a mistyped id look alike.
    """
    if gene_len < 0:
        raise ValueError(f"gene_len is {gene_len}; it must be the gene's end - start + 1")
    labels = np.full(gene_len, NEITHER, np.int8)
    rows = (splice_sites_df["gene_id"] == gene_id).arg_true()
    if rows.is_empty():
        if allow_missing:
            return labels
        example = "".join(f" (ids look like {each!r})" for each in splice_sites_df["gene_id"].head(1))
        raise ValueError(
            f"no site has the gene_id {gene_id!r}{example}; for single-exon genes, pass allow_missing=True"
        )
    types = splice_sites_df["splice_type" if "splice_type" in splice_sites_df.columns else "site_type"].gather(rows)
    offsets = splice_sites_df["position"].gather(rows).cast(pl.Int64).to_numpy() - start
    inside = (offsets >= 0) & (offsets < gene_len)
    for name, label in (("acceptor", ACCEPTOR), ("donor", DONOR)):
        labels[offsets[inside & (types == name).to_numpy()]] = label
    return labels
