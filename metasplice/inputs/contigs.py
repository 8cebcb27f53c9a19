"""One name for a contig, whatever style a file spells it in."""

import re
from collections.abc import Iterable
from functools import cache

import polars as pl

_HUMAN_ACCESSION = re.compile(r"NC_0000(0[1-9]|1\d|2[0-4])(\.\d+)?")
_OTHER_NAMES = {"x": "X", "y": "Y"} | dict.fromkeys(["M", "m", "Mt", "mt", "NC_012920", "NC_012920.1"], "MT")


@cache
def contig_key(name: str) -> str:
    """The style-free name: chr1, 1 and NC_000001.11 all give "1"; chrM and MT give "MT"."""
    name = name.strip()
    if accession := _HUMAN_ACCESSION.fullmatch(name):
        number = int(accession[1])
        return {23: "X", 24: "Y"}.get(number, str(number))
    bare = name[3:] if name[:3].lower() == "chr" and len(name) > 3 else name
    return _OTHER_NAMES.get(bare, bare)


def by_key(names: Iterable[str]) -> dict[str, str]:
    """Map each contig's key to its name in one file."""
    return {contig_key(name): name for name in names}


def with_contig_keys(table: pl.DataFrame) -> pl.DataFrame:
    """The table with style-free names in its `chrom` column."""
    return table.with_columns(pl.col("chrom").replace({name: contig_key(name) for name in table["chrom"].unique()}))
