"""The genes that the report draws: their tables, as a stage stores them, and their figures."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from metasplice.evaluation.histogram import sigmoid
from metasplice.evaluation.tallies import Tally
from metasplice.features.loci import Locus
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.labeler import SiteTable
from metasplice.report.drawing import svg
from metasplice.report.gene_view import gene_view, within


class GeneTables(NamedTuple):
    """`spans` has a gene's name and then the fields of a Locus in each row. The rest are as `gene_view` takes them."""

    spans: pl.DataFrame
    exons: pl.DataFrame
    sites: pl.DataFrame
    junctions: pl.DataFrame | None = None

    @classmethod
    def around(cls, spans: Mapping[str, Locus], exons: pl.DataFrame, table: SiteTable) -> GeneTables:
        def near(rows: pl.DataFrame) -> pl.DataFrame:
            return pl.concat(within(rows, span) for span in spans.values()).unique(maintain_order=True)

        return cls(
            pl.DataFrame([(name, *span) for name, span in spans.items()], ["gene", *Locus._fields], orient="row"),
            near(exons),
            near(table.sites.select("chrom", "position", "strand", "splice_type", "tier")),
            None if table.junctions is None else near(table.junctions),
        )

    def save(self, folder: Path) -> None:
        for name, table in self._asdict().items():
            if table is not None:
                table.rechunk().write_parquet(folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> GeneTables | None:
        files = [path for name in cls._fields if (path := folder / f"{name}.parquet").exists()]
        return cls(*(pl.read_parquet(path, glob=False) for path in files)) if files else None

    def figures(self, tallies: Mapping[str, Tally]) -> Iterator[tuple[str, str]]:
        """Each gene's name and SVG, with a panel for each of `tallies`."""
        for name, *fields in self.spans.iter_rows():
            span = Locus(*fields)
            scores = {scorer: _peaks(tally, span) for scorer, tally in tallies.items()}
            figure = gene_view(span, scores, title=name, exons=self.exons, sites=self.sites, junctions=self.junctions)
            yield name, svg(figure)


def _peaks(tally: Tally, span: Locus) -> pl.DataFrame:
    """The highest scores of the locus that holds `span`."""
    same_strand = (part for part in tally.parts if (part.locus.chrom, part.locus.strand) == (span.chrom, span.strand))
    part = next(part for part in same_strand if part.locus.start0 <= span.start0 < part.locus.end0)
    peaks = part.peaks
    columns = {name: sigmoid(peaks["score"]) * (peaks["site_type"] == code) for code, name in enumerate(SITE_TYPES)}
    table = pl.DataFrame({"position": part.locus.positions0(peaks["offset"].astype(np.int64)) + 1, **columns})
    return table.with_columns(chrom=pl.lit(span.chrom), strand=pl.lit(span.strand))
