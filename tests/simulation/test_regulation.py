import re

import numpy as np
import polars as pl

from metasplice.inputs.genome import Genome
from metasplice.labeler.tissue_labels import TissueLabels
from metasplice.simulation.factors import draw_factors
from metasplice.simulation.regulation import WORDS
from metasplice.simulation.settings import SIZES


def table(path, **options):
    return pl.read_csv(path, separator="\t", **options)


def test_a_site_changes_between_tissues_only_where_a_word_is_near(tissue_folder):
    genome, regulation = Genome(tissue_folder / "genome.fa"), table(tissue_folder / "regulation.tsv")
    truth = table(tissue_folder / "truth.tsv", infer_schema=False).filter(pl.col("event") != "cassette_exon")
    lone = regulation.filter(pl.col("position").is_in(truth["position"].cast(pl.Int64).to_list()))
    any_word = re.compile("|".join("".join(f"[{letters}]" for letters in word.split()) for word in WORDS))
    has_word, changes = [], []
    for chrom, position, strand, _, *by_tissue in lone.iter_rows():
        text = "".join("ACGTN"[code] for code in genome.fetch(chrom, position - 66, position + 65, strand))
        has_word.append(bool(any_word.search(text)))
        changes.append(any(by_tissue))
    has_word, changes = np.array(has_word), np.array(changes)
    assert not changes[~has_word].any()
    assert 0.6 < changes.mean() < 0.97


def test_the_reads_follow_the_factors_with_noise(tissue_folder, tissue_table):
    regulation = table(tissue_folder / "regulation.tsv").with_columns(pl.col("chrom").str.strip_prefix("chr"))
    labels = TissueLabels.of(tissue_table, tissue_table.tissues)
    key = ["chrom", "position", "strand", "splice_type"]
    annotated = regulation.join(labels.table.sites.select(key).cast(dict(regulation.select(key).schema)), on=key)
    psi = np.log(labels.table.usage.psi_percent()[labels.rows_of(annotated)] + 0.5)
    measured = ~np.isnan(psi)
    both = (np.ma.array(each, mask=~measured) for each in (psi, annotated.select(labels.tissues).to_numpy()))
    centred = [(each - each.mean(axis=1, keepdims=True)).data for each in both]
    assert measured.sum() > 200
    assert 0.6 < np.corrcoef(*(each[measured] for each in centred))[0, 1] < 0.98


def test_brain_regions_are_alike_and_no_held_out_tissue_has_a_twin():
    settings = SIZES["tissues"]
    similarity = np.corrcoef(draw_factors(np.random.default_rng(0), settings.tissues).levels.T)
    held_out = [settings.tissues.index(name) for name in settings.held_out_tissues]
    assert len(settings.tissues) == 54
    assert similarity[:13, :13].mean() > 0.75
    assert np.abs(np.delete(similarity[held_out], held_out, axis=1)).mean() < 0.35


def test_no_track_or_peak_gives_the_tissues_away(tissue_folder):
    assert not {"tracks", "eclip"} & {path.name for path in tissue_folder.iterdir()}
