import numpy as np
import pytest
import torch

from metasplice import MetaSpliceModel, SequenceLevelDataset
from metasplice.features.store import SEQUENCE
from metasplice.inputs.genome import A, G, N, T
from metasplice.labeler import ACCEPTOR, DONOR, NEITHER
from metasplice.networks.meta import centre
from metasplice.training.epochs import Epoch
from metasplice.training.ranks import Ranks
from metasplice.training.windows import Labels


@pytest.fixture(scope="module")
def labels(tiny_table):
    return Labels.of(tiny_table, "comprehensive", "tier")


@pytest.fixture(scope="module")
def dataset(tiny_store, labels):
    return SequenceLevelDataset(tiny_store, labels)


def test_labels_bases_and_channels_line_up_on_both_strands(dataset):
    batch = dataset.batch(dataset.draw(np.random.default_rng(0)))
    reach = MetaSpliceModel.reach
    for label, shifts, motif in ((DONOR, (1, 2), [G, T]), (ACCEPTOR, (-2, -1), [A, G])):
        windows, positions = (batch.labels == label).nonzero().T
        assert len(windows) > 300
        found = torch.stack([batch.bases[windows, reach + positions + shift] for shift in shifts], dim=1)
        assert (found == torch.tensor(motif)).all(dim=1).float().mean() > 0.99
        column = [name for each in dataset.channels for name in dataset.store.channels[each]].index("donor log1p")
        reads = batch.channels[windows, reach + positions, column : column + 2]
        assert (reads[:, label] > 0).float().mean() > 0.5 > 0.02 > (reads[:, 1 - label] > 0).float().mean()
        assert centre(batch.base_log_odds, dataset.window)[windows, positions, label].median() > -3


@pytest.mark.parametrize("window", [8, 100])
def test_the_windows_hold_each_base_of_a_locus_once(tiny_store, labels, window):
    for index in np.argsort([locus.length for locus in tiny_store.loci])[:4]:
        items = list(SequenceLevelDataset(tiny_store, labels, [index], [], window))
        expected_labels, expected_weights = labels.taught.window(*tiny_store.loci[index])
        expected_weights *= tiny_store.read_locus(SEQUENCE, index)[:, 0] != N
        found_labels, weights = (
            np.concatenate([getattr(item, name) for item in items]) for name in ("labels", "weights")
        )
        np.testing.assert_array_equal(weights[weights > 0], expected_weights[expected_weights > 0])
        np.testing.assert_array_equal(found_labels[weights > 0], expected_labels[expected_weights > 0])


def test_draws_are_few_and_their_weights_stand_for_whole_loci(tiny_store, tiny_table, labels):
    dataset = SequenceLevelDataset(tiny_store, labels, channels=[], canonical_share=0.1)
    rng = np.random.default_rng(0)
    draws = [dataset.draw(rng) for _ in range(20)]
    assert len(draws[0]) < len(dataset) / 3
    assert set(draws[0]) != set(draws[1])
    batches = [dataset.batch(windows) for windows in draws]
    negatives = np.mean([batch.weights[batch.labels == NEITHER].sum() for batch in batches])
    positives = np.mean([batch.weights[batch.labels != NEITHER].sum() for batch in batches])
    tiers = tiny_table.summary["sites_by_tier"]
    assert negatives == pytest.approx(dataset.bases, rel=0.05)
    assert positives == pytest.approx(0.1 * tiers["0"] + 0.8 * tiers["1"] + 0.5 * tiers["2"], rel=0.03)


@pytest.mark.parametrize("window", [8, 37])
def test_windows_have_the_labels_and_weights_of_their_whole_locus(tiny_store, tiny_table, window):
    labels = Labels.of(tiny_table, "curated", "tier")
    dataset = SequenceLevelDataset(tiny_store, labels, [3], window=window)
    expected, weights = labels.taught.window(*tiny_store.loci[3])
    whole = len(expected) // window
    items = [dataset[index] for index in range(len(dataset))]
    np.testing.assert_array_equal(torch.cat([item.labels for item in items[:whole]]), expected[: whole * window])
    np.testing.assert_array_equal(torch.cat([item.weights for item in items[:whole]]), weights[: whole * window])
    np.testing.assert_array_equal(items[-1].labels, expected[-window:])


def test_without_streams_a_lesson_keeps_each_positions_own_channels(dataset):
    windows = dataset.draw(np.random.default_rng(0))[:100]
    full, lean = (dataset.lesson(windows, np.random.default_rng(1), streams).inputs for streams in (True, False))
    torch.testing.assert_close(lean, [*full[:2], centre(full[2], dataset.window)], rtol=0, atol=0)


def test_drawing_in_pieces_draws_the_same_windows(dataset, monkeypatch):
    whole = dataset.draw(np.random.default_rng(0))
    monkeypatch.setattr("metasplice.training.windows._LOTS_AT_ONCE", 1000)
    np.testing.assert_array_equal(dataset.draw(np.random.default_rng(0)), whole)


@pytest.mark.parametrize("at_once", [256, 512, 10**6])
def test_an_epoch_gives_each_drawn_window_once_and_the_same_to_any_processes(dataset, monkeypatch, at_once):
    monkeypatch.setattr("metasplice.training.epochs._WINDOWS_AT_ONCE", at_once)
    monkeypatch.setattr("metasplice.training.epochs._PART", 64)

    def parts(ranks):
        epoch = Epoch(dataset, np.random.default_rng(0), 256, torch.device("cpu"), ranks)
        return [part.inputs for batch in epoch.batches() for part in batch]

    alone, drawn = parts(Ranks()), dataset.draw(np.random.default_rng(0))
    assert len(alone) == len(drawn) // 256 * 4 > 8
    assert torch.equal(torch.cat([inputs[1] for inputs in alone]), dataset.batch(drawn).base_log_odds)
    for number in range(2):
        torch.testing.assert_close(parts(Ranks(number, 2)), alone[number::2], rtol=0, atol=0)
