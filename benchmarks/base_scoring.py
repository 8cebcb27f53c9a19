"""`metasplice predict` beside `openspliceai predict`, on the same whole genes, from start to exit.

python benchmarks/base_scoring.py GENOME REGIONS WEIGHTS PEER_COMMAND [--bases 1000000]

The peer needs an environment of its own: `pip install openspliceai`.
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import METASPLICE, at_least, fastest, heading, row, timed

from metasplice.features.loci import from_regions
from metasplice.networks.devices import has_bfloat16
from metasplice.workflow.predictors import load_predictor

_LEAST_SCORE = 0.01
#: Of our commands, before the peer's run and again after it.
_ROUNDS = 2


def base_scoring(genome: Path, regions: Path, weights: Path, peer: Path, bases: int) -> None:
    predictor = load_predictor(base_model=weights, genome=genome)
    loci, genes = from_regions(regions, predictor.genome), []
    random.Random(0).shuffle(loci)
    while loci and sum(gene.length for gene in genes) < bases:
        genes.append(loci.pop())
    bases = sum(gene.length for gene in genes)

    with tempfile.TemporaryDirectory() as scratch:
        bed, fasta, exact, half = (Path(scratch, name) for name in ("genes.bed", "genes.fa", "a.tsv", "b.tsv"))
        bed.write_text("".join(f"{gene.chrom}\t{gene.start0}\t{gene.end0}\t.\t0\t{gene.strand}\n" for gene in genes))
        # The peer is handed the genes' sequences, which spares it reading the genome.
        with fasta.open("w") as file:
            for gene in genes:
                letters = "".join("ACGTN"[code] for code in predictor.genome.fetch(*gene))
                file.write(f">{gene.chrom}:{gene.start0 + 1}-{gene.end0}({gene.strand})\n{letters}\n")
        ours = METASPLICE, "predict", "--genome", genome, "--regions", bed, "--base-model", weights
        ours += "--min-score", _LEAST_SCORE
        commands = (*ours, "--out", exact), (*ours, "--half", "--out", half)
        # A shared machine's speed drifts by a tenth. The peer's long run averages that out, and so do several of ours.
        rounds = [[timed(*command) for command in commands] for _ in range(_ROUNDS)]
        theirs = timed(
            *(peer, "predict", "-i", fasta, "-m", weights, "-f", predictor.base.context),
            *("-t", _LEAST_SCORE, "-o", f"{scratch}/peer/"),
        )
        rounds += [[timed(*command) for command in commands] for _ in range(_ROUNDS)]
        heading(f"{len(genes)} genes, {bases / 1e6:.2f} Mb", "Seconds", "kb/s", "Peak GB", "Times the peer")

        def show(name: str, seconds: float, memory_gb: float = 0, *, target: float = 0) -> None:
            ratio = at_least(theirs.seconds / seconds, target) if target else f"{theirs.seconds / seconds:.3g}"
            row(name, f"{seconds:.1f}", f"{bases / seconds / 1e3:.1f}", f"{memory_gb:.1f}" if memory_gb else "", ratio)

        show("`openspliceai predict`", *theirs)
        in_float32, in_half = np.mean(rounds, axis=0)
        show("`metasplice predict`", *in_float32, target=8)
        show("`metasplice predict --half`", *in_half, target=12 * has_bfloat16(predictor.base.device))
        show("`Predictor.sites`, once loaded", *fastest(lambda: predictor.sites(genes, _LEAST_SCORE), runs=1))
        one, other = (pl.read_csv(path, separator="\t") for path in (exact, half))
    spans = (f"{min(each):.1f} to {max(each):.1f}" for each in np.array(rounds)[..., 0].T)
    print("\nOur commands' seconds are means of {} runs, which took {} and {}.".format(len(rounds), *spans))
    both = one.join(other, on=["chrom", "position", "strand"])
    errors = pl.concat((both[name] - both[f"{name}_right"]).abs() for name in ("donor", "acceptor"))
    print(f"\nAt the {both.height:,} bases that score {_LEAST_SCORE} or more, `--half` moves a score by", end=" ")
    print(f"at most {errors.max():.2g}, and 99% of them by at most {errors.quantile(0.99):.2g}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("genome", "regions", "weights", "peer"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--bases", type=int, default=1_000_000)
    base_scoring(**vars(parser.parse_args()))
