import numpy as np
import polars as pl
import pytest
import torch
from sklearn.metrics import average_precision_score

from metasplice.inputs.genome import Genome
from metasplice.networks.openspliceai import OpenSpliceAI


def plus_strand_scores(folder, groups, genome, chrom, start0, end0):
    """[3, L]: the mean probabilities of a folder's models."""
    scores = []
    for path in folder.glob("*.pt"):
        network = OpenSpliceAI(groups).eval()
        network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True), strict=True)
        codes = genome.fetch(chrom, start0 - network.context // 2, end0 + network.context // 2)
        with torch.no_grad():
            scores.append(network(torch.eye(5, 4)[torch.from_numpy(codes).long()].T[None])[0].softmax(0))
    return torch.stack(scores).mean(0).numpy()


@pytest.mark.parametrize(("splice_type", "row"), [("acceptor", 1), ("donor", 2)])
def test_on_test_contigs_canonical_sites_are_easy_and_others_hard(tiny_folder, tiny_genome, truth, splice_type, row):
    scores, tiers = [], []
    for chrom in ("chr1", "chr3"):
        length = tiny_genome.lengths[chrom]
        scores.append(plus_strand_scores(tiny_folder / "base_model", 1, tiny_genome, chrom, 0, length)[row])
        sites = truth.filter("annotated", chrom=chrom, strand="+", splice_type=splice_type)
        tiers.append(np.full(length, "", object))
        tiers[-1][sites["position"].to_numpy() - 1] = sites["tier"].to_list()
    scores, tiers = np.concatenate(scores), np.concatenate(tiers)

    def average_precision(*positive_tiers):
        kept = np.isin(tiers, ["", *positive_tiers])
        return average_precision_score(tiers[kept] != "", scores[kept])

    assert average_precision("0") > 0.55 > average_precision("1", "2")


def test_the_network_reproduces_the_released_ensemble(real_data):
    chrom, start0, end0 = "chr20", 3043621, 3045747  # GNRH2
    genome = Genome(real_data / "genome" / "GRCh38.partial.fa.gz")
    scores = plus_strand_scores(real_data / "models" / "openspliceai-mane" / "10000nt", 4, genome, chrom, start0, end0)
    expected = pl.read_csv(real_data / "expected" / "openspliceai_scores.tsv", separator="\t")
    expected = expected.filter(pl.col("position").is_between(start0 + 1, end0), chrom=chrom, strand="+")
    assert expected.height > 10
    found = scores[1:, expected["position"].to_numpy() - 1 - start0].T
    np.testing.assert_allclose(found, expected.select("acceptor", "donor").to_numpy(), atol=1e-4)


@pytest.mark.parametrize("groups", [0, 5])
def test_a_depth_that_was_never_released_is_refused(groups):
    with pytest.raises(ValueError, match="1 to 4 groups"):
        OpenSpliceAI(groups)
