"""SpliceAI's Keras `.h5` files, read without TensorFlow into the network of the same shape."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metasplice.networks.openspliceai import GROUP_SHAPES, UNITS_PER_GROUP, Family, OpenSpliceAI

_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def read_keras(path: Path) -> OpenSpliceAI:
    """The layer order, activation and epsilon come from the model config that the file stores."""
    import h5py  # only these files need it

    with path.open("rb") as raw:
        try:
            with h5py.File(raw) as file:
                graph = _Graph(json.loads(file.attrs["model_config"])["config"])
                network = OpenSpliceAI(graph.groups, graph.family)
                weights = network.state_dict()
                weights = {name: count for name, count in weights.items() if name.endswith("num_batches_tracked")}
                for module, layer in graph.modules.items():
                    stored = file["model_weights"][layer]
                    for name in np.asarray(stored.attrs["weight_names"]).astype(str):
                        kind = _NAMES[name.rpartition("/")[2].partition(":")[0]]
                        weights[f"{module}.{kind}"] = _from_keras(stored[name][()])
            network.load_state_dict(weights)
        except (OSError, KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            raise ValueError(f"{path} does not hold a SpliceAI network, or is cut off ({reason})") from error
    return network.eval()


def _from_keras(array: np.ndarray) -> Tensor:
    """A kernel is [taps, in, out] in Keras, and the reverse in torch."""
    return torch.tensor(array.T, dtype=torch.float32)


class _Graph:
    """Walks from the output to the input, and refuses any layer that would give other scores than ours.

    `modules` maps each of our modules to its Keras layer. The file pads its convolutions and then crops all that the
    padding touched, which comes to the same as never padding.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        self._layers = {layer["name"]: layer for layer in config["layers"]}
        self.modules: dict[str, str] = {}
        self._slopes: set[float] = set()
        self._epsilons: set[float] = set()
        crop = self._convolution(config["output_layers"][0][0], "final_conv", activation="softmax")
        (skip,) = self._inputs(crop, "Cropping1D")
        readouts = []
        while self._layers[skip]["class_name"] == "Add":
            skip, readout = self._inputs(skip, "Add")
            readouts.append(readout)
        self.groups = len(readouts)
        hidden = self._convolution(skip, "initial_skip.conv")
        self._inputs(self._convolution(hidden, "initial_conv"), "InputLayer")
        for group, readout in enumerate(reversed(readouts)):
            first = group * (UNITS_PER_GROUP + 1)
            last = layer = self._convolution(readout, f"residual_units.{first + UNITS_PER_GROUP}.conv")
            for unit in reversed(range(first, first + UNITS_PER_GROUP)):
                layer = self._unit(layer, f"residual_units.{unit}", GROUP_SHAPES[group][1])
            if layer != hidden:
                raise ValueError(f"the group that ends in {last} does not have {UNITS_PER_GROUP} units")
            hidden = last
        if len(self._slopes) != 1 or len(self._epsilons) != 1:
            raise ValueError("its units differ in activation or epsilon")
        self.family = Family("SpliceAI", *self._slopes, *self._epsilons)

    def _inputs(self, name: str, kind: str, **settings: object) -> list[str]:
        layer = self._layers[name]
        if layer["class_name"] != kind or any(layer["config"][key] != value for key, value in settings.items()):
            raise ValueError(f"the layer {name} should be {kind} {settings or ''}".strip())
        return [source[0] for node in layer["inbound_nodes"] for source in node]

    def _convolution(self, name: str, module: str, dilation: int = 1, activation: str = "linear") -> str:
        self.modules[module] = name
        (source,) = self._inputs(name, "Conv1D", dilation_rate=[dilation], strides=[1], activation=activation)
        return source

    def _unit(self, name: str, module: str, dilation: int) -> str:
        layer, bypass = self._inputs(name, "Add")
        for half in "21":
            layer = self._convolution(layer, f"{module}.conv{half}", dilation)
            if self._layers[layer]["class_name"] == "LeakyReLU":
                self._slopes.add(self._layers[layer]["config"]["alpha"])
                (layer,) = self._inputs(layer, "LeakyReLU")
            else:
                self._slopes.add(0.0)
                (layer,) = self._inputs(layer, "Activation", activation="relu")
            self.modules[f"{module}.batchnorm{half}"] = layer
            (source,) = self._inputs(layer, "BatchNormalization")
            self._epsilons.add(self._layers[layer]["config"]["epsilon"])
            layer = source
        if layer != bypass:
            raise ValueError(f"the layer {name} does not close a residual unit")
        return layer
