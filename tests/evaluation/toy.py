"""Small genomes with known sites, and dense arrays that state the answers without the package's help."""

import numpy as np
import polars as pl

from metasplice.evaluation import Truth, tally
from metasplice.features.loci import Locus

NAMES = {"canonical": "MANE", "curated": "RefSeq", "comprehensive": "GENCODE"}
NO_SITE, UNANNOTATED = -2, -1


def site_table(rows):
    """From (chrom, 1-based position, strand, splice type, tier, reads)."""
    schema = {"chrom": str, "position": int, "strand": str, "splice_type": str, "tier": int, "reads": int}
    return pl.DataFrame(rows, schema=schema, orient="row").with_columns(
        canonical=pl.col("tier").eq_missing(0),
        curated=pl.col("tier").is_in([0, 1, 3]).fill_null(False),
        comprehensive=pl.col("tier").is_in([0, 1, 2]).fill_null(False),
    )


class Toy:
    """Loci of one length on alternating strands. Arrays are [locus, offset] or [locus, offset, site type]."""

    def __init__(self, seed=0, loci=12, length=5000, sites=40, tiers=(UNANNOTATED, 0, 1, 2, 3)):
        self.random = random = np.random.default_rng(seed)
        self.loci = [Locus("chr1", 100 + i * length, 100 + (i + 1) * length, "+-"[i % 2]) for i in range(loci)]
        self.bases = random.choice(5, (loci, length), p=[0.245] * 4 + [0.02]).astype(np.uint8)
        self.tiers = np.full((loci, length, 2), NO_SITE)
        self.tiers.flat[random.choice(self.tiers.size, loci * sites, replace=False)] = random.choice(
            tiers, loci * sites
        )
        self.reads = random.integers(0, 8, self.tiers.shape) * (self.tiers != NO_SITE)
        rows = []
        for index, offset, site_type in np.argwhere(self.tiers != NO_SITE).tolist():
            locus, tier = self.loci[index], int(self.tiers[index, offset, site_type])
            position = locus.start0 + offset + 1 if locus.strand == "+" else locus.end0 - offset
            splice_type, reads = ("donor", "acceptor")[site_type], int(self.reads[index, offset, site_type])
            rows.append(("1", position, locus.strand, splice_type, None if tier < 0 else tier, reads))
        self.sites = site_table(rows)
        self.truth = Truth(self.sites, self.loci)
        self.evaluated = self.bases != 4
        self.negative = self.evaluated & (self.tiers < 0).all(axis=2)

    def positive(self, *tiers):
        return np.isin(self.tiers, tiers) & self.evaluated[..., None]

    def scores(self, *lifts):
        """Normal noise around -6, with each tier's sites lifted by its own amount."""
        scores = self.random.normal(-6, 1.5, self.tiers.shape)
        for tier, lift in enumerate(lifts):
            scores[self.tiers == tier] += lift
        return scores.astype(np.float32)

    def tally(self, scores, which=None):
        chosen = range(len(self.loci)) if which is None else which
        return tally(self.truth, ((self.loci[i], self.bases[i], scores[i]) for i in chosen))

    def labelled(self, scores, tiers, site_type):
        """(is positive, score, locus) of every position that a protocol does not mask."""
        positive = self.positive(*tiers)[..., site_type]
        kept = positive | self.negative
        return positive[kept], scores[..., site_type][kept], np.nonzero(kept)[0]


def row(metrics, model, protocol, metric, site_type="mean"):
    return metrics.filter(model=model, protocol=protocol, metric=metric, site_type=site_type).row(
        by_predicate=pl.lit(True), named=True
    )
