"""HTML export, and what `data=False` omits."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import gpwidget as gw
from tests.notebook.examples import unpack_array

QUICK = {"prior": "knn", "kernel": "se", "warp": False, "draws": 20, "random_state": 0}
ROWS = 23


def export_without_data(model, path):
    """Export `model` with `data=False`, and return the snapshot embedded in the file."""
    model.to_html(path, data=False)
    text = path.read_text("utf-8").split("previousElementSibling,")[-1]
    decoder = json.JSONDecoder(
        object_hook=lambda part: unpack_array(part) if "float32" in part else part
    )
    snapshot = decoder.raw_decode(text)[0]
    assert "No summary" not in snapshot["header"]["message"]
    assert snapshot["defaultAxis"] in snapshot["curves"]
    return snapshot


def list_leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [leaf for child in value for leaf in list_leaves(child)]
    return [value]


def make_patients(seed, inputs):
    """Return X and y whose ranges are independent of `seed`, unlike their distributions."""
    generator = np.random.default_rng(seed)
    values = generator.random((ROWS, inputs + 1)) ** (1 + 2 * seed)
    values[:, 0] += values[:, 0] > 0.5
    values[:, -1] = np.sin(2 * values[:, 0]) + 0.2 * values[:, -1]
    values = 20 + 60 * (values - values.min(axis=0)) / np.ptp(values, axis=0)
    table = pd.DataFrame(values, [f"patient {row}" for row in range(ROWS)]).add_prefix("x")
    return table.iloc[:, :-1], table.iloc[:, -1]


FITS = {
    "numbers": lambda X, y: gw.GPRegressor(**QUICK).fit(X, y),
    "default": lambda X, y: gw.GPRegressor(draws=20, random_state=0).fit(X, y),
    "labels": lambda X, y: gw.GPClassifier(**QUICK).fit(X, y > y.median()),
    "counts": lambda X, y: gw.GPPoissonRegressor(**QUICK).fit(X, y.round()),
    "density": lambda X, y: gw.GPDensity(**QUICK).fit(X),
}
CASES = [*((family, 2) for family in FITS), ("numbers", 1), ("numbers", 40), ("density", 1)]


@pytest.mark.parametrize(("family", "inputs"), CASES)
def test_export_without_data_depends_only_on_input_ranges(tmp_path, family, inputs):
    layouts = []
    for seed in (0, 1):
        X, y = make_patients(seed, inputs)
        snapshot = export_without_data(FITS[family](X, y), tmp_path / "bare.html")
        content = list_leaves(snapshot)
        assert not any("patient" in leaf for leaf in content if isinstance(leaf, str))
        assert not any(np.shape(leaf) == (ROWS,) for leaf in content)
        numbers = np.hstack([leaf for leaf in content if not isinstance(leaf, str | None)])
        inner = np.sort(np.c_[X, y], axis=0)[1:-1].ravel()
        inner = inner[inner > 20.01]
        assert np.abs(numbers[:, None] - inner).min() > 1e-10

        for axis in snapshot["axes"]:
            assert axis["id"].isdecimal()
            assert axis.pop("typical") == pytest.approx(X[axis.pop("name")].mean(), abs=0.06)
            curve = snapshot["curves"][axis.pop("id")]
            assert "bars" not in curve
            layouts.append([snapshot["response"], axis, curve["grid"]])
    for layout in layouts[1:]:
        np.testing.assert_equal(layout, layouts[0])


@pytest.mark.parametrize("formula", ["y ~ x0 + x1 + (1 | ward)", "y ~ sphere(x0, x1)"])
def test_export_without_data_omits_outliers_groups_imputations_and_runs(tmp_path, formula):
    X, y = make_patients(0, 2)
    table = X.assign(y=y, ward=[f"patient's ward {row % 4}" for row in range(ROWS)])
    table.iloc[3, 2] = 987.654
    table.iloc[5, 1] = np.nan
    model = gw.gp(formula, table, robust=True, **QUICK)
    assert "patient 3" in str(model.summary())
    runs = model.suggest(2, "max", candidates=table.dropna().assign(x0=X.x0 + 0.123))
    snapshot = export_without_data(model, tmp_path / "bare.html")
    content = list_leaves(snapshot)
    assert not any(re.search(r"patient|\b98[78]", s) for s in content if isinstance(s, str))
    numbers = np.hstack([leaf for leaf in content if not isinstance(leaf, str | None)])
    private = np.r_[987.654, model._fitted.table.values[5, 1], runs.x0]
    assert np.abs(numbers[:, None] - private).min() > 1e-5


def test_export_without_data_draws_slice_at_input_means(tmp_path):
    X, y = make_patients(0, 3)
    model = FITS["numbers"](X, y)
    snapshot = export_without_data(model, tmp_path / "bare.html")
    held = {axis["name"]: axis["typical"] for axis in snapshot["axes"]}
    curve = snapshot["curves"]["0"]
    rows = pd.DataFrame({**held, "x0": curve["grid"]})[X.columns]
    np.testing.assert_allclose(curve["mean"], model.predict(rows), rtol=1e-5)


def test_to_html_expands_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    FITS["numbers"](*make_patients(0, 1)).to_html("~/fit.html")
    assert "patient 3" in (tmp_path / "fit.html").read_text("utf-8")


def test_to_html_rejects_unfitted_model(tmp_path):
    with pytest.raises(NotFittedError):
        gw.GPRegressor().to_html(tmp_path / "empty.html")
