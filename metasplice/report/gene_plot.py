"""A picture of one predicted gene: its transcripts, each model's scores and the evidence that the model saw."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.junction_channel import JUNCTIONS
from metasplice.features.loci import Locus
from metasplice.inputs.exons import exon_table
from metasplice.inputs.site_files import SITE_TYPES
from metasplice.labeler import read_annotation
from metasplice.labeler.writers import check_ending
from metasplice.prediction.sites import Predictor, Scores
from metasplice.prediction.targets import as_region, some_of
from metasplice.prediction.writers import BASE_PREFIX, PICTURE_ENDINGS
from metasplice.report.drawing import style
from metasplice.report.gene_view import LOWEST_SCORE, gene_view
from metasplice.storage import atomic

_LONGEST_LOCUS = 10_000_000


def plot_gene(predictor: Predictor, loci: Sequence[Locus], out: str | Path, title: str = "") -> None:
    """Score one locus, and draw it in the format that the name ends in: .png, .svg or .pdf."""
    check_ending(Path(out), PICTURE_ENDINGS)
    GenePlot(predictor, loci, title).save(Path(out))


class GenePlot:
    """As the `watch` of a predictor that is writing a table, `add` saves scoring the locus again."""

    def __init__(self, predictor: Predictor, loci: Sequence[Locus], title: str = "") -> None:
        if len(loci) != 1 or loci[0].length > _LONGEST_LOCUS:
            raise ValueError(
                f"a plot shows one strand of one gene, region or sequence of up to {_LONGEST_LOCUS:,} bases, not "
                f"{some_of(map(as_region, loci), 3)}: choose one with --gene, or with --region and --strand"
            )
        self._predictor, self._locus, self._title = predictor, loci[0], title
        self._peaks: dict[str, list[pl.DataFrame]] = {prefix: [] for prefix in predictor.all_prefixes}

    def add(self, span: Locus, scores: Scores) -> None:
        for prefix, peaks in self._peaks.items():
            offsets = np.flatnonzero(np.maximum(*scores[prefix].T) >= LOWEST_SCORE)
            columns = dict(zip(SITE_TYPES, scores[prefix][offsets].T, strict=True))
            table = pl.DataFrame({"position": span.positions0(offsets) + 1, **columns})
            peaks.append(table.with_columns(chrom=pl.lit(span.chrom), strand=pl.lit(span.strand)))

    def save(self, out: Path) -> None:
        predictor, locus, known = self._predictor, self._locus, self._predictor.known
        if not any(self._peaks.values()):
            list(predictor.stream([locus], 1, self.add))
        with style(), atomic(out) as draft:
            figure = gene_view(
                locus,
                {self._name(prefix): pl.concat(peaks) for prefix, peaks in self._peaks.items()},
                title=f"{self._title}  {as_region(locus)}".strip(),
                exons=self._exons(),
                # A lone annotation has the role of the canonical one.
                sites=known.sites(locus.chrom).with_columns(pl.col("tier").fill_null(0)) if known else None,
                junctions=predictor.junctions() if JUNCTIONS in predictor.channels.columns else None,
                signals=self._signals(),
            )
            figure.savefig(draft, dpi=150)

    def _name(self, prefix: str) -> str:
        checkpoint = self._predictor.checkpoint
        if checkpoint is None or prefix == BASE_PREFIX:
            return "Base model"
        return prefix.removesuffix("_") or str(checkpoint.record.get("name", "Model"))

    def _signals(self) -> dict[str, NDArray[np.float32]]:
        """The tracks and peaks, which have one column each."""
        channels = self._predictor.channels
        return {
            name: channels.runs(name, self._locus).dense()[:, 0].astype(np.float32)
            for name, columns in channels.columns.items()
            if columns == [name]
        }

    def _exons(self) -> pl.DataFrame | None:
        """The canonical transcripts, then those of the richest annotation that have other introns."""
        if self._predictor.known is None:
            return None
        files = list(self._predictor.known.files.values())
        exons = pl.concat(
            exon_table(read_annotation(path), [self._locus.chrom]).with_columns(canonical=path == files[0])
            for path in dict.fromkeys([files[0], files[-1]])
        )
        transcript = "strand", "transcript_id", "canonical"
        chains = exons.group_by(transcript, maintain_order=True).agg(
            starts=pl.col("start0").slice(1), ends=pl.col("end0").head(pl.len() - 1)
        )
        distinct = chains.unique(["strand", "starts", "ends"], keep="first", maintain_order=True)
        # A canonical transcript may have the same id, and other introns, in an annotation of another release.
        distinct = distinct.unique(["strand", "transcript_id"], keep="first", maintain_order=True)
        return exons.join(distinct, on=transcript, how="semi", maintain_order="left")
