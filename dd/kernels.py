"""The compiled core: the likelihood of a concept, its gradient, the candidate scan and L-BFGS.

Values are single precision and stored column by column, so that every inner loop runs over rows in vector
registers. Probabilities and sums over bags are double precision.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd.jit import kernel

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]

FLOOR = 1.49e-8  # Weka's least value for a row's 1 − p and a positive bag's p
LARGEST = 1e30  # keeps squares and their factors finite in single precision
MEMORY = 10  # the steps that L-BFGS remembers, as in scipy
TOLERANCE = 1e-8  # a relative gain in the loss that single precision cannot resolve
DECREASE, CURVATURE = 1e-4, 0.9  # the usual Wolfe constants for quasi-Newton methods
TRIALS = 15  # of a line search; the best is taken when they run out
FAR = 40.0  # a row at this distance has p < 1e-17, which leaves 1 − p unchanged
SAFE_PRODUCT = 32  # this many factors of at least FLOOR cannot underflow

_vectorised = kernel(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


class DensityTask(NamedTuple):
    """Labelled bags and a model of them: all that the likelihood depends on, but for the concept."""

    values: Singles  # columns × distinct rows
    caps: Singles  # per column, the most that a squared difference can be; 1 marks a categorical column
    members: NDArray[np.uint32]  # per row of the data, its place among the distinct rows
    offsets: NDArray[np.int64]  # bag b holds members[offsets[b]:offsets[b + 1]]
    target: NDArray[np.bool_]  # per bag, whether it should hold the concept
    weights: Doubles  # per bag
    noisy_or: bool  # else the most-likely-cause model
    one_sided: bool  # a bag's probability p is raised to (1 + p) / 2


@kernel()
def aligned(count: int) -> Singles:
    """Room that starts on a cache line of 64 bytes. A vector that straddles two is loaded twice."""
    room = np.empty(count + 16, np.float32)
    return room[-np.int64(room.ctypes.data) % 64 // 4 :][:count]


@_vectorised
def _square(difference: np.float32, cap: np.float32) -> np.float32:
    square = difference * difference
    return square if square < cap else cap


@_vectorised
def distances(values: Singles, caps: Singles, point: Singles, factors: Singles, out: Singles) -> None:
    """Per row, the sum over columns of factor × the capped square of (value − point)."""
    n_columns, n_rows = values.shape
    out[:] = 0
    for group in range(n_columns // 4):  # four columns to a pass quarter the traffic to `out`
        a, b, c, d = 4 * group, 4 * group + 1, 4 * group + 2, 4 * group + 3
        pa, pb, pc, pd = point[a], point[b], point[c], point[d]
        fa, fb, fc, fd = factors[a], factors[b], factors[c], factors[d]
        ca, cb, cc, cd = caps[a], caps[b], caps[c], caps[d]
        for row in range(n_rows):
            out[row] += (
                fa * _square(values[a, row] - pa, ca)
                + fb * _square(values[b, row] - pb, cb)
                + fc * _square(values[c, row] - pc, cc)
                + fd * _square(values[d, row] - pd, cd)
            )
    for a in range(n_columns - n_columns % 4, n_columns):
        pa, fa, ca = point[a], factors[a], caps[a]
        for row in range(n_rows):
            out[row] += fa * _square(values[a, row] - pa, ca)


@kernel(fastmath={"contract"})
def _outside(distance: float) -> float:
    """1 − exp(−distance), floored. A series and eight doublings vectorise, where libm's exp does not."""
    x = (distance if distance < FAR else FAR) / 256
    q = x * (1 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x * (1 / 120 - x * (1 / 720))))))
    for _ in range(8):
        q *= 2 - q
    return q if q > FLOOR else FLOOR


@_vectorised
def _factors(scale: Doubles) -> Singles:
    factors = np.empty(len(scale), np.float32)
    for column in range(len(scale)):
        factors[column] = min(scale[column] ** 2, LARGEST)
    return factors


@_vectorised
def _noisy_or(outside: Doubles, members: NDArray[np.uint32], start: int, stop: int) -> tuple[float, float]:
    """The probability that no row of a bag belongs, as a factor and the logarithm of another."""
    product, logarithm = 1.0, 0.0
    for row in range(start, stop):
        product *= outside[members[np.uint64(row)]]
        if product < 1e-250:
            product, logarithm = 1.0, logarithm + np.log(product)
    return product, logarithm


@_vectorised
def _most_likely_cause(outside: Doubles, members: NDArray[np.uint32], start: int, stop: int) -> int:
    cause = start
    for row in range(start + 1, stop):
        if outside[members[row]] < outside[members[cause]]:
            cause = row
    return cause


@_vectorised
def _loss_and_slopes(task: DensityTask, per_row: Singles) -> float:
    """The negative log-likelihood. `per_row` comes as the distances and leaves as the slopes along them."""
    members, offsets, target, weights = task.members, task.offsets, task.target, task.weights
    outside, pulls = np.empty(len(per_row)), np.zeros(len(per_row))
    for row in range(len(per_row)):
        outside[row] = _outside(np.float64(per_row[row]))
    ceiling, loss = 0.5 if task.one_sided else 1.0, 0.0
    for bag in range(len(target)):
        start, stop = offsets[bag], offsets[bag + 1]
        if not task.noisy_or:
            start = _most_likely_cause(outside, members, start, stop)
            stop = start + 1
        product, logarithm = _noisy_or(outside, members, start, stop)
        if target[bag]:
            absent = ceiling * product if logarithm == 0 else 0.0
            loss -= weights[bag] * np.log(max(1 - absent, FLOOR))
            pull = weights[bag] * absent / (1 - absent) if 1 - absent > FLOOR else 0.0
        else:
            loss -= weights[bag] * (logarithm + np.log(ceiling * product))
            pull = -weights[bag]
        for row in range(start, stop):
            pulls[members[np.uint64(row)]] += pull
    for row in range(len(per_row)):
        slope = pulls[row] * (1 - outside[row]) / outside[row]
        # Subnormal numbers would slow the gradient's pass a hundredfold on some processors.
        per_row[row] = slope if (outside[row] > FLOOR) & (abs(slope) > 1e-18) else 0.0
    return loss


@_vectorised
def loss_and_gradient(
    task: DensityTask, point: Doubles, free: Doubles, gradient: Doubles, wanted: float
) -> float:
    """The negative log-likelihood. If it is below `wanted`, its gradient by `free` is written to `gradient`.

    `free` is the scale, or the scale followed by a point that replaces `point`. Categories never move.
    """
    values, caps = task.values, task.caps
    n_columns, n_rows = values.shape
    moving = len(free) > n_columns
    centre = (free[n_columns:] if moving else point).astype(np.float32)
    factors, slopes = _factors(free[:n_columns]), aligned(n_rows)
    distances(values, caps, centre, factors, slopes)
    loss = _loss_and_slopes(task, slopes)
    if not loss < wanted:
        return loss
    _weighted_squares(values, caps, centre, slopes, gradient)
    for column in range(n_columns):
        gradient[column] *= 2 * free[column]
        if moving:
            middle, differences = centre[column], np.float32(0)
            for row in range(n_rows):
                differences += slopes[row] * (values[column, row] - middle)
            gradient[n_columns + column] = -2.0 * factors[column] * differences if caps[column] > 1 else 0.0
    return loss


@_vectorised
def _weighted_squares(values: Singles, caps: Singles, point: Singles, weights: Singles, out: Doubles) -> None:
    """Per column, the sum over rows of weight × the capped square of (value − point)."""
    n_columns, n_rows = values.shape
    for last in range(n_columns - 1, -1, -4):  # the last columns are still in the cache
        a, b, c, d = last, max(last - 1, 0), max(last - 2, 0), max(last - 3, 0)
        pa, pb, pc, pd = point[a], point[b], point[c], point[d]
        ca, cb, cc, cd = caps[a], caps[b], caps[c], caps[d]
        va, vb, vc, vd = values[a], values[b], values[c], values[d]
        sa = sb = sc = sd = np.float32(0)
        for row in range(n_rows):
            sa += weights[row] * _square(va[row] - pa, ca)
            sb += weights[row] * _square(vb[row] - pb, cb)
            sc += weights[row] * _square(vc[row] - pc, cc)
            sd += weights[row] * _square(vd[row] - pd, cd)
        out[a], out[b], out[c], out[d] = sa, sb, sc, sd


@_vectorised
def scan(task: DensityTask, candidates: Singles, scale: Doubles) -> Singles:
    """Bags × candidates: the log-probability of the bag's label, were the candidate the concept's point.

    `candidates` is columns × candidates. Weights play no part.
    """
    values, caps, members, offsets, target = task.values, task.caps, task.members, task.offsets, task.target
    n_columns, count = candidates.shape
    gains = np.zeros((len(target), count), np.float32)
    factors, point = _factors(scale), np.empty(n_columns, np.float32)
    distance, absent = aligned(count), np.empty(count)
    ceiling = 0.5 if task.one_sided else 1.0
    for bag in range(len(target)):
        absent[:] = 1
        for place in range(offsets[bag + 1] - offsets[bag]):
            member = members[offsets[bag] + place]
            for column in range(n_columns):
                point[column] = values[column, member]
            distances(candidates, caps, point, factors, distance)
            if not task.noisy_or:
                for each in range(count):
                    absent[each] = min(absent[each], _outside(np.float64(distance[each])))
                continue
            for each in range(count):
                absent[each] *= _outside(np.float64(distance[each]))
            if (place + 1) % SAFE_PRODUCT == 0 and not target[bag]:
                for each in range(count):
                    gains[bag, each] += np.log(absent[each])
                    absent[each] = 1
        for each in range(count):
            chance = ceiling * absent[each]
            gains[bag, each] += np.log(max(1 - chance, FLOOR) if target[bag] else chance)
    return gains


@_vectorised
def weighted_sum(gains: Singles, weights: Doubles) -> Doubles:
    """`weights @ gains`, in double precision and in one order of addition, whatever BLAS's thread count."""
    total = np.zeros(gains.shape[1])
    for bag in range(len(weights)):
        _add(total, weights[bag], gains[bag])
    return total


@_vectorised
def _add(total: Doubles, factor: float, other: Doubles | Singles) -> None:
    for place in range(len(total)):
        total[place] += factor * other[place]


@_vectorised
def _dot(left: Doubles, right: Doubles) -> float:
    total = 0.0
    for place in range(len(left)):
        total += left[place] * right[place]
    return total


@_vectorised
def _direction(gradient: Doubles, moves: Doubles, changes: Doubles, curvatures: Doubles, n: int) -> Doubles:
    """L-BFGS's two-loop recursion over the last of `n` steps, which the three arrays hold in a ring."""
    direction, shares = np.zeros(len(gradient)), np.empty(MEMORY)
    if n == 0:
        _add(direction, -1 / np.sqrt(_dot(gradient, gradient)), gradient)
        return direction
    _add(direction, -1.0, gradient)
    oldest, newest = max(n - MEMORY, 0), (n - 1) % MEMORY
    for step in range(n - 1, oldest - 1, -1):
        slot = step % MEMORY
        shares[slot] = _dot(moves[slot], direction) / curvatures[slot]
        _add(direction, -shares[slot], changes[slot])
    _add(direction, curvatures[newest] / _dot(changes[newest], changes[newest]) - 1, direction)
    for step in range(oldest, n):
        slot = step % MEMORY
        _add(direction, shares[slot] - _dot(changes[slot], direction) / curvatures[slot], moves[slot])
    return direction


@_vectorised
def _line_search(
    task: DensityTask, point: Doubles, free: Doubles, loss: float, gradient: Doubles, direction: Doubles
) -> tuple[Doubles, float, Doubles]:
    """The parameters, loss and gradient where the Wolfe conditions hold; failing that, the best seen."""
    slope = _dot(gradient, direction)
    best, best_loss, best_gradient = free, loss, gradient
    short, short_slope, long, length = 0.0, slope, np.inf, 1.0
    for _ in range(TRIALS):
        trial, trial_gradient = free.copy(), np.empty(len(free))
        _add(trial, length, direction)
        wanted = min(best_loss, loss + DECREASE * length * slope)
        trial_loss = loss_and_gradient(task, point, trial, trial_gradient, wanted)
        if trial_loss < wanted:
            best, best_loss, best_gradient = trial, trial_loss, trial_gradient
            short, short_slope = length, _dot(trial_gradient, direction)
            if short_slope >= CURVATURE * slope:
                break
            length = min(4 * length, (short + long) / 2)
        else:
            long, drop = length, -short_slope * (length - short)
            vertex = drop / (2 * (trial_loss - best_loss + drop))  # of a parabola through both ends
            length = short + (long - short) * (min(vertex, 0.5) if vertex > 0.1 else 0.1)
    return best, best_loss, best_gradient


@_vectorised
def minimise(task: DensityTask, point: Doubles, free: Doubles, max_steps: int) -> tuple[Doubles, float]:
    """Lower the loss by L-BFGS, from `free` as in `loss_and_gradient`. The loss never rises."""
    gradient = np.zeros(len(free))
    loss = loss_and_gradient(task, point, free, gradient, np.inf if max_steps else -np.inf)
    moves, changes = np.empty((MEMORY, len(free))), np.empty((MEMORY, len(free)))
    curvatures, remembered = np.empty(MEMORY), np.int64(0)
    for _ in range(max_steps):
        if not 1e-16 < _dot(gradient, gradient) < np.inf:
            break
        direction = _direction(gradient, moves, changes, curvatures, int(remembered))
        reached, new_loss, new_gradient = _line_search(task, point, free, loss, gradient, direction)
        curvature = 0.0
        for place in range(len(free)):
            curvature += (reached[place] - free[place]) * (new_gradient[place] - gradient[place])
        if loss - new_loss <= TOLERANCE * max(loss, 1.0):
            if remembered == 0:
                return reached, new_loss
            remembered = np.int64(0)  # the memory may mislead: stop only if steepest descent fails too
        elif curvature > 0:
            slot, remembered = remembered % MEMORY, remembered + 1
            curvatures[slot] = curvature
            for place in range(len(free)):
                moves[slot, place] = reached[place] - free[place]
                changes[slot, place] = new_gradient[place] - gradient[place]
        free, loss, gradient = reached, new_loss, new_gradient
    return free, loss
