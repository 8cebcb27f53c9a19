"""Which loci a table's spans lie in."""

from collections.abc import Sequence

import polars as pl

from metasplice.features.loci import Locus
from metasplice.inputs.contigs import with_contig_keys


def in_loci(spans: pl.DataFrame, loci: Sequence[Locus]) -> pl.DataFrame:
    """A row for each of `spans` and each locus that it overlaps on its strand, with that `locus`'s number.

    The spans have style-free contig names, and are cut to the locus.
    """
    table = with_contig_keys(pl.DataFrame(loci, Locus._fields, orient="row")).with_row_index("locus").sort("start0")
    found = [spans.clear().with_columns(locus=pl.lit(0, pl.UInt32))]
    by_strand = table.partition_by("chrom", "strand", as_dict=True)
    for key, own in spans.partition_by("chrom", "strand", as_dict=True).items():
        if (near := by_strand.get(key)) is not None:
            # Loci on one strand do not overlap, so their ends are in order too.
            first, last = (
                near["end0"].search_sorted(own["start0"], "right"),
                near["start0"].search_sorted(own["end0"], "left"),
            )
            pairs = own.with_columns(row=pl.int_ranges(first, last)).explode("row").drop_nulls("row")
            hit = near[pairs["row"]]
            cut = pl.col("start0", "end0").clip(hit["start0"], hit["end0"])
            found.append(pairs.drop("row").with_columns(cut, locus=hit["locus"]))
    return pl.concat(found)
