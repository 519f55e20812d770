"""A small ReLU network with Adam (Kingma & Ba 2015), over batches, in single precision.

Activations are [layer, unit, sample]. A row of ones follows each layer's units, so that a bias
is one more weight.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Indices, Scalars, Singles, constant, scalars
from robotd.learn.jit import inline, inner

_ADAM_EPSILON = np.float32(1e-8)
# An idle unit's moments would decay into subnormal numbers, which are slow.
_TINY = np.float32(1e-30)


class Mlp(NamedTuple):
    sizes: Indices  # units of each layer, the input first
    starts: Indices  # of each layer's matrix in `weights`
    alpha: float
    beta1: float
    beta2: float
    weights: Singles
    gradient: Singles
    first_moment: Singles
    second_moment: Singles
    now: Scalars


def new_mlp(sizes: list[int], alpha: float, beta1: float, beta2: float, seed: int) -> Mlp:
    """Weights and biases start uniform within ±1 / sqrt(inputs)."""
    random = np.random.default_rng(seed)
    layers = [random.uniform(-1, 1, (i + 1) * o) / math.sqrt(i) for i, o in pairwise(sizes)]
    weights = np.concatenate(layers, dtype=np.float32)
    gradient, first, second = np.zeros((3, len(weights)), np.float32)
    starts = constant(np.cumsum([0, *map(len, layers)]), np.int32)
    now = scalars(beta1_power=1.0, beta2_power=1.0)
    return Mlp(
        constant(sizes, np.int32),
        starts,
        alpha,
        beta1,
        beta2,
        weights,
        gradient,
        first,
        second,
        now,
    )


def new_activations(net: Mlp, samples: int) -> Singles:
    return np.ones((len(net.sizes), net.sizes.max() + 1, samples), np.float32)


@inline
def _matrix(net: Mlp, flat: Singles, layer: int) -> Singles:
    shape = (np.intp(net.sizes[layer + 1]), np.intp(net.sizes[layer] + 1))
    return flat[net.starts[layer] : net.starts[layer + 1]].reshape(shape)


@inner
def forward(net: Mlp, activations: Singles) -> None:
    """Fill every layer from the first. The last is linear."""
    for layer in range(len(net.sizes) - 1):
        inputs = activations[layer][: net.sizes[layer] + 1]
        outputs = activations[layer + 1][: net.sizes[layer + 1]]
        np.dot(_matrix(net, net.weights, layer), inputs, outputs)
        if layer < len(net.sizes) - 2:
            units = outputs.reshape(outputs.size)
            for unit in range(len(units)):
                units[unit] = np.float32(0) if units[unit] < 0 else units[unit]


@inner
def backward(net: Mlp, activations: Singles, errors: Singles) -> None:
    """Fill `gradient`, given the loss's derivative by each output in the last layer of `errors`."""
    for layer in range(len(net.sizes) - 2, -1, -1):
        inputs = activations[layer][: net.sizes[layer] + 1]
        above = errors[layer + 1][: net.sizes[layer + 1]]
        np.dot(above, inputs.T, _matrix(net, net.gradient, layer))
        if layer:
            below = errors[layer][: len(inputs)]
            np.dot(_matrix(net, net.weights, layer).T, above, below)
            units, blame = inputs.reshape(inputs.size), below.reshape(inputs.size)
            for unit in range(len(units)):
                blame[unit] *= np.float32(units[unit] > 0)


@inner
def adam(net: Mlp) -> None:
    now = net.now[0]
    now.beta1_power = net.beta1 * now.beta1_power * (now.beta1_power > _TINY)
    now.beta2_power = net.beta2 * now.beta2_power * (now.beta2_power > _TINY)
    step = np.float32(net.alpha / (1 - now.beta1_power))
    unbias = np.float32(1 / (1 - now.beta2_power))
    rate1, rate2 = np.float32(1 - net.beta1), np.float32(1 - net.beta2)
    for weight in range(len(net.weights)):
        slope = net.gradient[weight]
        first = net.first_moment[weight] + rate1 * (slope - net.first_moment[weight])
        second = net.second_moment[weight] + rate2 * (slope * slope - net.second_moment[weight])
        net.first_moment[weight] = first * np.float32(abs(first) > _TINY)
        net.second_moment[weight] = second * np.float32(second > _TINY)
        net.weights[weight] -= step * first / (np.sqrt(second * unbias) + _ADAM_EPSILON)
