import numpy as np
import polars as pl
import pytest

from metasplice.evaluation.paralogs import find_paralogs, representative_exons
from metasplice.features.extraction import write_sequence
from metasplice.features.loci import Locus
from metasplice.features.store import Store
from metasplice.inputs.exons import exon_table
from metasplice.inputs.gene_lists import find_genes, read_gene_list
from metasplice.inputs.genome import Genome
from metasplice.labeler import read_annotation


def test_a_diverged_copy_is_found_across_strands_and_introns_and_a_shared_repeat_is_not(tmp_path):
    random = np.random.default_rng(0)
    message, repeat = random.integers(4, size=1500), random.integers(4, size=300)
    diverged = (message + (random.random(1500) < 0.15) * random.integers(1, 4, 1500)) % 4
    genes = {
        "trained": ("+", np.r_[message, repeat]),
        "copy": ("-", diverged),
        "repeat": ("+", np.r_[random.integers(4, size=900), repeat]),
        "unrelated": ("-", random.integers(4, size=1500)),
    }
    fasta, gtf, loci, expected_exons = "", "", [], []
    for name, (strand, spliced) in genes.items():
        bases, exons = np.zeros(0, int), []
        # Exons this short would not align one by one.
        for exon in np.array_split(spliced if strand == "+" else 3 - spliced[::-1], 20):
            bases = np.r_[bases, random.integers(4, size=random.integers(80, 400)), exon]
            exons.append((len(bases) - len(exon), len(bases)))
        fasta += f">{name}\n{''.join('ACGT'[base] for base in bases)}\n"
        gtf += "".join(
            f'{name}\t.\texon\t{a + 1}\t{b}\t.\t{strand}\t.\tgene_id "{name}"; transcript_id "{name}.1";\n'
            for a, b in exons
        )
        loci.append(Locus(name, 0, len(bases), strand))
        expected_exons += [(name, *exon) for exon in exons]
    (tmp_path / "g.fa").write_text(fasta)
    (tmp_path / "g.gtf").write_text(gtf)
    write_sequence(tmp_path / "store", Genome(tmp_path / "g.fa"), loci, 2)
    store = Store.open(tmp_path / "store")
    exons = exon_table(read_annotation(tmp_path / "g.gtf"), genes)
    assert exons.select("gene_name", "start0", "end0").rows() == sorted(expected_exons)

    exons = representative_exons(exons.with_columns(canonical=True), store.loci)
    training = store.loci.index(loci[0])
    others = [index for index in range(4) if index != training]
    found = find_paralogs(store, exons, [training], others, min_identity=0.7, min_coverage=0.2)
    assert found.select("gene", "training_gene").rows() == [("copy", "trained")]
    assert 0.82 < found["identity"].item() < 0.88 and found["coverage"].item() > 0.9
    assert find_paralogs(store, exons, [training], others, min_identity=0.95, min_coverage=0.2).is_empty()


def test_a_list_names_genes_by_id_in_any_version_or_by_name_in_any_case(tmp_path):
    (tmp_path / "list.csv").write_bytes(b'\xef\xbb\xbf"Gene stable ID"\r\nENSG01.9\r\n\r\n"c1orf2", gone # why\r\n')
    genes = pl.DataFrame({"gene_id": ["ENSG01.2", "ENSG02.1", "ENSG03.1"], "gene_name": [None, "C1orf2", "KEPT"]})
    found, unknown = find_genes(genes, read_gene_list(tmp_path / "list.csv"))
    assert (found["gene_id"].to_list(), unknown) == (["ENSG01.2", "ENSG02.1"], ["gone"])
    (tmp_path / "list.csv").write_text("C1orf2\n", encoding="utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        read_gene_list(tmp_path / "list.csv")
