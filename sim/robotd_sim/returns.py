"""The discounted returns that followed each row of a log."""

import math

import numpy as np

from robotd.learn.arrays import Floats
from robotd.learn.jit import kernel


def horizon(gamma: float) -> int:
    """The rows that hold all but a hundredth of a return."""
    return math.ceil(math.log(0.01, max(gamma, 0.01)))


def returns(cumulants: Floats, gamma: float) -> Floats:
    """c[t+1] + γc[t+2] + ... for each column, in all rows but the last `horizon(gamma)`."""
    sums = np.array(cumulants, np.float64, order="C")
    # What lies past the end counts as the last horizon's mean, so that an offset is no error.
    sums[-1] += gamma / (1 - gamma) * sums[-horizon(gamma) :].mean(axis=0)
    _discount(sums, float(gamma))
    return sums[1 : max(len(sums) + 1 - horizon(gamma), 0)]


@kernel
def _discount(sums: Floats, gamma: float) -> None:
    for row in range(len(sums) - 2, -1, -1):
        for column in range(sums.shape[1]):
            sums[row, column] += gamma * sums[row + 1, column]
