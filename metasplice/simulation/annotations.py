"""The three GTF files, and the table of what is really so."""

from collections.abc import Iterator
from pathlib import Path

from metasplice.simulation.files import write_rows
from metasplice.simulation.genes import ANNOTATIONS_OF_TIER, Gene, Interval

_TRUTH_COLUMNS = "chrom", "position", "strand", "splice_type", "gene_id", "event", "tier", "real", "annotated"


def write_gtf(path: Path, genes: list[Gene], annotation: str) -> None:
    write_rows(path, (row for gene in genes for row in _gtf_rows(gene, annotation)))


def write_truth(path: Path, genes: list[Gene]) -> None:
    """One row for each site that is real, annotated or both. Positions are 1-based."""
    rows = []
    for gene in genes:
        for isoform in gene.isoforms:
            flags = [str(flag).lower() for flag in (isoform.real, bool(ANNOTATIONS_OF_TIER[isoform.tier]))]
            for offset, splice_type in isoform.own_sites:
                _, position = gene.span((offset, offset + 1))
                key = gene.locus.chrom, position, gene.locus.strand, splice_type
                rows.append((*key, gene.gene_id, isoform.event, isoform.tier, *flags))
    write_rows(path, [_TRUTH_COLUMNS, *sorted(rows)])


def _gtf_rows(gene: Gene, annotation: str) -> Iterator[tuple[object, ...]]:
    def row(feature: str, interval: Interval, attributes: dict[str, str]) -> tuple[object, ...]:
        start0, end0 = gene.span(interval)
        text = " ".join(f'{key} "{value}";' for key, value in attributes.items())
        return gene.locus.chrom, "simulated", feature, start0 + 1, end0, ".", gene.locus.strand, ".", text

    whole = 0, gene.locus.length
    of_gene = {"gene_id": gene.gene_id, "gene_name": gene.gene_id, "gene_type": "protein_coding"}
    yield row("gene", whole, of_gene)
    for number, isoform in enumerate(gene.isoforms, 1):
        if annotation in ANNOTATIONS_OF_TIER[isoform.tier]:
            of_transcript = of_gene | {"transcript_id": f"{gene.gene_id}T{number}", "transcript_type": "protein_coding"}
            yield row("transcript", whole, of_transcript)
            for rank, exon in enumerate(isoform.exons, 1):
                yield row("exon", exon, of_transcript | {"exon_number": str(rank)})
