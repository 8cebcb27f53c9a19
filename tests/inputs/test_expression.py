import gzip

import numpy as np
import pytest

from metasplice.inputs.expression import MOST_FACTORS, read_expression
from metasplice.inputs.gene_lists import read_gene_list
from metasplice.inputs.tissue_names import find_tissue

GCT = (
    "#1.2\n3\t2\nName\tDescription\tLiver\tBrain - Cortex\n"
    "ENSG01.4\tQKI\t1.5\t20\nENSG02.1\tACTB\t900\t800\nENSG03.12\tNOVA1\t0\t7.25\n"
)
PLAIN = "gene\tLiver\tBrain - Cortex\nQKI\t1.5\t20\nACTB\t900\t800\nNOVA1\t0\t7.25\n"
FACTORS = [["ENSG03.2", "NOVA1"], ["ENSG01", "qki"]]


@pytest.fixture
def read(tmp_path):
    def read(content, genes=FACTORS):
        (tmp_path / "tpm.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        expression = read_expression(tmp_path / "tpm.txt", genes)
        return {name: expression.tpm(name).tolist() for name in expression.samples}

    return read


@pytest.mark.parametrize(
    "content",
    [
        GCT,
        gzip.compress(GCT.encode()),
        GCT.replace("#1.2\n3\t2\n", "#1.2\t\t\t\n3\t2\t\t\n").replace("\n", "\r\n"),
        GCT.replace("\t", ","),
        PLAIN,
        "\ufeff" + PLAIN.replace("\t", ",") + ",,\n\n",
        PLAIN.replace("\t", ";").replace(".", ","),
        "Median TPM, version 8\n\n# by me\n" + PLAIN,
        "#" + PLAIN,
        PLAIN.removeprefix("gene\t"),
        PLAIN.removeprefix("gene"),
        GCT.partition("Name\t")[2].replace("Description", "symbol"),
        PLAIN.replace("QKI", "ENSG01.9").replace("NOVA1", '"Nova1"'),
        PLAIN + "QKI\t1.5\t20\n",
        GCT.replace("1.5\t20", "1\t20") + "ENSG01.4_PAR_Y\tQKI\t.5\t0\n",
    ],
)
def test_every_way_of_saving_a_table_reads_alike(read, content):
    assert read(content) == {"Liver": [0, 1.5], "Brain - Cortex": [7.25, 20]}


def test_a_missing_gene_or_value_is_nan(read):
    found = read(PLAIN.replace("7.25", "NA"), [*FACTORS, ["RBFOX1"], ["ACTB"]])
    np.testing.assert_equal(found["Brain - Cortex"], [np.nan, 20, np.nan, 800])


@pytest.mark.parametrize("listed", [None, [["ENSG01"]], [["QKI"]]])
def test_prediction_reads_the_rows_that_training_did(tmp_path, listed):
    (tmp_path / "a.gct").write_text(GCT.replace("ACTB", "QKI"))
    trained = read_expression(tmp_path / "a.gct", listed)
    again = read_expression(tmp_path / "a.gct", [sorted(gene) for gene in trained.genes])
    assert again.tpm("Liver").tolist() == trained.tpm("Liver").tolist()


def test_a_gene_learns_its_other_name(tmp_path):
    (tmp_path / "a.gct").write_text(GCT)
    assert read_expression(tmp_path / "a.gct", [["QKI"]]).genes == [["QKI", "ENSG01.4"]]
    assert len(read_expression(tmp_path / "a.gct").genes) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("1.5", "-1.5"), "line 2: Liver is '-1.5'"),
        (PLAIN.replace("1.5", "1,500"), "line 2: Liver is '1,500'"),
        (PLAIN.replace("1.5", "1,5").replace("\t0\t", "\t0,1\t"), "line 4: Liver is '0,1'"),
        (PLAIN.replace("1.5", "inf"), "line 2: Liver is 'inf'"),
        (PLAIN + "QKI\t2\t20\n", "line 5: 'QKI' is also on line 2"),
        (PLAIN.replace("Brain - Cortex", "Liver"), "two columns headed 'Liver'"),
        (PLAIN.partition("\n")[2], "line 1: it holds values"),
        (PLAIN.replace("\t900", "\t9\t00"), "line 3: it has more cells"),
        ("gene,Liver,Lung,\nQKI,1,2,1.5\nNOVA1,3,4,3.5\n", "line 1: the rows have more cells"),
        (GCT.replace("3\t2", "5\t2"), "cut off"),
        ("sample\tQKI\tNOVA1\nLiver\t1.5\t0\n", "none of the genes, such as 'ENSG03.2'"),
        (PLAIN.replace("Liver", "Lévre").encode("latin-1"), "not UTF-8"),
        ("", "not a table"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(ValueError, match=f"tpm.txt.*{message}"):
        read(content)


def test_a_whole_genome_needs_a_list_of_factors(read):
    with pytest.raises(ValueError, match=r"tissues\.factors"):
        read("gene\ta\n" + "".join(f"G{number}\t1\n" for number in range(MOST_FACTORS + 1)), None)


def test_the_real_table(real_data):
    genes = [[name] for name in read_gene_list(real_data / "expression" / "splicing_factors.txt")]
    expression = read_expression(real_data / "expression" / "gtex_median_tpm.tsv.gz", genes)
    liver = expression.tpm(find_tissue("Liver", expression.samples, "the table"))
    assert (len(genes), np.count_nonzero(~np.isnan(liver))) == (171, 161)
    assert liver[genes.index(["A1CF"])] > 10 * expression.tpm("cerebellum")[genes.index(["A1CF"])]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("brain_cortex", "Brain - Cortex"),
        ("Brain...Cortex", "Brain - Cortex"),
        ("cd4- t", "CD4- T"),
        ("LIVER", "Liver"),
    ],
)
def test_a_tissue_is_found_under_another_spelling(name, meant):
    assert find_tissue(name, ["Brain - Cortex", "CD4+ T", "CD4- T", "Liver"], "it") == meant


def test_an_unknown_tissue_gets_the_nearest_names():
    known = ["Lung", "Liver", "Kidney - Cortex", "Brain - Cortex", "Spleen"]
    with pytest.raises(ValueError, match="the model has no tissue 'livr'; the nearest are 'Liver'"):
        find_tissue("livr", known, "the model")
    with pytest.raises(ValueError, match="nearest are 'Brain - Cortex', 'Kidney - Cortex'"):
        find_tissue("cortex", known, "the model")
