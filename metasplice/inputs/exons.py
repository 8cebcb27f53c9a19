"""The exons of an annotation's spliced transcripts, rebuilt from their sites and their ends."""

from collections.abc import Collection

import polars as pl

from metasplice.inputs.annotation import Annotation
from metasplice.inputs.contigs import contig_key, with_contig_keys

TRANSCRIPT = ["chrom", "strand", "transcript_id"]


def exon_table(annotation: Annotation, contigs: Collection[str]) -> pl.DataFrame:
    """chrom (style-free), strand, transcript_id, start0, end0 and gene_name on `contigs`, transcript by transcript.

    A table of sites has no transcript ends, so there the first and last exons are one base long.
    """
    keys = set(map(contig_key, contigs))

    def chosen(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
        names = [name for name in table["chrom"].unique() if contig_key(name) in keys]
        table = table.filter(pl.col("chrom").is_in(names)).select(pl.col(TRANSCRIPT).cast(pl.String), *columns)
        return with_contig_keys(table.drop_nulls(TRANSCRIPT))

    sites = chosen(annotation.sites, "position", "splice_type", "gene_name", "gene_id")
    position = pl.col("position").cast(pl.Int64)
    spans = sites.group_by(TRANSCRIPT).agg(
        start0=position.min() - 1,
        end0=position.max(),
        gene_name=pl.coalesce(pl.col("gene_name", "gene_id").cast(pl.String)).min(),
    )
    if "transcript_id" in annotation.transcripts:
        ends = chosen(annotation.transcripts, "start0", "end0").group_by(TRANSCRIPT)
        spans = spans.update(
            ends.agg(pl.col("start0").min().cast(pl.Int64), pl.col("end0").max().cast(pl.Int64)), on=TRANSCRIPT
        )
    opens = (pl.col("splice_type") == "acceptor") == (pl.col("strand") == "+")
    edges = pl.concat(
        [
            spans.select(*TRANSCRIPT, edge="start0", opens=True),
            sites.select(*TRANSCRIPT, edge=position - opens.cast(pl.Int64), opens=opens),
            spans.select(*TRANSCRIPT, edge="end0", opens=False),
        ]
    ).sort(*TRANSCRIPT, "edge", "opens")
    # A transcript's last edge closes an exon, so no pair reaches into the next transcript.
    exons = edges.with_columns(start0="edge", end0=pl.col("edge").shift(-1)).filter("opens", ~pl.col("opens").shift(-1))
    return exons.select(*TRANSCRIPT, "start0", "end0").join(
        spans.select(*TRANSCRIPT, "gene_name"), on=TRANSCRIPT, maintain_order="left"
    )
