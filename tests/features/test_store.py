import resource
from pathlib import Path

import numpy as np
import pytest
import torch

from metasplice.features.store import BASE, MARGIN, SEQUENCE, Store, pack_base_scores, unpack_base_scores
from metasplice.inputs.genome import Genome
from metasplice.networks.base import BaseModel


def probabilities(stored):
    return torch.nn.functional.pad(torch.tensor(unpack_base_scores(stored)), (0, 1)).softmax(-1).numpy()


def test_stored_base_scores_keep_small_and_large_probabilities_apart():
    donor = np.concatenate([np.logspace(-8, -1, 500), np.linspace(0.1, 1 - 1e-6, 500)])
    scores = np.stack([donor, (1 - donor) / 100, (1 - donor) * 0.99], axis=1).astype(np.float32)
    np.testing.assert_allclose(probabilities(pack_base_scores(scores)), scores, rtol=1e-3)
    np.testing.assert_allclose(probabilities(pack_base_scores(scores)), scores, atol=1e-4)
    assert np.isfinite(unpack_base_scores(pack_base_scores(np.eye(3, dtype=np.float32)))).all()


def test_each_locus_holds_its_own_strands_bases_and_scores_with_real_flanks(tiny_folder, tiny_store):
    genome, model = Genome(tiny_folder / "genome.fa"), BaseModel.load(tiny_folder / "base_model", torch.device("cpu"))
    loci = tiny_store.loci
    assert any(a.chrom == b.chrom and a.strand != b.strand and a.start0 < b.start0 < a.end0 for a in loci for b in loci)
    scores = model.score(genome.fetch(*locus.widened(MARGIN + model.context // 2)) for locus in loci)
    for index, expected in enumerate(scores):
        bases = genome.fetch(*loci[index].widened(MARGIN))
        np.testing.assert_array_equal(tiny_store.read_locus(SEQUENCE, index, MARGIN)[:, 0], bases)
        np.testing.assert_allclose(probabilities(tiny_store.read_locus(BASE, index, MARGIN)), expected, atol=1e-4)


def test_a_batch_across_shards_keeps_its_order(tiny_store):
    loci = np.random.default_rng(0).integers(len(tiny_store.loci), size=40)
    for name in (SEQUENCE, BASE, *tiny_store.channels):
        expected = [tiny_store.read_locus(name, index, 20)[start : start + 90] for start, index in enumerate(loci)]
        np.testing.assert_array_equal(tiny_store.read(name, loci, np.arange(40) - 20, 90), expected)


def test_coverage_counts_the_bases_with_a_value(tiny_store):
    for name in tiny_store.channels:
        expected = [tiny_store.read_locus(name, index).any(axis=1).sum() for index in range(len(tiny_store.loci))]
        assert tiny_store.covered_bases(name).tolist() == expected


def test_a_store_with_a_layer_missing_is_refused(tiny_run):
    layers = [path for path in (tiny_run / "store").rglob("shard-*") if path.parts[-2:] != ("base", "shard-001")]
    with pytest.raises(ValueError, match="lacks its base layer"):
        Store(layers)


def test_a_store_opens_more_layers_than_the_soft_limit_on_files_allows(tiny_run):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 8, limits[1]))
    try:
        assert len(Store.open(tiny_run / "store").channels) == 10
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
