import numpy as np
import pytest
import scipy.optimize

from pujax.intensity import banded, descent, splines
from pujax.intensity.grids import Grid

LAYOUTS = [
    ((40,), (9,), (False,)),
    ((150,), (150,), (True,)),
    ((12, 9), (7, 5), (False, True)),
    ((5, 4, 6), (3, 4, 2), (False,) * 3),
]


def dense(band):
    matrix = sum(np.diag(row[: band.shape[1] - k], -k) for k, row in enumerate(band[: band.shape[1]]))
    return matrix + np.tril(matrix, -1).T


@pytest.mark.parametrize(("cells", "knots", "circular"), LAYOUTS)
def test_the_mode_its_variance_and_its_evidence_match_dense_algebra(cells, knots, circular):
    counts = np.random.default_rng(0).poisson(5, cells).astype(float)
    basis = splines.basis(cells, knots, 2, circular)
    penalty = basis.roughness(None)
    penalty[0] += 0.5
    x, p = basis.design.dot(np.eye(basis.design.size)).reshape(counts.size, -1), dense(penalty)
    np.testing.assert_allclose(x.sum(1), 1)

    def loss(theta):
        mean = 4 * np.exp(x @ theta)
        return mean.sum() - counts.ravel() @ x @ theta + theta @ p @ theta / 2, x.T @ (
            mean - counts.ravel()
        ) + p @ theta

    best = scipy.optimize.minimize(loss, np.zeros(len(p)), jac=True, method="L-BFGS-B", tol=1e-13)
    precision = (x.T * 4 * np.exp(x @ best.x)) @ x + p
    fit = splines.mode(splines.Poisson(counts, np.full(cells, 4.0)), basis.design, penalty, best.x + 0.3)
    np.testing.assert_allclose(fit.predictor.ravel(), x @ best.x, atol=5e-3)
    fit = splines.mode(splines.Poisson(counts, np.full(cells, 4.0)), basis.design, penalty, best.x)
    np.testing.assert_allclose(fit.variance().ravel(), np.diag(x @ np.linalg.solve(precision, x.T)), rtol=1e-4)
    occam = (np.linalg.slogdet(p)[1] - np.linalg.slogdet(precision)[1]) / 2
    assert fit.log_evidence == pytest.approx(occam - best.fun, abs=1e-3)


def test_a_kronecker_product_is_applied_an_axis_at_a_time():
    rng = np.random.default_rng(0)
    a, b, x = rng.normal(size=(3, 4)), rng.normal(size=(2, 5)), rng.normal(size=(4, 5, 6))
    np.testing.assert_allclose(banded.along([a, b], x).reshape(6, 6), np.kron(a, b) @ x.reshape(20, 6))


@pytest.mark.parametrize("cells", [128, 5000])
@pytest.mark.parametrize("circular", [False, True])
def test_each_width_of_the_descent_lowers_the_poisson_loss(circular, cells):
    truth = 50 * 128 / cells * np.exp(np.sin(np.linspace(0, 6 * np.pi, cells)))
    effort = np.full((cells, 1), truth.mean())
    rates = np.array(list(descent.paths(truth[:, None], effort, (circular,))))[:, :, 0, 1] * truth.mean()
    assert (np.diff(np.sum(rates - truth * np.log(rates), 1)) < 0.01).all()
    np.testing.assert_allclose(rates[-1], truth, rtol=0.01)


def test_a_factor_keeps_the_cells_means():
    grid, fine = Grid.even(20), Grid.even(2000)
    means = 2 + np.diff(-np.cos(7 * grid.edges[0])) / 7 * 20
    np.testing.assert_allclose(grid.factor(means, means).value.on(fine).reshape(20, -1).mean(1), means, rtol=4e-3)
