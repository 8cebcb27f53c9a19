"""Average precision of delta scores on labelled variants, at D = 50 and D = 4,999.

python benchmarks/variant_accuracy.py VCF GENOME ANNOTATION --cache DIR --base-model WEIGHTS
python benchmarks/variant_accuracy.py VCF GENOME ANNOTATION --cache DIR --model DIR --experiment EXPERIMENT

Each record has one ALT, and LABEL=1 or LABEL=0 in its INFO. A variant's score is its largest delta in any gene, as
written, and 0 if it has none. The base model's scores are computed once for the longer distance and kept in the cache,
so a meta-model on the same weights costs only its own pass.
"""

import argparse
import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from metasplice.features.splits import TEST_CONTIGS
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.vcf import read_vcf
from metasplice.networks.edits import Scores
from metasplice.prediction.alleles import Skip, Variant
from metasplice.prediction.cases import Case
from metasplice.prediction.variants import DECIMALS, VariantScorer
from metasplice.storage import atomic
from metasplice.workflow.predictors import load_predictor

DISTANCES = (50, 4999)
#: Bases of cached scores on each side of a variant: the longer distance, and a meta-model's reach.
CACHED = 4999 + 512
AT_ONCE = 128
DRAWS = 1000


def read_labelled(path: Path) -> tuple[list[Variant], np.ndarray]:
    with read_vcf(path) as (vcf, _):
        records = list(vcf)
    labels = np.array(["LABEL=1" in record.columns[7].split(";") for record in records])
    return [Variant(record.chrom, record.position, record.ref, *record.alts) for record in records], labels


def cached_base_scores(
    scorer: VariantScorer, variants: list[Variant], cache: Path
) -> Iterator[tuple[tuple[int, ...], tuple[Case, ...], list[tuple[Scores, Scores]]]]:
    """Batches of (each case's variant, the cases, their base scores with the scorer's reach)."""
    placed = [
        (index, case)
        for index, cases in enumerate(map(scorer.cases, variants))
        if not isinstance(cases, Skip)
        for case in cases
    ]
    placed.sort(key=lambda item: (item[1].gene, item[1].change.start0))
    for first in range(0, len(placed), AT_ONCE):
        indices, cases = zip(*placed[first : first + AT_ONCE], strict=True)
        if any(case.change.end0 - case.change.start0 > min(DISTANCES) for case in cases):
            raise ValueError("a REF is longer than the shorter distance, so one cache cannot serve both")
        key = [(case.gene, *case.change[:3], case.change.bases.tolist()) for case in cases]
        path = cache / scorer.predictor.base.fingerprint[:16] / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.npz"
        if not path.exists():
            with atomic(path) as draft:
                np.savez(
                    draft, *(each for pair in scorer.base_scores(cases, CACHED - scorer.distance) for each in pair)
                )
        spare = CACHED - scorer.distance - scorer.reach
        with np.load(path) as stored:
            scores = [each[spare : len(each) - spare] for each in stored.values()]
        yield indices, cases, list(zip(scores[::2], scores[1::2], strict=True))


def largest_deltas(scorer: VariantScorer, variants: list[Variant], cache: Path) -> np.ndarray:
    largest = np.zeros(len(variants))
    for indices, cases, base_scores in cached_base_scores(scorer, variants, cache):
        for index, case, pair in zip(indices, cases, scorer.final_scores(cases, base_scores), strict=True):
            largest[index] = max(largest[index], scorer.effect(case, variants[index].position, *pair).score)
    return largest.round(DECIMALS)


def paired_interval(labels: np.ndarray, scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """95% of the differences in AP over bootstrap draws of the variants."""
    draws = np.random.default_rng(0).integers(len(labels), size=(DRAWS, len(labels)))
    differences = [
        average_precision_score(labels[draw], scores[draw]) - average_precision_score(labels[draw], others[draw])
        for draw in draws
    ]
    return np.percentile(differences, [2.5, 97.5])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("vcf", "genome", "annotation", "--base-model", "--model", "--experiment"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    options = parser.parse_args()
    predictor = load_predictor(
        base_model=options.base_model, model=options.model, experiment=options.experiment, genome=options.genome
    )
    predictors = {predictor.base.name: type(predictor)(predictor.genome, predictor.base)}
    if options.model:
        predictors[options.model.name] = predictor
    variants, labels = read_labelled(options.vcf)
    on_test = np.array([contig_key(variant.chrom) in TEST_CONTIGS for variant in variants])
    print("model\tD\tchromosomes\tvariants\tpositive\tAP\tagainst the base model")
    for distance in DISTANCES:
        base = None
        for name, each in predictors.items():
            scorer = VariantScorer(each, options.annotation, distance)
            scores = largest_deltas(scorer, variants, options.cache)
            for part, chosen in (("all", on_test | True), ("test", on_test), ("other", ~on_test)):
                truth = labels[chosen]
                row = [name, distance, part, len(truth), truth.sum()]
                row.append(f"{average_precision_score(truth, scores[chosen]):.4f}")
                if base is not None:
                    row.append("{:+.4f} to {:+.4f}".format(*paired_interval(truth, scores[chosen], base[chosen])))
                print(*row, sep="\t", flush=True)
            base = scores


if __name__ == "__main__":
    main()
