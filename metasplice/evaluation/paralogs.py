"""Evaluated genes that resemble training genes, found by aligning one spliced transcript of each with minimap2."""

import tempfile
from collections.abc import Iterator, Sequence

import mappy
import numpy as np
import polars as pl

from metasplice.features.loci import Locus
from metasplice.features.overlaps import in_loci
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.exons import TRANSCRIPT
from metasplice.inputs.genome import LETTERS
from metasplice.progress import progress

#: Shorter and denser seeds than minimap2's own, since paralogs differ far more than reads and their genome do.
_SEEDS = {"k": 13, "w": 5}
#: An Alu is 300 bases long, and thousands of unrelated transcripts have one.
_LEAST_ALIGNED_BASES = 400


def representative_exons(exons: pl.DataFrame, loci: Sequence[Locus]) -> pl.DataFrame:
    """Of `exons` with a column `canonical`: each gene's longest transcript, canonical if its locus has any such."""
    transcript = ["locus", "canonical", *TRANSCRIPT]
    exons = in_loci(exons, loci).filter(pl.col("canonical") == pl.col("canonical").any().over("locus"))
    longest = (
        exons.group_by(*transcript, "gene_name")
        .agg(bases=(pl.col("end0") - pl.col("start0")).sum())
        .sort("bases", "transcript_id")
        .unique(["locus", "gene_name"], keep="last")
    )
    return exons.join(longest, on=transcript, how="semi").sort(*transcript, "start0")


def find_paralogs(
    store: Store,
    exons: pl.DataFrame,
    training: Sequence[int],
    evaluated: Sequence[int],
    *,
    min_identity: float,
    min_coverage: float,
) -> pl.DataFrame:
    """locus, gene, training_gene, identity and coverage: the best match of each evaluated gene that has one.

    `exons` are those of `representative_exons`. Coverage is the aligned share of the shorter of the two transcripts.
    """
    queries, targets, rows = exons.filter(pl.col("locus").is_in(evaluated)), [], []
    with tempfile.NamedTemporaryFile("w", suffix=".fa") as fasta:
        for number, (_, gene, letters) in enumerate(_transcripts(store, exons.filter(pl.col("locus").is_in(training)))):
            fasta.write(f">{number}\n{letters}\n")
            targets.append(gene)
        fasta.flush()
        aligner = mappy.Aligner(fasta.name, preset="map-ont", n_threads=1, best_n=10, **_SEEDS)
    with progress("Finding paralogs", queries.n_unique(["locus", "transcript_id"])) as advance:
        for locus, gene, letters in _transcripts(store, queries):
            by_target: dict[str, list[mappy.Alignment]] = {}
            for hit in aligner.map(letters):
                if hit.strand > 0 and hit.mlen >= min_identity * hit.blen:
                    by_target.setdefault(hit.ctg, []).append(hit)
            for target, hits in by_target.items():
                aligned = np.zeros(len(letters), bool)
                for hit in hits:
                    aligned[hit.q_st : hit.q_en] = True
                shorter, bases = min(len(letters), hits[0].ctg_len), int(aligned.sum())
                if bases >= max(min_coverage * shorter, min(_LEAST_ALIGNED_BASES, 0.8 * len(letters))):
                    identity = sum(hit.mlen for hit in hits) / sum(hit.blen for hit in hits)
                    rows.append((locus, gene, targets[int(target)], identity, min(bases / shorter, 1)))
            advance(1)
    schema = {"locus": pl.UInt32, "gene": str, "training_gene": str, "identity": float, "coverage": float}
    found = pl.DataFrame(rows, schema, orient="row").sort("locus", "gene", "coverage", "training_gene")
    return found.unique(["locus", "gene"], keep="last", maintain_order=True)


def _transcripts(store: Store, exons: pl.DataFrame) -> Iterator[tuple[int, str, str]]:
    """(locus, gene, spliced sequence)."""
    spliced = exons.group_by("locus", "transcript_id", "gene_name", maintain_order=True).agg("start0", "end0")
    for index, _, gene, starts0, ends0 in spliced.iter_rows():
        positions0 = np.concatenate([np.arange(*exon) for exon in zip(starts0, ends0, strict=True)])
        bases = store.read_locus(SEQUENCE, index)[np.sort(store.loci[index].offsets(positions0)), 0]
        yield index, gene, LETTERS[bases].tobytes().decode()
