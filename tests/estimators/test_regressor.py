"""GPRegressor as a scikit-learn estimator: conventions, seeds, refusals and predictions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpwidget import GPRegressor, priors
from tests.estimators.waves import NEW, assert_same_draws, generate_wave

X, Y = generate_wave(40)


@pytest.fixture(scope="module")
def fitted():
    return GPRegressor(random_state=0).fit(X, Y)


@parametrize_with_checks(
    [GPRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Duplicates of a continuous response are "
        "counted once, since they would imply a noise variance of 0."
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_grid_search_over_pipeline_finds_better_setting():
    pipeline = make_pipeline(StandardScaler(), GPRegressor(priors.KNN(a0=3), random_state=0))
    search = GridSearchCV(pipeline, {"gpregressor__noise_sd": [30, "auto"]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"gpregressor__noise_sd": "auto"}
    assert search.best_estimator_[-1].prior == priors.KNN(a0=3)
    assert search.score(*generate_wave(100, seed=1)) > 0.8


def test_clone_is_unfitted_and_fits_alike(fitted):
    duplicate = clone(fitted)
    with pytest.raises(NotFittedError, match="Call fit"):
        duplicate.predict(NEW)
    assert_same_draws(duplicate.fit(X, Y), fitted)
    duplicate.set_params(random_state=1).fit(X, Y)
    assert duplicate.posterior_["t"][0, 0] != fitted.posterior_["t"][0, 0]


@pytest.mark.parametrize(
    ("rows", "settings"), [(60, {}), (420, {}), (320, {"sampler": "plain", "prior": "knn"})]
)
def test_result_is_independent_of_threads_and_listeners(rows, settings):
    settings = {"chains": 2, "draws": 10, "random_state": 0, **settings}
    if "sampler" in settings:
        settings.update(noise_sd=0.2, amplitude=1)
    alone = GPRegressor(n_jobs=1, **settings).fit(*generate_wave(rows))
    watched, seen = GPRegressor(n_jobs=3, **settings), []
    watched._listeners.append(lambda: seen.append(watched.posterior_["t"].shape))
    assert_same_draws(watched.fit(*generate_wave(rows)), alone)
    assert seen[-1] == (2, 10)
    assert watched.diagnostics_.evaluations == alone.diagnostics_.evaluations
    many = generate_wave(700, seed=1)[0]
    assert_array_equal(watched.predict(many, return_std=True), alone.predict(many, return_std=True))


def test_convergence_warning_names_remedy():
    with pytest.warns(ConvergenceWarning, match=r"ESS \d+.*extend\(\)") as caught:
        model = GPRegressor(draws=10, random_state=0).fit(X, Y)
    assert caught[0].filename == __file__
    assert not model.diagnostics_.converged
    assert model.extend().diagnostics_.converged


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, (X[:, 0], Y), "2D|2-D|reshape|Reshape"),
        ({}, (X[:, :1], Y[1:]), "40 rows and y has 39"),
        ({"missing": "drop"}, (np.where(X > 0.9, np.nan, X)[:, :1], Y), "NaN"),
        ({}, (X[:, :1], np.r_[np.inf, Y[1:]]), "infinity"),
        ({}, (X, Y, -1), "negative"),
        ({"noise_sd": 0.1}, (X, Y, 0.1), "given twice"),
        ({"prior": "KNN"}, (X, Y), "prior must be one of.*'knn'"),
        ({"prior": priors.KNN}, (X, Y), "prior must be one of"),
        ({"prior": priors.KNN(t_max=1e-9)}, (X, Y), "floor on t"),
        ({"kernel": "rbf"}, (X, Y), "kernel must be one of.*'se'"),
        ({"noise_sd": (2, 1)}, (X, Y), "low < high"),
        ({"amplitude": 0}, (X, Y), "amplitude"),
        ({"mean": np.nan}, (X, Y), "mean"),
        ({"scaling": 0}, (X, Y), "scaling"),
        ({"clip": -1}, (X, Y), "clip"),
        ({"solver": "laplace"}, (X, Y), "solver"),
        ({"draws": 10.5}, (X, Y), "draws"),
        ({"chains": 0}, (X, Y), "chains"),
        ({"n_jobs": 0}, (X, Y), "n_jobs"),
        ({"random_state": -1}, (X, Y), "random_state"),
    ],
)
def test_invalid_input_is_rejected_immediately_and_keeps_fit(fitted, settings, arguments, message):
    model = pickle.loads(pickle.dumps(fitted))
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).start(*arguments)
    model.set_params(**fitted.get_params())
    assert_same_draws(model, fitted)
    assert_array_equal(model.predict(NEW), fitted.predict(NEW))


def test_changing_callers_arrays_does_not_change_model(fitted):
    rows, y = X.copy(), Y.copy()
    model = clone(fitted).start(rows, y)
    rows[:], y[:] = 0, 0
    assert_array_equal(model.wait().predict(NEW), fitted.predict(NEW))
    with pytest.raises(ValueError, match="read-only"):
        model.posterior_["t"][0, 0] = 1


@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_samples_covariance_and_intervals_describe_one_distribution(fitted, kind):
    count = 40_000
    samples = fitted.sample_y(NEW, count, random_state=0, kind=kind)
    mean, covariance = fitted.predict(NEW, return_cov=True, kind=kind)
    sd = np.sqrt(covariance.diagonal())
    assert_allclose(fitted.predict(NEW, return_std=True, kind=kind), [mean, sd], rtol=1e-7)
    assert (np.abs(stats.ttest_1samp(samples.T, mean).statistic) < 5).all()
    products = (samples.T - mean)[:, None] * (samples.T - mean)[:, :, None]
    assert (np.abs(stats.ttest_1samp(products, covariance[None]).statistic) < 5).all()
    band = fitted.predict_interval(NEW, kind=kind, level=0.8)
    below = [(band[end].to_numpy() > samples.T).mean(axis=0) for end in ("lower", "upper")]
    assert np.abs(below - np.array([[0.1], [0.9]])).max() < 5 * np.sqrt(0.09 / count)


def test_density_integrates_to_level_of_interval(fitted):
    _, lower, upper = fitted.predict_interval(NEW[:1], level=0.9).iloc[0]
    y = np.linspace(lower, upper, 500)
    density = np.exp(fitted.log_density(NEW[[0] * 500], y))
    assert np.trapezoid(density, y) == pytest.approx(0.9, abs=1e-4)
