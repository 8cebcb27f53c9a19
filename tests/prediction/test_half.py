import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.usefixtures("bfloat16")


@pytest.fixture
def options(tiny_folder):
    return "--genome", tiny_folder / "genome.fa", "--base-model", tiny_folder / "base_model", "--device", "cpu"


def assert_near_but_not_equal(exact, half):
    assert 0 < np.abs(np.subtract(exact, half)).max() < 0.05


def test_predict_takes_half(metasplice, options, tiny_store, tmp_path):
    chrom, start0, end0, strand = tiny_store.loci[0]
    scores = []
    for more in ((), ("--half",)):
        region = f"{chrom}:{start0 + 1}-{end0}:{strand}"
        assert (
            metasplice("predict", *options, *more, "--region", region, "--min-score", 0, "--out", tmp_path / "a.csv")
            is None
        )
        scores.append(pl.read_csv(tmp_path / "a.csv", infer_schema_length=None).select("donor", "acceptor").to_numpy())
    assert_near_but_not_equal(*scores)


def test_variants_takes_half_and_says_so(metasplice, options, tiny_folder, tiny_table, tmp_path):
    donors = tiny_table.sites.filter("canonical", chrom="1", strand="+", splice_type="donor")["position"]
    records = "".join(f"chr1\t{position + 1}\t.\tG\tC\t.\t.\t.\n" for position in donors)
    (tmp_path / "in.vcf").write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + records)
    options += "--annotation", tiny_folder / "canonical.gtf.gz", "--out", tmp_path / "out.vcf"
    losses = []
    for more in ((), ("--half",)):
        assert metasplice("variants", tmp_path / "in.vcf", *options, *more) is None
        text = (tmp_path / "out.vcf").read_text()
        assert ("--half" in text) == bool(more)
        losses.append([float(fields.split("|")[5]) for fields in text.split("SpliceAI=")[1:]])
    assert_near_but_not_equal(*losses)
