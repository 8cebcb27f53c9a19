"""Stores and small random models as releases wrote them: v1/ by 0.1.0, and v2/ by 0.2.0. Never write them again."""

from pathlib import Path

import numpy as np

from metasplice.features.loci import Locus
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.genome import encode
from metasplice.networks.scoring import score_logits
from metasplice.training.checkpoint import Checkpoint

V1, V2 = (Path(__file__).parent / name for name in ("v1", "v2"))


def test_a_version_1_store_and_model_open_and_give_the_scores_that_they_gave():
    store, checkpoint = Store.open(V1 / "store"), Checkpoint.load(V1 / "model")
    assert store.loci == [Locus("chr1", 45, 65, "-")]
    assert store.read_locus(SEQUENCE, 0)[:, 0].tolist() == encode("AGCCACACGAAAGGACGCCC").tolist()
    assert store.read_locus("rbp_count", 0)[:, 0].nonzero()[0].tolist() == list(range(5, 15))
    features = store.whole_locus(0, list(checkpoint.channels), checkpoint.model.base_reach)
    np.testing.assert_allclose(*score_logits(checkpoint.model, [features]), np.loadtxt(V1 / "logits.txt"), atol=1e-4)


def test_a_version_2_model_with_gene_context_and_tissues_gives_the_scores_that_it_gave():
    store = Store([*V1.glob("store/*/shard-000"), V2 / "gene_context" / "shard-000"])
    model, channels, *_ = Checkpoint.load(V2 / "model")
    features = store.whole_locus(0, list(channels), model.base_reach)
    (logits,) = score_logits(model, [features], tissues=model.tissue_encoder().detach())
    np.testing.assert_allclose(logits.reshape(-1, 4), np.loadtxt(V2 / "logits.txt"), atol=1e-3)
