import numpy as np
import pytest

from metasplice.networks.base import BaseModel
from metasplice.networks.edits import Edit
from tests.networks.test_base import CPU, DEVICES, bases, random_network


@pytest.mark.parametrize(("groups", "distance"), [(1, 0), (1, 300), (2, 7), (3, 50), (4, 20)])
def test_an_edit_scores_as_the_edited_sequence_does_from_scratch(groups, distance):
    model = BaseModel([random_network(groups, seed) for seed in range(1 if groups > 2 else 2)], CPU)
    flank = model.context // 2
    margin = flank + distance
    codes = bases(2 * margin + 200)
    # (start, bases out, bases in), with the first and the last as near the ends as they may be
    shapes = [
        (0, 1, 1),
        (3, 1, 9),
        (3, 12, 1),
        (40, 3, 3),
        (41, 150, 2),
        (90, 2, 130),
        (7, 1, 1),
        (8, 2, 1),
        (199, 1, 4),
    ]
    edits = [
        Edit(margin + start, margin + start + out, bases(added), distance, max(distance - start % 3, 0))
        for start, out, added in shapes
    ]
    (whole,) = model.score([codes])
    for edit, (ref, alt) in zip(edits, model.score_edits([(codes, edits[:1]), (codes, edits[1:])]), strict=True):
        first, last = edit.start - edit.before, edit.end + edit.after
        edited = np.concatenate([codes[first - flank : edit.start], edit.bases, codes[edit.end : last + flank]])
        np.testing.assert_allclose(ref, whole[first - flank : last - flank], atol=2e-6)
        np.testing.assert_allclose(alt, *model.score([edited]), atol=2e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_edits_of_sequences_packed_end_to_end_as_for_a_gpu_score_the_same(monkeypatch, device):
    networks = [random_network(2, seed) for seed in range(2)]
    sequences = [
        (bases(440 + out + spare), [Edit(start, start + out, bases(added), 20, 20) for start in {220, 220 + spare}])
        for out, added, spare in [(1, 1, 0), (30, 1, 0), (1, 45, 0), (2, 2, 300), (1, 3, 7)]
    ]
    apart = BaseModel(networks, CPU).score_edits(sequences)
    monkeypatch.setattr("metasplice.networks.edits._PACK", {device.type: 1200})
    for packed, expected in zip(BaseModel(networks, device).score_edits(sequences), apart, strict=True):
        np.testing.assert_allclose(np.concatenate(packed), np.concatenate(expected), atol=2e-6)


def test_an_edit_is_felt_as_far_as_the_network_sees():
    network = random_network(2, 0)
    for name, weight in network.state_dict().items():
        if name.endswith(("conv1.weight", "conv2.weight")):  # only the outer taps, so that nothing fades on the way
            weight[..., 1:-1] = 0
            weight *= 18
    network.final_conv.weight.data /= 50
    model, codes = BaseModel([network], CPU), bases(1001)
    edit = Edit(500, 501, (codes[500:501] + 1) % 4, 300, 300)
    ((ref, alt),) = model.score_edits([(codes, [edit])])
    (expected,) = model.score([np.concatenate([codes[:500], edit.bases, codes[501:]])])
    assert np.abs(np.log(expected / ref))[[100, 500]].max(1).min() > 1e-3
    np.testing.assert_allclose(np.log(alt), np.log(expected), atol=2e-4)
