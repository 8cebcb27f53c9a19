import numpy as np
import pytest
import torch

from metasplice.networks.base import BaseModel
from metasplice.networks.openspliceai import OpenSpliceAI

CPU = torch.device("cpu")
DEVICES = [CPU, *[torch.device("cuda")] * torch.cuda.is_available()]


def random_network(groups, seed):
    torch.manual_seed(seed)
    network = OpenSpliceAI(groups).eval()
    for norm in (each for each in network.modules() if isinstance(each, torch.nn.BatchNorm1d)):
        for tensor, low, high in (
            (norm.weight, -1, 1),
            (norm.bias, -1, 1),
            (norm.running_mean, -1, 1),
            (norm.running_var, 0.5, 2),
        ):
            torch.nn.init.uniform_(tensor, low, high)
    return network


def bases(length):
    return np.random.default_rng(length).integers(5, size=length, dtype=np.uint8)


@pytest.mark.parametrize("groups", [1, 2, 3, 4])
def test_scores_are_the_mean_of_the_plain_networks_in_our_order(groups):
    networks = [random_network(groups, seed) for seed in range(2)]
    codes = bases(networks[0].context + 100)
    one_hot = torch.eye(5, 4)[codes.tolist()].T[None]
    with torch.no_grad():
        neither, acceptor, donor = torch.stack([each(one_hot)[0].softmax(0) for each in networks]).mean(0)
    (scores,) = BaseModel(networks, CPU).score([codes])
    np.testing.assert_allclose(scores, torch.stack([donor, acceptor, neither], dim=1), atol=1e-5)


@pytest.mark.parametrize("tile", [1, 37, 299])
def test_tile_size_changes_nothing(tile):
    model = BaseModel([random_network(1, 0), random_network(1, 1)], CPU)
    sequences = [bases(80 + length) for length in (300, 1, 38, 2, 75, 5)]
    for tiled, whole in zip(model.score(sequences, tile), list(model.score(sequences)), strict=True):
        np.testing.assert_allclose(tiled, whole, atol=1e-6)


def test_chunk_size_changes_nothing(monkeypatch):
    model = BaseModel([random_network(3, 0)], CPU)
    (whole,) = model.score([bases(2601)])
    monkeypatch.setattr("metasplice.networks.member._CHUNK", {"cpu": 640})
    np.testing.assert_allclose(*model.score([bases(2601)]), whole, atol=1e-6)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_scores_are_the_same_without_onednn(monkeypatch, as_on_a_gpu):
    networks, codes = [random_network(4, 0)], bases(10_321)
    (expected,) = BaseModel(networks, CPU).score([codes])
    monkeypatch.setattr("metasplice.networks.member.has_onednn", lambda device: False)
    if as_on_a_gpu:
        monkeypatch.setattr("metasplice.networks.member._IN_PHASES", ())
        monkeypatch.setattr("metasplice.networks.convolution._OUTPUTS_AT_ONCE", {torch.float32: 2})
    np.testing.assert_allclose(*BaseModel(networks, CPU).score([codes]), expected, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_a_callers_choice_of_fast_products_changes_no_score_and_is_kept(device):
    model, codes = BaseModel([random_network(4, 0)], device), bases(12_000)
    (expected,) = model.score([codes])
    torch.set_float32_matmul_precision("medium")
    try:
        np.testing.assert_array_equal(*model.score([codes]), expected)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("length", [1, 24, 25, 777])
def test_fresh_memory_never_reaches_a_score(monkeypatch, length):
    model, codes = BaseModel([random_network(4, 0)], CPU), bases(10_000 + length)
    (expected,) = model.score([codes])
    new_empty = torch.Tensor.new_empty
    monkeypatch.setattr(torch.Tensor, "new_empty", lambda *shape, **kind: new_empty(*shape, **kind).fill_(torch.nan))
    np.testing.assert_array_equal(*model.score([codes]), expected)


def test_sequences_packed_end_to_end_as_for_a_gpu_score_the_same(monkeypatch):
    model = BaseModel([random_network(1, 0), random_network(1, 1)], CPU)
    sequences = [bases(80 + length) for length in (300, 1, 38, 2, 75, 5)]
    apart = list(model.score(sequences))
    monkeypatch.setattr("metasplice.networks.tiling._PACK", {"cpu": 400})
    for packed, expected in zip(model.score(sequences, 100), apart, strict=True):
        np.testing.assert_allclose(packed, expected, atol=1e-6)


def test_half_precision_stays_near_float32(bfloat16):
    (half,), (full,) = (BaseModel([random_network(4, 0)], CPU, half).score([bases(10_900)]) for half in (True, False))
    np.testing.assert_allclose(half, full, atol=0.01)


def test_scoring_leaves_the_callers_threads_as_they_were():
    before = torch.get_num_threads()
    list(BaseModel([random_network(1, 0)], CPU).score([bases(100)]))
    assert torch.get_num_threads() == before


def test_the_fingerprint_follows_the_weights_and_not_their_order():
    first, second, third = (random_network(1, seed) for seed in range(3))
    assert BaseModel([first, second], CPU).fingerprint == BaseModel([second, first], CPU).fingerprint
    assert BaseModel([first, second], CPU).fingerprint != BaseModel([first, third], CPU).fingerprint


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("kind", ["empty", "text", "cut off", "other network", "no mapping", "code"])
def test_a_file_that_is_not_weights_is_refused_by_name(tmp_path, kind):
    path = tmp_path / "model.pt"
    contents = {"other network": torch.nn.Linear(2, 2).state_dict(), "no mapping": 3, "code": Runs(tmp_path / "ran")}
    torch.save(contents.get(kind, random_network(1, 0).state_dict()), path)
    whole = path.read_bytes()
    path.write_bytes({"empty": b"", "text": b"<html>404</html>", "cut off": whole[:50_000]}.get(kind, whole))
    with pytest.raises(ValueError, match=r"model\.pt does not hold the weights"):
        BaseModel.load(tmp_path, CPU)
    assert not (tmp_path / "ran").exists()


def test_an_ensemble_of_mixed_contexts_is_refused():
    with pytest.raises(ValueError, match=r"\[80, 400\] bases of context"):
        BaseModel([random_network(1, 0), random_network(2, 0)], CPU)


def test_the_released_weights_keep_the_fingerprint_that_trained_models_know_them_by(real_data):
    model = BaseModel.load(real_data / "models" / "openspliceai-mane" / "10000nt", CPU)
    assert model.fingerprint == "d8c201166a71d5e5f692af7597337a77b2bd894e6bba9dc3f8ead578da9b30b7"
