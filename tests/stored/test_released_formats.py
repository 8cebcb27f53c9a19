"""v1/ holds a store and a small random model as release 0.1.0 wrote them. Never write these files again."""

from pathlib import Path

import numpy as np

from metasplice.features.loci import Locus
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.genome import encode
from metasplice.networks.scoring import score_logits
from metasplice.training.checkpoint import Checkpoint

V1 = Path(__file__).parent / "v1"


def test_a_version_1_store_and_model_open_and_give_the_scores_that_they_gave():
    store, checkpoint = Store.open(V1 / "store"), Checkpoint.load(V1 / "model")
    assert store.loci == [Locus("chr1", 45, 65, "-")]
    assert store.read_locus(SEQUENCE, 0)[:, 0].tolist() == encode("AGCCACACGAAAGGACGCCC").tolist()
    assert store.read_locus("rbp_count", 0)[:, 0].nonzero()[0].tolist() == list(range(5, 15))
    features = store.whole_locus(0, list(checkpoint.channels), checkpoint.model.base_reach)
    np.testing.assert_allclose(*score_logits(checkpoint.model, [features]), np.loadtxt(V1 / "logits.txt"), atol=1e-4)
