"""The labeler's commands."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from metasplice.storage import atomic, check_destination

if TYPE_CHECKING:
    from metasplice.inputs.genome import Genome

_TABLE = "The table to write: .tsv, .csv (either with .gz) or .parquet."


def register(app: typer.Typer) -> None:
    for command in (sites, tiers, overlaps):
        app.command()(command)


def sites(
    annotation: Annotated[Path, typer.Argument(help="GTF, GFF3 or a site table; plain, gzip or bgzip.")],
    out: Annotated[Path, typer.Option(help=_TABLE)],
) -> None:
    """Write an annotation's splice sites, one row for each site of each transcript."""
    from metasplice.inputs.site_files import SITE_COLUMNS
    from metasplice.labeler import read_annotation
    from metasplice.labeler.writers import check_ending, write_table

    check_ending(out)
    _check_files([annotation], [out])
    found = read_annotation(annotation)
    write_table(found.sites.select(*SITE_COLUMNS), out)
    typer.echo(f"Wrote {found.sites.height:,} rows to {out}")
    for reason, count in found.skipped.items():
        if count:
            typer.echo(f"Pairs of {reason} exons, which give no site: {count:,}")


def tiers(
    canonical: Annotated[Path, typer.Option(help="The annotation of Tier 0, such as MANE.")],
    out: Annotated[Path, typer.Option(help=_TABLE)],
    curated: Annotated[Path | None, typer.Option(help="A wider annotation, such as RefSeq.")] = None,
    comprehensive: Annotated[Path | None, typer.Option(help="The widest annotation, such as GENCODE.")] = None,
    junctions: Annotated[Path | None, typer.Option(help="A sample sheet, or one junction file or matrix.")] = None,
    attributes: Annotated[Path | None, typer.Option(help="The tissue of each of a matrix's samples.")] = None,
    genome: Annotated[Path | None, typer.Option(help="FASTA, to resolve strands and check the junctions.")] = None,
    evidence: Annotated[list[Path] | None, typer.Option(help="A further annotation or BED file; repeatable.")] = None,
    min_reads: Annotated[int, typer.Option(min=1, help="Drop junction lines with fewer reads.")] = 1,
    bed: Annotated[Path | None, typer.Option(help="Also write the sites as BED, coloured by tier.")] = None,
    bigwig: Annotated[Path | None, typer.Option(help="Also write weights and usage as BIGWIG.*.bw.")] = None,
    weighting: Annotated[str, typer.Option(help="The weighting that the BED and bigWig files show.")] = "tier",
) -> None:
    """Write each distinct site with its tier, its usage and its weight under every weighting."""
    import polars as pl

    from metasplice import labeler
    from metasplice.labeler.browser import bigwigs_named
    from metasplice.labeler.weights import as_weighting
    from metasplice.labeler.writers import check_ending

    roles = {role: path for role, path in zip(labeler.ROLES, (canonical, curated, comprehensive), strict=True) if path}
    if len(roles) < 2:
        raise ValueError("tiers come from comparing annotations; also give --curated, --comprehensive or both")
    if attributes and not junctions:
        raise ValueError("--attributes describes the samples of a junction matrix; also give --junctions")
    check_ending(out)
    check_ending(bed or Path(".bed"), (".bed",))
    shown = as_weighting(weighting)
    inputs = [*roles.values(), junctions, attributes, genome, *(evidence or [])]
    tracks = [Path(f"{bigwig}.weight.plus.bw"), *bigwigs_named(bigwig)] if bigwig else []
    _check_files(inputs, outputs := [out, bed, *tracks])
    if junctions:
        samples = (junctions.parent / Path(name).expanduser() for name in labeler.junction_files(junctions))
        _check_files([path for path in samples if path.exists()], outputs)

    fasta = _open_genome(genome)
    annotations = {role: labeler.read_annotation(path) for role, path in roles.items()}
    reads = None
    if junctions:
        reads = labeler.read_junctions(
            junctions, attributes=attributes, annotations=annotations, genome=fasta, min_reads=min_reads
        )
    further = {name: labeler.read_evidence(path) for name, path in _by_name(evidence or []).items()}
    table = labeler.build_site_table(annotations, reads, evidence=further)
    lengths = fasta.lengths if fasta else None
    usage = {
        f"psi_{tissue}": pl.Series(table.usage.psi_percent(tissues=column), dtype=pl.Float32, nan_to_null=True)
        for column, tissue in enumerate(table.tissues)
    }
    weights = {f"weight_{name}": kind()(table) for name, kind in labeler.WEIGHTINGS.items()}
    rows = table.sites.with_columns(pl.col("chrom").replace(table.contig_names), **weights, **usage)
    with ExitStack() as drafts:  # no file appears until all are whole
        labeler.write_table(rows, drafts.enter_context(atomic(out)))
        if bed:
            labeler.write_bed(table, drafts.enter_context(atomic(bed)), shown, lengths)
        written = labeler.write_bigwigs(table, bigwig, shown, lengths) if bigwig else []
    for name, count in table.summary["sites_by_tier"].items():
        typer.echo(f"{f'Tier {name}' if name.isdigit() else name.replace('_', ' ').capitalize():<13}{count:>11,} sites")
    if unstranded := table.summary["dropped_junctions"].get("unknown_strand"):
        hint = "" if genome else "; --genome would tell it from their motifs"
        typer.echo(f"Junctions left out because their strand is unknown: {unstranded:,}{hint}")
    typer.echo(f"Wrote {', '.join(map(str, filter(None, [out, *written, bed])))}")


def overlaps(
    annotations: Annotated[list[Path], typer.Argument(help="The annotations to compare.")],
    genome: Annotated[Path | None, typer.Option(help="FASTA, for the share of GT donors and AG acceptors.")] = None,
    out: Annotated[Path | None, typer.Option(help=_TABLE)] = None,
) -> None:
    """Count the sites that annotations share, with the GT-AG share on each strand."""
    import polars as pl

    from metasplice.labeler import overlap_summary, read_annotation
    from metasplice.labeler.writers import check_ending, write_table

    check_ending(out or Path(".tsv"))
    _check_files([*annotations, genome], [out])
    fasta = _open_genome(genome)
    summary = overlap_summary({name: read_annotation(path) for name, path in _by_name(annotations).items()}, fasta)
    if out:
        write_table(summary, out)
    hidden = {f"tbl_hide_{part}": True for part in ("dataframe_shape", "column_data_types")}
    with pl.Config(tbl_formatting="ASCII_MARKDOWN", tbl_rows=-1, tbl_width_chars=-1, fmt_str_lengths=500, **hidden):  # type: ignore[arg-type]
        typer.echo(summary.with_columns(pl.col(pl.Float64).round(4)))


def _open_genome(path: Path | None) -> Genome | None:
    from metasplice.inputs.genome import Genome

    return Genome(path) if path else None


def _by_name(paths: list[Path]) -> dict[str, Path]:
    """Each file by its name less the endings, or by its whole path where two would be alike."""
    names = [re.sub(r"(\.(gtf|gff3?|tsv|csv|parquet|bed|b?gz))+$", "", path.name) for path in paths]
    return {name if names.count(name) == 1 else str(path): path for name, path in zip(names, paths, strict=True)}


def _check_files(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Refuse, before any long work, an input that is missing and an output that cannot be written."""
    for source in filter(None, inputs):
        source.stat()
    for target in filter(None, outputs):
        check_destination(target, inputs)
