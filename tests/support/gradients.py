"""A network in plain NumPy, and its gradient by finite differences."""

import numpy as np


def plain_forward(net, weights, inputs):
    units = inputs.astype(float)
    for layer, (below, above) in enumerate(zip(net.sizes, net.sizes[1:], strict=False)):
        units = weights[layer, :below, :above].T @ units + weights[layer, below, :above, None]
        if layer < len(weights) - 1:
            units = units.clip(0) / np.sqrt((units.clip(0) ** 2).mean(0) + 1e-4)
    return units


def assert_gradient(net, loss):
    weights = net.weights.astype(float)
    for layer, (below, above) in enumerate(zip(net.sizes, net.sizes[1:], strict=False)):
        slopes = np.zeros((below + 1, above))
        for place in np.ndindex(slopes.shape):
            nudge = np.zeros_like(weights)
            nudge[layer][place] = 1e-7
            slopes[place] = (loss(weights + nudge) - loss(weights - nudge)) / 2e-7
        got = net.gradient[layer, : below + 1, :above]
        np.testing.assert_allclose(got, slopes, atol=2e-3 * abs(slopes).max())
