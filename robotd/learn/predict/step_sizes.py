"""Rules that give each weight a step size of its own.

A rule takes one weight's `Memory` and its `Update`, and returns the change to the weight.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from robotd.learn.jit import inline

RULES = ("constant", "rmsprop", "adam", "adadelta", "idbd", "smd", "adagain")
CONSTANT, RMSPROP, ADAM, ADADELTA, IDBD, SMD, ADAGAIN = range(len(RULES))

# `gain` multiplies the base step size, in the rules that learn one. `recent` is Adam's momentum,
# AdaDelta's mean squared change, or the weight's derivative by ln α. `square` is the running mean
# of the squared update, or of the meta-gradient's size.
MEMORY = np.dtype([(name, np.float32) for name in ("log_gain", "recent", "square", "visits")])
Memory = Any

_ADAM_MOMENTUM = 0.9
_SMALLEST_LOG_GAIN = -7.0
_LARGEST_SURPRISE = 25  # so that one wild error cannot shut a step size down


class Rule(NamedTuple):
    kind: int = CONSTANT
    meta_step: float = 0.0
    decay: float = 0.0  # of running mean squares
    forgetting: float = 0.0  # of the weight's derivative by its step size
    epsilon: float = 0.0
    ceiling: float = 1.0  # on a learned α, times the number of active features


class Update(NamedTuple):
    """One weight's part in a step, where δ = c + Σ slope × weight."""

    direction: float  # δz for TD(λ): what a step size multiplies
    alpha: float  # the base step size, already divided by the number of active features
    largest_alpha: float  # beyond which the step could overshoot
    error: float
    trace: float
    feature: float
    slope: float
    along: float  # the sum of `along` over all of this prediction's weights


@inline
def change(rule: Rule, memory: Memory, update: Update) -> float:
    if rule.kind == RMSPROP:
        return update.alpha * update.direction / _size(rule, memory, update.direction)
    if rule.kind == ADAM:
        return _adam(rule, memory, update)
    if rule.kind == ADADELTA:
        return _adadelta(rule, memory, update)
    if rule.kind == IDBD:
        return _idbd(rule, memory, update)
    if rule.kind == SMD:
        return _smd(rule, memory, update)
    return _adagain(rule, memory, update)


@inline
def along(rule: Rule, memory: Memory, trace: float, slope: float) -> float:
    """One weight's term in the dot product that the rule needs."""
    return slope * float(memory.recent) if rule.kind == SMD else trace * trace


@inline
def _adam(rule: Rule, memory: Memory, update: Update) -> float:
    """Kingma & Ba 2015."""
    size = _size(rule, memory, update.direction)
    memory.recent += _rate(_ADAM_MOMENTUM, memory.visits) * (update.direction - memory.recent)
    return update.alpha * float(memory.recent) / size


@inline
def _adadelta(rule: Rule, memory: Memory, update: Update) -> float:
    """Zeiler 2012. As published it has no α, which here scales the step."""
    memory.square += (1 - rule.decay) * (update.direction**2 - memory.square)
    ratio = (memory.recent + rule.epsilon) / (memory.square + rule.epsilon)
    step = update.direction * math.sqrt(ratio)
    memory.recent += (1 - rule.decay) * (step**2 - memory.recent)
    return update.alpha * step


@inline
def _idbd(rule: Rule, memory: Memory, update: Update) -> float:
    """Sutton 1992, with traces as in TIDBD. `recent` is ∂w/∂ln α with the target held fixed."""
    alpha = _descend(rule, memory, update, -update.error * update.feature * memory.recent)
    kept = (1 - rule.forgetting) * max(0.0, 1 - alpha * update.feature * update.trace)
    memory.recent = kept * memory.recent + alpha * update.direction
    return alpha * update.direction


@inline
def _smd(rule: Rule, memory: Memory, update: Update) -> float:
    """Schraudolph 1999. `recent` is ∂w/∂ln α through the whole Jacobian of the update."""
    alpha = _descend(rule, memory, update, -update.direction * memory.recent)
    carried = memory.recent + alpha * update.trace * update.along
    memory.recent = (1 - rule.forgetting) * carried + alpha * update.direction
    return alpha * update.direction


@inline
def _adagain(rule: Rule, memory: Memory, update: Update) -> float:
    """Jacobsen et al. 2019, which descends ½‖δz‖². `recent` is ∂w/∂ln α through the diagonal."""
    gradient = update.error * update.along * update.slope * memory.recent
    alpha = _descend(rule, memory, update, gradient)
    carried = memory.recent * (1 + alpha * update.trace * update.slope)
    memory.recent = (1 - rule.forgetting) * carried + alpha * update.direction
    return alpha * update.direction


@inline
def _descend(rule: Rule, memory: Memory, update: Update, gradient: float) -> float:
    """Move ln α down `gradient`, over its recent size so that units do not matter. Returns α."""
    if gradient:
        size = max(_average(rule, memory, abs(gradient)), abs(gradient) / _LARGEST_SURPRISE)
        moved = memory.log_gain - rule.meta_step * gradient / size
        memory.log_gain = max(moved, _SMALLEST_LOG_GAIN)
    alpha = update.alpha * math.exp(memory.log_gain)
    if alpha > update.largest_alpha:
        alpha = update.largest_alpha
        memory.log_gain = math.log(alpha / update.alpha)
    return alpha


@inline
def _size(rule: Rule, memory: Memory, direction: float) -> float:
    """The recent root mean square of `direction`, plus ε."""
    return math.sqrt(_average(rule, memory, direction**2)) + rule.epsilon


@inline
def _average(rule: Rule, memory: Memory, value: float) -> float:
    memory.visits += 1
    mean = memory.square + _rate(rule.decay, memory.visits) * (value - memory.square)
    memory.square = mean
    return float(mean)


@inline
def _rate(decay: float, visits: float) -> float:
    """The step of a running mean that has Adam's correction for starting at zero."""
    return (1 - decay) / (1 - math.pow(decay, visits))
