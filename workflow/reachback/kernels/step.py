"""The reservoir's update, x <- Q((1 - leak) x + leak f(W x + drive[symbol])).

Every path adds a unit's terms in one order and uses only IEEE operations, so states have the same
bits on any CPU, whether a stream runs alone or beside others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reachback.kernels.compiler import helper, kernel
from reachback.kernels.simd import (
    WIDTH,
    fma,
    gather,
    load,
    maximum,
    minimum,
    prefetch,
    rint,
    splat,
    store,
    transpose,
    trunc,
)

Floats = NDArray[np.float32]

TANH, CLIP, LINEAR = range(3)
UNROUNDED, NEAREST, TRUNCATE = range(3)
# How the 16 sources of a term lie in the state.
CONSECUTIVE, SHARED, SCATTERED = range(3)


class Terms(NamedTuple):
    """W by slices of 16 units. A term gives each unit of its slice one source and one weight."""

    starts: NDArray[np.int64]  # (slices + 1,): a slice's terms
    patterns: NDArray[np.uint8]  # (terms,)
    sources: NDArray[np.uint16]  # (terms * 16,)
    weights: Floats  # (terms * 16,)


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
    spacing = 1 / levels
    # Short loops, rather than one, keep more units in flight.
    for i in range(0, len(drive), WIDTH):
        x = load(mixed, i) + load(drive, i)
        store(mixed, i, minimum(9.0, maximum(-9.0, x)) if activation == TANH else x)
    if activation == TANH:
        for i in range(0, len(drive), WIDTH):
            prefetch(copy, i)
            store(mixed, i, _tanh(load(mixed, i)))
    for i in range(0, len(drive), WIDTH):
        x = load(mixed, i)
        if activation != LINEAR:
            x = minimum(1.0, maximum(-1.0, x))
        if leak != 1:
            x = load(state, i) * (1 - leak) + x * leak
        if rounding == NEAREST:
            x = rint(x * levels) * spacing
        elif rounding == TRUNCATE:
            x = trunc(x * levels) * spacing
        x = x + 0.0  # -0.0 becomes 0.0, so equal states are equal bytes
        store(state, i, x)
        store(copy, i, x)


@helper
def _mix(terms: Terms, state: Floats, mixed: Floats) -> None:
    """W x for one stream, 16 units at a time."""
    starts, patterns, sources, weights = terms
    for piece in range(len(starts) - 1):
        total = splat(0.0)
        for term in range(np.uint64(starts[piece]), np.uint64(starts[piece + 1])):
            first = term * np.uint64(WIDTH)
            if patterns[term] == CONSECUTIVE:
                values = load(state, sources[first])
            elif patterns[term] == SHARED:
                values = splat(state[sources[first]])
            else:
                values = gather(state, sources, first)
            total = total + load(weights, first) * values
        store(mixed, piece * WIDTH, total)


@helper
def _mix_abreast(
    terms: Terms, states: Floats, columns: Floats, tile: Floats, mixed: Floats
) -> None:
    """W x for 16 streams: with a stream in each lane, a scattered source is one plain load."""
    starts, patterns, sources, weights = terms
    stride = states.shape[1]
    for piece in range(len(starts) - 1):
        transpose(states, piece * WIDTH, stride, columns, piece * WIDTH * WIDTH, WIDTH)
    for piece in range(len(starts) - 1):
        for unit in range(0, WIDTH, 4):  # four sums at once hide the latency of each
            a = b = c = d = splat(0.0)
            for i in range(starts[piece] * WIDTH + unit, starts[piece + 1] * WIDTH, WIDTH):
                at = np.uint64(i)
                p = q = r = s = load(columns, sources[at] * WIDTH)
                if patterns[at // np.uint64(WIDTH)] != SHARED:
                    q = load(columns, sources[at + np.uint64(1)] * WIDTH)
                    r = load(columns, sources[at + np.uint64(2)] * WIDTH)
                    s = load(columns, sources[at + np.uint64(3)] * WIDTH)
                a, b = a + p * weights[at], b + q * weights[at + np.uint64(1)]
                c, d = c + r * weights[at + np.uint64(2)], d + s * weights[at + np.uint64(3)]
            store(tile, unit * WIDTH, a)
            store(tile, (unit + 1) * WIDTH, b)
            store(tile, (unit + 2) * WIDTH, c)
            store(tile, (unit + 3) * WIDTH, d)
        transpose(tile, 0, WIDTH, mixed, piece * WIDTH, stride)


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
            _mix(terms, state, mixed)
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
    current, columns, tile, mixed = scratch[0], scratch[1], scratch[2], scratch[3]
    for first in range(0, len(symbols), WIDTH):
        lanes = min(WIDTH, len(symbols) - first)
        for lane in range(lanes):
            _copy(states[first + lane], current[lane], drive.shape[1])
        for t in range(symbols.shape[1]):
            _mix_abreast(terms, current, columns, tile, mixed)
            for lane in range(lanes):
                state = current[lane]
                copy = trail[first + lane, t] if len(trail) else state
                _settle(mixed[lane], drive[symbols[first + lane, t]], state, rule, copy)
        for lane in range(lanes):
            _copy(current[lane], states[first + lane], drive.shape[1])
