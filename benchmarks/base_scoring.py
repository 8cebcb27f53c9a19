"""`metasplice predict` beside `openspliceai predict`, on the same whole genes, from start to exit.

python benchmarks/base_scoring.py GENOME REGIONS WEIGHTS PEER_COMMAND [--bases 1000000]

The peer needs an environment of its own: `pip install openspliceai`.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from metasplice.features.loci import from_regions
from metasplice.inputs.genome import Genome


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory_gb: float


def timed(*command: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("genome", "regions", "weights", "peer"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--bases", type=int, default=1_000_000)
    parser.add_argument("--context", type=int, default=10_000)
    options = parser.parse_args()
    genome = Genome(options.genome)
    loci, genes = from_regions(options.regions, genome), []
    random.Random(0).shuffle(loci)
    while loci and sum(gene.length for gene in genes) < options.bases:
        genes.append(loci.pop())
    bases = sum(gene.length for gene in genes)
    print(f"{len(genes)} genes, {bases:,} bases")

    with tempfile.TemporaryDirectory() as scratch:
        bed, fasta = Path(scratch, "genes.bed"), Path(scratch, "genes.fa")
        bed.write_text("".join(f"{gene.chrom}\t{gene.start0}\t{gene.end0}\t.\t0\t{gene.strand}\n" for gene in genes))
        # The peer is handed the genes' sequences, which spares it reading the genome.
        with fasta.open("w") as file:
            for gene in genes:
                letters = "".join("ACGTN"[code] for code in genome.fetch(*gene))
                file.write(f">{gene.chrom}:{gene.start0 + 1}-{gene.end0}({gene.strand})\n{letters}\n")
        commands = {
            "openspliceai": (
                *(options.peer, "predict", "-i", fasta, "-m", options.weights, "-f", options.context),
                *("-t", 0.01, "-o", f"{scratch}/peer/"),
            ),
            "metasplice": (
                *(Path(sys.executable).with_name("metasplice"), "predict", "--genome", options.genome),
                *("--regions", bed, "--base-model", options.weights, "--min-score", 0.01, "--out", f"{scratch}/a.tsv"),
            ),
        }
        results = {name: timed(*command) for name, command in commands.items()}
    for name, (seconds, _, memory_gb) in results.items():
        ratio = results["openspliceai"][0] / seconds
        print(f"{name}: {seconds:.1f} s, {bases / seconds / 1e3:.1f} kb/s, {ratio:.1f} times, {memory_gb:.1f} GB")


if __name__ == "__main__":
    main()
