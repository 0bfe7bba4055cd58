"""Ordinary inputs that break other GP libraries, at default settings."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpwidget as gw
from gpwidget.data.messages import DataWarning

# A fit with a fixed number of draws need not converge.


def fit(X, y, **options):
    X = np.asarray(X)[:, None] if np.ndim(X) == 1 else X
    return gw.GPRegressor(random_state=0, progress=False, **options).fit(X, y)


def fit_formula(text, data):
    return gw.gp(text, data, random_state=0, progress=False)


def to_column(values):
    return np.asarray(values, dtype=float)[:, None]


def compute_coverage(model, X, y):
    interval = model.predict_interval(X)
    return np.mean((interval.lower <= y) & (y <= interval.upper))


def assert_same_posterior(actual, expected):
    """Draws differ by less than the predictive sd: at an ESS of 200, 3 standard errors."""
    (mean, sd), (expected_mean, expected_sd) = actual, expected
    assert (np.abs(mean - expected_mean) <= 0.3 * expected_sd).all()
    np.testing.assert_allclose(sd, expected_sd, rtol=0.2)


def has_finite_reports(model):
    frames = model.loo(), model.importance(), model.effect(0).iloc[:, 1:]
    return all(np.isfinite(frame).all(axis=None) for frame in frames) and bool(str(model.summary()))


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    return X, np.sin(5 * X[:, 0]) + X[:, 1] ** 2 + rng.normal(0, 0.1, n)


X30, Y30 = sample(30)
NEW = sample(5, seed=1)[0]


@pytest.fixture(scope="module")
def plain():
    return fit(X30, Y30)


powers = st.sampled_from([1e-9, 1e-3, 1.0, 1e9])
shifts = st.sampled_from([0.0, -3.0, 1e6])


@settings(max_examples=5)
@given(st.tuples(powers, powers), shifts, powers, shifts)
def test_units_and_shifts_change_only_units(plain, x_units, x_shift, y_unit, y_shift):
    model = fit((X30 + x_shift) * x_units, (Y30 + y_shift) * y_unit)
    new = (NEW + x_shift) * x_units
    mean, sd = model.predict(new, return_std=True)
    assert_same_posterior((mean / y_unit - y_shift, sd / y_unit), plain.predict(NEW, True))
    slopes = np.array(model.gradient(new, return_std=True)) * x_units / y_unit
    assert_same_posterior(slopes, plain.gradient(NEW, return_std=True))
    np.testing.assert_allclose(model.importance().total, plain.importance().total, atol=0.03)


@settings(max_examples=4)
@given(st.permutations(range(30)), st.permutations(range(2)))
def test_order_of_rows_and_columns_does_not_matter(plain, rows, columns):
    model = fit(X30[rows][:, columns], Y30[rows])
    assert_same_posterior(model.predict(NEW[:, columns], True), plain.predict(NEW, True))
    loo, expected = model.loo(), plain.loo().iloc[rows]
    assert_same_posterior(*(frame[["fit", "sd"]].to_numpy().T for frame in (loo, expected)))


@pytest.mark.parametrize("x", [np.linspace(0, 1, 10), np.random.default_rng(0).random(10)])
def test_steep_line_interpolates(x):
    model, new = fit(x, -50_000 * x), to_column([0.33, 0.5, 0.77])
    np.testing.assert_allclose(model.predict(new), -50_000 * new[:, 0], atol=10)
    np.testing.assert_allclose(model.gradient(new), -50_000, rtol=0.01)


def test_two_replicated_points_give_rising_line():
    model = fit([20, 20, 140, 140], [740, 680, 1260, 1200])
    np.testing.assert_allclose(model.predict(to_column([30, 80, 130])), [770, 970, 1170], atol=70)
    assert has_finite_reports(model)


@pytest.mark.parametrize("value", [0.0, 7.5, -1e9])
def test_fit_accepts_constant_response(value):
    model = fit(X30, np.full(30, value))
    mean, sd = model.predict(NEW, return_std=True)
    np.testing.assert_allclose(mean, value)
    assert np.isfinite(sd).all()
    assert has_finite_reports(model)


@pytest.mark.parametrize("rows", [1, 2])
def test_fit_accepts_very_few_rows(rows):
    model = fit(X30[:rows], Y30[:rows])
    assert np.isfinite(model.predict_interval(NEW)).all(axis=None)
    assert has_finite_reports(model)


def test_constant_column_is_ignored(plain):
    model = fit(np.c_[X30, np.full(30, 4.0)], Y30)
    assert_same_posterior(
        model.predict(np.c_[NEW, np.arange(5) * 1e3], True), plain.predict(NEW, True)
    )
    assert "ignored: 'x2'" in str(model.summary())


@pytest.mark.parametrize(
    "times",
    [
        1e13 + 100 * np.arange(40),
        np.linspace(500, 501, 513, dtype=np.float32)[:40],
        pd.date_range("2031-05-01", periods=40, freq="100ms"),
    ],
    ids=["timestamps", "float32", "datetimes"],
)
def test_offset_inputs_fit_as_centred_ones(times):
    centred = np.arange(40) - 20.0
    y = np.sin(centred / 4) + np.random.default_rng(0).normal(0, 0.1, 40)
    frame = pd.DataFrame({"t": times})
    expected = fit(centred, y).predict(to_column(centred), return_std=True)
    assert_same_posterior(fit(frame, y).predict(frame, return_std=True), expected)


def test_many_rounded_replicates_are_pooled_with_unbiased_noise():
    x = np.repeat(np.arange(101.0), 500)
    y = np.round(10 * np.sin(x / 15) + np.random.default_rng(0).normal(0, 1, len(x)))
    model = fit(x, y)
    assert len(model._fitted.result.problem.observations) == 101
    noise = np.sqrt(1 + 1 / 12)
    assert model.posterior_["noise_sd"].mean() == pytest.approx(noise, rel=4 / np.sqrt(2 * len(x)))
    assert has_finite_reports(model)


@pytest.mark.parametrize("duplicates", [False, True])
def test_noiseless_function_interpolates(duplicates):
    x = np.linspace(0, 1, 25)
    x = np.r_[x, x + 1e-12] if duplicates else x
    model, new = fit(x, np.sin(6 * x)), np.linspace(0, 1, 97)
    mean, sd = model.predict(to_column(new), return_std=True)
    np.testing.assert_allclose(mean, np.sin(6 * new), atol=1e-3)
    assert ((sd >= 0) & (sd < 0.01)).all()
    assert has_finite_reports(model)


@pytest.mark.parametrize("copied", [120, 25])
def test_duplicate_rows_keep_intervals_calibrated(copied):
    (X, y), (new_X, new_y) = sample(120), sample(1000, seed=2)
    y, new_y = np.round(y * 5), np.round(new_y * 5)
    model = fit(np.r_[X, X[:copied]], np.r_[y, y[:copied]])
    assert compute_coverage(model, new_X, new_y) == pytest.approx(0.95, abs=0.04)
    assert f"set aside {copied} rows" in " ".join(str(model.summary()).split())


def test_fit_finds_no_signal_in_unrelated_response():
    rng = np.random.default_rng(0)
    model, new = fit(rng.random((100, 4)), rng.normal(size=100)), rng.random((1000, 4))
    assert model.inclusion_.max() < 0.5
    assert model.predict(new).std() < 0.1
    assert compute_coverage(model, new, rng.normal(size=1000)) == pytest.approx(0.95, abs=0.04)
    assert has_finite_reports(model)


def test_fit_accepts_ten_noiseless_rows_of_six_inputs():
    def simulate_response(X):
        return np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + X[:, 2:] @ [0.5, 0.3, 0.2, 0.1]

    covered = []
    for seed in range(3):
        X, new = np.split(np.random.default_rng(seed).random((310, 6)), [10])
        covered.append(compute_coverage(fit(X, simulate_response(X)), new, simulate_response(new)))
    assert np.mean(covered) > 0.85


def test_rows_do_not_affect_each_other_and_bands_widen_outside():
    x = np.linspace(-5, 5, 40)
    model = fit(x, np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 40))
    wide = model.predict_interval(to_column(np.linspace(-5, 10, 16)))
    np.testing.assert_allclose(wide[3:4], model.predict_interval([[-2.0]]), rtol=1e-6)
    width = wide.upper - wide.lower
    assert width[15] > width[12] > 2 * width[5]


def test_skewed_input_stays_finite_below_its_minimum():
    rng = np.random.default_rng(0)
    x = np.exp(rng.uniform(0, 6, 60))
    model = fit(x, np.sin(2 * np.log(x)) + rng.normal(0, 0.05, 60))
    assert model._fitted.choices["warp"] == "x0"
    assert np.isfinite(model.predict_interval(to_column([-1e6, -1, 0, 1e6]))).all(axis=None)


@pytest.fixture(scope="module")
def survey():
    """A file with row numbers, missing values, and a level that pandas reads as missing."""
    X, y = sample(60)
    fence = np.array(["None", "wire", "wood"])[np.arange(60) % 3]
    frame = pd.DataFrame({"größe m²": X[:, 0], "<script>": X[:, 1], "fence": fence})
    frame["y"] = y + (fence == "wood")
    frame.loc[[4, 9], "größe m²"] = np.nan
    return pd.read_csv(io.StringIO(frame.to_csv()))


@pytest.fixture(scope="module")
def surveyed(survey):
    with pytest.warns(DataWarning, match="2 of 60 rows.*'größe m²'|saved row number"):
        return gw.gp("y ~ .", survey, missing="drop", random_state=0, progress=False)


def test_fit_accepts_table_with_row_numbers_and_missing_values(survey, surveyed):
    text = " ".join(str(surveyed.summary()).split())
    assert "58 rows used, 2 left out" in text
    assert "Left out the column 'Unnamed: 0'" in text
    assert list(surveyed.inclusion_.index) == ["größe m²", "<script>", "fence"]
    assert np.flatnonzero(np.isnan(surveyed.predict(survey))).tolist() == [4, 9]
    assert surveyed.predict_interval(survey.loc[[9]]).loc[9].isna().all()
    with pytest.raises(ValueError, match="'größe m²'"):
        fit(survey.iloc[:, 1:4], survey.y, missing="drop")


def test_columns_are_matched_by_name(survey, surveyed):
    shuffled = survey.iloc[:, ::-1].assign(extra="text").drop(columns="y")
    np.testing.assert_array_equal(surveyed.predict(shuffled), surveyed.predict(survey))
    with pytest.raises(ValueError, match="no column 'fence'"):
        surveyed.predict(survey.drop(columns="fence"))


def test_new_level_gets_wider_interval(survey, surveyed):
    known = surveyed.predict(survey[:3], return_std=True)[1]
    with pytest.warns(DataWarning, match="'fence' holds 'hedge'"):
        unknown = surveyed.predict(survey[:3].assign(fence="hedge"), return_std=True)[1]
    assert (unknown > 1.5 * known).all()


def test_loaded_model_has_same_reports_and_extends(survey, surveyed):
    loaded = pickle.loads(pickle.dumps(surveyed))
    pd.testing.assert_frame_equal(
        loaded.predict_interval(survey), surveyed.predict_interval(survey)
    )
    assert str(loaded.summary()) == str(surveyed.summary())
    assert loaded.extend(5).posterior_["t"].shape[1] == surveyed.posterior_["t"].shape[1] + 5


def test_added_rows_give_posterior_of_new_fit(plain):
    model = fit(X30[:24], Y30[:24]).add_data(X30[24:], Y30[24:])
    assert_same_posterior(model.predict(NEW, True), plain.predict(NEW, True))


@pytest.mark.parametrize("seed", range(2))
def test_smooth_function_without_noise_gets_smoothest_kernel(seed):
    X, new = np.split(np.random.default_rng(seed).random((260, 2)), [60])
    a, b = np.vstack([X, new]).T
    y, expected = np.split((3 * b - 4 * a**2 + 5 * a) ** 2 + np.cos(12 * a), [60])
    model = fit(X, y, transform=False)
    assert (model.posterior_["kernel"] == "se").all()
    assert np.std(model.predict(new) - expected) < 0.002 * y.std()


def test_local_oscillation_of_noiseless_function_has_no_outliers():
    X = 8 * np.random.default_rng(1).random((64, 2)) - 2
    assert not fit(X, X[:, 0] * np.exp(-np.vecdot(X, X)), draws=20).loo().outlying.any()
