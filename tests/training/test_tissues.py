import numpy as np
import pytest
import torch

from metasplice.evaluation.tissues import within_site_auroc
from metasplice.features.splits import split_loci
from metasplice.features.store import Store
from metasplice.features.tissues import Tissues
from metasplice.labeler import ACTIVE, INACTIVE, NEITHER, UNDECIDED, SiteIndex
from metasplice.training import loop
from metasplice.training.balance import depth_corrections, tissue_chances
from metasplice.training.presets import PRESETS, Preset, TrainingSettings


@pytest.fixture(scope="module")
def parts(tissue_run, tissue_table):
    store = Store.open(tissue_run / "store")
    split = split_loci(store.loci, ["1", "3"], ["11"])
    return (store, tissue_table, (split["training"], split["validation"]), []), Tissues.load(tissue_run / "tissues")


def test_a_window_s_labels_are_those_of_its_tissues(parts):
    (store, table, *_), tissues = parts
    dataset, _ = loop.datasets(*parts[0], PRESETS["m2e"], TrainingSettings(canonical_share=1), tissues)
    windows = np.unique(dataset.find(SiteIndex(table))[0][:, 0])
    lesson = dataset.lesson(windows, np.random.default_rng(0))
    annotated = dataset.batch(windows)
    for number, name in enumerate(tissues.trained):
        expected = loop.SequenceLevelDataset(
            store, loop.Labels(SiteIndex(table, tissue=name), None, None), dataset.loci
        )
        own, (rows, slots) = expected.batch(windows), torch.where(lesson.inputs[3] == number)
        counted = own.weights[rows] > 0
        assert torch.equal(lesson.targets.weights[rows, :, slots] > 0, counted)
        assert torch.equal(lesson.targets.labels[rows, :, slots][counted], own.labels[rows][counted])
        assert (counted & (own.labels[rows] == NEITHER) & (annotated.labels[rows] != NEITHER)).any()
    drawn = np.bincount(lesson.inputs[3].flatten()) / lesson.inputs[3].numel()
    np.testing.assert_allclose(drawn, dataset.chances, atol=0.01)


def test_thirteen_near_copies_count_little_more_than_one_tissue():
    rng = np.random.default_rng(0)
    states = rng.integers(2, size=(500, 5), dtype=np.int8)[:, [0] * 13 + [1, 2, 3, 4]]
    states ^= rng.random(states.shape) < 0.03
    chances = tissue_chances(states)
    np.testing.assert_allclose([chances[:13].sum(), *chances[13:]], 0.2, atol=0.02)


def test_depth_gives_a_tissue_no_more_weight():
    rng = np.random.default_rng(0)
    states = rng.integers(2, size=(3000, 5), dtype=np.int8)
    # All but the first are shallow, which loses inactive labels above all.
    states[:, 1:][rng.random((3000, 4)) < np.where(states[:, 1:] == ACTIVE, 0.3, 0.7)] = UNDECIDED
    for state, weights in zip((INACTIVE, ACTIVE), depth_corrections(states), strict=True):
        totals = (states == state).sum(axis=0) * weights
        np.testing.assert_allclose(totals, totals.mean(), rtol=0.01)
    np.testing.assert_allclose(tissue_chances(states), 0.2)


@pytest.mark.parametrize(("shuffled", "least", "most"), [(False, 0.85, 1), (True, 0.35, 0.65)])
def test_a_model_can_fit_its_own_tissues_and_its_shuffled_control_cannot(parts, shuffled, least, most):
    (store, table, (loci, _), channels), tissues = parts
    preset = PRESETS["m2e-factors"].model_copy(update={"shuffled": shuffled})
    settings = TrainingSettings(epochs=8, batch_size=64, stream_share=0, weight_decay=0, width=4, learning_rate=0.01)
    model = loop.train(
        "m", store, table, (loci, loci), channels, preset, settings, torch.device("cpu"), tissues=tissues
    ).model
    dataset, _ = loop.datasets(*parts[0], PRESETS["m2e"], settings, tissues)
    sites, rows = dataset.find(dataset.labels.ranks)
    logits = model.logits(*dataset.batch(sites[:, 0])[:3], tissues=model.tissue_encoder()).detach().numpy()
    states = tissues.labels(table, tissues.trained).states[rows.astype(int) - 1]
    assert (
        least
        < np.nanmean(within_site_auroc(logits[np.arange(len(sites)), sites[:, 1], :, sites[:, 2]], states))
        <= most
    )


@pytest.mark.parametrize(
    "change",
    [
        {"junction_channels": True},
        {"weighting": "junction"},
        {"labels": "junctions"},
        {"loss": "pu"},
        {"tissues": None},
    ],
)
def test_no_preset_lets_reads_in_by_another_way(change):
    with pytest.raises(ValueError, match=r"tissues|junction_channels"):
        Preset(**PRESETS["m2e"].model_dump() | {"shuffled": True} | change)
