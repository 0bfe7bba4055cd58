"""The exact solver, as the sampler and the posterior use it, against dense algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from gpwidget import priors
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.laplace import LocalPrior
from gpwidget.model.covariance import Covariance, Part
from gpwidget.model.kernels import STATIONARY
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.solvers import dense
from gpwidget.solvers.exact import Exact
from tests.inference.cases import build_objective, build_target, generate_frame
from tests.statistical.oracles import compute_correlation


def build_dense_covariance(data, new, kernel, point):
    """For y ~ a + b + level: the covariance of f over the data and then the new rows."""
    rows, numbers = pd.concat([data, new]), data[["a", "b"]]
    unit = (rows[["a", "b"]] / (numbers.max() - numbers.min())).to_numpy() * np.exp(point[:2] / 2)
    differs = rows.level.to_numpy()[:, None] != rows.level.to_numpy()
    squares = cdist(unit, unit, "sqeuclidean") + np.exp(point[2]) * differs
    return data.y.var(ddof=0) * (1 + np.exp(point[3]) * compute_correlation(kernel, squares))


def build_noise_covariance(data, point, known):
    if known:
        return np.diag(data.sd**2)
    return data.y.var(ddof=0) * np.exp(point[4]) * np.eye(len(data))


@pytest.mark.parametrize("known", [None, "sd"])
@pytest.mark.parametrize("replicates", [0, 50])
@pytest.mark.parametrize("kernel", STATIONARY)
def test_likelihood_and_predictions_are_those_of_every_row(kernel, replicates, known):
    data, new = generate_frame(replicate_count=replicates), generate_frame(6, seed=5)
    problem, target, point = build_target("y ~ a + b + level", data, kernel, known, prior="unified")
    n, y = len(data), (data.y - data.y.mean()).to_numpy()
    assert len(problem.observations) == 30

    differences = []
    for moved in (point - 0.7, np.r_[-np.inf, point[1:]], point):
        joint = build_dense_covariance(data, new, kernel, moved)
        K = joint[:n, :n] + build_noise_covariance(data, moved, known)
        differences.append(stats.multivariate_normal(cov=K).logpdf(y) - target.compute_value(moved))
    # Pooling leaves out a constant, and nothing else.
    assert np.ptp(differences) < 1e-7
    assert replicates or differences[0] == pytest.approx(-n * np.log(y.std()))

    gp, smoother = ConditionalGP(problem, target, point), np.linalg.solve(K, joint[:n, n:])
    mean, covariance = data.y.mean() + y @ smoother, joint[n:, n:] - joint[n:, :n] @ smoother
    values = problem.table.schema.encode_rows(new).values
    assert_allclose(gp.predict_moments(values), [mean, covariance.diagonal()], atol=1e-8)
    assert_allclose(np.vstack(gp.predict_joint(values)), np.vstack([mean, covariance]), atol=1e-8)
    precision = np.linalg.inv(K)
    left_out = [data.y - precision @ y / precision.diagonal(), 1 / precision.diagonal()]
    mean, variance, noise = gp.compute_loo_moments()
    assert_allclose([mean, variance + noise], left_out, atol=1e-7)


ALL = "y ~ a + b + c + level"
MODELS = {
    **{kernel: (ALL, {"kernel": kernel}) for kernel in STATIONARY},
    **{name: (ALL, {"prior": name}) for name in ("knn", "gig", "anisotropic", "subset")},
    "subset with a floor": (ALL, {"prior": priors.Subset(c=0.2)}),
    "unified with a floor": (ALL, {"prior": priors.Unified(c=0.2)}),
    "fixed": (ALL, {"noise_sd": 0.3, "amplitude": 1, "mean": 40}),
    "known noise": (ALL, {"known": "sd"}),
    "trend": (ALL, {"mean": "linear"}),
    "components": ("y ~ gp(a, level) + linear(b) + periodic(c, 1.3) + gp(b)", {}),
    "groups": ("y ~ a + (1 + b + c | level)", {}),
    "unknown period": ("y ~ gp(a, b) + periodic(c)", {}),
}


@pytest.mark.parametrize("replicates", [0, 40])
@pytest.mark.parametrize("name", MODELS)
def test_gradients_match_finite_differences(name, replicates):
    formula, settings = MODELS[name]
    target = build_target(formula, generate_frame(replicate_count=replicates), **settings)[1]
    objective, point = build_objective(target)
    point[np.flatnonzero(target.layout.selectable)[1:2]] = -np.inf
    result, compute_value = objective.compute_derivatives(point), objective.compute_value
    assert result.value == pytest.approx(compute_value(point), abs=1e-9)
    is_free = np.isfinite(point)
    steps = 1e-5 * np.eye(len(point))[is_free]
    expected = [
        (compute_value(point + step) - compute_value(point - step)) / 2e-5 for step in steps
    ]
    gradient = result.gradient * np.where(objective.is_log_scale, np.exp(point), 1)
    assert_allclose(gradient[is_free], expected, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("log_noise", [-1, -8, -14])
def test_gradients_on_many_rows_are_right_to_small_part_of_sd(log_noise):
    """Where the noise allows it, these come from an inverse in single precision."""
    data = generate_frame(500)
    data["y"] = np.sin(4 * data.a) + np.exp(log_noise / 2) * np.random.default_rng(1).normal(
        size=500
    )
    _, target, point = build_target("y ~ a + b", data, "se", warp=False)
    point[:] = 1, -2, 0, log_noise
    result = Objective(target).compute_derivatives(point)
    steps = 1e-3 * np.eye(len(point))
    expected = [
        (target.compute_value(point + step) - target.compute_value(point - step)) / 2e-3
        for step in steps
    ]
    errors = result.gradient - expected / np.exp(point)
    assert (np.abs(errors) < 0.05 * np.sqrt(result.information.diagonal())).all()


def test_excluded_input_has_one_sided_derivative():
    _, target, point = build_target(ALL, generate_frame(), "se", warp=False)
    out, barely = np.r_[-np.inf, point[1:]], np.r_[np.log(1e-7), point[1:]]
    expected = (target.compute_value(barely) - target.compute_value(out)) / 1e-7
    assert Objective(target).compute_derivatives(out).gradient[0] == pytest.approx(
        expected, rel=1e-4
    )


def test_average_information_matches_dense_algebra():
    data = generate_frame()
    _, target, point = build_target("y ~ a + b + level", data, prior="unified", warp=False)

    def build_total_covariance(values):
        logs = np.log(values)
        return build_dense_covariance(data, data[:0], "matern52", logs) + build_noise_covariance(
            data, logs, None
        )

    values = np.exp(point)
    K = build_total_covariance(values)
    weights = np.linalg.solve(K, data.y - data.y.mean())
    changes = [
        (build_total_covariance(values + s) - build_total_covariance(values - s)) / 2e-6
        for s in 1e-6 * np.eye(5)
    ]
    products, result = np.array(changes) @ weights, Objective(target).compute_derivatives(point)
    assert_allclose(result.fit, products @ weights / 2, rtol=1e-6)
    assert_allclose(result.information, products @ np.linalg.solve(K, products.T) / 2, atol=1e-5)


def test_affinity_factor_matches_its_definition():
    data = generate_frame()
    X, changes = (data.a / np.ptp(data.a)).to_numpy()[:, None], []
    for b0 in (0, 2):
        _, target, point = build_target("y ~ a", data, "se", prior=priors.KNN(b0=b0))
        prior = LocalPrior(Objective(target))
        short, long = (prior(np.r_[x, point[1:]], 0 * point) for x in (3, 0))
        changes.append(short - long)
    squares = cdist(X, X, "sqeuclidean")[np.triu_indices(len(X), 1)]
    near, far = (compute_correlation("se", squares * np.exp(x)).mean() for x in (3, 0))
    assert changes[1] - changes[0] == pytest.approx(2 / far - 2 / near, rel=1e-4)


def build_plain_covariance(rows, noise):
    features = np.asfortranarray(np.linspace(0, 3, rows)[:, None])
    return Covariance((Part(STATIONARY["se"], 1.0, features),), 1.0, np.full(rows, noise))


def test_no_noise_still_factorises_and_indefinite_matrix_has_no_likelihood():
    problem, *_ = build_target("y ~ a", generate_frame(300))
    smooth = build_plain_covariance(300, 0.0)
    solver = Exact(problem.observations, smooth)
    assert np.isfinite(solver.compute_log_likelihood(smooth))
    assert solver.compute_log_likelihood(replace(smooth, noise=smooth.noise - 1)) == -np.inf


def test_tiles_give_same_likelihood(monkeypatch):
    covariance, y = build_plain_covariance(70, 0.1), np.cos(np.arange(70.0))
    expected = dense.Dense(covariance, y).log_likelihood
    monkeypatch.setattr(dense, "MAX_UNTILED_ROWS", 20)
    monkeypatch.setattr(dense, "_TILE_SIZE", 16)
    assert dense.Dense(covariance, y).log_likelihood == pytest.approx(expected, rel=1e-12)


def test_pivoted_cholesky_reconstructs_singular_matrix():
    columns = np.random.default_rng(0).normal(size=(12, 4))
    root, inducing = dense.compute_pivoted_cholesky(columns @ columns.T)
    assert len(inducing) == 4
    assert_allclose(root @ root.T, columns @ columns.T, atol=1e-12)
