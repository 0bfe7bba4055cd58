"""Charts of seasons, time zones, outliers, labels and marginal densities."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import gpwidget as gw
from gpwidget.notebook.encoding import truncate_distinct
from gpwidget.notebook.export import build_static_output
from gpwidget.notebook.fonts import find_fonts
from gpwidget.notebook.snapshot import SnapshotBuilder, build_static_snapshot, get_fit_state
from gpwidget.posterior.loo import compute_loo
from tests.notebook.examples import make_pacific_sites

QUICK = {"kernel": "matern52", "warp": False, "draws": 20, "random_state": 0}
PLAIN = {"prior": "knn", "noise_sd": "constant", "mean": "constant", **QUICK}


def build_final_snapshot(model):
    """Return the final snapshot of `model` and its chart builder."""
    snapshots = SnapshotBuilder()
    snapshot = snapshots.build_final(*get_fit_state(model))
    assert "No summary" not in snapshot["header"]["message"]
    return snapshot, snapshots.charts


def test_fast_season_is_envelope_on_local_days_and_daily_when_zoomed():
    generator = np.random.default_rng(0)
    days = pd.date_range("2021-01-01", periods=700, tz="Europe/Berlin")
    days = days[np.sort(generator.choice(700, 150, replace=False))]
    sales = 100 + 50 * (days.day_of_week == 5) + generator.normal(0, 2, 150)
    model = gw.gp(
        "sales ~ periodic(date, 7)", pd.DataFrame({"date": days, "sales": sales}), **QUICK
    )
    snapshot, charts = build_final_snapshot(model)
    whole, (axis,) = snapshot["curves"]["0"], snapshot["axes"]
    assert axis["name"] == "date (Europe/Berlin)"
    zoomed = charts.build_curve("0", window=(axis["span"][0] + 70, axis["span"][0] + 100))
    for curve in (whole, zoomed):
        assert curve["precision"] == 1
        named = pd.to_datetime(curve["grid"].round(), unit="D").tz_localize("Europe/Berlin")
        np.testing.assert_allclose(curve["mean"], model.predict(pd.DataFrame({"date": named})))
    assert (whole["envelope"], zoomed["envelope"], len(zoomed["grid"])) == (True, False, 31)
    troughs, crests = whole["mean"].reshape(-1, 2).T
    assert troughs.max() < 105 < 140 < crests.min()


def test_excluded_component_has_no_chart():
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 10, 80)
    data = pd.DataFrame({"x": x, "y": np.sin(2 * np.pi * x) + generator.normal(0, 0.1, 80)})
    model = gw.gp("y ~ gp(x) + periodic(x, 1)", data, prior="adaptive", **QUICK)
    components = build_final_snapshot(model)[0]["curves"]["0"]["components"]
    assert min(np.ptp(component["mean"]) for component in components) > 1e-8


@pytest.mark.parametrize("robust", [False, True])
def test_worst_row_is_displayed_when_not_in_sample(robust):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(np.repeat(generator.random((30, 5)), 30, axis=0))
    y = X[0] + generator.normal(0, 0.1, len(X))
    snapshot = SnapshotBuilder().build_live(*get_fit_state(gw.GPRegressor(**PLAIN).fit(X, y)))
    typo = next(row for row in X.index if str(row) not in snapshot["rows"]["labels"])
    y[typo] += 5
    model = gw.GPRegressor(robust=robust, **PLAIN).fit(X, y)
    snapshot, loo = build_final_snapshot(model)[0], compute_loo(model._fitted)
    (outlier,) = snapshot["check"]["outliers"]
    assert snapshot["rows"]["labels"][outlier["row"]] == str(typo)
    assert outlier["sds"] == pytest.approx(loo.residual[typo] / loo.sd[typo])
    assert ("1 row set aside" in snapshot["check"]["caption"]) == robust
    chart = next(axes for axes in model.plot().axes if axes.get_title("left") == "Prediction")
    top = chart.get_ylim()[1]
    assert chart.collections[-1].get_offsets()[:, 1].tolist() == [top]
    assert top < y[typo] - 2


def test_separable_labels_give_proportions_of_zero_and_one():
    x = np.r_[np.linspace(0, 1, 40), np.linspace(3, 4, 25)]
    X = np.c_[x, x + np.random.default_rng(0).normal(0, 0.3, 65)]
    snapshot = build_final_snapshot(gw.GPClassifier(**QUICK).fit(X, x > 2))[0]
    for proportions in (
        snapshot["check"]["calibration"],
        snapshot["curves"][snapshot["defaultAxis"]]["proportions"],
    ):
        assert set(proportions["observed"]) == {0, 1}
        assert sum(proportions["totals"]) == 65
        exact = stats.binomtest(0, proportions["totals"][0]).proportion_ci()
        assert (proportions["lower"][0], proportions["upper"][0]) == pytest.approx(exact)


def test_counts_are_adjusted_to_mean_exposure():
    generator = np.random.default_rng(0)
    x, days = generator.random((60, 1)), generator.choice([10, 1000], 60)
    counts = generator.poisson(days * np.exp(2 + x[:, 0]))
    curve = build_final_snapshot(gw.GPPoissonRegressor(**QUICK).fit(x, counts, exposure=days))[0][
        "curves"
    ]["0"]
    at_rows = np.interp(x[:, 0], curve["grid"], curve["mean"])
    np.testing.assert_allclose(curve["adjusted"], at_rows, rtol=0.4)
    assert "mean exposure" in curve["caption"]


@pytest.mark.parametrize("formula", ["y ~ (1 | who)", "y ~ x + (1 | who)", "y ~ x + z + (1 | who)"])
def test_group_axis_is_omitted_from_export_without_data(formula, tmp_path):
    generator = np.random.default_rng(0)
    who, (x, z) = np.arange(48) % 8, generator.random((2, 48))
    y = 3 * x + generator.normal(size=8)[who] + generator.normal(0, 0.2, 48)
    data = pd.DataFrame({"x": x, "z": z, "who": [f"patient {code}" for code in who], "y": y})
    model = gw.gp(formula, data, **QUICK)
    snapshot, charts = build_final_snapshot(model)
    axis = snapshot["axes"][-1]
    effect = model.effect("who")
    assert list(axis["levels"]) == list(effect.who)
    np.testing.assert_allclose(charts.build_curve(axis["id"])["mean"], effect.fit)
    progress, posterior = get_fit_state(model)
    assert SnapshotBuilder().build_live(replace(progress, status="sampling"), posterior)["curves"]
    assert model.plot().axes
    model.to_html(tmp_path / "bare.html", data=False)
    page = (tmp_path / "bare.html").read_text("utf-8")
    assert "patient" not in page
    assert "No summary" not in page


def test_marginal_of_three_columns_equals_integral_of_density():
    generator = np.random.default_rng(0)
    a = generator.normal(size=80) + 3 * (np.arange(80) % 2)
    X = np.c_[a, a + generator.normal(size=80), generator.exponential(size=80)]
    model = gw.GPDensity(bounds=[None, None, (0, None)], **QUICK).fit(X)
    charts = build_final_snapshot(model)[1]
    assert charts.build_curve("2")["bars"]["edges"][0] >= 0
    curve = charts.build_curve("1")
    first, third = np.linspace(-5, 8, 41), np.linspace(0, 2.7, 21) ** 2
    for index in (15, 25, 35, 45):
        points = np.stack(np.meshgrid(first, curve["grid"][index], third), -1).reshape(-1, 3)
        density = np.exp(model.score_samples(points)).reshape(len(first), -1)
        expected = integrate.simpson(integrate.simpson(density, x=third), x=first)
        assert curve["mean"][index] == pytest.approx(expected, rel=0.02)


def test_shares_notes_and_duplicate_count_match_reports():
    generator = np.random.default_rng(0)
    X = generator.random((30, 1)) + generator.normal(0, 0.01, (30, 120))
    X = np.vstack([X, X[:3]])
    model = gw.GPRegressor(**PLAIN).fit(X, np.sin(3 * X[:, 0]))
    snapshot = build_final_snapshot(model)[0]
    first = snapshot["inputs"]["listed"][0]
    assert first["share"][1] == model.importance().total[first["name"]]
    assert snapshot["header"]["notes"] == list(model.summary().notes) != []
    assert "3 copied rows" in snapshot["check"]["caption"]


@given(st.sets(st.tuples(*[st.sampled_from(["a", "b", "ab"])] * 3), max_size=12))
def test_truncate_distinct_keeps_long_names_unique(parts):
    names = [f"{'x' * 40}{a}{'y' * 40}{b}{'z' * 40}{c}{'w' * 40}" for a, b, c in parts]
    short = truncate_distinct(names, 24)
    assert len(set(short)) == len(names)
    assert all(len(name) <= 24 for name in short)


def test_figure_uses_fallback_font_and_has_no_overlapping_ticks():
    # Only one bundled font has the first character, and none has the private-use one.
    rare, private = "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}", "\U0010fffd"
    families, missing = find_fonts({"names": [rare + private]})
    assert (len(families), missing) == (2, {private})

    x = pd.DataFrame({rare: np.linspace(0.001001, 0.001002, 12)})
    model = gw.GPRegressor(**PLAIN).fit(x, pd.Series(np.sin(np.arange(12)), name="y"))
    with warnings.catch_warnings(action="error"):
        figure = model.plot()
        figure._repr_png_()
        snapshot = build_final_snapshot(model)[0]
        snapshot["header"]["title"] = f"気温 {private}"
        assert "image/png" in build_static_output(snapshot, "still")
    for axes in figure.axes:
        low, high = axes.get_xlim()
        labels = [t for t in axes.get_xticklabels() if low <= t.get_position()[0] <= high]
        edges = [label.get_window_extent().intervalx for label in labels]
        assert np.all(np.diff(np.ravel(edges)) >= 0)


def test_sphere_defaults_to_map_with_suggested_runs():
    model = gw.gp("y ~ depth + sphere(lon, lat)", make_pacific_sites(40), prior="knn", **QUICK)
    runs = model.suggest(2, "max", candidates=make_pacific_sites(50)[40:], random_state=0)
    snapshot = build_static_snapshot(model)
    axes = {axis["id"]: axis for axis in snapshot["axes"]}
    assert [axes[snapshot[key]]["name"] for key in ("defaultAxis", "secondAxis")] == ["lon", "lat"]
    assert [surface["layer"] for surface in snapshot["surfaces"]] == ["mean", "sd"]
    for id, axis in axes.items():
        np.testing.assert_allclose(snapshot["suggested"][id] % 360, runs[axis["name"]] % 360)

    chart = next(axes for axes in model.plot().axes if axes.get_ylabel() == "lat")
    heat, rows, marks = chart.collections
    lon, lat = np.meshgrid(*(grid["grid"] for grid in snapshot["surfaces"][0]["grids"]))
    assert 170 < lon.min() < 180 < lon.max() < 190
    depth = next(axis["typical"] for axis in axes.values() if axis["name"] == "depth")
    sites = pd.DataFrame({"lon": lon.ravel(), "lat": lat.ravel(), "depth": depth})
    np.testing.assert_allclose(heat.get_array().ravel(), model.predict(sites))
    assert chart.get_box_aspect() == pytest.approx(
        np.ptp(lat) / np.ptp(lon) / np.cos(np.radians(20)), rel=0.02
    )
    np.testing.assert_allclose(rows.get_offsets()[:, 0], make_pacific_sites(40).lon % 360)
    np.testing.assert_allclose(marks.get_offsets(), np.c_[runs.lon % 360, runs.lat])
    assert "suggested" not in build_static_snapshot(model.extend(1))
