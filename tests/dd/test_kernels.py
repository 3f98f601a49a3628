import numpy as np
import pytest
from scipy.optimize import minimize

from dd import kernels
from dd.algorithms import on_row, row_distances
from tests.dd import plain

models = pytest.mark.parametrize(("noisy_or", "one_sided"), plain.MODELS)


def concept(task, seed):
    """A point off the rows but on a category, and a scale of either sign."""
    random = np.random.default_rng(seed)
    point = np.append(random.random(len(task.caps) - 1), 2).astype(np.float32).astype(float)
    return point, random.normal(0, 2, len(point))


@pytest.mark.parametrize("width", [1, 3, 4, 5, 8, 11])
def test_distances_match_their_twin_at_any_width(width):
    task = plain.random_task(width, width=width)
    hypothesis = on_row(task, 3, concept(task, 0)[1])
    expected = plain.distances(task, hypothesis.point, hypothesis.scale)
    assert row_distances(task, hypothesis) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("distance", [0, 1e-9, 1e-7, 1e-3, 0.7, 5, 18, 39, 41, 1e30, np.inf])
def test_the_series_matches_the_exponential(distance):
    expected = max(-np.expm1(-distance), kernels.FLOOR)
    assert kernels._outside(float(distance)) == pytest.approx(expected, rel=1e-11)


@models
@pytest.mark.parametrize("seed", range(3))
def test_loss_and_gradient_match_the_twin_and_its_finite_differences(seed, noisy_or, one_sided):
    task = plain.random_task(seed, noisy_or, one_sided)
    point, scale = concept(task, seed)
    free, gradient = np.concatenate([scale, point]), np.empty(2 * len(point))

    def loss(free):
        return plain.loss(task, *np.split(free, 2)[::-1])

    assert kernels.loss_and_gradient(task, point, free, gradient, np.inf) == pytest.approx(
        loss(free), rel=1e-5
    )
    steps = 1e-6 * np.eye(len(free))[:-1]
    differences = [(loss(free + step) - loss(free - step)) / 2e-6 for step in steps]
    assert gradient == pytest.approx([*differences, 0], rel=1e-3, abs=1e-4)  # a category does not move

    fixed = np.empty(len(point))
    kernels.loss_and_gradient(task, point, scale, fixed, np.inf)
    assert fixed == pytest.approx(gradient[: len(point)], rel=1e-5)


@models
@pytest.mark.parametrize("scale", [1e-6, 1, 5, 1e4])
def test_the_scan_and_the_loss_match_the_twin_from_underflow_to_the_floor(scale, noisy_or, one_sided):
    task = plain.random_task(1, noisy_or, one_sided)
    scales, points = np.full(len(task.caps), float(scale)), task.values[:, :40].copy()
    expected = np.array([plain.log_probabilities(task, point, scales) for point in points.T]).T
    gains = kernels.scan(task, points, scales)
    assert gains == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert kernels.weighted_sum(gains, task.weights) == pytest.approx(task.weights @ gains)
    loss = kernels.loss_and_gradient(task, points[:, 0].astype(float), scales, scales.copy(), np.inf)
    assert loss == pytest.approx(-task.weights @ expected[:, 0], rel=1e-5)


@pytest.mark.parametrize("steps", [0, 3, kernels.MEMORY, kernels.MEMORY + 4])
def test_the_two_loop_recursion_matches_dense_bfgs(steps):
    random = np.random.default_rng(steps)
    moves = random.normal(size=(steps, 6))
    changes, gradient = moves * random.uniform(1, 4, 6), random.normal(size=6)
    ring_moves, ring_changes = np.zeros((2, kernels.MEMORY, 6))
    first = moves[-1] @ changes[-1] / (changes[-1] @ changes[-1]) if steps else 1 / np.linalg.norm(gradient)
    inverse = first * np.eye(6)
    for step in range(max(steps - kernels.MEMORY, 0), steps):
        move, change = moves[step], changes[step]
        ring_moves[step % kernels.MEMORY], ring_changes[step % kernels.MEMORY] = move, change
        turn = np.eye(6) - np.outer(move, change) / (move @ change)
        inverse = turn @ inverse @ turn.T + np.outer(move, move) / (move @ change)
    curvatures = (ring_moves * ring_changes).sum(axis=1)
    direction = kernels._direction(gradient, ring_moves, ring_changes, curvatures, steps)
    assert direction == pytest.approx(-inverse @ gradient)


@models
def test_the_optimiser_never_climbs_and_ends_where_scipy_gains_nothing(noisy_or, one_sided):
    task = plain.random_task(2, noisy_or, one_sided)
    point, start = concept(task, 2)[0], np.ones(len(task.caps))
    fits = [kernels.minimise(task, point, start, steps) for steps in (0, 1, 2, 5, 20, 500)]
    losses = [loss for _, loss in fits]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0] - 1
    polished = minimize(lambda scale: plain.loss(task, point, scale), fits[-1][0], options={"maxiter": 10})
    assert losses[-1] == pytest.approx(polished.fun, abs=0.05)


@pytest.mark.parametrize("count", [1, 17, 100_000])
def test_aligned_room_starts_on_a_cache_line(count):
    rooms = [kernels.aligned(count) for _ in range(8)]
    assert {(room.shape, room.ctypes.data % 64) for room in rooms} == {((count,), 0)}
