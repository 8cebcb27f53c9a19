"""From the genes and regions that people type to loci."""

import difflib
import re
from collections.abc import Iterable

import polars as pl

from metasplice.features.loci import Locus, merge
from metasplice.inputs.annotation import without_version
from metasplice.inputs.gene_lists import find_genes
from metasplice.inputs.genome import Genome
from metasplice.progress import first_few

_SPELLINGS = pl.col("gene_name", "gene_id")
_NUMBER = r"\d{1,3}(?:,\d{3})+|\d+"
_REGION = re.compile(
    rf"(?P<contig>\S+?)(?:(?::\s*|\s+)(?P<start>{_NUMBER})(?:\s*(?:[-–]|\.\.)\s*(?P<end>{_NUMBER}))?)?"
    r"(?:(?::|\s*\(|\s+)(?P<strand>[-+])\)?)?"
)


def region_loci(text: str, genome: Genome) -> list[Locus]:
    """`chr1:1,000-2,000`, 1-based and inclusive as in a browser, or a whole contig. It may end in `:+` or `:-`."""
    text = text.strip()
    if text in genome.lengths:  # some names hold colons
        return [Locus(text, 0, genome.lengths[text], strand) for strand in "+-"]
    parts = _REGION.fullmatch(text)
    chrom = genome.name(parts["contig"]) if parts else None
    if not parts or (chrom is None and ":" in parts["contig"]):
        raise ValueError(f"the region {text!r} cannot be read: write it as chr1:1,000-2,000 or chr1:1,000-2,000:-")
    if chrom is None:
        raise ValueError(f"{genome.path} has no contig {parts['contig']!r}: it has {some_of(genome.lengths)}")
    length = genome.lengths[chrom]
    start, end = (int(each.replace(",", "")) if each else None for each in parts.group("start", "end"))
    start, end = (1, length) if start is None else (start, start if end is None else end)
    if not 1 <= start <= end <= length:
        raise ValueError(f"the region {text!r} must run upwards within {chrom}:1-{length:,} of {genome.path}")
    return [Locus(chrom, start - 1, end, strand) for strand in parts["strand"] or "+-"]


def gene_loci(names: Iterable[str], genes: pl.DataFrame, genome: Genome) -> list[Locus]:
    """Each gene's span in all annotations, by its name or id. Case and an Ensembl version count only in a tie."""
    words = [name.strip() for name in names]
    if not all(words):
        raise ValueError("a gene's name is empty: give a name or an id")
    found, unknown = find_genes(genes, words)
    if unknown:
        known = {each.upper(): each for column in genes.select(_SPELLINGS) for each in column.drop_nulls().unique()}
        close = difflib.get_close_matches(without_version(unknown[0].upper()), known, cutoff=0.7)
        meant = " or ".join(known[each] for each in close)
        hint = f"did you mean {meant}?" if close else "give a name or an id from them, or a region"
        raise ValueError(f"the annotations have no gene {unknown[0]!r}: {hint}")
    return [_one_locus(rows["word"][0], rows, genome) for rows in found.partition_by("word")]


def _one_locus(name: str, found: pl.DataFrame, genome: Genome) -> Locus:
    placed = _on_genome(found.filter(pl.any_horizontal(_SPELLINGS.eq(name))), genome)
    everywhere = _on_genome(found, genome)
    # Another annotation may give the same gene a wider span under another version of its id.
    loci = [locus for locus in merge(everywhere) if not placed or any(locus.holds(each) for each in placed)]
    if not loci:
        raise ValueError(f"the gene {name} is on contig {found['chrom'][0]}, which {genome.path} lacks")
    if len(loci) > 1:
        choices = (
            f"{as_region(locus)} ({some_of({gene for span, gene in everywhere.items() if locus.holds(span)})})"
            for locus in loci
        )
        raise ValueError(f"{name} names {len(loci)} genes: give one by its id or its region: {some_of(choices)}")
    return loci[0]


def as_region(locus: Locus) -> str:
    return f"{locus.chrom}:{locus.start0 + 1:,}-{locus.end0:,}:{locus.strand}"


def some_of(names: Iterable[str], most: int = 6) -> str:
    return first_few(sorted(names, key=lambda name: (len(name), name)), most)


def _on_genome(genes: pl.DataFrame, genome: Genome) -> dict[Locus, str]:
    """Each span under the genome's contig name, with the id of a gene that has it."""
    return {
        Locus(chrom, start0, end0, strand): gene
        for contig, start0, end0, strand, gene in genes.select("chrom", "start0", "end0", "strand", "gene_id").rows()
        if (chrom := genome.name(contig))
    }
