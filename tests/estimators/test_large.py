"""Beyond the exact solver, through the public interface."""

import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import gpwidget as gw
from gpwidget import solvers
from gpwidget.posterior import mixture
from gpwidget.solvers import plans


def evaluate_smooth_function(X):
    return np.sin(3 * X[:, 0] * X[:, 1]) + 2 * (X[:, 2] - 0.5) ** 2


def evaluate_rough_function(X):
    return np.abs(np.sin(7 * X[:, 0] + 3 * X[:, 1])) + np.abs(X[:, 1] - 0.4)


def generate_rows(function, noise_sd, count, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.random((count, 4))
    return X, function(X) + noise_sd * generator.standard_normal(count)


def fit_regressor(X, y, **settings):
    return gw.GPRegressor(progress=False, random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("function", "noise_sd"), [(evaluate_smooth_function, 0.2), (evaluate_rough_function, 0.01)]
)
def test_predictions_are_continuous_across_exact_row_limit(function, noise_sd, monkeypatch):
    # The real limit only costs more time: the approximations' sizes stay as they are.
    monkeypatch.setattr(solvers, "MAX_EXACT_ROWS", 900)
    X, y = generate_rows(function, noise_sd, 901)
    new, new_y = generate_rows(function, noise_sd, 2000, seed=1)
    exact, beyond = fit_regressor(X[:-1], y[:-1]), fit_regressor(X, y)
    assert "solver exact" in str(exact.summary())
    assert "block Vecchia" in beyond._fitted.choices["solver"]
    errors = [np.std(model.predict(new) - function(new)) for model in (exact, beyond)]
    bands = [model.predict_interval(new) for model in (exact, beyond)]
    covered = [np.mean((band.lower <= new_y) & (new_y <= band.upper)) for band in bands]
    # The two fits may choose different inputs to interact, and the later one may choose better.
    assert 0.9 < errors[1] / errors[0] < 1.05
    assert covered[1] == pytest.approx(covered[0], abs=0.01)
    assert list(beyond.inclusion_ > 0.5) == list(exact.inclusion_ > 0.5)
    assert beyond.diagnostics_.converged


@pytest.fixture(scope="module")
def large():
    return fit_regressor(
        *generate_rows(evaluate_rough_function, 0.02, plans.ALWAYS_DENSE_ROWS + 500)
    )


def test_local_experts_give_accurate_and_calibrated_predictions(large):
    assert large._fitted.mixture.gps[0].conditional.is_local
    new, new_y = generate_rows(evaluate_rough_function, 0.02, 2000, seed=1)
    mean, sd = large.predict(new, return_std=True)
    assert np.std(mean - evaluate_rough_function(new)) < 0.02
    covered = np.mean(np.abs(mean - new_y) < 1.96 * sd)
    assert covered == pytest.approx(0.95, abs=4 * np.sqrt(0.95 * 0.05 / 2000))
    joint_mean, covariance = large.predict(new[:50], return_cov=True)
    np.testing.assert_allclose([joint_mean, covariance.diagonal()], [mean[:50], sd[:50] ** 2])
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_reports_work_and_name_approximation(large):
    text = " ".join(str(large.summary()).split())
    assert "block Vecchia" in text
    assert "rows in each of" in text
    assert np.std(large.loo().residual / large.loo().sd) == pytest.approx(1, abs=0.1)
    grid = np.linspace(0.05, 0.95, 7)
    curve = large.effect("x0", at={"x1": 0.5}, grid=grid)
    np.testing.assert_allclose(
        curve.fit, evaluate_rough_function(np.c_[grid, 0.5 + 0 * grid]), atol=0.06
    )
    point, step = np.array([[0.3, 0.6, 0.5, 0.5]]), np.array([1e-6, 0, 0, 0])
    slope = (large.predict(point + step) - large.predict(point - step)) / 2e-6
    assert large.gradient(point, return_std=True)[0][0, 0] == pytest.approx(slope[0], rel=1e-3)


def test_saved_model_predicts_and_extends_identically(large):
    loaded, new = (
        pickle.loads(pickle.dumps(large)),
        generate_rows(evaluate_rough_function, 0, 20, seed=2)[0],
    )
    np.testing.assert_array_equal(loaded.predict(new, True), large.predict(new, True))
    point = large._fitted.result.draws.points[0, -1]
    assert loaded._fitted.likelihoods[0].compute_value(point) == large._fitted.likelihoods[
        0
    ].compute_value(point)


def test_threads_do_not_change_draws():
    X, y = generate_rows(evaluate_smooth_function, 0.2, 2200)
    one, three = (
        fit_regressor(X, y, n_jobs=n_jobs, kernel="se").posterior_["t"] for n_jobs in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


def test_memory_error_names_size_and_remedy(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8e9))
    monkeypatch.setattr("gpwidget.runtime.memory._iter_cgroup_available_bytes", list)
    with pytest.raises(MemoryError, match=r'about 8\d\.\d GB.*8\.0 GB are free.*solver="auto"'):
        fit_regressor(*generate_rows(evaluate_smooth_function, 0.2, 50_000), solver="exact")


def test_many_predictions_go_in_batches_of_bounded_memory(monkeypatch):
    model, (new, new_y) = (
        fit_regressor(*generate_rows(evaluate_smooth_function, 0.2, 20)),
        generate_rows(evaluate_smooth_function, 0.2, 6000, seed=1),
    )

    def measure_predictions():
        tracemalloc.start()
        try:
            parts = [*model.predict(new, True), model.predict(new), model.log_density(new, new_y)]
            return np.array(parts), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    whole, large_peak = measure_predictions()
    monkeypatch.setattr(mixture, "_BATCH_ENTRIES", 1 << 21)
    batched, peak = measure_predictions()
    np.testing.assert_allclose(batched, whole, atol=1e-10)
    assert peak < large_peak / 4
