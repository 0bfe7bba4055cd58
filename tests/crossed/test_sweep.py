"""Generated tables that mix dates, seasons, factors, groups, missing values, skew and outliers.

Each must fit, predict, summarise, save and load. GPWIDGET_SWEEP_SEEDS sets the number of tables.
"""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

import gpwidget as gw
from tests.crossed.calls import assert_band, assert_finite

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning",
    "ignore::gpwidget.data.messages.DataWarning",
)

SEED_COUNT = int(os.environ.get("GPWIDGET_SWEEP_SEEDS", "8"))
# Seeds cycle through these. A Gaussian response has the most features, so it appears most often.
RESPONSES = ["number", "count", "number", "label", "number", "trials", "labels", "density"]
FAMILIES = {"number": "gaussian", "count": "poisson"}
FEATURE_PROBABILITIES = {
    "date": 0.7,
    "season": 0.7,
    "numeric": 0.7,
    "factor": 0.5,
    "groups": 0.25,
    "missing": 0.4,
    "skew": 0.4,
    "outliers": 0.4,
}
# The pandas frequency of the dates, and the season's period in steps.
CALENDARS = [("D", 7), ("MS", 12), ("QS", 4), ("h", 24)]
TEST_ROW_COUNT = 6
SETTINGS = {"chains": 2, "draws": 10, "n_jobs": 1, "progress": False, "random_state": 0}


def generate_inputs(rng, features, row_count):
    """Return a frame of inputs and the latent function at its rows."""
    table, f = pd.DataFrame(index=range(row_count)), np.zeros(row_count)
    level_codes = rng.integers(3, size=row_count)
    if "date" in features:
        frequency, period = CALENDARS[rng.integers(len(CALENDARS))]
        steps = np.arange(row_count)
        if "factor" in features and rng.random() < 0.5:  # one series per level
            steps, level_codes = np.divmod(steps, 3)
        table["date"] = pd.date_range("1990-01-01", periods=row_count, freq=frequency)[steps]
        f += rng.normal() * steps / steps.max()
        f += ("season" in features) * np.sin(2 * np.pi * steps / period)
    if "numeric" in features or "date" not in features:
        table["x"] = rng.normal(size=row_count)
        f += np.sin(1.5 * table["x"].to_numpy())
        for index in range(rng.integers(3)):
            column = rng.normal(size=row_count)
            table[f"z{index}"] = np.exp(column) if "skew" in features else column
            f += rng.choice([0, 0.4]) * column
    if "factor" in features:
        table["level"] = np.array(["a", "b", "c"])[level_codes]
        f += rng.normal(0, 0.7, 3)[level_codes]
    if "groups" in features:
        table["group"] = rng.integers(8, size=row_count)
        f += rng.normal(0, 0.5, 8)[table["group"]]
    return table, f - f.mean()


def generate_response(rng, response, features, f):
    """Return the response's columns by name."""
    is_outlier = (rng.random(len(f)) < 0.03) & ("outliers" in features)
    if response in ("number", "density"):
        y = rng.normal(f, rng.choice([0.05, 0.3]))
        y = np.exp(y) if "skew" in features else y
        return {"y": y + 20 * y.std() * is_outlier}
    if response == "count":
        rate = np.exp(1.5 + f) * (rng.gamma(2, 0.5, len(f)) if "skew" in features else 1)
        return {"y": rng.poisson(rate) + 200 * is_outlier}
    f = np.where(is_outlier, -f, f) - 0.7 * ("skew" in features)
    if response == "trials":
        trials = rng.integers(1, 30, len(f))
        return {"y": rng.binomial(trials, expit(f)), "trials": trials}
    thresholds = [0] if response == "label" else [-0.6, 0.6]
    return {"y": np.array(["p", "q", "r"])[np.digitize(rng.logistic(f, 0.4), thresholds)]}


def generate_table(seed):
    """Return the kind of response, the formula and the table for `seed`."""
    rng, response = np.random.default_rng(seed), RESPONSES[seed % len(RESPONSES)]
    features = {name for name, p in FEATURE_PROBABILITIES.items() if rng.random() < p}
    inputs, f = generate_inputs(rng, features, int(rng.integers(40, 160)))
    if "missing" in features:
        # The test rows, which come last, stay complete but for one input of the last row.
        is_missing = rng.random(inputs.shape) < rng.choice([0, 0.15], inputs.shape[1])
        is_missing[-TEST_ROW_COUNT:] = False
        is_missing[[0, -1], rng.integers(inputs.shape[1])] = True
        inputs = inputs.mask(is_missing)
    table = inputs.assign(**generate_response(rng, response, features, f))
    if response == "density":
        names = ["y", *inputs.columns.intersection(["date", "x"])]
        return response, "~ " + " + ".join(names), table[names].dropna()
    terms = ["(1 | group)" if name == "group" else name for name in inputs]
    left_side = "cbind(y, trials - y)" if response == "trials" else "y"
    return response, f"{left_side} ~ {' + '.join(terms)}", table


def predict_band(model, rows):
    is_density = isinstance(model, gw.GPDensity)
    return model.density_interval(rows) if is_density else model.predict_interval(rows)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_generated_table_fits_predicts_summarises_and_reloads(seed, tmp_path):
    response, formula, table = generate_table(seed)
    train, test = table[:-TEST_ROW_COUNT], table[-TEST_ROW_COUNT:]
    print(f"{response}: {formula}, {len(train)} rows")
    if response == "density":
        model = gw.GPDensity(formula=formula, **SETTINGS).fit(train)
        assert_finite(model.score_samples(test))
    else:
        model = gw.gp(formula, train, FAMILIES.get(response, "binomial"), **SETTINGS)
        assert_finite(model.log_density(train))

    band = predict_band(model, test)
    assert_band(band)

    words = str(model.summary()).translate(str.maketrans(",()%", "    ")).split()
    assert not {"nan", "inf", "-inf"} & {*words}, model.summary()

    model.save(tmp_path / "model.pkl")
    assert_array_equal(predict_band(gw.load(tmp_path / "model.pkl"), test), band)
