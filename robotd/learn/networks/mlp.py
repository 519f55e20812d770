"""A small ReLU network with Adam (Kingma & Ba 2015), over batches, in single precision.

Activations are [layer, unit, sample]. A row of ones follows each layer's units, so that a bias
is one more weight. Every array is padded to the widest layer, and its padding means nothing.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Indices, Scalars, Singles, aligned, constant, scalars
from robotd.learn.jit import inline, inner
from robotd.learn.networks.matmul import (
    NARROW,
    NO_FLOOR,
    multiply,
    multiply_narrow,
    multiply_row,
    padded,
    transpose,
)

_RELU_FLOOR = np.float32(0)
_ADAM_EPSILON = np.float32(1e-8)
_NORM_EPSILON = np.float32(1e-4)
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
    # [layer, sample]: what the last `forward` multiplied each hidden layer by. The first row is
    # spare room. It is empty unless the network is normalised.
    norms: Singles
    now: Scalars


def new_mlp(
    sizes: list[int], batch: int, adam: tuple[float, float, float], seed: int, norm: bool = False
) -> Mlp:
    """`adam` is α, β₁ and β₂. Weights and biases start uniform within ±sqrt(6 / inputs).

    With smaller weights or zero biases, many more runs never find Mountain Car's goal. With `norm`,
    each hidden layer's outputs are divided by their root mean square (Zhang & Sennrich 2019), so
    that values stay bounded far from the data.
    """
    random, width = np.random.default_rng(seed), padded(max(sizes[1:]))
    shape = (len(sizes) - 1, max(sizes) + 1, width)
    weights, gradient, first, second = (aligned(*shape) for _ in range(4))
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        draws = random.uniform(-1, 1, (inputs + 1, outputs))
        weights[layer, : inputs + 1, :outputs] = draws * math.sqrt(6 / inputs)
    return Mlp(
        constant(sizes, np.int32),
        *adam,
        weights,
        gradient,
        first,
        second,
        aligned(batch, width),
        aligned(len(weights) * norm, padded(batch)),
        scalars(beta1_power=1.0, beta2_power=1.0),
    )


def new_activations(net: Mlp, samples: int, fill: float = 1.0) -> Singles:
    activations = aligned(len(net.sizes), int(net.sizes.max()) + 1, padded(samples))
    activations[...] = fill
    return activations


def new_single(net: Mlp) -> Singles:
    return np.zeros((len(net.sizes), 1, padded(int(net.sizes.max())) + 1), np.float32)


@inner
def forward(net: Mlp, weights: Singles, activations: Singles) -> None:
    """Fill every layer from the first. The last is linear. `weights` may be a target network's."""
    for layer in range(len(weights)):
        inputs, outputs, above = net.sizes[layer], net.sizes[layer + 1], activations[layer + 1]
        hidden, by_output = layer < len(weights) - 1, weights[layer, : inputs + 1, :outputs].T
        multiply(by_output, activations[layer], above, _RELU_FLOOR if hidden else NO_FLOOR)
        if hidden and len(net.norms):
            _normalise(above, outputs, net.norms[layer + 1])


@inner
def forward_one(net: Mlp, weights: Singles, activations: Singles) -> None:
    """`forward` for one sample, as [layer, 1, unit], which spares a batch's worth of padding."""
    for layer in range(len(weights)):
        inputs, outputs, above = net.sizes[layer], net.sizes[layer + 1], activations[layer + 1]
        activations[layer, 0, inputs] = 1.0
        hidden, below = layer < len(weights) - 1, activations[layer, :, : inputs + 1]
        multiply_row(below, weights[layer], above, _RELU_FLOOR if hidden else NO_FLOOR)
        if hidden and len(net.norms):
            _normalise(above.reshape(above.size, 1), outputs, net.norms[0, :1])


@inner
def _normalise(layer: Singles, units: int, norms: Singles) -> None:
    _mean_products(layer, layer, units, norms)
    for sample in range(len(norms)):
        norms[sample] = np.float32(1) / np.sqrt(norms[sample] + _NORM_EPSILON)
    for unit in range(units):
        for sample in range(len(norms)):
            layer[unit, sample] *= norms[sample]


@inline
def _mean_products(one: Singles, other: Singles, units: int, means: Singles) -> None:
    share = np.float32(1 / units)
    for sample in range(len(means)):
        means[sample] = 0.0
    for unit in range(units):
        for sample in range(len(means)):
            means[sample] += share * one[unit, sample] * other[unit, sample]


@inner
def backward(net: Mlp, activations: Singles, errors: Singles) -> None:
    """Fill `gradient`, given the loss's derivative by each output in the last layer of `errors`."""
    batch = len(net.by_sample)
    for layer in range(len(net.weights) - 1, -1, -1):
        transpose(errors[layer + 1], net.sizes[layer + 1], net.by_sample)
        below = activations[layer, : net.sizes[layer] + 1, :batch]
        if net.sizes[layer + 1] <= NARROW:
            multiply_narrow(below, net.by_sample, net.gradient[layer])
        else:
            multiply(below, net.by_sample, net.gradient[layer], NO_FLOOR)
        if layer:
            _propagate(net, layer, activations, errors)


@inner
def backward_to_inputs(net: Mlp, activations: Singles, errors: Singles, first: int) -> None:
    """Fill `errors[0]` with the loss's derivative by each input from `first` on."""
    for layer in range(len(net.weights) - 1, 0, -1):
        _propagate(net, layer, activations, errors)
    multiply(net.weights[0, first : net.sizes[0], : net.sizes[1]], errors[1], errors[0], NO_FLOOR)


@inner
def _propagate(net: Mlp, layer: int, activations: Singles, errors: Singles) -> None:
    """Fill a hidden layer's errors from those of the layer above."""
    units, outputs, blame = net.sizes[layer], activations[layer], errors[layer]
    multiply(net.weights[layer, :units, : net.sizes[layer + 1]], errors[layer + 1], blame, NO_FLOOR)
    if len(net.norms):
        norms, along = net.norms[layer], net.norms[0]
        _mean_products(blame, outputs, units, along)
        for unit in range(units):
            for sample in range(len(norms)):
                across = blame[unit, sample] - along[sample] * outputs[unit, sample]
                blame[unit, sample] = norms[sample] * across
    all_outputs, all_blame = outputs.reshape(outputs.size), blame.reshape(blame.size)
    for unit in range(units * outputs.shape[1]):
        all_blame[unit] *= np.float32(all_outputs[unit] > 0)


@inner
def adam(net: Mlp) -> None:
    now = net.now[0]
    now.beta1_power = net.beta1 * now.beta1_power * (now.beta1_power > _TINY)
    now.beta2_power = net.beta2 * now.beta2_power * (now.beta2_power > _TINY)
    step = np.float32(net.alpha / (1 - now.beta1_power))
    unbias = np.float32(1 / (1 - now.beta2_power))
    rate1, rate2 = np.float32(1 - net.beta1), np.float32(1 - net.beta2)
    weights, gradient = net.weights, net.gradient
    firsts, seconds = net.first_moment, net.second_moment
    for layer in range(len(weights)):
        columns = -(-net.sizes[layer + 1] // NARROW) * NARROW  # whole vectors of them
        for row in range(net.sizes[layer] + 1):
            for column in range(columns):
                at = layer, row, column
                slope = gradient[at]
                first = firsts[at] + rate1 * (slope - firsts[at])
                second = seconds[at] + rate2 * (slope * slope - seconds[at])
                firsts[at] = first * np.float32(abs(first) > _TINY)
                seconds[at] = second * np.float32(second > _TINY)
                weights[at] -= step * first / (np.sqrt(second * unbias) + _ADAM_EPSILON)


@inner
def shrink_inputs(net: Mlp, inputs: int, share: float) -> None:
    """Lower the root mean square of each of the first inputs' weights by `share` of α.

    This is the group lasso's proximal step (Yuan & Lin 2006). An input that predicts nothing loses
    all its weights, so that the network cannot tell stored ticks apart by it.
    """
    for place in range(inputs):
        weights, total = net.weights[0, place], np.float32(0)
        for unit in range(net.sizes[1]):
            total += weights[unit] * weights[unit]
        kept = 1 - share * net.alpha / math.sqrt(total / net.sizes[1] + _TINY)
        for unit in range(net.sizes[1]):
            weights[unit] *= np.float32(max(kept, 0.0))


@inner
def add(total: Singles, more: Singles) -> None:
    """For two gradients."""
    sums, terms = total.reshape(total.size), more.reshape(more.size)
    for weight in range(len(sums)):
        sums[weight] += terms[weight]


@inner
def track(target: Singles, weights: Singles, rate: float) -> None:
    """Move a target network's weights a share of the way to `weights` (Polyak averaging)."""
    old, new, share = target.reshape(target.size), weights.reshape(weights.size), np.float32(rate)
    for weight in range(len(old)):
        old[weight] += share * (new[weight] - old[weight])
