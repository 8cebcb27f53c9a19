import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score

from metasplice import load_predictor, open_predictor
from metasplice.features.splits import TEST_CONTIGS
from metasplice.inputs.genome import Genome
from metasplice.labeler import ROLES, read_sites
from metasplice.networks.openspliceai import OpenSpliceAI

PLACE = ["chrom", "position", "strand"]


def read(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None)


def test_the_released_ensemble_gives_the_expected_scores(real_data, metasplice, tmp_path):
    status = metasplice(
        *("predict", "--genome", real_data / "genome" / "GRCh38.partial.fa.gz", "--out", tmp_path / "scores.tsv"),
        *("--regions", real_data / "expected" / "openspliceai_scores.bed", "--min-score", 0.001),
        *("--base-model", real_data / "models" / "openspliceai-mane" / "10000nt"),
    )
    assert status is None
    expected = read(real_data / "expected" / "openspliceai_scores.tsv").sort(PLACE)
    assert_frame_equal(read(tmp_path / "scores.tsv"), expected, abs_tol=1e-4, rel_tol=0)


def test_scikit_learn_finds_the_reports_ap_in_the_predictions(tiny_folder, tiny_run, tiny_table, metasplice, tmp_path):
    options = "--experiment", tiny_folder / "experiment.yaml", "--model", tiny_run / "models" / "m2c"
    assert metasplice("predict", *options, "--min-score", 0, "--out", tmp_path / "all.tsv") is None
    scores = read(tmp_path / "all.tsv")
    assert scores.columns == [
        *PLACE,
        "donor",
        "acceptor",
        "base_donor",
        "base_acceptor",
        "splice_type",
        "status",
        "tier",
    ]
    scores = scores.with_columns(pl.col("chrom").str.strip_prefix("chr")).filter(pl.col("chrom").is_in(TEST_CONTIGS))
    annotated = tiny_table.sites.drop_nulls("tier")
    negatives = scores.join(annotated, on=PLACE, how="anti")
    reported = read(tiny_run / "metrics.tsv").filter(protocol="Eval-Comprehensive-Alt", metric="ap")
    for site_type in ("donor", "acceptor"):
        sites = annotated.filter(comprehensive=True, canonical=False, splice_type=site_type)
        positives = scores.join(sites, on=PLACE, how="semi")
        truth = np.arange(positives.height + negatives.height) < positives.height
        for model, column in (("m2c", site_type), ("base", f"base_{site_type}")):
            expected = average_precision_score(truth, pl.concat([positives, negatives])[column])
            assert reported.filter(model=model, site_type=site_type)["value"].item() == pytest.approx(
                expected, abs=1e-3
            )


def test_a_score_does_not_depend_on_the_region_around_it(tiny_folder, tiny_run, monkeypatch):
    predictor, loci = open_predictor(tiny_run / "models" / "m2c", tiny_folder / "experiment.yaml")
    loci = [next(locus for locus in loci if locus.strand == strand and locus.length > 2000) for strand in "+-"]
    whole = predictor.sites(loci, 0)
    monkeypatch.setattr("metasplice.prediction.blocks._BLOCK_BASES", 100)
    inner = predictor.sites([locus.widened(-300) for locus in loci], 0)
    assert inner.height == whole.height - 1200
    scores = pl.exclude("splice_type")  # between two scores of almost nothing, rounding decides it
    expected = whole.join(inner, on=PLACE, how="semi").sort(PLACE)
    assert_frame_equal(inner.select(scores), expected.select(scores), abs_tol=1e-4)


def test_a_model_is_never_run_without_its_channels_or_on_other_base_weights(edited, tiny_run, metasplice, tmp_path):
    def predict(**changes):
        options = "--model", tiny_run / "models" / "m2c", "--out", tmp_path / "out.tsv"
        return metasplice("predict", "--experiment", edited(**changes), *options)

    assert "needs the channels junctions, rbp_count" in predict(junctions=None, rbp_peaks=None)
    torch.save(OpenSpliceAI(1).state_dict(), tmp_path / "other.pt")
    assert "other base weights" in predict(base_model=str(tmp_path / "other.pt"))
    assert not (tmp_path / "out.tsv").exists()


@pytest.mark.parametrize(
    "options", [[], ["--model", "m"], ["--base-model", "b"], ["--base-model", "b", "--experiment", "e"]]
)
def test_options_that_do_not_go_together_are_explained(metasplice, options):
    assert "--model with --experiment" in metasplice("predict", "--out", "out.tsv", *options)


@pytest.mark.parametrize("out", ["regions.tsv", "regions.tsv/out.tsv", "folder.tsv", "out.xlsx"])
def test_an_output_that_cannot_be_written_is_refused_before_anything_is_read(metasplice, tmp_path, out):
    (tmp_path / "regions.tsv").write_text("mine")
    (tmp_path / "folder.tsv").mkdir()
    inputs = "--base-model", "absent", "--genome", "absent", "--regions", tmp_path / "regions.tsv"
    assert str(tmp_path / out) in metasplice("predict", *inputs, "--out", tmp_path / out)
    assert (tmp_path / "regions.tsv").read_text() == "mine"


def test_each_site_is_marked_as_the_annotations_have_it(tiny_folder, tiny_run):
    predictor, loci = open_predictor(tiny_run / "models" / "m2c", tiny_folder / "experiment.yaml")
    sites = predictor.sites(loci[:8], 0.01)
    canonical, curated, comprehensive = (
        set(read_sites(tiny_folder / f"{role}.gtf.gz").select(*PLACE, "splice_type").rows()) for role in ROLES
    )
    for row in sites.iter_rows(named=True):
        site = *(row[name] for name in PLACE), row["splice_type"]
        tiers = [site in canonical, site in curated & comprehensive, site in comprehensive, site in curated]
        assert (row["status"], row["tier"]) == (("annotated", tiers.index(True)) if any(tiers) else ("novel", None))
        assert row[row["splice_type"]] >= 0.01
    assert {0, 1, 2, None} <= set(sites["tier"])

    files = {"base_model": tiny_folder / "base_model", "genome": tiny_folder / "genome.fa"}
    alone = load_predictor(**files, annotations=tiny_folder / "canonical.gtf.gz").sites(loci[:8], 0.01)
    marked = set(alone.filter(status="annotated").select(*PLACE, "splice_type").rows())
    assert marked and marked == set(alone.select(*PLACE, "splice_type").rows()) & canonical
    assert alone["tier"].is_null().all()
    three = load_predictor(**files, annotations=[tiny_folder / f"{role}.gtf.gz" for role in ROLES])
    assert_frame_equal(
        three.sites(loci[:8]), load_predictor(experiment=tiny_folder / "experiment.yaml").sites(loci[:8])
    )


def letters(genome, locus):
    return "".join("ACGTN"[code] for code in genome.fetch(*locus))


@pytest.mark.parametrize("strand", "+-")
def test_a_sequence_scores_as_its_place_in_the_genome_does(tiny_folder, strand):
    predictor = load_predictor(experiment=tiny_folder / "experiment.yaml")
    locus = predictor.loci(strand=strand)[0]
    flank = predictor.base.context // 2
    pasted = letters(predictor.genome, locus.widened(flank)).lower().replace("t", "u") + "\n"
    scores = load_predictor(base_model=tiny_folder / "base_model").score(pasted)[flank:-flank]
    assert scores.shape == (locus.length, 3)
    np.testing.assert_allclose(scores, predictor.score(locus), atol=1e-5)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
    sites = predictor.sites([locus], 0.5)
    assert sites.height > 2
    rows = scores[locus.offsets(sites["position"].to_numpy() - 1), :2]
    np.testing.assert_allclose(rows, sites["donor", "acceptor"].to_numpy(), atol=1e-5)


def test_a_bare_fasta_is_scored_on_both_strands_however_it_was_pasted(tiny_folder, metasplice, tmp_path):
    genome = Genome(tiny_folder / "genome.fa")
    plus, minus = (letters(genome, ("chr1", 1900, 4900, strand)) for strand in "+-")
    pasted = (
        f"\ufeff>a minigene\r\n{plus[:50]} {plus[50:70].lower()}\r\n{plus[70:]}\r\n\r\n>b\r\n{minus.replace('T', 'U')}"
    )
    (tmp_path / "mine.fa").write_text(pasted, newline="")
    options = "--base-model", tiny_folder / "base_model", "--fasta", tmp_path / "mine.fa", "--out", tmp_path / "out.tsv"
    assert metasplice("predict", *options, "--min-score", 0) is None
    first, second = read(tmp_path / "out.tsv").partition_by("chrom", include_key=False)
    assert first.height == 6000 and first["donor"].max() > 0.5
    second = second.with_columns(pl.col("strand").replace({"+": "-", "-": "+"}), position=3001 - pl.col("position"))
    assert_frame_equal(first, second, check_row_order=False, abs_tol=1e-5)
    assert metasplice("predict", *options, "--strand", "-", "--min-score", 0) is None
    assert read(tmp_path / "out.tsv")["strand"].to_list() == ["-"] * 6000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is not FASTA"),
        ("ACGT\n", "is not FASTA"),
        (">a\nACGT\n>a again\nACGT\n", "record 2"),
        (">a\n1 acgt\n", "'1' at base 1"),
        (">a\nMEEPQ\n", "'E' at base 2"),
        (">a\n>b\nACGT\n", "has no bases"),
    ],
)
def test_what_is_not_a_sequence_is_refused(tmp_path, content, message):
    (tmp_path / "mine.fa").write_text(content)
    with pytest.raises(ValueError, match=message):
        load_predictor(base_model="unused", fasta=tmp_path / "mine.fa")


def test_a_gene_of_2_3_megabases_on_the_minus_strand_has_the_right_coordinates(tiny_folder, tmp_path):
    """It is made of copies of a short gene, so every copy must give that gene's sites, across the blocks' edges too."""
    small = load_predictor(experiment=tiny_folder / "experiment.yaml")
    gene = small.loci(strand="-")[0]
    unit = gene.widened(small.base.context)
    expected = small.sites([gene], 0.5)
    copies = 2_300_000 // unit.length + 1
    (tmp_path / "long.fa").write_text(f">long\n{letters(small.genome, unit._replace(strand='+')) * copies}\n")
    exons = (
        f'long\t.\texon\t{start}\t{start + 9}\t.\t-\t.\tgene_id "G"; transcript_id "T";\n'
        for start in (1, copies * unit.length - 9)
    )
    (tmp_path / "long.gtf").write_text("".join(exons))
    files = {"genome": tmp_path / "long.fa", "annotations": tmp_path / "long.gtf"}
    predictor = load_predictor(base_model=tiny_folder / "base_model", **files)
    tables = list(predictor.stream(predictor.loci("G"), 0.5))
    sites = pl.concat(tables)
    assert len(tables) > 3 and sites["position"].is_sorted() and set(sites["strand"]) == {"-"}
    folded = sites.with_columns((pl.col("position") - 1) % unit.length + unit.start0 + 1)
    folded = folded.filter(pl.col("position").is_between(gene.start0 + 1, gene.end0)).select(
        "position", "donor", "acceptor"
    )
    assert expected.height > 2
    assert_frame_equal(folded, pl.concat([expected.select(folded.columns)] * copies), abs_tol=1e-5)


def test_several_sets_of_scores_get_their_own_columns(tiny_folder, tiny_run):
    predictor, loci = open_predictor(tiny_run / "models" / "m2c", tiny_folder / "experiment.yaml")
    plain, logits = predictor.sites(loci[:1]), predictor.logits
    predictor.logits = lambda features: (np.stack([each - 50, each], axis=1) for each in logits(features))
    predictor.prefixes = ["low_", "same_"]
    sites = predictor.sites(loci[:1])
    assert sites["low_donor"].max() < 1e-6
    assert_frame_equal(sites.drop("low_donor", "low_acceptor").rename(lambda name: name.removeprefix("same_")), plain)
