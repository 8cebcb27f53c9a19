import pytest
import torch
from pydantic import ValidationError
from torch.nn import functional

from metasplice.training.losses import CrossEntropy, Focal, Ordinal, PositiveUnlabelled, Soft, Targets
from metasplice.training.presets import PRESETS, Preset
from metasplice.training.windows import Labels, SequenceLevelDataset


@pytest.fixture
def case():
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(40, 8, 2, generator=generator, dtype=torch.float64) - 1
    labels = torch.randint(12, (40, 8), generator=generator).clamp_max(2)
    ranks = torch.randint(1, 4, (40, 8), generator=generator) * (labels != 2)
    return logits, Targets(labels, torch.ones(40, 8), ranks, functional.one_hot(labels).double())


def test_the_losses_reduce_to_cross_entropy(case):
    logits, targets = case
    expected = functional.cross_entropy(functional.pad(logits, (0, 1)).mT, targets.labels, reduction="sum")
    for loss in (CrossEntropy(), Focal(0), Soft()):
        assert loss(logits, targets) == pytest.approx(expected)


@pytest.mark.parametrize("shift", [0, 5])
def test_the_pu_risk_is_kiryos(case, shift):
    logits, targets = case
    logits = logits + shift * (2 * targets.soft[..., :2] - 1)  # towards the labels, as if learned by heart
    chances, expected, clamped = functional.pad(logits, (0, 1)).softmax(-1), 0, []
    for site_type in (0, 1):
        own, labelled = chances[..., site_type], targets.labels == site_type
        prior = 1.5 * labelled.double().mean()
        as_negatives = -(1 - own).log().mean() + prior * (1 - own[labelled]).log().mean()
        expected += -prior * own[labelled].log().mean() + as_negatives.clamp_min(0)
        clamped.append(as_negatives < 0)
    assert all(clamped) == any(clamped) == bool(shift)
    assert PositiveUnlabelled(1.5, False)(logits, targets) / targets.labels.numel() == pytest.approx(expected)


LOSSES = [CrossEntropy(), Focal(2), Focal(0.5), Soft(), Ordinal(2), PositiveUnlabelled(1.5, True)]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_weight_of_two_is_the_position_twice(case, loss):
    logits, targets = case
    twice = Targets(*(torch.cat([each, each[:10]]) for each in targets))
    targets.weights[:10] = 2
    assert loss(logits, targets) == pytest.approx(loss(torch.cat([logits, logits[:10]]), twice))


@pytest.mark.parametrize("loss", LOSSES)
def test_extreme_scores_leave_gradients_finite(case, loss):
    logits = (case[0].float() * 200).requires_grad_()
    assert torch.autograd.grad(loss(logits, case[1]), logits)[0].isfinite().all()


def test_soft_targets_take_the_place_of_site_weights(tiny_store, tiny_table):
    soft, hard = (
        SequenceLevelDataset(tiny_store, Labels.for_preset(tiny_table, PRESETS[name]), channels=[])
        for name in ("m2d-soft", "m2d")
    )
    sites, weights = hard.find(hard.labels.taught)
    targets, at = soft.lesson(sites[:, 0]).targets, (range(len(sites)), sites[:, 1])
    assert weights.min() < 0.2
    assert targets.soft[*at, sites[:, 2]].numpy() == pytest.approx(0.6 + 0.3 * weights)
    assert (targets.weights[at] == 1).all()


def test_a_union_has_the_labels_of_each_annotation(tiny_table):
    def taught(labels):
        sites = Labels.for_preset(tiny_table, Preset(labels=labels)).taught.sites
        return set(sites.filter(sites["label"] != 2).select("chrom", "position", "strand").rows())

    curated, comprehensive = taught("curated"), taught("comprehensive")
    assert curated - comprehensive and comprehensive - curated
    assert taught(["curated", "comprehensive"]) == curated | comprehensive


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"labels": "junctions"}, "read off the inputs"),
        ({"labels": ["curated", "junctions"], "channels": ["junctions"]}, "read off the inputs"),
        ({"labels": "curated", "channels": ["junctions"], "junction_channels": False}, "junction_channels is false"),
        ({"labels": "curated", "soft_least": 0.8}, "add up to 1"),
    ],
)
def test_presets_that_contradict_themselves_are_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Preset(**fields)
