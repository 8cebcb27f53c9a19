"""The labeler's definitions in the plainest Python, and generators of inputs, for property tests to compare with."""

from itertools import pairwise
from typing import NamedTuple

import polars as pl
from hypothesis import strategies as st

from metasplice.labeler import read_junctions

CONTIGS = ["1", "X"]
KEY = ["chrom", "position", "strand", "splice_type"]


class Transcript(NamedTuple):
    chrom: str
    strand: str
    gene: str
    name: str
    exons: list[tuple[int, int]]  # 1-based and inclusive, ascending


@st.composite
def transcripts(draw):
    """Crowded into 40 bases, so that sites coincide, genes overlap and exons abut. One always has an intron."""
    found = [Transcript("1", "+", "g1+0", "first", [(2, 5), (20, 24)])]
    for number in range(draw(st.integers(0, 8))):
        chrom, strand = draw(st.sampled_from(CONTIGS)), draw(st.sampled_from("+-"))
        bounds = sorted(draw(st.sets(st.integers(0, 40), min_size=2, max_size=8)))
        exons = [(start + 1, end) for start, end in pairwise(bounds) if draw(st.integers(0, 2))]
        if exons:
            found.append(Transcript(chrom, strand, f"g{chrom}{strand}{draw(st.integers(0, 1))}", f"t{number}", exons))
    return found


def junction_reads(tissues=2):
    """{(chrom, start0, end0, strand): reads in each tissue}."""
    introns = st.tuples(st.sampled_from(CONTIGS), st.integers(1, 12), st.integers(1, 10), st.sampled_from("++-"))
    reads = st.lists(st.sampled_from([0, 1, 3, 9, 90]), min_size=tissues, max_size=tissues).filter(any)
    spans = introns.map(lambda each: (each[0], each[1], each[1] + each[2], each[3]))
    return st.dictionaries(spans, reads, max_size=30).map(lambda found: {("1", 5, 19, "+"): [9] * tissues} | found)


def intron_sites(chrom, start0, end0, strand):
    before, after = ("donor", "acceptor") if strand == "+" else ("acceptor", "donor")
    return (chrom, start0, strand, before), (chrom, end0 + 1, strand, after)


def site_rows(annotation):
    """(chrom, position, strand, splice_type, gene, transcript, exon rank) of every site of every transcript."""
    rows = []
    for each in annotation:
        ranks = list(range(1, len(each.exons) + 1))[:: 1 if each.strand == "+" else -1]
        for index, (left, right) in enumerate(pairwise(each.exons)):
            if right[0] > left[1] + 1:
                before, after = intron_sites(each.chrom, left[1], right[0] - 1, each.strand)
                rows += [
                    (*before, each.gene, each.name, ranks[index]),
                    (*after, each.gene, each.name, ranks[index + 1]),
                ]
    return sorted(rows)


def sites(annotation):
    return {row[:4] for row in site_rows(annotation)}


def frame(rows):
    """Sites, with or without their genes, as the table that a user would bring."""
    rows = sorted(row[:5] for row in rows)
    return pl.DataFrame(rows, schema=[*KEY, "gene_id"][: len(rows[0])], orient="row")


def tier(site, canonical, curated, comprehensive):
    if site in canonical:
        return 0
    if site in comprehensive:
        return 1 if site in curated else 2
    return 3 if site in curated else None


def usage(site, reads, tissue):
    """The reads that use the site, and those that compete with it."""
    own = [intron for intron in reads if site in intron_sites(*intron)]
    partners = {end for intron in own for end in intron_sites(*intron)} - {site}
    competing = 0
    for intron, counts in reads.items():
        chrom, start0, end0, strand = intron
        if intron in own or (chrom, strand) != (site[0], site[2]):
            continue
        fits_with_one = any(end0 < other[1] or other[2] < start0 for other in own)
        if start0 < site[1] <= end0 or (partners & set(intron_sites(*intron)) and not fits_with_one):
            competing += counts[tissue]
    return sum(reads[intron][tissue] for intron in own), competing


def gtf_lines(annotation):
    return [
        f'{chrom}\tx\texon\t{start}\t{end}\t.\t{strand}\t.\tgene_id "{gene}"; transcript_id "{name}";'
        for chrom, strand, gene, name, exons in annotation
        for start, end in exons
    ]


def gff3_lines(annotation):
    lines = []
    for each in annotation:
        features = [("gene", 1, 40, f"ID=gene:{each.gene}"), ("mRNA", 1, 40, f"ID={each.name};Parent=gene:{each.gene}")]
        features += [("exon", start, end, f"Parent={each.name}") for start, end in each.exons]
        lines += [f"{each.chrom}\tx\t{kind}\t{a}\t{b}\t.\t{each.strand}\t.\t{text}" for kind, a, b, text in features]
    return lines


def as_junctions(reads, folder):
    """Write a GCT with one sample for each tissue, and read it back."""
    names = [f"tissue{number}" for number in range(len(next(iter(reads.values()))))]
    lines = ["#1.2", f"{len(reads)}\t{len(names)}", "\t".join(["Name", "Description", *names])]
    for (chrom, start0, end0, strand), counts in reads.items():
        lines.append("\t".join([f"{chrom}:{start0 + 1}-{end0}:{strand}", "", *map(str, counts)]))
    (folder / "reads.gct").write_text("\n".join(lines))
    return read_junctions(folder / "reads.gct", per_sample=True)
