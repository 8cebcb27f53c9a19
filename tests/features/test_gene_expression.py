import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metasplice import load_predictor
from metasplice.features.gene_expression import GENE_EXPRESSION, GeneExpression
from metasplice.features.loci import Locus
from metasplice.training.presets import PRESETS

GENES = pl.DataFrame(
    [
        ("chr1", 100, 900, "+", "ENSG1.2", "LONG"),
        ("chr1", 300, 400, "+", "gene-NESTED", "NESTED"),
        ("chr1", 500, 600, "+", "ENSG3", "ABSENT"),
        ("chr1", 350, 700, "-", "ENSG4", None),
        ("chrX", 0, 50, "+", "ENSG5", "BOTH"),
        ("chrY", 0, 50, "+", "ENSG5", "BOTH"),
    ],
    [*Locus._fields, "gene_id", "gene_name"],
    orient="row",
)
TABLE = "id,name,liver,lung\nENSG1.7,LONG,3,15\nENSG2,NESTED,0,0\nENSG4,,7,NA\nENSG5,BOTH,1,1\n"


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    def read(text=TABLE, genes=GENES):
        (path := tmp_path_factory.mktemp("tpm") / "tpm.csv").write_text(text)
        return GeneExpression(path, genes)

    return read


@given(st.integers(0, 1000), st.integers(1, 1000), st.sampled_from("+-"))
def test_a_base_has_the_values_of_the_shortest_gene_in_the_table(channel, start0, size, strand):
    whole = np.zeros((2000, 3))
    if strand == "+":
        whole[100:900], whole[300:400] = (1, np.log(16), np.log(8)), (1, 0, 0)
    else:
        whole[350:700] = 1, np.log(8), np.log(8)
    span = Locus("1", start0, start0 + size, strand)
    np.testing.assert_allclose(channel().runs(span).dense(), whole[span.positions0(np.arange(size))], rtol=1e-3)


@pytest.mark.parametrize("second_id", ["ENSG5", "ENSG5.1_PAR_Y", "gene-BOTH-2"])
@pytest.mark.parametrize("text", [TABLE, "gene,liver\nBOTH,1\n"])
def test_a_gene_on_two_contigs_has_its_values_on_both(channel, text, second_id):
    genes = GENES.with_columns(gene_id=pl.when(chrom="chrY").then(pl.lit(second_id)).otherwise("gene_id"))
    for chrom in "XY":
        found = channel(text, genes).runs(Locus(chrom, 0, 50, "+")).values
        np.testing.assert_allclose(found, [[1, np.log(2), np.log(2)]], rtol=1e-3)


def test_an_annotation_without_names_is_blamed(channel):
    with pytest.raises(ValueError, match="annotation names no gene"):
        channel(genes=GENES.with_columns(gene_id=None, gene_name=None))


def with_columns(**columns):
    rows = zip(TABLE.splitlines(), *([name, *[value] * 4] for name, value in columns.items()), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("value", [0.01, 3000])
def test_a_column_of_other_numbers_is_named_and_left_out(channel, caplog, value):
    span = Locus("chr1", 0, 1000, "+")
    assert (channel(with_columns(other=value)).runs(span).dense() == channel().runs(span).dense()).all()
    assert "left out other" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,length,liver\nENSG1,3000,2\n", "very different totals"),
        ("id,liver\nENSG1,0\n", "very different totals"),
        ("id,name\nENSG1,LONG\n", "no column of numbers"),
        ("id,liver\nENSG9,1\n", "none of the genes"),
        ("id,liver\nENSG1,1\nENSG4,-2.5\n", "line 3: liver is '-2.5'"),
    ],
)
def test_a_table_that_gives_no_tpm_is_refused(channel, text, message):
    with pytest.raises(ValueError, match=message):
        channel(text)


def test_a_table_of_too_many_samples_is_refused(channel, monkeypatch):
    monkeypatch.setattr("metasplice.inputs.expression.MOST_VALUES", 10)
    with pytest.raises(ValueError, match="over 10 values"):
        channel()


def test_a_model_of_per_tissue_labels_has_to_ask_for_it():
    assert PRESETS["m2c"].inputs([GENE_EXPRESSION])
    assert not PRESETS["m2e"].inputs([GENE_EXPRESSION])
    assert PRESETS["m2e"].model_copy(update={"channels": [GENE_EXPRESSION]}).inputs([GENE_EXPRESSION])


def test_prediction_sees_the_values_of_the_store(tiny_folder, tiny_run, tiny_store):
    predictor = load_predictor(model=tiny_run / "models" / "m2c", experiment=tiny_folder / "experiment.yaml")
    for index, locus in enumerate(tiny_store.loci):
        found = predictor.channels.runs(GENE_EXPRESSION, locus).dense()
        assert found.any()
        np.testing.assert_array_equal(found, tiny_store.read_locus(GENE_EXPRESSION, index))
