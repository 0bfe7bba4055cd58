"""Outliers, heavy tails and error bars that are too small, and what must not pass for them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from tests.fitting.helpers import compute_rmse, format_summary, list_outliers


def fit_briefly(X, y, noise_sd=None, **settings):
    return gw.GPRegressor(draws=40, n_jobs=1, random_state=0, **settings).fit(X, y, noise_sd)


def generate_wave(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    return X, np.sin(3 * X[:, 0]) + X[:, 1], rng


def test_quadratic_is_recovered_with_ten_percent_outliers():
    X, _, rng = generate_wave(100)
    f = (X**2).sum(axis=1)
    y = np.r_[rng.uniform(20, 60, 10), f[10:] + rng.normal(0, 0.02, 90)]
    model = fit_briefly(X, y)
    assert compute_rmse(model.predict(X), f) < 0.02
    assert list_outliers(model) == list(range(10))
    assert model.inclusion_.min() > 0.99
    assert all(f"row {row} (" in format_summary(model) for row in range(10))
    assert compute_rmse(fit_briefly(X, y, robust=False).predict(X), f) > 1


def test_misplaced_decimal_point_in_small_table_gives_clean_fit():
    rng = np.random.default_rng(1)
    logs = pd.DataFrame({"girth": rng.uniform(8, 20, 31), "height": rng.uniform(63, 87, 31)})
    volume = 0.002 * logs.girth**2 * logs.height * np.exp(rng.normal(0, 0.08, 31))
    logs.index = volume.index = [f"tree{i}" for i in range(31)]
    typed = volume * np.where(volume.index == "tree14", 10, 1)
    model, clean = fit_briefly(logs, typed), fit_briefly(logs.drop("tree14"), volume.drop("tree14"))
    assert list_outliers(model) == [14]
    assert "row tree14" in format_summary(model)
    np.testing.assert_allclose(model.predict(logs), clean.predict(logs), rtol=0.03)
    sds = [each.predict(logs, return_std=True)[1].mean() for each in (model, clean)]
    assert sds[0] == pytest.approx(sds[1], rel=0.15)


def test_outlier_among_replicates_does_not_widen_interval():
    rng = np.random.default_rng(2)
    speed = rng.integers(8, 26, (50, 1)).astype(float)
    distance = 4 * speed[:, 0] - 10 + rng.normal(0, 10, 50)
    model, clean = (
        fit_briefly(speed, np.r_[360, distance[1:]]),
        fit_briefly(speed[1:], distance[1:]),
    )
    assert list_outliers(model) == [0]
    actual, expected = (each.predict_interval([[15]]).to_numpy() for each in (model, clean))
    np.testing.assert_allclose(actual, expected, atol=5)
    assert model.loo().fit[0] == pytest.approx(model.predict(speed[:1])[0], abs=0.5)


@pytest.mark.parametrize("kind", ["varying", "logarithm", "error bars", "offset", "vecchia"])
def test_outliers_are_found_beside_other_options(kind):
    X, f, rng = generate_wave()
    sd = 0.02 + 0.25 * (1 + X[:, 0]) if kind == "varying" else np.full(200, 0.15)
    y = f + sd * rng.standard_normal(200)
    y[:8] += rng.uniform(5, 8, 8) * rng.choice([-1, 1], 8)
    if kind == "offset":
        table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "known": rng.normal(0, 30, 200)})
        model = fit_briefly(
            table.assign(y=y + table.known), None, formula="y ~ a + b + offset(known)"
        )
    else:
        known_sds, solver = (
            sd if kind == "error bars" else None,
            kind if kind == "vecchia" else "auto",
        )
        model = fit_briefly(X, np.exp(y) if kind == "logarithm" else y, known_sds, solver=solver)
    actual = list_outliers(model)
    assert actual[:8] == list(range(8))
    assert len(actual) <= 9  # one of the normal draws lies 3.9 sds out
    if kind in ("varying", "logarithm"):
        assert ("varies with" if kind == "varying" else "logarithm") in format_summary(model)


def test_outliers_are_found_among_thousands_of_rows():
    X, f, rng = generate_wave(3000)
    y = f + rng.normal(0, 0.1, 3000) + 30 * (np.arange(3000) < 100)
    model = fit_briefly(X, y, kernel="se", warp=False, additive=False)
    assert list_outliers(model) == list(range(100))
    assert compute_rmse(model.predict(X[:300]), f[:300]) < 0.02


def test_student_noise_gets_degrees_of_freedom_and_calibrated_intervals():
    X, f, rng = generate_wave(4400)
    y = f + 0.2 * rng.standard_t(3, 4400)
    model, normal = fit_briefly(X[:400], y[:400]), fit_briefly(X[:400], y[:400], robust=False)
    assert 2 <= model._fitted.result.problem.tails.degrees_of_freedom <= 5
    assert "Student's t" in format_summary(model)
    X, y = X[400:], y[400:]
    assert model.log_density(X, y).mean() > normal.log_density(X, y).mean() + 0.1
    for level in (0.5, 0.95):
        band = model.predict_interval(X[:1500], level=level)
        covered = np.mean((band.lower < y[:1500]) & (y[:1500] < band.upper))
        assert covered == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 400))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["clean", "spike", "step", "skewed", "prices", "rare claims"])
def test_signal_and_skewed_noise_are_not_outliers(kind, seed):
    X, f, rng = generate_wave(seed=seed)
    noise = rng.standard_normal(200)
    y = {
        "clean": f + 0.1 * noise,
        "spike": np.sin(3 * X[:, 0]) + 3 * np.exp(-((X[:, 0] / 0.02) ** 2)) + 0.05 * noise,
        "step": np.sign(X[:, 0]) + X[:, 1] + 0.05 * noise,
        "skewed": f + np.exp(noise),
        "prices": np.exp(f + noise),
        "rare claims": 1000 * np.exp(noise) * (rng.random(200) < 0.08),
    }[kind]
    problem = fit_briefly(X, y)._fitted.result.problem
    assert not problem.outlying.any()
    # The errors beside a step are heavy-tailed.
    assert problem.tails is None or kind == "step"


@pytest.mark.parametrize("bar", [0.0, 0.02])
def test_error_bars_that_are_too_small_get_extra_noise(bar):
    X, f, rng = generate_wave()
    y, known_sds = f + rng.normal(0, 0.2, 200), np.full(200, bar)
    model = fit_briefly(X, y, known_sds)
    assert compute_rmse(model.predict(X), f) < 0.08
    sd = model.predict(X, return_std=True, noise_sd=known_sds)[1]
    assert sd.mean() == pytest.approx(0.2, rel=0.2)
    assert "more than their error bars allow" in format_summary(model)


def test_correct_error_bars_get_no_extra_noise():
    X, f, rng = generate_wave(100)
    known_sds = rng.uniform(0, 0.3, 100)
    for y, sd in ((f + known_sds * rng.standard_normal(100), known_sds), (f, 0 * known_sds)):
        assert "error bars" not in format_summary(fit_briefly(X, y, sd))


def test_outliers_are_saved_and_found_again_in_added_rows():
    X, f, rng = generate_wave(130)
    y = f + rng.normal(0, 0.1, 130)
    y[[122, 127]] = 9, -40
    model = fit_briefly(X[:120], y[:120]).add_data(X[120:125], y[120:125])
    loaded = pickle.loads(pickle.dumps(model))
    assert list_outliers(loaded) == [122]
    pd.testing.assert_frame_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert list_outliers(loaded.add_data(X[125:], y[125:])) == [122, 127]


def test_named_prior_is_robust_only_on_request():
    X, f, rng = generate_wave(60)
    y = f + rng.normal(0, 0.1, 60) + 20 * (np.arange(60) == 7)
    assert list_outliers(fit_briefly(X, y, prior="adaptive")) == []
    forced = fit_briefly(X, y, prior="adaptive", robust=True)
    assert list_outliers(forced) == [7]
    assert "Student's t" in format_summary(forced)
    with pytest.raises(ValueError, match="robust must be one of"):
        fit_briefly(X, y, robust="yes")


def test_outliers_are_distinguished_from_groups_and_incomplete_rows():
    X, f, rng = generate_wave()
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "id": np.arange(200) % 20})
    y = f + rng.uniform(-0.2, 0.2, 200) + 25 * (np.arange(200) < 3)
    grouped = table.assign(y=y + rng.normal(0, 1, 20)[table.id])
    model = fit_briefly(grouped, None, formula="y ~ a + b + (1 | id)")
    assert list_outliers(model) == [0, 1, 2]
    assert compute_rmse(model.loo(groups="id").fit, f) < 1
    X[180:, 0] = np.nan
    model = fit_briefly(X, y)
    assert list_outliers(model) == [0, 1, 2]
    assert compute_rmse(model.predict(X[:180]), f[:180]) < 0.06
