"""gp(): fitting, scoring, known noise, interrupts, and pickles in a new process."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import KFold, cross_val_score

import gpwidget as gw

QUICK = {"kernel": "se", "draws": 20, "random_state": 0, "progress": False}
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"a": RNG.uniform(1, 3, 40), "g": ["u", "v"] * 20, "sd": 0.05})
DATA["y"] = np.sin(3 * DATA.a) + (DATA.g == "u") + RNG.normal(0, 0.05, 40)


def test_formula_fit_matches_frame_fit_in_pandas_and_polars():
    expected = gw.GPRegressor(**QUICK).fit(DATA[["a", "g"]], DATA.y).predict(DATA[["a", "g"]])
    for data in (DATA, pl.DataFrame(DATA.to_dict("list"))):
        np.testing.assert_allclose(gw.gp("y ~ a + g", data, **QUICK).predict(data), expected)


def test_cross_validation_accepts_table_without_y():
    model = gw.GPRegressor(formula="y ~ a + g", **QUICK)
    assert cross_val_score(model, DATA, cv=KFold(2, shuffle=True, random_state=0)).min() > 0.8


def test_caller_function_is_available_in_worker_processes():
    def apply_power(x):
        return x**1.5

    model = gw.GPRegressor(formula="y ~ apply_power(a) + g", chains=1, **QUICK)
    folds = KFold(5, shuffle=True, random_state=0)  # more than joblib dispatches at first
    scores = [cross_val_score(model, DATA, cv=folds, n_jobs=n, error_score="raise") for n in (2, 1)]
    np.testing.assert_allclose(*scores)


def test_noise_sd_column_matches_noise_sd_vector():
    by_name = gw.gp("y ~ .", DATA, noise_sd="sd", **QUICK)
    by_value = gw.gp("y ~ a + g", DATA, noise_sd=DATA.sd, **QUICK)
    new = DATA[:3].assign(sd=[0.0, 1.0, 2.0])
    expected = by_value.predict_interval(new, noise_sd=new.sd)
    pd.testing.assert_frame_equal(by_name.predict_interval(new), expected)
    interval = by_name.predict_interval(new[["a", "g"]], kind="confidence")
    np.testing.assert_allclose(interval[:1], expected[:1])
    assert "known per row" in str(by_name.summary())


def test_gradient_matches_finite_differences():
    data = DATA.assign(day=pd.Timestamp("2020") + pd.to_timedelta(RNG.random(40) * 30, "D"))
    data["y"] += data.day.dt.day / 10
    model = gw.gp("y ~ log(a) + day + g", data, **{**QUICK, "kernel": "matern52"})
    rows, step = data[:5], 1e-3

    def compute_central_difference(shift_rows):
        return (model.predict(shift_rows(step)) - model.predict(shift_rows(-step))) / (2 * step)

    along_log = compute_central_difference(lambda h: rows.assign(a=rows.a * np.exp(h)))
    per_day = compute_central_difference(lambda h: rows.assign(day=rows.day + pd.Timedelta(days=h)))
    expected = np.c_[along_log, per_day, np.zeros(5)]
    np.testing.assert_allclose(model.gradient(rows), expected, rtol=1e-3, atol=1e-4)


def test_effect_rejects_source_column_of_transformed_input():
    model = gw.gp("y ~ log(a) + g", DATA, **QUICK)
    assert model.effect("a").columns[0] == "log(a)"
    with pytest.raises(ValueError, match=r"input is 'log\(a\)'"):
        model.effect("g", at={"a": 2})


@pytest.mark.parametrize("unit", [2.0**328, 2.0**-328], ids=["5e98", "2e-99"])
def test_reports_are_scale_invariant_at_magnitude_limits(unit):
    reference, model = (gw.gp("y ~ a + g", DATA.assign(y=DATA.y * k), **QUICK) for k in (1, unit))
    columns = ["fit", "sd"]
    np.testing.assert_allclose(model.loo()[columns] / unit, reference.loo()[columns], atol=0.01)
    assert "nan" not in str(model.summary()).lower().split()
    with pytest.raises(ValueError, match=r"'y' varies by only .* limit is 1e-100"):
        gw.gp("y ~ a + g", DATA.assign(y=DATA.y * 1e-200), **QUICK)


def test_gp_rejects_invalid_arguments():
    with pytest.raises(TypeError, match="formula comes first"):
        gw.gp(DATA, "y ~ a")
    with pytest.raises(ValueError, match="gaussian"):
        gw.gp("y ~ a", DATA, family="normal")
    with pytest.raises(TypeError, match="as weights="):
        gw.gp("y ~ a", DATA, sample_weight=DATA.sd)
    with pytest.raises(TypeError, match="read_csv"):
        gw.gp("y ~ a", "data.csv")


def test_interrupt_stores_partial_model(monkeypatch):
    fit = gw.GPRegressor.fit

    def fit_and_interrupt(model, data):
        fit(model, data)
        raise KeyboardInterrupt

    monkeypatch.setattr(gw.GPRegressor, "fit", fit_and_interrupt)
    with pytest.raises(KeyboardInterrupt, match=r"gpwidget\.gp\.interrupted"):
        gw.gp("y ~ a + g", DATA, **QUICK)
    assert vars(gw.gp).pop("interrupted").score(DATA) > 0.9


def test_caller_function_unpickles_in_new_process(tmp_path):
    power = 1.5

    def apply_power(x):
        return np.sqrt(x) ** power

    model = gw.gp("y ~ apply_power(a) + scale(I(a * power)) + g", DATA, **QUICK)
    (tmp_path / "saved").write_bytes(pickle.dumps((model, DATA[:3], model.predict(DATA[:3]))))
    check = (
        "import pickle, sys, numpy; model, rows, fit = pickle.load(open(sys.argv[1], 'rb'));"
        "numpy.testing.assert_allclose(model.predict(rows), fit)"
    )
    subprocess.run([sys.executable, "-c", check, tmp_path / "saved"], check=True)


def test_save_names_unpicklable_variable(tmp_path):
    lock = threading.Lock()

    def apply_identity(x):
        with lock:
            return x

    model = gw.gp("y ~ apply_identity(a)", DATA, **QUICK)
    with pytest.raises(pickle.PicklingError, match="formula uses 'apply_identity'"):
        model.save(tmp_path / "model.pkl")
    assert not list(tmp_path.iterdir())
