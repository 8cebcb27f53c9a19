"""The tiny experiment, with every optional part of evaluation turned on."""

import numpy as np
import polars as pl
import yaml

from metasplice.evaluation.histogram import sigmoid
from metasplice.features.store import BASE, unpack_base_scores
from metasplice.networks.scoring import against_rest

HELD_BACK = ["brain_rep2", "liver_rep2", "muscle_rep2"]
SETTINGS = {
    "junctions": {"path": "junctions/samples.tsv", "held_back": HELD_BACK},
    "models": ["m1-s", "m2c"],
    "shards": 2,
    "training": {"epochs": 1, "width": 2, "batch_size": 128},
    "per_model": {"m2c": {"seeds": [3, 1], "training": {"epochs": 2}}},
    "ablation": {"retrain": True, "channels": ["junctions"]},
    "paralogs": {"path": "paralogs.txt", "find": True},
    "tools": {"copy": "scores.csv.gz"},
    "genes": ["sim1g002"],
}


def write_study(folder, store):
    """The other tool's scores are the base model's."""
    tables = []
    for index, locus in enumerate(store.loci):
        donor, acceptor = sigmoid(against_rest(unpack_base_scores(store.read_locus(BASE, index)))).T
        columns = {"position": locus.positions0(np.arange(locus.length)) + 1, "donor": donor, "acceptor": acceptor}
        tables.append(pl.DataFrame(columns).with_columns(chrom=pl.lit(locus.chrom), strand=pl.lit(locus.strand)))
    pl.concat(tables).filter(pl.col("chrom") != "chr2").write_csv(folder / "scores.csv.gz", compression="gzip")
    (folder / "paralogs.txt").write_text("Gene name\nSIM1G001\nSIM3G004\nSIM2G001\nNOSUCH1\n")
    path = folder / "experiment.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | SETTINGS))
    return path
