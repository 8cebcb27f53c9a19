"""A reverse-complemented genome, with every other input mirrored to match, gives mirrored results."""

import gzip

import numpy as np
import polars as pl
import pyBigWig
import pytest
from polars.testing import assert_frame_equal

from metasplice.inputs.genome import Genome
from metasplice.labeler import SiteTable
from metasplice.workflow.local import run_experiment
from metasplice.workflow.predictors import open_predictor

FLIP = {"+": "-", "-": "+", "1": "2", "2": "1"}


def mirror_lines(path, lengths, start, strand, one_based):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt") as file:
        rows = [line.rstrip("\n").split("\t") for line in file if "\t" in line]
    for row in rows:
        length = lengths["chr" + row[0].removeprefix("chr")] + one_based
        row[start : start + 2] = str(length - int(row[start + 1])), str(length - int(row[start]))
        row[strand] = FLIP.get(row[strand], row[strand])
    with opener(path, "wt") as file:
        file.writelines("\t".join(row) + "\n" for row in rows)


def mirror_track(path):
    with pyBigWig.open(str(path)) as file:
        lengths = file.chroms()
        intervals = {chrom: file.intervals(chrom) for chrom in lengths}
    with pyBigWig.open(str(path), "w") as file:
        file.addHeader(list(lengths.items()))
        for chrom, length in lengths.items():
            starts, ends, values = np.array(intervals[chrom][::-1]).T
            starts, ends = (length - ends).astype(int).tolist(), (length - starts).astype(int).tolist()
            file.addEntries([chrom] * len(starts), starts, ends=ends, values=values.tolist())


@pytest.fixture
def mirrored(edited):
    experiment = edited(models=["m2c"], training={"epochs": 1, "width": 2})
    folder = experiment.parent
    genome = Genome(folder / "genome.fa")
    records = {
        chrom: "".join("TGCAN"[code] for code in genome.fetch(chrom, 0, length)[::-1])
        for chrom, length in genome.lengths.items()
    }
    (folder / "genome.fa").write_text("".join(f">{chrom}\n{bases}\n" for chrom, bases in records.items()))
    for pattern, columns in {"*.gtf.gz": (3, 6, 1), "junctions/star/*": (1, 3, 1), "eclip/*": (1, 5, 0)}.items():
        for path in folder.glob(pattern):
            mirror_lines(path, genome.lengths, *columns)
    for path in folder.glob("tracks/*"):
        mirror_track(path)
    return experiment, genome.lengths


def test_sites_scores_and_baselines_are_mirrored(tiny_folder, tiny_run, tiny_table, mirrored, tmp_path):
    experiment, lengths = mirrored
    lengths |= {chrom.removeprefix("chr"): length for chrom, length in lengths.items()}

    def turned_back(table):
        position = pl.col("chrom").replace_strict(lengths) + 1 - pl.col("position")
        return table.with_columns(pl.col("strand").replace(FLIP), position=position)

    run = run_experiment(experiment, tmp_path / "out").parent
    assert_frame_equal(turned_back(SiteTable.load(run / "sites").sites), tiny_table.sites, check_row_order=False)

    def baselines(folder):  # the bootstrap and the training draw loci in their order, which the mirror reverses
        table = pl.read_csv(folder / "metrics.tsv", separator="\t", infer_schema_length=None)
        return table.filter(~pl.col("model").str.starts_with("m")).drop("low", "high")

    assert_frame_equal(baselines(run), baselines(tiny_run))

    def predictions(experiment):
        predictor, loci = open_predictor(tiny_run / "models" / "m2c", experiment)
        return predictor.sites(loci, 0)

    original = predictions(tiny_folder / "experiment.yaml")
    assert original.height > 100_000
    assert_frame_equal(turned_back(predictions(experiment)), original, check_row_order=False)
