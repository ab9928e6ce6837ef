"""The Kalman filter and the disturbance smoother (Durbin and Koopman, 2012, chapters 4 and 7).

An observation is z·state + noise. The state holds the level, then some parts that decay, and then
the seasons' coefficients, which are random walks. So its transition is all but diagonal, and a date
costs the square of its size. With V for the observations' covariance, u is V⁻¹·y throughout.
"""

from typing import NamedTuple

import numpy as np

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats

# The last axis of `moves`. A part keeps a share of itself, and may carry over into the level. At a
# variance of 1, its shocks add the next three to the level's variance, their covariance and its
# own.
KEPT, CARRIED, TO_LEVEL, TO_BOTH, TO_ITSELF = range(5)


class Model(NamedTuple):
    """For each date: its row z, the steps `elapsed`, and `moves` as parts × the fields above.

    For each entry of the state: the variance that it has at `first`, and that of its `shocks`, by
    the step for a random walk and in the long run for a part that decays. For each date again: the
    variance of its `noise`, and as 2 × dates that of any `jumps`: in the level, and in the part
    that is `shaken`.
    """

    rows: Floats
    elapsed: Floats
    moves: Floats
    first: Floats
    shocks: Floats
    noise: Floats
    jumps: Floats
    shaken: int


class Gains(NamedTuple):
    """For each date: the gain, the variance of its prediction, and the level's covariances then.

    `last` is the state's covariance, given all the dates.
    """

    gains: Floats
    variances: Floats
    of_level: Floats
    last: Floats


class Scores(NamedTuple):
    """The log-likelihood has the derivative (fit − mean)/2 in each variance.

    `fits` and `means` run over `first` and then `shocks`. For the noise and the two jumps at each
    date, `events` has the first column's score, whose square is its fit, and `precisions` has the
    mean. `noise_fits` are those of all the columns. `level_variances` are the level's, given all
    the dates. Only final scores have them.
    """

    fits: Floats
    means: Floats
    events: Floats
    precisions: Floats
    noise_fits: Floats
    level_variances: Floats


@compiled
def moves_over(elapsed: Floats, rates: Floats, n_slopes: int) -> Floats:
    """Those of Ornstein–Uhlenbeck processes, of which the level integrates the first `n_slopes`.

    At the rate λ, with x = λ·steps and e = exp(−x): e, (1 − e)/λ, (2x − 3 + 4e − e²)/λ², (1 − e)²/λ
    and 1 − e². At the first date, each has its long-run variance.
    """
    moves = np.zeros((len(elapsed), len(rates), 5))
    moves[0, :, TO_ITSELF] = 1
    for t in range(1, len(elapsed)):
        if t > 1 and elapsed[t] == elapsed[t - 1]:
            moves[t] = moves[t - 1]
            continue
        for j, rate in enumerate(rates):
            x, own = rate * elapsed[t], moves[t, j]
            lost = -np.expm1(-x)
            own[KEPT], own[TO_ITSELF] = 1 - lost, lost * (2 - lost)
            if j < n_slopes and not rate:
                own[CARRIED] = elapsed[t]
            elif j < n_slopes:
                own[CARRIED], own[TO_BOTH] = lost / rate, lost**2 / rate
                own[TO_LEVEL] = max(2 * (x - lost) - lost**2, 0) / rate**2
    return moves


@compiled
def _advance(moves: Floats, states: Floats) -> None:
    """T·states, in place."""
    for j in range(len(moves)):
        kept, carried = moves[j, KEPT], moves[j, CARRIED]
        for k in range(states.shape[1]):
            states[0, k] += carried * states[j + 1, k]
            states[j + 1, k] *= kept


@compiled
def _retreat(moves: Floats, states: Floats) -> None:
    """Tᵀ·states, in place."""
    for j in range(len(moves)):
        kept, carried = moves[j, KEPT], moves[j, CARRIED]
        for k in range(states.shape[1]):
            states[j + 1, k] = kept * states[j + 1, k] + carried * states[0, k]


@compiled
def _mirror(matrix: Floats, moves: Floats, is_forward: bool) -> None:
    """Finish T·M·Tᵀ or Tᵀ·M·T for a symmetric M, whose rows have moved."""
    size = len(moves) + 1
    for i in range(size):
        for j in range(1, size):
            kept, carried = moves[j - 1, KEPT], moves[j - 1, CARRIED]
            if is_forward:
                matrix[i, 0] += carried * matrix[i, j]
                matrix[i, j] *= kept
            else:
                matrix[i, j] = kept * matrix[i, j] + carried * matrix[i, 0]
        for k in range(size, len(matrix)):
            matrix[k, i] = matrix[i, k]


@compiled
def _predict(covariance: Floats, moves: Floats, steps: float, shocks: Floats) -> None:
    """T·P·Tᵀ + Q, in place."""
    _advance(moves, covariance)
    _mirror(covariance, moves, True)
    covariance[0, 0] += steps * shocks[0]
    for j in range(1, len(moves) + 1):
        covariance[0, 0] += shocks[j] * moves[j - 1, TO_LEVEL]
        covariance[0, j] += shocks[j] * moves[j - 1, TO_BOTH]
        covariance[j, 0] = covariance[0, j]
        covariance[j, j] += shocks[j] * moves[j - 1, TO_ITSELF]
    for j in range(len(moves) + 1, len(shocks)):
        covariance[j, j] += steps * shocks[j]


@compiled
def _times(matrix: Floats, vector: Floats, out: Floats) -> float:
    """Write vector·matrix, and return its product with the vector if the matrix is square."""
    out[:] = 0
    for i in range(len(vector)):
        factor = vector[i]
        for k in range(len(out)):
            out[k] += factor * matrix[i, k]
    total = 0.0
    for i in range(min(len(out), len(vector))):
        total += out[i] * vector[i]
    return total


@compiled
def gains_of(model: Model) -> Gains:
    rows, elapsed, moves, first, shocks, noise, jumps, shaken = model
    n, size = rows.shape
    gains, variances, of_level = np.empty((n, size)), np.empty(n), np.empty((n, size))
    covariance, moved = np.diag(first), np.empty(size)
    for t in range(n):
        _predict(covariance, moves[t], elapsed[t], shocks)
        covariance[0, 0] += jumps[0, t]
        covariance[shaken, shaken] += jumps[1, t]
        variances[t] = max(_times(covariance, rows[t], moved), 0) + noise[t]
        root = 1 / np.sqrt(variances[t])
        for i in range(size):
            of_level[t, i] = covariance[0, i]
            moved[i] *= root
            gains[t, i] = moved[i] * root
        for i in range(size):
            factor = moved[i]
            for k in range(size):
                covariance[i, k] -= factor * moved[k]
    return Gains(gains, variances, of_level, covariance)


@compiled
def innovations(model: Model, gains: Floats, columns: Floats) -> Floats:
    """Dates × columns: how far each value lies from its prediction by the earlier ones."""
    rows, moves = model.rows, model.moves
    states, found = np.zeros((rows.shape[1], columns.shape[1])), np.empty(columns.shape)
    for t in range(len(rows)):
        _advance(moves[t], states)
        missed = found[t]
        if len(missed) == 1:  # Loops of one turn would take most of the time.
            miss = columns[t, 0]
            for i in range(len(states)):
                miss -= rows[t, i] * states[i, 0]
            for i in range(len(states)):
                states[i, 0] += gains[t, i] * miss
            missed[0] = miss
            continue
        _times(states, rows[t], missed)
        for k in range(len(missed)):
            missed[k] = columns[t, k] - missed[k]
        for i in range(len(states)):
            factor = gains[t, i]
            for k in range(len(missed)):
                states[i, k] += factor * missed[k]
    return found


@compiled
def scores_of(model: Model, filtered: Gains, missed: Floats, is_final: bool) -> Scores:
    """From the `innovations` of some columns, whose fits add up."""
    rows, elapsed, moves = model.rows, model.elapsed, model.moves
    (n, size), n_parts = rows.shape, moves.shape[1]
    fits, means, level_variances = np.zeros(2 * size), np.zeros(2 * size), np.empty(n)
    events, precisions = np.empty((3, n)), np.empty((3, n))
    noise_fits, shaken = np.zeros(n), model.shaken
    r, N, moved = np.zeros((missed.shape[1], size)), np.zeros((size, size)), np.empty(size)
    for t in range(n - 1, -1, -1):
        row, gain, own, steps = rows[t], filtered.gains[t], moves[t], elapsed[t]
        precision = 1 / filtered.variances[t] + _times(N, gain, moved)
        for i in range(size):
            moved[i] = precision / 2 * row[i] - moved[i]
        for i in range(size):
            left, right = row[i], moved[i]
            for k in range(size):
                N[i, k] += left * moved[k] + right * row[k]
        if is_final:
            level_variances[t] = filtered.of_level[t, 0] - _times(N, filtered.of_level[t], moved)
        precisions[0, t], precisions[1, t], precisions[2, t] = precision, N[0, 0], N[shaken, shaken]
        means[size] += steps * N[0, 0]
        for j in range(1, n_parts + 1):
            means[size + j] += _of_part(own[j - 1], N[0, 0], N[0, j], N[j, j])
        for j in range(n_parts + 1, size):
            means[size + j] += steps * N[j, j]
        for k in range(len(r) - 1, -1, -1):
            u, s = missed[t, k] / filtered.variances[t], r[k]
            for i in range(size):
                u -= gain[i] * s[i]
            for i in range(size):
                s[i] += row[i] * u
            events[0, t], events[1, t], events[2, t] = u, s[0], s[shaken]
            noise_fits[t] += u**2
            fits[size] += steps * s[0] ** 2
            for j in range(n_parts + 1, size):
                fits[size + j] += steps * s[j] ** 2
            for j in range(1, n_parts + 1):
                fits[size + j] += _of_part(own[j - 1], s[0] ** 2, s[0] * s[j], s[j] ** 2)
                s[j] = own[j - 1, KEPT] * s[j] + own[j - 1, CARRIED] * s[0]
        _retreat(own, N)
        _mirror(N, own, False)
    for i in range(size):
        means[i] = N[i, i]
        for k in range(len(r)):
            fits[i] += r[k, i] ** 2
    return Scores(fits, means, events, precisions, noise_fits, level_variances)


@compiled
def _of_part(moves: Floats, level: float, both: float, itself: float) -> float:
    """The trace of a part's shocks times a symmetric matrix with these entries."""
    total: float = moves[TO_LEVEL] * level + 2 * moves[TO_BOTH] * both + moves[TO_ITSELF] * itself
    return total


@compiled
def states_of(model: Model, u: Floats) -> Floats:
    """Dates × entries: the prior covariance of the states with the observations, times u.

    At u = V⁻¹·y those are the smoothed states.
    """
    rows, elapsed, moves, first, shocks, _, jumps, shaken = model
    (n, size), n_parts = rows.shape, moves.shape[1]
    found, r, state = np.empty((n, size)), np.zeros((size, 1)), np.empty((size, 1))
    for t in range(n - 1, -1, -1):
        for i in range(size):
            r[i, 0] += rows[t, i] * u[t]
            found[t, i] = r[i, 0]
        _retreat(moves[t], r)
    for i in range(size):
        state[i, 0] = first[i] * r[i, 0]
    for t in range(n):
        own, s = moves[t], found[t]
        _advance(own, state)
        state[0, 0] += (elapsed[t] * shocks[0] + jumps[0, t]) * s[0]
        state[shaken, 0] += jumps[1, t] * s[shaken]
        for j in range(1, n_parts + 1):
            state[0, 0] += shocks[j] * (own[j - 1, TO_LEVEL] * s[0] + own[j - 1, TO_BOTH] * s[j])
            state[j, 0] += shocks[j] * (own[j - 1, TO_BOTH] * s[0] + own[j - 1, TO_ITSELF] * s[j])
        for j in range(n_parts + 1, size):
            state[j, 0] += elapsed[t] * shocks[j] * s[j]
        for i in range(size):
            s[i] = state[i, 0]
    return found


@compiled
def carried_on(
    rows: Floats, elapsed: Floats, moves: Floats, shocks: Floats, last: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """From the `last` state at the first of these dates, with no observation after it.

    Dates × entries, and dates × 2: the variances of the level and of z·state.
    """
    states, variances = np.empty(rows.shape), np.empty((len(rows), 2))
    state, covariance, moved = last.copy().reshape(-1, 1), covariance.copy(), np.empty(len(last))
    for t in range(len(rows)):
        if t:
            _advance(moves[t], state)
            _predict(covariance, moves[t], elapsed[t], shocks)
        for i in range(len(last)):
            states[t, i] = state[i, 0]
        variances[t, 0], variances[t, 1] = covariance[0, 0], _times(covariance, rows[t], moved)
    return states, variances


@compiled
def solved(model: Model, y: Floats) -> Floats:
    """u = V⁻¹·y"""
    filtered, rows = gains_of(model), model.rows
    u = innovations(model, filtered.gains, y.copy().reshape(-1, 1)).ravel() / filtered.variances
    r = np.zeros((rows.shape[1], 1))
    for t in range(len(y) - 1, -1, -1):
        for i in range(len(r)):
            u[t] -= filtered.gains[t, i] * r[i, 0]
        for i in range(len(r)):
            r[i, 0] += rows[t, i] * u[t]
        _retreat(model.moves[t], r)
    return u
