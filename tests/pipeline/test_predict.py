"""predict.nf gives what `metasplice predict` and `metasplice variants` give."""

import gzip
import shutil

import pytest

from metasplice.inputs.genome import Genome


@pytest.fixture
def predict(nextflow, checkout, tmp_path):
    return lambda *options, **how: nextflow(
        tmp_path, "-profile", "test", *options, script=checkout / "predict.nf", **how
    )


def write_vcf(path, genome, sites):
    """A substitution just inside the intron at some annotated sites, in no order, and one that cannot be scored."""
    lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO", "chr1\t5\t.\tA\t<DEL>\t.\t.\t."]
    for chrom, position in sites.filter(tier=0).sample(9, seed=0, shuffle=True)["chrom", "position"].rows():
        code = genome.fetch(f"chr{chrom}", position, position + 1)[0]
        lines.append(f"chr{chrom}\t{position + 1}\t.\t{'ACGT'[code]}\t{'CGTA'[code]}\t.\t.\t.")
    path.write_text("\n".join(lines) + "\n")
    return path


def assert_same_variants(ours, expected):
    """Variants of one batch share work, so a score's last decimal may differ."""
    assert "SpliceAI=" in expected
    for line, other in zip(ours.splitlines(), expected.splitlines(), strict=True):
        for field, value in zip(line.split("|"), other.split("|"), strict=True):
            assert field == value or float(field.split(";")[0]) == pytest.approx(float(value.split(";")[0]), abs=2e-4)


def test_a_trained_model_in_shards_equals_the_commands(
    predict, metasplice, tiny_folder, tiny_run, tiny_table, tmp_path
):
    vcf = write_vcf(tmp_path / "in.vcf", Genome(tiny_folder / "genome.fa"), tiny_table.sites)
    shared = "--model", tiny_run / "models" / "m2c", "--experiment", tiny_folder / "experiment.yaml"
    options = "--vcf", vcf, "--shard_variants", "5", "--distance", "20", "--mask", "1", "--format", "tsv"
    run = predict(*shared, *options, "--shard_bases", "40000", "--min_score", "0.001", "--strand", "minus")

    tasks = run.executed()
    assert tasks["SCORE_VARIANTS"] == 2 and tasks["SCORE_LOCI"] > 1 and tasks["SITE_TABLE"] == 1
    assert metasplice("predict", *shared, "--min-score", 0.001, "--strand", "-", "--out", tmp_path / "one.tsv") is None
    assert (tmp_path / "results" / "predictions.tsv").read_text() == (tmp_path / "one.tsv").read_text()
    assert metasplice("variants", vcf, *shared, "-D", 20, "-M", 1, "--out", tmp_path / "one.vcf") is None
    ours = gzip.decompress((tmp_path / "results" / "variants.vcf.gz").read_bytes()).decode()
    assert_same_variants(ours, (tmp_path / "one.vcf").read_text())
    for folder in (*run.folders("SCORE_LOCI"), *run.folders("SCORE_VARIANTS")):
        command = (folder / ".command.sh").read_text()
        assert str(tiny_folder) not in command and str(tiny_run) not in command
    # It knows the results for its own, and so goes on to the next check.
    assert "results that a stub run would replace" in predict("-stub", *shared, *options).output


def test_the_base_model_takes_names_and_paths_as_text(predict, metasplice, tiny_folder, tmp_path):
    odd = "it's $(touch ran) `x`;"
    folder = shutil.copytree(tiny_folder, tmp_path / odd)
    genes = gzip.decompress((folder / "canonical.gtf.gz").read_bytes()).decode()
    (folder / "genes.gtf").write_text(genes.replace('gene_name "SIM1G001"', 'gene_name "it\'s $(touch ran) `x`"'))
    names = "it's $(touch ran) `x`,SIM2G001"
    files = "--genome", folder / "genome.fa", "--annotation", folder / "genes.gtf"
    options = "--base_model", folder / "base_model", *files, "--genes", names, "--format", "bw", "--shard_bases", "1"

    assert predict(*options, parser="v1").executed() == {"SPLIT_LOCI": 1, "SCORE_LOCI": 2, "JOIN_LOCI": 1}
    one = "--base-model", folder / "base_model", *files, "--gene", names, "--out", tmp_path / "one" / "predictions.bw"
    assert metasplice("predict", *one) is None
    ours, expected = (
        {path.name: path.read_bytes() for path in (tmp_path / each).glob("[!.]*")} for each in ("results", "one")
    )
    assert ours == expected and len(ours) == 4
    assert not list(tmp_path.rglob("ran"))


def test_a_stub_run_reaches_every_process(predict, tiny_folder, tiny_run, tmp_path):
    (tmp_path / "in.vcf").touch()
    shared = "--model", tiny_run / "models" / "m2c", "--experiment", tiny_folder / "experiment.yaml"
    run = predict("-stub", *shared, "--vcf", "in.vcf", "--format", "parquet", parser="v1")
    assert run.executed()["SCORE_LOCI"] == 2
    assert {path.name for path in (tmp_path / "results").glob("[!.]*")} == {"predictions.parquet", "variants.vcf.gz"}


def test_only_the_pipelines_own_results_are_replaced(predict, tiny_folder, tmp_path):
    (tmp_path / "in.vcf").touch()
    files = "--genome", tiny_folder / "genome.fa", "--annotation", tiny_folder / "canonical.gtf.gz"
    options = "--base_model", tiny_folder / "base_model", *files, "--vcf", "in.vcf", "--format", "bw"
    assert predict("-stub", *options).executed()
    for name in ("predictions.donor.plus.bw", "variants.vcf.gz"):  # one that it never wrote, and one that it did
        mine = tmp_path / "results" / name
        assert mine.exists() == (name == "variants.vcf.gz")
        mine.write_text("mine")
        run = predict(*options)
        assert run.status != 0 and f"{name} is not as this pipeline left it" in run.output and not run.tasks
        assert mine.read_text() == "mine"
        mine.unlink()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--format", "tsv; touch ran"], "--format needs tsv"), (["--genome", "absent.fa"], "there is no file")],
)
def test_a_bad_option_stops_the_run_before_any_task(predict, tiny_folder, options, message):
    run = predict("--base_model", tiny_folder / "base_model", *options)
    assert run.status != 0 and message in run.output and not run.tasks
