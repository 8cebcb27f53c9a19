"""Stranded eCLIP peaks in ENCODE's narrowPeak layout."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from metasplice.simulation.files import write_rows
from metasplice.simulation.genes import Gene, SpliceType

# The site type that each protein binds near, and its distance downstream of the site.
_PROTEINS: dict[str, tuple[SpliceType, int]] = {
    "U2AF2": ("acceptor", -15),
    "SF3B4": ("acceptor", -30),
    "SRSF1": ("acceptor", 40),
    "PRPF8": ("donor", 0),
}
_BASES_PER_STRAY_PEAK = 1200


def write_peaks(rng: np.random.Generator, folder: Path, genes: list[Gene]) -> None:
    for protein, (splice_type, distance) in _PROTEINS.items():
        rows = []
        for gene in genes:
            for centre in _draw_centres(rng, gene, splice_type, distance):
                reach = int(rng.integers(15, 40))
                span = gene.span((centre - reach, centre + reach))
                enrichment, significance = (3 + rng.exponential([1, 5])).round(2)
                rows.append(
                    (gene.locus.chrom, *span, protein, 1000, gene.locus.strand, enrichment, significance, -1, -1)
                )
        write_rows(folder / f"{protein}.bed.gz", sorted(rows))


def _draw_centres(rng: np.random.Generator, gene: Gene, splice_type: SpliceType, distance: int) -> Iterator[int]:
    """Offsets of a protein's peaks. Binding is seen only where there is RNA enough."""
    expression = gene.expression.mean()
    visibility = expression / (1 + expression)
    for isoform in gene.isoforms:
        chance = 0.4 * visibility * min(isoform.abundance.mean(), 1) ** 0.5
        for site in isoform.own_sites:
            if site.splice_type == splice_type and rng.random() < chance:
                yield round(rng.normal(site.offset + distance, 15))
    length = gene.locus.length
    yield from rng.integers(length, size=rng.poisson(visibility * length / _BASES_PER_STRAY_PEAK)).tolist()
