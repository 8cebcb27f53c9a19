"""Labels for one gene, straight from the per-transcript table."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.annotation import without_version
from metasplice.labeler.index import ACCEPTOR, DONOR, NEITHER


def build_splice_labels(
    gene_id: str, start: int, gene_len: int, splice_sites_df: pl.DataFrame, *, allow_missing: bool = False
) -> NDArray[np.int8]:
    """[gene_len] labels (donor 0, acceptor 1, neither 2), the union over the gene's transcripts, in genomic order.

    Index i is the 1-based position `start + i`. A base that is both a donor and an acceptor is a donor. An id that
    matches no row is an error unless `allow_missing`, since a single-exon gene and a mistyped id look alike.
    An Ensembl id matches with any version, or with none.
    """
    kind = "splice_type" if "splice_type" in splice_sites_df or "site_type" not in splice_sites_df else "site_type"
    if missing := [name for name in ("gene_id", "position", kind) if name not in splice_sites_df]:
        raise ValueError(f"the table has no column {missing[0]}; give the table that read_sites returns")
    if gene_len < 0:
        raise ValueError(f"gene_len is {gene_len}; it must be the gene's end - start + 1")
    labels = np.full(gene_len, NEITHER, np.int8)
    ids, positions = splice_sites_df["gene_id"], splice_sites_df["position"].cast(pl.Int64)
    # Comparing numbers first leaves few ids to compare, which matters where they are strings.
    nearby = ((positions >= start) & (positions < start + gene_len)).arg_true()
    nearby_ids = ids.gather(nearby).to_list()
    own = _spellings(gene_id, nearby_ids)
    rows = nearby.filter(np.array([each in own for each in nearby_ids], np.bool_))
    if not own and not allow_missing and not _spellings(gene_id, ids.unique().to_list()):
        example = "".join(f" (ids look like {each!r})" for each in ids.head(1))
        raise ValueError(
            f"no site has the gene_id {gene_id!r}{example}; for single-exon genes, pass allow_missing=True"
        )
    types = splice_sites_df[kind].gather(rows).to_numpy()
    if unknown := set(types) - {"donor", "acceptor"}:
        raise ValueError(f"a {kind} of {gene_id!r} is {unknown.pop()!r}; it must be donor or acceptor")
    offsets = positions.gather(rows).to_numpy() - start
    for name, label in (("acceptor", ACCEPTOR), ("donor", DONOR)):
        labels[offsets[types == name]] = label
    return labels


def _spellings(gene_id: str, ids: list[object]) -> set[object]:
    """The ids that name this gene. A table read from text may hold them as numbers."""
    wanted = without_version(str(gene_id))
    return {each for each in set(ids) if without_version(str(each)) == wanted}
