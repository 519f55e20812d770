"""A small ReLU network with Adam (Kingma & Ba 2015), over batches, in single precision.

Activations are [layer, unit, sample]. A row of ones follows each layer's units, so that a bias
is one more weight. Every array is padded to the widest layer, and its padding means nothing.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Indices, Scalars, Singles, constant, scalars
from robotd.learn.jit import inline, inner
from robotd.learn.networks.matmul import multiply, padded

_ADAM_EPSILON = np.float32(1e-8)
# An idle unit's moments would decay into subnormal numbers, which are slow.
_TINY = np.float32(1e-30)


class Mlp(NamedTuple):
    sizes: Indices  # units of each layer, the input first
    alpha: float
    beta1: float
    beta2: float
    weights: Singles  # [layer, input, output]
    gradient: Singles
    first_moment: Singles
    second_moment: Singles
    by_sample: Singles  # one layer's errors, as [sample, unit]
    now: Scalars


def new_mlp(sizes: list[int], batch: int, adam: tuple[float, float, float], seed: int) -> Mlp:
    """`adam` is α, β₁ and β₂. Weights and biases start uniform within ±sqrt(6 / inputs).

    With smaller weights or zero biases, many more runs never find Mountain Car's goal.
    """
    random, width = np.random.default_rng(seed), padded(max(sizes[1:]))
    shape = (len(sizes) - 1, max(sizes) + 1, width)
    weights, gradient, first, second = np.zeros((4, *shape), np.float32)
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        draws = random.uniform(-1, 1, (inputs + 1, outputs))
        weights[layer, : inputs + 1, :outputs] = draws * math.sqrt(6 / inputs)
    by_sample, now = np.zeros((batch, width), np.float32), scalars(beta1_power=1.0, beta2_power=1.0)
    return Mlp(constant(sizes, np.int32), *adam, weights, gradient, first, second, by_sample, now)


def new_activations(net: Mlp, samples: int) -> Singles:
    return np.ones((len(net.sizes), net.sizes.max() + 1, padded(samples)), np.float32)


def new_single(net: Mlp) -> Singles:
    return np.zeros((len(net.sizes), 1, padded(net.sizes.max()) + 1), np.float32)


@inner
def forward(net: Mlp, activations: Singles) -> None:
    """Fill every layer from the first. The last is linear."""
    for layer in range(len(net.weights)):
        inputs, outputs, above = net.sizes[layer], net.sizes[layer + 1], activations[layer + 1]
        multiply(net.weights[layer, : inputs + 1, :outputs].T, activations[layer], above)
        if layer < len(net.weights) - 1:
            _rectify(above, outputs * above.shape[1])


@inner
def forward_one(net: Mlp, activations: Singles) -> None:
    """`forward` for one sample, as [layer, 1, unit], which spares a batch's worth of padding."""
    for layer in range(len(net.weights)):
        inputs, above = net.sizes[layer], activations[layer + 1]
        activations[layer, 0, inputs] = 1.0
        multiply(activations[layer, :, : inputs + 1], net.weights[layer], above)
        if layer < len(net.weights) - 1:
            _rectify(above, net.sizes[layer + 1])


@inline
def _rectify(layer: Singles, count: int) -> None:
    units = layer.reshape(layer.size)
    for unit in range(count):
        units[unit] = np.float32(0) if units[unit] < 0 else units[unit]


@inner
def backward(net: Mlp, activations: Singles, errors: Singles) -> None:
    """Fill `gradient`, given the loss's derivative by each output in the last layer of `errors`."""
    batch = len(net.by_sample)
    for layer in range(len(net.weights) - 1, -1, -1):
        inputs, outputs, above = net.sizes[layer], net.sizes[layer + 1], errors[layer + 1]
        for sample in range(batch):
            for unit in range(outputs):
                net.by_sample[sample, unit] = above[unit, sample]
        multiply(activations[layer, : inputs + 1, :batch], net.by_sample, net.gradient[layer])
        if layer:
            multiply(net.weights[layer, :inputs, :outputs], above, errors[layer])
            units, blame = activations[layer].reshape(above.size), errors[layer].reshape(above.size)
            for unit in range(inputs * above.shape[1]):
                blame[unit] *= np.float32(units[unit] > 0)


@inner
def adam(net: Mlp) -> None:
    now = net.now[0]
    now.beta1_power = net.beta1 * now.beta1_power * (now.beta1_power > _TINY)
    now.beta2_power = net.beta2 * now.beta2_power * (now.beta2_power > _TINY)
    step = np.float32(net.alpha / (1 - now.beta1_power))
    unbias = np.float32(1 / (1 - now.beta2_power))
    rate1, rate2 = np.float32(1 - net.beta1), np.float32(1 - net.beta2)
    size = net.weights[0].size
    for layer in range(len(net.weights)):
        weights, gradient = net.weights[layer].reshape(size), net.gradient[layer].reshape(size)
        firsts = net.first_moment[layer].reshape(size)
        seconds = net.second_moment[layer].reshape(size)
        for weight in range((net.sizes[layer] + 1) * net.weights.shape[2]):
            slope = gradient[weight]
            first = firsts[weight] + rate1 * (slope - firsts[weight])
            second = seconds[weight] + rate2 * (slope * slope - seconds[weight])
            firsts[weight] = first * np.float32(abs(first) > _TINY)
            seconds[weight] = second * np.float32(second > _TINY)
            weights[weight] -= step * first / (np.sqrt(second * unbias) + _ADAM_EPSILON)
