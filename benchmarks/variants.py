"""`metasplice variants` beside `openspliceai variant -b 8`, on the same variants and genes, from start to exit.

python benchmarks/variants.py VCF GENOME ANNOTATION WEIGHTS PEER_COMMAND [--variants 200]

The peer needs an environment of its own: `pip install openspliceai`. Fewer variants are evenly spaced through the file,
so they have fewer neighbours to share work with.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from timing import METASPLICE, at_least, at_most, heading, row, timed

from metasplice.inputs.annotation import read_annotation
from metasplice.inputs.genome import index_files
from metasplice.inputs.vcf import read_vcf, write_vcf
from metasplice.networks.base import BaseModel
from metasplice.networks.devices import pick_device


def write_gene_table(annotation: Path, path: Path) -> None:
    """The peer's own format. Only its mask reads the exons, so each gene is given as one."""
    genes = read_annotation(annotation).genes.select("gene_name", "chrom", "strand", "start0", "end0").iter_rows()
    rows = (
        f"{name}\t{chrom}\t{strand}\t{start0}\t{end0}\t{start0},\t{end0},\n"
        for name, chrom, strand, start0, end0 in genes
    )
    path.write_text("#NAME\tCHROM\tSTRAND\tTX_START\tTX_END\tEXON_START\tEXON_END\n" + "".join(rows))


def substitution_scores(path: Path, key: str) -> dict[tuple[str, ...], list[float]]:
    """The four delta scores of each single-base substitution in each gene, which normalising leaves alone."""
    scores = {}
    with read_vcf(path) as (vcf, _):
        for record in vcf:
            info = dict(each.partition("=")[::2] for each in record.columns[7].split(";"))
            for alt, symbol, *values in (each.split("|") for each in info.get(key, "").split(",") if each):
                if len(record.ref) == len(alt) == 1:
                    scores[record.chrom, str(record.position), alt, symbol] = [*map(float, values[:4])]
    return scores


def variants(source: Path, genome: Path, annotation: Path, weights: Path, peer: Path, count: int | None) -> None:
    with read_vcf(source) as (records, _):
        lines = [record.line() for record in records]
    count = min(count or len(lines), len(lines))
    context = BaseModel.load(weights, pick_device("cpu")).context

    with tempfile.TemporaryDirectory() as scratch:
        vcf, table, exact, half, theirs = (Path(scratch, name) for name in ("in.vcf", "genes.txt", "a", "b", "c.vcf"))
        write_vcf(vcf, [*records.header, *(lines[index * len(lines) // count] for index in range(count))])
        write_gene_table(annotation, table)
        # The peer writes any index that it misses beside the genome.
        (link := Path(scratch, genome.name)).symlink_to(genome.resolve())
        for index in index_files(genome):
            shutil.copy(index, scratch)
        ours = METASPLICE, "variants", vcf, "--genome", link, "--annotation", annotation, "--base-model", weights
        costs = {
            "`openspliceai variant -b 8`": timed(
                *(peer, "variant", "-R", link, "-A", table, "-I", vcf, "-O", theirs, "-m", weights),
                *("-f", context, "-t", "pytorch", "-p", 4, "-b", 8),
            ),
            "`metasplice variants`": timed(*ours, "--out", exact),
            "`metasplice variants --half`": timed(*ours, "--half", "--out", half),
        }
        expected = substitution_scores(theirs, "OpenSpliceAI")
        found = [expected, *(substitution_scores(path, "SpliceAI") for path in (exact, half))]
    errors = [max(np.abs(np.subtract(expected[key], own[key])).max() for key in expected) for own in found]
    (peer_name, peer_cost), *others = costs.items()
    heading(f"{count:,} variants", "A second", "Peak GB", "Times the peer", "Largest difference in a substitution")
    row(peer_name, f"{count / peer_cost.seconds:.1f}", f"{peer_cost.memory_gb:.1f}", "", "")
    for (name, cost), error in zip(others, (at_most(errors[1], 0.001), f"{errors[2]:.2g}"), strict=True):
        ratio = at_least(peer_cost.seconds / cost.seconds, 5)
        row(name, f"{count / cost.seconds:.1f}", f"{cost.memory_gb:.1f}", ratio, error)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for argument in ("source", "genome", "annotation", "weights", "peer"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--variants", dest="count", type=int, help="by default, all")
    variants(**vars(parser.parse_args()))
