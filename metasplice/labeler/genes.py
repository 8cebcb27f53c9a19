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
    ids, positions = splice_sites_df["gene_id"], splice_sites_df["position"].cast(pl.Int64)
    # Comparing numbers first leaves few ids to compare, which matters where they are strings.
    nearby = ((positions >= start) & (positions < start + gene_len)).arg_true()
    rows = nearby.filter(ids.gather(nearby) == gene_id)
    if rows.is_empty() and not allow_missing and not (ids == gene_id).any():
        example = "".join(f" (ids look like {each!r})" for each in ids.head(1))
        raise ValueError(
            f"no site has the gene_id {gene_id!r}{example}; for single-exon genes, pass allow_missing=True"
        )
    types = splice_sites_df["splice_type" if "splice_type" in splice_sites_df else "site_type"].gather(rows)
    offsets = positions.gather(rows).to_numpy() - start
    for name, label in (("acceptor", ACCEPTOR), ("donor", DONOR)):
        labels[offsets[(types == name).to_numpy()]] = label
    return labels
