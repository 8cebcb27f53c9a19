"""Genes as users name them: by id in any version, or by name in any case."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from metasplice.inputs.annotation import without_version
from metasplice.inputs.delimited import open_text

_HEADING = re.compile(r"(?i)\W*(genes?|(gene|hgnc)[ _.]?(stable[ _])?(id|name|symbol)s?|symbols?|paralogs?)\b")


def read_gene_list(path: Path) -> list[str]:
    """Every word of a text file, less its comments and a heading."""
    with open_text(path) as text:
        lines = [line for each in text if (line := each.partition("#")[0].strip())]
    if garbled := [line for line in lines if re.search("[\x00\udc80-\udcff]", line)]:
        raise ValueError(f"{path}: {garbled[0][:40]!r} is not UTF-8; save the file as UTF-8 text")
    if lines and _HEADING.fullmatch(re.split("[\t,;]", lines[0])[0].strip('" ')):
        del lines[0]
    return list(dict.fromkeys(word for line in lines for word in re.findall(r"[^\s,;\"']+", line)))


def find_genes(genes: pl.DataFrame, words: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """The rows of `genes` that the words name, each with its `word`, and the words that name none."""

    def keys(texts: Sequence[str | None] | pl.Series) -> pl.Series:
        return pl.Series([text and without_version(text.upper()) for text in texts], dtype=pl.String)

    asked = pl.DataFrame({"word": pl.Series(words, dtype=pl.String), "key": keys(words)})
    known = pl.concat(genes.with_columns(key=keys(genes[column])) for column in ("gene_id", "gene_name"))
    found = asked.join(known, on="key", maintain_order="left_right").drop("key").unique(maintain_order=True)
    named = set(found["word"])
    return found, [word for word in words if word not in named]
