"""The next runs, as a user asks for them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import NotFittedError

import gpwidget as gw

SQUARE = [(0, 1), (0, 1)]


def build_regressor(**settings):
    return gw.GPRegressor(**{"draws": 40, "chains": 2, "random_state": 0} | settings)


def evaluate_quadratic(X):
    return np.sum((X - [0.3, 0.8]) ** 2, axis=1)


@pytest.fixture(scope="module")
def kiln():
    rng, rows = np.random.default_rng(0), 40
    data = pd.DataFrame(
        {
            "heat": rng.uniform(900, 1300, rows),
            "coats": rng.integers(1, 9, rows),
            "clay": rng.choice(["red", "white", "grey"], rows),
            "glazed": rng.random(rows) < 0.5,
            "oven": pd.Categorical(rng.choice([4, 6], rows)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), "D"),
            "rest": pd.to_timedelta(rng.uniform(1, 9, rows), "h"),
        }
    )
    peak = -(((data.heat - 1150) / 100) ** 2) - (data.coats - 3) ** 2 / 5
    return data, peak + 2 * (data.clay == "white") + 2 * data.glazed + rng.normal(0, 0.05, rows)


@pytest.fixture(scope="module")
def fired(kiln):
    return build_regressor().fit(*kiln)


@pytest.mark.parametrize(("goal", "sign", "noise"), [("min", 1, 0), ("max", -1, 0.01)])
def test_optimisation_loop_finds_optimum_without_repeats(goal, sign, noise):
    rng = np.random.default_rng(0)
    X = rng.random((8, 2))
    model = build_regressor().fit(X, sign * evaluate_quadratic(X) + rng.normal(0, noise, 8))
    for step in range(6):
        new = model.suggest(2, goal, bounds=SQUARE, random_state=step)
        model.add_data(new, sign * evaluate_quadratic(new) + rng.normal(0, noise, 2))
        X = np.vstack([X, new])
    assert evaluate_quadratic(X).min() < (2e-3 if noise else 1e-4) < evaluate_quadratic(X[:8]).min()
    assert pdist(X).min() > 9e-5
    assert ((X >= 0) & (X <= 1)).all()


@pytest.mark.parametrize("goal", ["min", "explore"])
def test_batch_is_diverse_and_avoids_pending_runs(goal):
    X = np.random.default_rng(1).random((10, 2))
    model = build_regressor(noise_sd=0).fit(X, np.sin(7 * X[:, 0]) * np.cos(5 * X[:, 1]))
    batch = model.suggest(4, goal, bounds=SQUARE, random_state=0)
    assert_array_equal(model._suggested, batch)
    assert_array_equal(model.suggest(4, goal, bounds=SQUARE, random_state=0), batch)
    later = model.suggest(2, goal, bounds=SQUARE, pending=batch, random_state=0)
    assert min(pdist(batch).min(), cdist(later, batch).min()) > 0.03


@pytest.mark.parametrize("formula", [None, "y ~ a + b", "y ~ I(2 * a) + I(2 * b)"])
def test_float_bounds_allow_values_between_float_factorial_levels(formula):
    X = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]] * 2)
    y = evaluate_quadratic(X) + np.random.default_rng(0).normal(0, 0.01, len(X))
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    model = build_regressor(formula=formula).fit(*((table,) if formula else (X, y)))
    runs = np.asarray(model.suggest(2, "explore", bounds=[(0.0, 1.0)] * 2, random_state=0))
    assert ((runs > 0) & (runs < 1)).any(axis=1).all()
    runs = np.asarray(model.suggest(2, "explore", bounds=[(0, 3)] * 2, random_state=0))
    assert_array_equal(runs, runs.round())


def test_explore_selects_unsampled_region():
    x = np.r_[np.linspace(0, 0.35, 10), np.linspace(0.75, 1, 8)]
    model = build_regressor().fit(x[:, None], np.sin(20 * x))
    assert 0.45 < model.suggest(goal="explore", random_state=0)[0, 0] < 0.65


def test_suggest_preserves_dtypes_and_ranges(kiln, fired):
    data, model = kiln[0], pickle.loads(pickle.dumps(fired))
    runs = model.suggest(3, "max", random_state=0)
    assert list(runs) == list(data)
    assert [dtype.kind for dtype in runs.dtypes] == list("fiObiMm")
    for name in ("heat", "coats", "day", "rest"):
        assert runs[name].between(data[name].min(), data[name].max()).all()
    assert (runs.day == runs.day.dt.normalize()).all()
    assert (runs.clay[0], runs.glazed[0], runs.coats[0]) == ("white", True, 3)
    assert abs(runs.heat[0] - 1150) < 40
    assert model.add_data(runs, np.zeros(3))._suggested is None


def test_bounds_widen_narrow_list_or_fix_a_column(fired):
    bounds = {
        "heat": (1350, 1400),
        "coats": (4.5, 7.5),
        "clay": ["red", "grey"],
        "glazed": False,
        "oven": [6],
        "day": ("2020-02-01", "2020-02-03"),
        "rest": pd.to_timedelta([3, 6, 12], "h"),
    }
    runs = fired.suggest(3, "max", bounds=bounds, random_state=0)
    assert runs.heat.between(1350, 1400).all()
    assert runs.day.between(*bounds["day"]).all()
    assert set(runs.coats) <= {5, 6, 7}
    assert set(runs.clay) <= {"red", "grey"}
    assert set(runs.rest) <= set(bounds["rest"])
    assert (set(runs.glazed), set(runs.oven)) == ({False}, {6})


def test_suggest_returns_source_columns_of_formula():
    rng = np.random.default_rng(0)
    dose, gears = 10 ** rng.uniform(-6, 0, 25), rng.choice([3, 5, 8], 25)
    data = pd.DataFrame({"dose": dose, "gears": gears, "unused": rng.random(25)})
    data["y"] = np.exp((np.log10(dose) + 4) ** 2 / 5 + (gears != 5))
    model = (
        build_regressor(formula="log(y) ~ log(dose) + C(gears)").fit(data[:20]).add_data(data[20:])
    )
    run = pickle.loads(pickle.dumps(model)).suggest(goal="min", random_state=0)
    assert list(run) == ["dose", "gears"]
    assert run.gears[0] == 5
    assert abs(np.log10(run.dose[0]) + 4) < 0.4
    assert (model.suggest(2, bounds={"dose": (-1, 1)}, random_state=0).dose > 0).all()
    with pytest.raises(ValueError, match="undefined within these bounds"):
        model.suggest(bounds={"dose": (-2, -1)})


def test_candidates_keep_columns_and_exclude_tried_and_pending_runs():
    rng = np.random.default_rng(0)
    recipes = pd.DataFrame(rng.random((60, 2)), [f"r{i}" for i in range(60)], ["a", "b"])
    recipes["y"] = evaluate_quadratic(recipes.to_numpy())
    order = recipes.sort_values("y").index
    model = build_regressor(formula="y ~ a + b").fit(recipes.loc[[order[0], *order[10:]]])
    options = {"goal": "min", "pending": recipes.loc[order[1:2]], "random_state": 0}
    runs = model.suggest(8, candidates=pd.concat([recipes, recipes]), **options)
    pd.testing.assert_frame_equal(runs.sort_values("y"), recipes.loc[order[2:10]])
    others = model.suggest(8, candidates=pl.DataFrame(recipes.to_dict("list")), **options)
    assert_array_equal(others, runs)
    with pytest.raises(ValueError, match="Asked for 9 runs, but only 8 of the 60 candidates"):
        model.suggest(9, candidates=recipes, **options)


def test_suggest_repeats_noisy_runs_only_when_none_is_untried():
    x = np.arange(20.0)[:, None]
    y = (x[:, 0] - 6) ** 2 / 20
    noisy = y + np.random.default_rng(0).normal(0, 0.3, 20)
    assert build_regressor().fit(np.delete(x, 17, 0), np.delete(noisy, 17)).suggest(1, "min") == [
        [17]
    ]
    assert abs(build_regressor().fit(x, noisy).suggest(1, "min")[0, 0] - 6) <= 2
    with pytest.raises(ValueError, match="only 0 of the 20 runs within the bounds"):
        build_regressor().fit(x, y).suggest(1, "min")


def test_suggest_accepts_constant_response_and_known_noise():
    X = np.random.default_rng(0).random((6, 2))
    for model in (
        build_regressor().fit(X, np.ones(6)),
        build_regressor().fit(X, evaluate_quadratic(X), noise_sd=X[:, 0] / 10),
    ):
        for goal in ("min", "explore"):
            assert pdist(np.vstack([X, model.suggest(2, goal, random_state=0)])).min() > 1e-5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": {"haet": (1, 2)}}, "Did you mean 'heat'"),
        ({"bounds": {"heat": (1300, 900)}}, "'heat' are reversed"),
        ({"bounds": {"heat": (900, 900)}}, "'heat' are empty"),
        ({"bounds": {"clay": []}}, "'clay' are empty"),
        ({"bounds": {"heat": (900, None)}}, "lack a value"),
        ({"bounds": {"heat": (900, np.inf)}}, "finite numbers"),
        ({"bounds": {"heat": ("low", "high")}}, "finite numbers"),
        ({"bounds": {"day": (1, 2)}}, "datetimes"),
        ({"bounds": {"coats": (2.2, 2.8)}}, "only whole numbers"),
        ({"bounds": {"clay": ["blue"]}}, "'blue', which is no level"),
        ({"bounds": [(0, 1)]}, "each of the 7 columns"),
        ({"bounds": {}, "candidates": []}, "not both"),
        ({"candidates": []}, "only 0 of the 0 candidates"),
        ({"goal": "best"}, "goal"),
        ({"n": 0}, "n must be"),
    ],
)
def test_suggest_rejects_invalid_arguments(arguments, message, fired):
    with pytest.raises(ValueError, match=message):
        fired.suggest(**arguments)


def test_suggest_preserves_times_of_day_and_rejects_offset():
    hours = np.arange(8.0, 18)
    data = pd.DataFrame({"at": pd.to_datetime(hours, unit="h").time, "y": (hours - 12.4) ** 2})
    assert (
        build_regressor(formula="y ~ at").fit(data).suggest(1, "min", random_state=0)["at"][0].hour
        == 12
    )
    with pytest.raises(ValueError, match="no offset"):
        build_regressor(formula="y ~ at + offset(h)").fit(data.assign(h=hours)).suggest()


def test_suggest_rejects_unfitted_model():
    with pytest.raises(NotFittedError):
        build_regressor().suggest()


def test_suggest_stays_on_arc_across_date_line_or_new_year():
    rng = np.random.default_rng(0)
    east, lat, later = rng.uniform(-12, 12, 30), rng.uniform(-9, 9, 30), rng.integers(4, size=30)
    data = {"lon": east % 360 - 180, "lat": lat, "month": (10 + later) % 12 + 1}
    data["y"] = (east - 3) ** 2 + lat**2 + 10 * later
    model = build_regressor(formula="y ~ sphere(lon, lat) + cyclic(month, 12)").fit(
        pd.DataFrame(data)
    )
    runs = model.suggest(8, random_state=0)
    assert runs.lon.abs().between(168, 180).all()
    assert set(np.sign(runs.lon)) == {-1, 1}
    assert set(runs.month) <= {11, 12, 1, 2}
    runs = model.suggest(4, "min", bounds={"lon": (179, -178), "month": (12, 1)}, random_state=0)
    assert (runs.lon.between(179, 180) | runs.lon.between(-180, -178)).all()
    assert set(runs.month) <= {12, 1}
