"""The labeler's commands."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(sites)


def sites(
    annotation: Annotated[Path, typer.Argument(help="GTF, GFF3 or a site table; plain, gzip or bgzip.")],
    out: Annotated[Path, typer.Option(help="The table to write: .tsv, .csv (either with .gz) or .parquet.")],
) -> None:
    """Write an annotation's splice sites, one row for each site of each transcript."""
    from metasplice.inputs.site_files import SITE_COLUMNS
    from metasplice.labeler import read_annotation
    from metasplice.labeler.writers import check_ending, write_table

    check_ending(out)
    found = read_annotation(annotation)
    write_table(found.sites.select(*SITE_COLUMNS), out)
    typer.echo(f"Wrote {found.sites.height:,} rows to {out}")
    for reason, count in found.skipped.items():
        if count:
            typer.echo(f"Pairs of {reason} exons, which give no site: {count:,}")
