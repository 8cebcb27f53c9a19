"""The stage that chooses genes: paralogs for evaluation to leave out, and the genes that the report draws."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from metasplice.evaluation.paralogs import find_paralogs, representative_exons
from metasplice.features.checks import Facts
from metasplice.features.loci import Locus
from metasplice.features.overlaps import in_loci
from metasplice.features.splits import split_loci
from metasplice.features.store import Store
from metasplice.inputs.exons import TRANSCRIPT, exon_table
from metasplice.inputs.gene_lists import find_genes, read_gene_list
from metasplice.labeler import ROLES, SiteTable, read_annotation, write_table
from metasplice.progress import first_few
from metasplice.report.genes import GeneTables
from metasplice.workflow.preparation import Inputs, write_findings

_LEFT_OUT = "left_out.parquet"
_DRAWN_BY_DEFAULT = 3
#: Enough for a gene to show something, so that among such genes the shortest, which draw best, are taken.
_ALTERNATIVE_SITES = 6
_NAMES_SHOWN = 30
_NAME = pl.coalesce("gene_name", "gene_id").alias("gene")


def genes(
    inputs: Inputs,
    out: Path,
    *,
    drawn: list[str] | None,
    alignment: dict[str, Any] | None,
    splits: dict[str, list[str]],
    split: str,
) -> None:
    """Annotations, the site table, every sequence layer and any list of `paralogs` to both choices."""
    store, table = Store(inputs["layers"]), SiteTable.load(inputs["sites"][0])
    loci = split_loci(store.loci, **splits)
    evaluated = in_loci(table.genes, store.loci).filter(pl.col("locus").is_in(loci[split]))
    facts: Facts = {}
    notes, found = [], []
    if "paralogs" in inputs:
        path = inputs["paralogs"][0]
        words = read_gene_list(path)
        unknown = find_genes(table.genes, words)[1]
        if len(unknown) == len(words):
            raise ValueError(
                f"{path} names no gene of the annotations{f' (it begins with {words[0]!r})' if words else ''}: "
                "list gene ids or names, one on each line, as UTF-8 text"
            )
        found.append(find_genes(evaluated, words)[0].unique("word", maintain_order=True).select("locus", _NAME))
        facts |= {"Genes listed": len(words), "Of those, in no annotation": len(unknown)}
        if unknown:
            notes.append(
                f"{len(unknown):,} of the listed paralogs are in no annotation: {first_few(unknown, _NAMES_SHOWN)}."
            )
    if alignment:
        exons = representative_exons(_exons(inputs, store.loci), store.loci)
        if exons.is_empty():
            raise ValueError("paralogs.find needs transcripts, and the annotations name none in the loci: give a list")
        found.append(find_paralogs(store, exons, loci["training"], loci[split], **alignment))
        facts["Genes found by alignment"] = found[-1].height

    left_out: list[Locus] = []
    if found:
        paralogs = pl.concat(found, how="diagonal").unique(["locus", "gene"], keep="last").sort("gene", "locus")
        left_out = [store.loci[index] for index in sorted(set(paralogs["locus"]))]
        if len(left_out) == len(loci[split]):
            raise ValueError(f"every {split} locus holds a paralog, so nothing is left to evaluate: name fewer")
        write_table(paralogs.drop("locus").with_columns(pl.col(pl.Float64).round(3)), out / "paralogs.tsv")
        evaluated = evaluated.join(paralogs, on="locus", how="anti")
        facts |= {"Genes left out": paralogs.height, "Loci left out": len(left_out)}
        facts |= {"Which": first_few(paralogs["gene"].to_list(), _NAMES_SHOWN)} if left_out else {}
        notes.append(
            f"Paralogs of training genes are left out of every figure: {paralogs.height:,} in all, "
            f"with {len(left_out):,} of the {len(loci[split]):,} {split} loci."
        )
    pl.DataFrame(left_out, Locus._fields, orient="row").write_parquet(out / _LEFT_OUT)
    write_findings(out, {"Paralogs": facts} if facts else {}, notes)

    chosen = _typical(evaluated, table, store.loci) if drawn is None else _named(evaluated, table, drawn, split)
    spans = {
        name: store.loci[index]._replace(start0=start0, end0=end0)
        for name, index, start0, end0 in chosen.select("gene", "locus", "start0", "end0").iter_rows()
    }
    if spans:
        GeneTables.around(spans, _exons(inputs, list(spans.values())), table).save(out)


def left_out_loci(folder: Path) -> list[Locus]:
    return [Locus(*row) for row in pl.read_parquet(folder / _LEFT_OUT, glob=False).iter_rows()]


def _exons(inputs: Inputs, loci: Sequence[Locus]) -> pl.DataFrame:
    """Of the canonical transcripts, then of the richest annotation's others, on the contigs of `loci`."""
    contigs = {locus.chrom for locus in loci}
    roles = [role for role in ROLES if role in inputs]
    canonical, others = (exon_table(read_annotation(inputs[role][0]), contigs) for role in (roles[0], roles[-1]))
    others = others.join(canonical, on=TRANSCRIPT, how="anti", maintain_order="left")
    return pl.concat([canonical.with_columns(canonical=True), others.with_columns(canonical=False)])


def _named(evaluated: pl.DataFrame, table: SiteTable, words: list[str], split: str) -> pl.DataFrame:
    found, absent = find_genes(evaluated, words)
    for word in absent:
        if find_genes(table.genes, [word])[1]:
            raise ValueError(f"genes names {word!r}, which no annotation has: give a gene's id or name")
        raise ValueError(f"genes names {word!r}, which is not evaluated: choose a gene of the {split} loci")
    in_one_locus = found.filter(pl.col("locus") == pl.col("locus").first().over("word"))
    spans = in_one_locus.group_by("word", "locus", maintain_order=True)
    return spans.agg(_NAME.first(), pl.col("start0").min(), pl.col("end0").max())


def _typical(evaluated: pl.DataFrame, table: SiteTable, loci: Sequence[Locus]) -> pl.DataFrame:
    """Chosen by the annotations alone, so that the report does not show off a model's best genes."""
    sites = table.sites.filter(pl.col("tier") > 0).select(
        "chrom", "strand", start0=pl.col("position") - 1, end0="position"
    )
    by_locus = in_loci(sites, loci).group_by("locus").agg(positions="end0")
    candidates = evaluated.filter(role="canonical").with_columns(_NAME).with_row_index("row")
    inside = pl.col("positions").is_between("start0", "end0", "right").sum().over("row").clip(0, _ALTERNATIVE_SITES)
    counted = candidates.join(by_locus, on="locus", how="left").explode("positions").with_columns(sites=inside)
    ranked = counted.unique("row").sort(
        -pl.col("sites").cast(pl.Int64), pl.col("end0") - pl.col("start0"), "gene", "locus"
    )
    return ranked.unique("gene", keep="first", maintain_order=True).head(_DRAWN_BY_DEFAULT)
