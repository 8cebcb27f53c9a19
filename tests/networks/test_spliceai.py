import json

import h5py
import numpy as np
import pytest
import torch

from metasplice.networks.base import BaseModel, read_network
from metasplice.networks.openspliceai import GROUP_SHAPES, OpenSpliceAI
from tests.networks.test_base import CPU, bases, random_network


class Keras:
    """A random network in SpliceAI's layout, which also works out in numpy what Keras would give for `codes`."""

    def __init__(self, codes, groups=2, epsilon=0.3, slope=None, shapes=GROUP_SHAPES):
        self.rng, self.layers, self.weights, self.values = np.random.default_rng(0), [], {}, {}
        hidden = self.conv(self.add("InputLayer", [], np.eye(5, 4)[codes]), 32)
        skip, flank = self.conv(hidden, 32), 0
        for kernel, dilation in shapes[:groups]:
            for _ in range(4):
                change = hidden
                for _ in range(2):
                    change = self.conv(self.activation(self.norm(change, epsilon), slope), 32, kernel, dilation)
                hidden, flank = self.sum(change, hidden), flank + (kernel - 1) * dilation
            skip = self.sum(skip, self.conv(hidden, 32))
        cropped = self.add("Cropping1D", [skip], self.values[skip][flank:-flank], cropping=[flank, flank])
        self.output = self.conv(cropped, 3, activation="softmax")
        self.scores = torch.tensor(self.values[self.output]).softmax(1).numpy()

    def add(self, kind, inputs, value, weights=None, **config):
        name = f"{kind.lower()}_{self.rng.integers(10**9)}"
        nodes = [[[each, 0, 0, {}] for each in inputs]] if inputs else []
        self.layers.append({"class_name": kind, "name": name, "config": config, "inbound_nodes": nodes})
        self.values[name], self.weights[name] = value, weights or {}
        return name

    def conv(self, source, filters, taps=1, dilation=1, activation="linear"):
        rows, reach = self.values[source], (taps - 1) * dilation // 2
        kernel = self.rng.normal(0, 0.5 / np.sqrt(taps * rows.shape[1]), (taps, rows.shape[1], filters))
        bias, padded = self.rng.normal(0, 0.1, filters), np.pad(rows, ((reach, reach), (0, 0)))
        value = bias + sum(padded[tap * dilation :][: len(rows)] @ kernel[tap] for tap in range(taps))
        config = {"dilation_rate": [dilation], "strides": [1], "activation": activation}
        return self.add("Conv1D", [source], value, {"kernel": kernel, "bias": bias}, **config)

    def norm(self, source, epsilon):
        gamma, beta, mean, variance = self.rng.uniform(0.2, 1, (4, 32))
        value = gamma * (self.values[source] - mean) / np.sqrt(variance + epsilon) + beta
        weights = {"gamma": gamma, "beta": beta, "moving_mean": mean, "moving_variance": variance}
        return self.add("BatchNormalization", [source], value, weights, epsilon=epsilon)

    def activation(self, source, slope):
        value = np.maximum(self.values[source], (slope or 0) * self.values[source])
        if slope:
            return self.add("LeakyReLU", [source], value, alpha=slope)
        return self.add("Activation", [source], value, activation="relu")

    def sum(self, *sources):
        return self.add("Add", sources, sum(self.values[each] for each in sources))

    def save(self, path):
        config = {"layers": self.layers[::-1], "output_layers": [[self.output, 0, 0]]}
        with h5py.File(path, "w") as file:
            file.attrs["model_config"] = np.bytes_(json.dumps({"class_name": "Model", "config": config}))
            for layer, weights in self.weights.items():
                group = file.create_group(f"model_weights/{layer}")
                group.attrs["weight_names"] = np.array([f"{layer}/{name}:0" for name in weights], "S")
                for name, values in weights.items():
                    group[f"{layer}/{name}:0"] = values.astype(np.float32)
        return path


@pytest.mark.parametrize("settings", [{"groups": 1}, {"groups": 3}, {"slope": 0.3, "epsilon": 0.001}])
def test_a_keras_file_scores_as_its_own_config_says(tmp_path, settings):
    codes = bases(2100)
    keras = Keras(codes, **settings)
    keras.save(tmp_path / "spliceai1.h5")
    model = BaseModel.load(tmp_path, CPU)
    assert model.name == "SpliceAI"
    np.testing.assert_allclose(*model.score([codes]), keras.scores[:, ::-1], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("Activation", {"activation": "tanh"}),
        ("Conv1D", {"dilation_rate": [2]}),
        ("Conv1D", {"activation": "relu"}),
        ("Conv1D", {"strides": [2]}),
        ("BatchNormalization", {"epsilon": 0.1}),
    ],
)
def test_a_network_that_we_would_score_otherwise_is_refused(tmp_path, kind, change):
    keras = Keras(bases(100), groups=1)
    [layer for layer in keras.layers if layer["class_name"] == kind][3]["config"].update(change)
    with pytest.raises(ValueError, match=r"other\.h5 does not hold a SpliceAI network"):
        read_network(keras.save(tmp_path / "other.h5"))


@pytest.mark.parametrize("kind", ["empty", "text", "cut off", "no config", "no weights", "other kernel"])
def test_a_file_that_is_no_such_network_is_refused_by_name(tmp_path, kind):
    keras = Keras(bases(100), groups=1, shapes=[(9 if kind == "other kernel" else 11, 1)])
    path = keras.save(tmp_path / "model.h5")
    with h5py.File(path, "a") as file:
        if kind == "no config":
            del file.attrs["model_config"]
        if kind == "no weights":
            del file["model_weights"][keras.output]
    whole = path.read_bytes()
    path.write_bytes({"empty": b"", "text": b"<html>404</html>", "cut off": whole[:50_000]}.get(kind, whole))
    with pytest.raises(ValueError, match=r"model\.h5 does not hold a SpliceAI network"):
        BaseModel.load(tmp_path, CPU)


def test_the_two_families_neither_mix_nor_share_a_fingerprint(tmp_path):
    keras = read_network(Keras(bases(100), groups=1).save(tmp_path / "model.h5"))
    twin = OpenSpliceAI(1)
    twin.load_state_dict(keras.state_dict())
    assert BaseModel([keras], CPU).fingerprint != BaseModel([twin], CPU).fingerprint
    with pytest.raises(ValueError, match="mixes networks of OpenSpliceAI and SpliceAI"):
        BaseModel([keras, random_network(1, 0)], CPU)
