"""`metasplice variants` beside `openspliceai variant -b 8`, on the same variants and genes, from start to exit.

python benchmarks/variants.py VCF GENOME ANNOTATION WEIGHTS PEER_COMMAND [--variants 200]

The peer needs an environment of its own: `pip install openspliceai`. Fewer variants are evenly spaced through the file,
so they have fewer neighbours to share work with.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from base_scoring import timed

from metasplice.inputs.annotation import read_annotation
from metasplice.inputs.genome import index_files
from metasplice.inputs.vcf import read_vcf, write_vcf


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("vcf", "genome", "annotation", "weights", "peer"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--variants", type=int, help="by default, all")
    parser.add_argument("--context", type=int, default=10_000)
    options = parser.parse_args()
    with read_vcf(options.vcf) as (source, _):
        lines = [record.line() for record in source]
    count = min(options.variants or len(lines), len(lines))
    print(f"{count:,} variants")

    with tempfile.TemporaryDirectory() as scratch:
        vcf, table, ours, theirs = (Path(scratch, name) for name in ("in.vcf", "genes.txt", "ours.vcf", "peer.vcf"))
        write_vcf(vcf, [*source.header, *(lines[index * len(lines) // count] for index in range(count))])
        write_gene_table(options.annotation, table)
        # The peer writes any index that it misses beside the genome.
        genome = Path(scratch, options.genome.name)
        genome.symlink_to(options.genome.resolve())
        for index in index_files(options.genome):
            shutil.copy(index, scratch)
        commands = {
            "openspliceai": (
                *(options.peer, "variant", "-R", genome, "-A", table, "-I", vcf, "-O", theirs, "-m", options.weights),
                *("-f", options.context, "-t", "pytorch", "-p", 4, "-b", 8),
            ),
            "metasplice": (
                *(Path(sys.executable).with_name("metasplice"), "variants", vcf, "--genome", genome),
                *("--annotation", options.annotation, "--base-model", options.weights, "--out", ours),
            ),
        }
        results = {name: timed(*command) for name, command in commands.items()}
        expected, found = substitution_scores(theirs, "OpenSpliceAI"), substitution_scores(ours, "SpliceAI")
    peer = results["openspliceai"]
    for name, cost in results.items():
        print(
            f"{name}: {cost.seconds:.1f} s ({peer.seconds / cost.seconds:.1f} times),",
            f"{cost.cpu_seconds:.1f} s of CPU ({peer.cpu_seconds / cost.cpu_seconds:.1f} times),",
            f"{count / cost.seconds:.1f} variants a second, {cost.memory_gb:.1f} GB",
        )
    difference = max(np.abs(np.subtract(scores, found[key])).max() for key, scores in expected.items())
    print(f"largest difference in {len(expected):,} substitutions: {difference:.4f}")


if __name__ == "__main__":
    main()
