"""Junction reads by tissue, from a sample sheet or from one file in any of the supported formats."""

from __future__ import annotations  # or `inspect.signature` fails on `Genome`, which is imported late

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice import _core
from metasplice.inputs.annotation import STRANDS, AnnotationLike, as_annotation, text_values
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.junction_sources import open_source
from metasplice.inputs.site_keys import Keys, SiteKeys, among, distinct, moved

if TYPE_CHECKING:
    from metasplice.inputs.genome import Genome

log = logging.getLogger("metasplice")

INTRON = ["chrom", "start0", "end0", "strand"]
_MOST_READS = np.iinfo(np.uint32).max
_SAMPLED, _CONVINCING, _TIMES_BETTER = 100_000, 50, 10
_SAMPLED_PER_FILE, _ODD_SHARE, _MOST_REREAD = 1000, 0.01, 10


@dataclass(frozen=True, eq=False)
class Junctions:
    """`table` has a sorted row for each distinct intron: chrom, start0, end0, strand, reads and samples.

    `tissue_reads` is [junctions, tissues], and `samples` maps each sample that was read to its tissue. In `dropped`,
    `short_overhang` and `few_reads` count lines, and `unknown_strand` counts junctions.
    """

    table: pl.DataFrame
    tissues: tuple[str, ...]
    tissue_reads: NDArray[np.uint32]
    samples: dict[str, str]
    dropped: dict[str, int]
    motif_share: float | None = None


def read_junctions(
    source: str | Path,
    *,
    attributes: str | Path | None = None,
    files: Sequence[str | Path] | None = None,
    annotations: AnnotationLike | Iterable[AnnotationLike] | Mapping[str, AnnotationLike] = (),
    genome: Genome | str | Path | None = None,
    samples: Collection[str] | None = None,
    per_sample: bool = False,
    min_overhang: int = 12,
    min_reads: int = 1,
) -> Junctions:
    """Read unique junction reads and sum them by tissue.

    `attributes` gives the tissues of a matrix's samples, and `files` replaces a sheet's paths, in order. An unknown
    strand comes from `annotations`, or else from the motif in `genome`, which also checks the coordinates. `samples`
    keeps only those named, and `per_sample` makes each its own tissue. `min_reads` applies to each line of a file.
    """
    from metasplice.progress import progress  # slow to import, and most uses of the labeler show none

    if min_overhang < 0 or min_reads < 0:
        raise ValueError(f"min_overhang is {min_overhang} and min_reads is {min_reads}; neither may be negative")
    opened = open_source(Path(source), Path(attributes) if attributes else None, files).choose(samples, per_sample)
    if opened.files is None and not attributes and not per_sample:
        log.warning("%s has no attributes file, so its samples count as one tissue", source)
    assignments = opened.assignments()
    with progress("Reading junctions", sum(path.stat().st_size for path, _ in assignments)) as advance:
        found = _core.read_junctions(assignments, len(opened.tissues), min_overhang, min_reads, advance)
    if not len(found["samples"]):
        raise ValueError(
            f"{source} has no junction with {max(min_reads, 1)}+ unique reads and an overhang of {min_overhang}+; "
            "check that the files are complete"
        )
    names, codes = found["chrom"]
    contigs = pl.Series([contig_key(name or "") for name in text_values(names)])
    table = pl.DataFrame(
        {"chrom": contigs.gather(codes), "start0": found["start0"], "end0": found["end0"], "samples": found["samples"]}
    ).with_columns(pl.col("start0", "end0", "samples").cast(pl.Int64), STRANDS.gather(found["strand"]))

    motif_share = None
    if genome is not None:
        # This loads the FASTA reader, which most callers do not need.
        from metasplice.inputs.motifs import as_genome, check_motifs

        genome = as_genome(genome)
        if not any(genome.name(contig) for contig in contigs):
            raise ValueError(f"{source} and {genome.path} share no contig; check that they are of one species")
        motif_share = check_motifs(genome, table, str(source))
    if isinstance(annotations, Mapping):
        annotations = annotations.values()
    elif isinstance(annotations, AnnotationLike):
        annotations = [annotations]
    site_tables = [as_annotation(each).sites for each in annotations]
    table = _with_strands(table, site_tables, genome)
    if genome is not None and site_tables and assignments[1:]:
        for odd in _odd_files(table, found["rows_so_far"], site_tables):
            read_junctions(assignments[odd][0], genome=genome, min_overhang=0)  # by itself, it fails the motif check
    unknown = table["strand"].null_count()
    if unknown == table.height:
        raise ValueError(
            f"no junction in {source} has a known strand; give an annotation or the genome that it matches"
        )
    if unknown:
        log.info("%s: dropped %d of %d junctions, whose strand is unknown", source, unknown, table.height)
    table, tissue_reads = _merged(table, found["reads"])
    dropped = found["dropped"] | {"unknown_strand": unknown}
    return Junctions(table, opened.tissues, tissue_reads, opened.samples, dropped, motif_share)


def check_against_sites(introns: tuple[Keys, Keys], annotated: Keys) -> int:
    """How many introns have both ends on annotated sites.

    If a change of coordinates or strand would put far more there, that is an error. It needs no genome to see.
    """

    def matched(step: int, start_shift: int, end_shift: int, swap: bool) -> int:
        ends = zip(introns, (start_shift, end_shift), strict=True)
        before, after = (among(moved(keys[::step], shift, swap), annotated) for keys, shift in ends)
        return int((before & after).sum())

    found, step = matched(1, 0, 0, False), len(introns[0]) // _SAMPLED + 1
    if found * _TIMES_BETTER < len(introns[0]):
        counts = {change: matched(step, *change) for change in product((0, -1, 1), (0, -1, 1), (False, True))}
        best = max(counts, key=counts.__getitem__)
        if counts[best] >= max(_CONVINCING, _TIMES_BETTER * counts[0, 0, False]):
            from metasplice.inputs.motifs import describe_change

            raise ValueError(
                f"only {found:,} of {len(introns[0]):,} junctions join annotated sites; "
                f"{describe_change(*best)} would make it {matched(1, *best):,}"
            )
    return found


def _odd_files(table: pl.DataFrame, rows_so_far: list[int], annotations: list[pl.DataFrame]) -> list[int]:
    """The files whose new junctions hardly ever start, or hardly ever end, on an annotated site; the largest first.

    Among many good files, one of another build or convention is too few of the junctions to lower their motif share.
    """
    keys = SiteKeys([table, *annotations])
    annotated = distinct(*map(keys.of_sites, annotations))
    odd = {}
    for number, (first, last) in enumerate(pairwise([0, *rows_so_far])):
        new = table[first : last : (last - first) // _SAMPLED_PER_FILE + 1].drop_nulls("strand")
        if new.height >= _CONVINCING and min(among(end, annotated).mean() for end in keys.of_introns(new)) < _ODD_SHARE:
            odd[number] = last - first
    return sorted(odd, key=odd.__getitem__, reverse=True)[:_MOST_REREAD]


def _with_strands(table: pl.DataFrame, annotations: list[pl.DataFrame], genome: Genome | None) -> pl.DataFrame:
    """An unknown strand becomes the one on which more of the junction's ends are annotated, or else its motif's."""
    rows = table["strand"].is_null().arg_true()
    if rows.is_empty():
        return table
    unknown = table[rows]
    keys = SiteKeys([unknown, *annotations])
    annotated = distinct(*map(keys.of_sites, annotations))
    plus, minus = (
        np.sum([among(end, annotated) for end in keys.of_introns(unknown, side)], 0) for side in (False, True)
    )
    signs = np.sign(plus - minus)
    if genome is not None and not signs.all():
        from metasplice.inputs.motifs import motif_signs

        signs[signs == 0] = motif_signs(genome, unknown.filter(signs == 0))
    return table.with_columns(table["strand"].scatter(rows, pl.Series(["-", None, "+"]).gather(signs + 1)))


def _merged(table: pl.DataFrame, reads: NDArray[np.uint32]) -> tuple[pl.DataFrame, NDArray[np.uint32]]:
    """Sort, and join the rows that differed only in contig style or in whether the strand was given."""
    table = table.with_row_index("row").drop_nulls("strand").sort(INTRON)
    rows = table["row"].to_numpy()
    is_first = table.select(pl.any_horizontal(pl.col(INTRON).ne_missing(pl.col(INTRON).shift()))).to_series().to_numpy()
    merged = reads[rows[is_first]]
    targets, repeats = (np.cumsum(is_first) - 1)[~is_first], rows[~is_first]
    while len(targets):
        once = np.diff(targets, prepend=-1) != 0
        merged[targets[once]] += np.minimum(reads[repeats[once]], _MOST_READS - merged[targets[once]])
        targets, repeats = targets[~once], repeats[~once]
    samples = np.add.reduceat(table["samples"].to_numpy(), np.flatnonzero(is_first))
    totals = pl.Series("reads", merged.sum(axis=1, dtype=np.int64)), pl.Series("samples", samples)
    return table.filter(is_first).select(*INTRON, *totals), merged
