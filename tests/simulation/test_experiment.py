from dataclasses import replace

import pytest
import torch
import yaml

from metasplice.simulation import SIZES, simulate

FEW_GENES = replace(SIZES["tiny"], genes_per_contig=(("chr1", 3), ("chr2", 3)), base_training_steps=5)


def simulated_bytes(folder, seed):
    folder.mkdir()
    simulate(folder, FEW_GENES, seed)
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_seed_alone_decides_every_byte(tmp_path):
    first = simulated_bytes(tmp_path / "first", seed=1)
    torch.rand(1)
    assert simulated_bytes(tmp_path / "again", seed=1) == first
    other = simulated_bytes(tmp_path / "other", seed=2)
    assert [path.name for path in first if other[path] == first[path]] == ["samples.tsv"]
    assert {content[4:8] for path, content in first.items() if path.suffix == ".gz"} == {bytes(4)}  # no time stamp


def test_torch_is_left_as_it_was_found(tmp_path):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    simulate(tmp_path, FEW_GENES)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_the_experiment_names_its_files_by_relative_paths(tiny_folder):
    experiment = yaml.safe_load((tiny_folder / "experiment.yaml").read_text())
    tracks = [path for paths in experiment["tracks"].values() for path in paths]
    others = [experiment[key] for key in ("genome", "base_model", "junctions", "rbp_peaks")]
    for pattern in [*experiment["annotations"].values(), *tracks, *others]:
        assert list(tiny_folder.glob(pattern)), pattern
    assert list(experiment["tracks"]) == ["phylop", "phastcons", "h3k36me3", "h3k4me3", "atac", "dnase"]
    assert len(experiment["tracks"]["h3k36me3"]) == 2
    assert experiment["note"].startswith("Simulated data")


def test_an_unknown_size_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'huge': choose from demo, tiny"):
        simulate(tmp_path, "huge")


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "genome.fa").write_text(">mine\nACGT\n")
    with pytest.raises(ValueError, match="not an empty folder"):
        simulate(tmp_path, "tiny")
    assert (tmp_path / "genome.fa").read_text() == ">mine\nACGT\n"
