"""What the annotations already know: which predicted sites are annotated, and where the genes are."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import polars as pl

from metasplice.inputs.contigs import contig_key, with_contig_keys
from metasplice.inputs.genome import Genome
from metasplice.inputs.motifs import MIN_CANONICAL_SHARE, has_gt_ag
from metasplice.inputs.site_files import SITE_KEY, SITE_TYPES
from metasplice.labeler import SiteTable, read_annotation

_SAMPLED_SITES, _ENOUGH_SITES = 200, 20


class Known:
    """The annotation `files`, by role, read on first use. `table` gives their site table; one file has no tiers."""

    def __init__(self, files: Mapping[str, Path], table: Callable[[], SiteTable] | None = None) -> None:
        self.files, self._table = files, table
        self._checked: set[tuple[Path, str]] = set()
        self._last: tuple[str | None, pl.DataFrame] = None, pl.DataFrame()

    @cached_property
    def _tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        if self._table:
            table = self._table()
            return table.sites.select(*SITE_KEY, "tier", known=pl.col("tier").is_not_null()), table.genes
        ((role, path),) = self.files.items()
        annotation = read_annotation(path)
        sites = annotation.sites.select(SITE_KEY).unique().cast(pl.String).cast({"position": pl.Int64})
        sites = with_contig_keys(sites).sort(SITE_KEY).with_columns(tier=pl.lit(None, pl.Int8), known=True)
        return sites, with_contig_keys(annotation.genes).with_columns(role=pl.lit(role))

    def sites(self, chrom: str) -> pl.DataFrame:
        """chrom (style-free), position, strand, splice_type and tier of each annotated site of a contig, sorted."""
        if (key := contig_key(chrom)) != self._last[0]:
            self._last = key, self._tables[0].filter("known", chrom=key).drop("known")
        return self._last[1]

    @property
    def junctions(self) -> pl.DataFrame | None:
        return self._table().junctions if self._table else None

    @property
    def genes(self) -> pl.DataFrame:
        """chrom (style-free), start0, end0, strand, gene_id, gene_name and the role of the annotation that has it."""
        return self._tables[1]

    @cached_property
    def _contigs(self) -> set[str]:
        return set(self._tables[0].select(pl.col("chrom").filter("known").unique()).to_series())

    def covers(self, chrom: str) -> bool:
        return contig_key(chrom) in self._contigs

    def check(self, genome: Genome, chrom: str) -> None:
        """Refuse a contig that shares only its name with the annotations' own."""
        if (genome.path, chrom) in self._checked or not self.covers(chrom):
            return
        sites, files = self.sites(chrom), ", ".join(map(str, self.files.values()))
        remedy = "give the genome build that they describe, or score sequences of your own with --fasta"
        if (last := sites["position"][-1]) > genome.lengths[chrom]:
            raise ValueError(f"{files}: the site {chrom}:{last:,} is past that contig's end in {genome.path}: {remedy}")
        motifs = has_gt_ag(genome, sites.gather_every(-(-sites.height // _SAMPLED_SITES))).drop_nulls().to_numpy()
        if len(motifs) >= _ENOUGH_SITES and motifs.mean() < MIN_CANONICAL_SHARE:
            raise ValueError(
                f"{files}: only {motifs.mean():.0%} of the sites on {chrom} have GT or AG in {genome.path}: {remedy}"
            )
        self._checked.add((genome.path, chrom))

    def mark(self, rows: pl.DataFrame, scores: Mapping[str, pl.Expr], min_score: float) -> pl.DataFrame:
        """Add splice_type, status and tier to sorted rows of one contig. `scores` gives each type's score.

        The type is the higher-scoring one, unless only the other is annotated there and it too reaches `min_score`.
        On a contig that the annotations lack, nothing can be called novel, so the status is null.
        """
        sites = self.sites(rows["chrom"][0]) if rows.height else self._tables[0].clear()
        sites = sites.with_columns(known=True)
        marked = rows.lazy()
        for kind in scores:
            own = sites.lazy().filter(splice_type=kind)
            own = own.select("position", "strand", pl.col("known", "tier").name.suffix(f" {kind}"))
            marked = marked.join(own, on=["position", "strand"], how="left", maintain_order="left")
        donor, acceptor = (
            scores[kind] + 2 * (pl.col(f"known {kind}").is_not_null() & (scores[kind] >= min_score))
            for kind in SITE_TYPES
        )

        def of_type(column: str) -> pl.Expr:
            return pl.when(donor >= acceptor).then(f"{column} donor").otherwise(f"{column} acceptor")

        unknown = pl.lit("novel" if sites.height else None, pl.String)
        return marked.select(
            *rows.columns,
            splice_type=pl.when(donor >= acceptor).then(pl.lit("donor")).otherwise(pl.lit("acceptor")),
            status=pl.when(of_type("known")).then(pl.lit("annotated")).otherwise(unknown),
            tier=of_type("tier"),
        ).collect()
