import numpy as np
import polars as pl
import pytest
import torch

from metasplice.evaluation import Tally
from metasplice.evaluation.histogram import sigmoid
from metasplice.networks.tissues import TissueEncoder
from metasplice.prediction.tissues import _from_expression, column_prefixes
from metasplice.workflow.predictors import load_predictor

GENE = "SIM1G001"


@pytest.fixture
def predict(metasplice, tissue_folder, tissue_run, tmp_path):
    """The table for one gene, or else the message."""

    def run(model, *options):
        given = "--model", tissue_run / "models" / model, "--experiment", tissue_folder / "experiment.yaml"
        fault = metasplice("predict", *given, "--gene", GENE, "--out", tmp_path / "out.tsv", *options)
        return str(fault) if fault else pl.read_csv(tmp_path / "out.tsv", separator="\t")

    return run


@pytest.fixture
def tpm(tissue_folder):
    return pl.read_csv(tissue_folder / "median_tpm.gct.gz", separator="\t", skip_rows=2, infer_schema_length=None)


def test_each_tissue_scores_as_in_evaluation_and_the_networks_run_once(tissue_folder, tissue_run):
    predictor = load_predictor(model=tissue_run / "models/m2e-factors", experiment=tissue_folder / "experiment.yaml")
    (locus,) = predictor.loci(GENE)
    outputs = []
    model = predictor.checkpoint.model
    model.head.weight.data += 1e-9  # or scoring skips the streams, if the best epoch came before they joined
    model.sequence_stream.embedding.register_forward_hook(lambda *call: outputs.append(call[2].shape[1]))
    predictor.choose_tissues("organ1")
    predictor.sites([locus], 0)
    for_one, prefixes = sum(outputs), predictor.choose_tissues("all")
    table = predictor.sites([locus], 0)
    assert len(prefixes) == 10
    assert sum(outputs) - for_one == for_one > locus.length
    for number, prefix in enumerate(prefixes):
        files = tissue_run.glob(f"tallies/m2e-factors/*/tissues/m2e-factors.{number}.npz")
        (sites,) = (part.sites for part in Tally.merge(map(Tally.load, files)).parts if part.locus == locus)
        scores = table.select(f"{prefix}donor", f"{prefix}acceptor").to_numpy()[:: 1 if locus.strand == "+" else -1]
        np.testing.assert_allclose(scores[sites["offset"], sites["site_type"]], sigmoid(sites["score"]), atol=1e-3)


def test_a_new_sample_is_scored_from_its_expression_alone(predict, tpm, tmp_path, caplog):
    by_name = predict("m2e-factors", "--tissue", "ORGAN7", "--tissue", "brain 1")
    # By id in another version, beside a column that is no sample.
    own = tpm.select(gene=pl.col("Name") + "0", length=5000, patient="organ7", **{"=other one": "brain_1"})
    own.reverse().write_csv(tmp_path / "tpm.csv")
    found = predict("m2e-factors", "--expression", tmp_path / "tpm.csv")
    assert found.columns[3:7] == ["patient_donor", "patient_acceptor", "other_one_donor", "other_one_acceptor"]
    np.testing.assert_allclose(found[:, 3:7], by_name[:, 3:7], atol=1e-5)
    assert (found["patient_donor"] != found["other_one_donor"]).any()
    assert "'length' is unlike any tissue's TPM, and is left out" in caplog.text


@pytest.mark.parametrize(
    ("rows", "values", "message"),
    [
        (slice(None), pl.col("organ1").log1p(), "is unlike any tissue's TPM"),
        (slice(None), pl.col("organ1") * 100, "is unlike any tissue's TPM"),
        (slice(200), pl.col("organ1"), "of the model's 174 factors"),
    ],
)
def test_a_table_that_the_model_cannot_read_is_refused(predict, tpm, tmp_path, rows, values, message):
    tpm[rows].select("Description", values).write_csv(tmp_path / "tpm.csv")
    assert message in predict("m2e-factors", "--expression", tmp_path / "tpm.csv")
    assert not (tmp_path / "out.tsv").exists()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("m2e", ["--tissue", "brian_2"], "no tissue 'brian_2'; the nearest are 'brain_2'"),
        ("m2e", ["--tissue", "organ7"], "no tissue 'organ7'"),
        ("m2e", ["--expression", "tpm.csv"], "give an m2e-factors model"),
        ("m2e-unconditioned", ["--tissue", "organ1"], "scores every tissue alike"),
    ],
)
def test_what_a_model_cannot_score_is_refused(predict, model, options, message):
    assert message in predict(model, *options)


@pytest.mark.parametrize("log", [np.log, np.log2, np.log10])
def test_logs_are_refused_however_widely_the_tissues_differ(tmp_path, log):
    rng, factors = np.random.default_rng(0), [[f"SF{number}"] for number in range(100)]
    known = np.exp(rng.normal(3, 1, 100) + rng.normal(0, 0.7, (30, 100)))
    encoder = TissueEncoder(30, 100, 4)
    encoder.tpm.copy_(torch.from_numpy(known))
    table = pl.DataFrame({"gene": np.ravel(factors), "faint": known[0] / 3, "logs": log(1 + known[0])})
    table.write_csv(tmp_path / "tpm.csv")
    assert list(_from_expression(encoder, factors, (), tmp_path / "tpm.csv")) == ["faint"]


def test_prefixes_are_safe_and_distinct():
    names = ["Brain - Cortex", "brain cortex", "CD4+ T", "CD4- T", "base", "../x", "=1+1", "!"]
    expected = ["Brain_Cortex_", "brain_cortex_2_", "CD4+_T_", "CD4-_T_", "base_2_", "x_", "1_1_", "tissue_"]
    assert column_prefixes(names) == expected


def test_variants_are_scored_in_one_tissue(metasplice, tissue_folder, tissue_run, tmp_path):
    truth = pl.read_csv(tissue_folder / "truth.tsv", separator="\t", infer_schema=False)
    sites = truth.filter(strand="+", splice_type="donor", tier="1").head(5)
    lines = [f"{chrom}\t{int(position) + 1}\t.\tG\tA\t.\t.\t.\n" for chrom, position, *_ in sites.iter_rows()]
    vcf, out = tmp_path / "in.vcf", tmp_path / "out.vcf"
    vcf.write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines))
    given = "variants", vcf, "--model", tissue_run / "models/m2e", "--experiment", tissue_folder / "experiment.yaml"
    records = set()
    for tissue in ("organ1", "organ2"):
        assert metasplice(*given, "--out", out, "--tissue", tissue) is None
        header, _, body = out.read_text().partition("#CHROM")
        assert f"m2e for {tissue}" in header
        records.add(body)
    assert len(records) == 2
    assert "one tissue" in str(metasplice(*given, "--out", out, "--tissue", "all"))
