"""The reservoir's update, x <- Q((1 - leak) x + leak f(W x + drive[symbol])).

Every path adds a unit's terms in one order and uses only IEEE operations, so states have the same
bits on any CPU, whether a stream runs alone or beside others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reachback.kernels.compiler import helper, kernel
from reachback.kernels.mix import Terms, mix, mix_abreast
from reachback.kernels.simd import WIDTH, fma, load, maximum, minimum, prefetch, rint, store, trunc

Floats = NDArray[np.float32]

TANH, CLIP, LINEAR = range(3)
UNROUNDED, NEAREST, TRUNCATE = range(3)


class Rule(NamedTuple):
    activation: int
    rounding: int
    leak: float
    levels: float  # 2^bits


@helper
def _tanh(x: Any) -> Any:
    """A minimax rational function on [-9, 9], within 4e-7 of tanh in float32."""
    square = x * x
    top = fma(square, 1.3419752420418263e-08, 2.0661213056882843e-05)
    top = fma(square, top, 0.0034989931154996157)
    top = fma(square, top, 0.13383977115154266)
    bottom = fma(square, 7.804700885571947e-07, 0.00032910334994085133)
    bottom = fma(square, bottom, 0.02589019574224949)
    bottom = fma(square, bottom, 0.4671729803085327)
    return x * fma(square, top, 1.0) / fma(square, bottom, 1.0)


@helper
def _settle(mixed: Floats, drive: Floats, state: Floats, rule: Rule, copy: Floats) -> None:
    """Everything after W x. The new state goes to `copy` as well."""
    activation, rounding, leak, levels = rule
    # Short loops with no branch, rather than one, keep more units in flight.
    bound = 9.0 if activation == TANH else np.inf
    for i in range(0, len(drive), WIDTH):
        store(mixed, i, _clip(load(mixed, i) + load(drive, i), bound))
    if activation == TANH:
        for i in range(0, len(drive), WIDTH):
            prefetch(copy, i)
            store(mixed, i, _tanh(load(mixed, i)))
    bound = np.inf if activation == LINEAR else 1.0
    if leak != 1:
        for i in range(0, len(drive), WIDTH):
            store(mixed, i, load(state, i) * (1 - leak) + _clip(load(mixed, i), bound) * leak)
        bound = np.inf
    if rounding == NEAREST:
        for i in range(0, len(drive), WIDTH):
            _keep(rint(_clip(load(mixed, i), bound) * levels) * (1 / levels), i, state, copy)
    elif rounding == TRUNCATE:
        for i in range(0, len(drive), WIDTH):
            _keep(trunc(_clip(load(mixed, i), bound) * levels) * (1 / levels), i, state, copy)
    else:
        for i in range(0, len(drive), WIDTH):
            _keep(_clip(load(mixed, i), bound), i, state, copy)


@helper
def _clip(x: Any, bound: float) -> Any:
    return minimum(bound, maximum(-bound, x))


@helper
def _keep(x: Any, i: int, state: Floats, copy: Floats) -> None:
    x = x + 0.0  # -0.0 becomes 0.0, so equal states are equal bytes
    store(state, i, x)
    store(copy, i, x)


@helper
def _copy(source: Floats, target: Floats, length: int) -> None:
    for i in range(0, length, WIDTH):
        store(target, i, load(source, i))


@kernel
def advance(
    terms: Terms,
    drive: Floats,
    rule: Rule,
    symbols: NDArray[np.uint16],
    states: Floats,
    trail: Floats,
    scratch: Floats,
) -> None:
    """Run each stream of `states` (streams, stride) over its row of `symbols` (streams, steps).

    Unless it is empty, `trail` (streams, steps, stride) receives every state.
    """
    for stream in range(len(symbols)):
        state, mixed = states[stream], scratch[0, 0]
        for t in range(symbols.shape[1]):
            mix(terms, state, mixed, drive.shape[1], t)
            copy = trail[stream, t] if len(trail) else state
            _settle(mixed, drive[symbols[stream, t]], state, rule, copy)


@kernel
def advance_abreast(
    terms: Terms,
    drive: Floats,
    rule: Rule,
    symbols: NDArray[np.uint16],
    states: Floats,
    trail: Floats,
    scratch: Floats,
) -> None:
    """The same as `advance`, 16 streams at a time. `scratch` is (4, 16, stride)."""
    current, mixed = scratch[0], scratch[1]
    for first in range(0, len(symbols), WIDTH):
        lanes = min(WIDTH, len(symbols) - first)
        for lane in range(lanes):
            _copy(states[first + lane], current[lane], drive.shape[1])
        for t in range(symbols.shape[1]):
            mix_abreast(terms, current, mixed, drive.shape[1], scratch[2:])
            for lane in range(lanes):
                state = current[lane]
                copy = trail[first + lane, t] if len(trail) else state
                _settle(mixed[lane], drive[symbols[first + lane, t]], state, rule, copy)
        for lane in range(lanes):
            _copy(current[lane], states[first + lane], drive.shape[1])
