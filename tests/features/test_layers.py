import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metasplice.features.layers import Layer, Runs, write_layer
from metasplice.features.loci import Locus


def write(folder, lengths):
    runs = Runs(np.arange(2 * len(lengths), dtype=np.float16).reshape(-1, 2), np.array(lengths))
    write_layer(folder, "x", [Locus("1", 0, sum(lengths), "+")] * 2, 0, [runs, runs.towards("-")])
    return np.concatenate([runs.dense(), runs.dense()[::-1]])


@given(
    st.sampled_from([2, 40]).flatmap(lambda most: st.lists(st.integers(1, most), min_size=1, max_size=20)), st.data()
)
def test_any_windows_read_back_as_written(tmp_path_factory, lengths, data):
    folder = tmp_path_factory.mktemp("layer")
    dense = write(folder, lengths)
    length = data.draw(st.integers(1, len(dense)))
    starts = data.draw(st.lists(st.integers(0, len(dense) - length), min_size=1, max_size=5))
    expected = [dense[start : start + length] for start in starts]
    np.testing.assert_array_equal(Layer(folder).read(np.array(starts), length), expected)


@pytest.mark.parametrize(("lengths", "as_runs"), [([1] * 100, False), ([100] * 100, True)])
def test_the_smaller_form_is_stored_and_a_cut_off_file_is_refused(tmp_path, lengths, as_runs):
    write(tmp_path, lengths)
    assert (tmp_path / "starts.npy").exists() == as_runs
    for path in tmp_path.glob("*.npy"):
        whole = path.read_bytes()
        for kept in (0, 20, len(whole) - 1):
            path.write_bytes(whole[:kept])
            with pytest.raises(ValueError, match="cut off"):
                Layer(tmp_path)
        path.write_bytes(whole)


@pytest.mark.parametrize("run_length", [2, 500])
def test_blocks_of_both_forms_go_into_one_layer(tmp_path, run_length):
    values = np.arange(6, dtype=np.float16).reshape(3, 2)
    blocks = [Runs(values), Runs(values, np.full(3, run_length)), Runs(values[::-1])]
    dense = np.concatenate([block.dense() for block in blocks])
    write_layer(tmp_path, "x", [Locus("1", 0, len(block.dense()), "+") for block in blocks], 0, blocks)
    assert (tmp_path / "starts.npy").exists() == (run_length > 2)
    np.testing.assert_array_equal(Layer(tmp_path).read(np.array([0]), len(dense))[0], dense)


def test_a_newer_format_is_refused(tmp_path):
    write(tmp_path, [5])
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(ValueError, match="format version 99"):
        Layer(tmp_path)
