import subprocess
import sys

import numpy as np
import pytest
import torch

from metasplice import MetaSpliceConfig, MetaSpliceModel
from metasplice.networks.position_path import MOTIF_REACH, RINGS, Motif, ring_maxima
from metasplice.networks.scoring import against_rest, score_logits

CONFIGS = [
    MetaSpliceConfig(),
    MetaSpliceConfig(mm_channels=0),
    MetaSpliceConfig(mm_channels=36, paired_channels=6, sided_channels=3),
    MetaSpliceConfig(blend="probability"),
]


def inputs(config, length):
    rng = np.random.default_rng(0)
    return (
        rng.integers(5, size=length, dtype=np.uint8),
        rng.normal(-8, 4, (length, 2)).astype(np.float32),
        rng.random((length, config.mm_channels)).astype(np.float16),
    )


def disturbed(config):
    torch.manual_seed(0)
    model = MetaSpliceModel(config)
    for layer in (model.head, model.position_path.layers[-1]):
        torch.nn.init.normal_(layer.weight, std=0.1)
    return model


@pytest.mark.parametrize("config", CONFIGS)
def test_an_untrained_model_equals_the_base_model(config):
    torch.manual_seed(0)
    base = (4 * torch.randn(2, 50, 3)).softmax(-1)
    arguments = torch.randint(5, (2, 50)), base, torch.rand(2, 50, config.mm_channels)
    torch.testing.assert_close(MetaSpliceModel(config)(*arguments), base, atol=1e-9, rtol=1e-5)
    assert not torch.allclose(disturbed(config)(*arguments), base, atol=1e-3)


@pytest.mark.parametrize("config", CONFIGS)
def test_it_has_about_370_thousand_parameters_and_all_can_learn(config):
    model = disturbed(config)
    assert sum(parameter.numel() for parameter in model.parameters()) == pytest.approx(370_000, rel=0.02)
    model.logits(*(torch.tensor(array[None]) for array in inputs(config, 1040))).sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize("tile", [1, 17, 99])
def test_tile_size_changes_nothing(tile):
    model, sequence = disturbed(CONFIGS[2]), inputs(CONFIGS[2], 2 * MetaSpliceModel.base_reach + 100)
    (tiled,), (whole,) = score_logits(model, [sequence], tile), score_logits(model, [sequence])
    np.testing.assert_allclose(tiled, whole, atol=1e-4)


def test_sequence_and_channels_are_read_symmetrically_about_the_scored_base():
    model = disturbed(CONFIGS[0])
    bases, base, channels = (torch.tensor(array[None]) for array in inputs(CONFIGS[0], 2 * model.base_reach + 1))
    channels = channels.float().requires_grad_()
    model.logits(bases, base, channels).sum().backward()
    seen = channels.grad[0].any(dim=1).nonzero()[:, 0] - model.base_reach
    assert (seen.min(), seen.max()) == (-model.reach, model.reach)


def test_ring_maxima_match_a_plain_search():
    reach = MetaSpliceModel.base_reach
    values = torch.randn(2, 2 * reach + 40, 2, generator=torch.Generator().manual_seed(0))
    rings = ring_maxima(values, 40)
    for position in range(40):
        at = reach + position
        for ring in range(len(RINGS) - 1):
            near, far = RINGS[ring : ring + 2]
            assert torch.equal(rings[:, position, ring, 0], values[:, at - far + 1 : at - near + 1].amax(1))
            assert torch.equal(rings[:, position, ring, 1], values[:, at + near : at + far].amax(1))


def test_log_odds_against_the_rest_give_the_softmax():
    logits = np.random.default_rng(0).normal(0, 10, (1000, 2)).astype(np.float32)
    expected = torch.nn.functional.pad(torch.tensor(logits), (0, 1)).softmax(-1)[:, :2]
    torch.testing.assert_close(torch.tensor(against_rest(logits)).sigmoid(), expected, atol=0, rtol=1e-4)


def test_the_networks_and_the_training_step_need_only_torch_and_numpy():
    modules = "metasplice.networks.base, metasplice.networks.scoring, metasplice.training.step"
    code = f"import sys, {modules}; print(*sorted(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "torch" in loaded
    assert not {"polars", "pydantic", "metasplice.labeler"} & set(loaded)


def test_the_probability_blend_keeps_its_share_of_the_base_model():
    model = disturbed(MetaSpliceConfig(blend="probability"))
    torch.nn.init.constant_(model.head.bias, -50)
    base = torch.randn(1, 50, 3).softmax(-1)
    found = model(torch.randint(4, (1, 50)), base, torch.zeros(1, 50, 9))
    torch.testing.assert_close(found, model.alpha * torch.tensor([0.0, 0.0, 1.0]) + (1 - model.alpha) * base)


def test_a_counted_motif_scores_its_own_type_of_site():
    generator = torch.Generator().manual_seed(0)
    bases, types = torch.randint(4, (600, 1 + 2 * MOTIF_REACH), generator=generator), torch.arange(600) % 3
    bases[types == 0, MOTIF_REACH + 1 : MOTIF_REACH + 3] = torch.tensor([2, 3])
    bases[types == 1, MOTIF_REACH - 2 : MOTIF_REACH] = torch.tensor([0, 2])
    motif = Motif()
    motif.count(bases[:300], types[:300])
    means = torch.stack([motif(bases[300:])[types[300:] == each, 0].mean(0) for each in range(3)])
    assert ((means > 0) == torch.eye(3, 2, dtype=torch.bool)).all()


@pytest.mark.parametrize("head_size", [1e-5, 1e-3, 1e-1, 1])
def test_scoring_takes_no_short_cut_that_moves_a_score(head_size, bfloat16):
    model, sequence = disturbed(CONFIGS[2]), inputs(CONFIGS[2], 2 * MetaSpliceModel.base_reach + 600)
    torch.nn.init.normal_(model.head.weight, std=head_size)
    with torch.no_grad():
        exact = model.logits(*(torch.tensor(array[None]) for array in sequence))[0]
    np.testing.assert_allclose(*score_logits(model, [sequence]), exact, atol=2e-4)
