from dataclasses import replace

import polars as pl
import pytest
import torch

from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS, split_loci
from metasplice.training import density
from metasplice.training.calibration import fit
from metasplice.training.checkpoint import Checkpoint
from metasplice.training.loop import train
from metasplice.training.presets import PRESETS, TrainingSettings


@pytest.fixture
def trained(tiny_store, tiny_table):
    splits = split_loci(tiny_store.loci, TEST_CONTIGS, VALIDATION_CONTIGS)
    loci = splits["training"][:12], splits["validation"][:6]

    def run(preset="m2c", table=tiny_table, **settings):
        settings = TrainingSettings(**{"epochs": 2, "width": 4, "batch_size": 128} | settings)
        return train(preset, tiny_store, table, loci, ["junctions"], PRESETS[preset], settings, torch.device("cpu"))

    return run


def same(first, second):
    return all(map(torch.equal, first.model.state_dict().values(), second.model.state_dict().values(), strict=True))


def without_alternatives(table, where=True):
    alternative = ~pl.col("canonical") & where
    return replace(
        table,
        sites=table.sites.with_columns(
            pl.col("curated", "comprehensive") & ~alternative, tier=pl.when(~alternative).then("tier")
        ),
    )


def test_the_seed_decides_the_model_and_the_number_of_cores_does_not(trained):
    threads, models = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            models.append(trained())
    finally:
        torch.set_num_threads(threads)
    assert same(*models)
    assert not same(models[0], trained(seed=1))


def test_a_model_of_canonical_labels_knows_nothing_of_the_other_annotations(trained, tiny_table):
    assert same(trained("m1-s"), trained("m1-s", without_alternatives(tiny_table)))
    assert not same(trained("m2c"), trained("m2c", without_alternatives(tiny_table)))


def test_the_test_contigs_labels_change_nothing(trained, tiny_table):
    assert same(trained(), trained(table=without_alternatives(tiny_table, pl.col("chrom").is_in(TEST_CONTIGS))))


def test_training_stops_early_and_keeps_the_best_epoch(trained):
    result = trained(epochs=40, patience=1, learning_rate=0.1, stream_learning_rate=0.1, stream_share=1)
    losses = [epoch["validation_loss"] for epoch in result.history]
    assert len(losses) == result.best_epoch + 2 < 40
    assert losses[result.best_epoch] == min(losses)
    assert result.model.alpha.item() == result.history[result.best_epoch]["alpha"] != result.history[-1]["alpha"]


def test_patience_waits_for_the_streams(trained):
    result = trained(epochs=6, patience=1, learning_rate=1e-30, stream_learning_rate=1e-30, stream_share=0.5)
    assert (result.best_epoch, len(result.history)) == (0, 1 + 3 + 1)


def test_the_history_starts_at_the_base_model_and_improves_on_it(tiny_run):
    first, *_, last = Checkpoint.load(tiny_run / "models" / "m2c").record["history"]
    assert [first[name] for name in ("alpha", "change_tier0", "change_tier1", "change_tier2")] == [0.5, 0, 0, 0]
    assert last["validation_loss"] < first["validation_loss"]
    assert last["alpha"] != 0.5 and last["change_tier1"] != 0


def test_calibration_undoes_a_known_distortion():
    generator = torch.Generator().manual_seed(0)
    true = torch.randn(50_000, 2, generator=generator) * 2 - 3
    labels = torch.nn.functional.pad(true, (0, 1)).softmax(-1).multinomial(1, generator=generator)[:, 0]
    expected = torch.tensor([[0.5, 1.5], [-2.0, 1.0]])
    found = fit((true - expected[1]) / expected[0], labels, torch.ones(len(labels)))
    torch.testing.assert_close(found, expected, atol=0.1, rtol=0)


def contig(offset, size):
    """The tally of a contig whose sites are `offset` more common than their scores say."""
    log_odds = torch.from_numpy(density._LOG_ODDS)
    positions = size * torch.exp(-(log_odds + 14) / 2)
    return positions * torch.stack([-log_odds - offset, log_odds + offset]).sigmoid()


@pytest.mark.parametrize("overall", [-1.0, 0.0, 2.0])
def test_the_validation_contigs_are_compared_with_a_typical_one_and_not_with_the_largest(overall):
    tallies = [contig(overall - 1, 1e8), *[contig(overall, 1e6)] * 7, *[contig(overall + 0.5, 1e6)] * 2]
    assert density.excess(torch.stack(tallies), 2) == pytest.approx(0.5, abs=0.02)


def test_contigs_with_next_to_no_sequence_have_no_say():
    scraps = [contig(-20, 1e-3)] * 100
    assert density.excess(torch.stack([*scraps, *[contig(0, 1e6)] * 5]), 1) == pytest.approx(0, abs=0.01)


def test_sparse_annotation_of_the_validation_contigs_hardly_lowers_the_scores(trained, tiny_table, monkeypatch):
    def intercept(table):
        return trained(table=table, epochs=1, learning_rate=1e-9, stream_share=0).model.calibration[1].mean()

    sparse = without_alternatives(tiny_table, pl.col("chrom").is_in(VALIDATION_CONTIGS) & (pl.col("position") % 4 > 0))
    fall = intercept(tiny_table) - intercept(sparse)
    monkeypatch.setattr("metasplice.training.calibration.excess_log_odds", lambda *_: 0)
    assert fall < 0.6 * (intercept(tiny_table) - intercept(sparse))


@pytest.mark.parametrize("name", ["weights.safetensors", "manifest.json"])
def test_a_cut_off_model_is_refused_by_name(tiny_run, tmp_path, name):
    Checkpoint.load(tiny_run / "models" / "m2c").save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-10])
    with pytest.raises(ValueError, match=str(tmp_path)):
        Checkpoint.load(tmp_path)
