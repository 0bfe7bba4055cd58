"""Snapshots state the model's numbers, and name what their charts show."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from sklearn.datasets import load_iris

import gpwidget as gw
from gpwidget.notebook.panels.parameters import ParameterPanel
from gpwidget.notebook.snapshot import SnapshotBuilder, build_static_snapshot, get_fit_state
from gpwidget.posterior.density import DensityEstimate
from tests.notebook.examples import make_garden, make_pacific_sites

QUICK = {"kernel": "matern52", "warp": False, "draws": 20, "random_state": 0}
JOINT = {"prior": "rescaled-gamma", **QUICK}


def get_figure_text(model):
    return " ".join(" ".join(text.get_text().split()) for text in model.plot().findobj(Text))


def test_lengthscales_equal_those_of_posterior_and_summary():
    model = gw.gp("growth ~ .", make_garden(50), **{**QUICK, "draws": 300})
    header, *rows = model.summary().listings[0].rows
    reported = {row[0]: row[header.index("Lengthscale")] for row in rows}
    assert reported["lot"] == "–" != reported["water"]
    for input in SnapshotBuilder().build_final(*get_fit_state(model))["inputs"]["listed"]:
        assert ("lengthscale" in input) == (reported[input["name"]] != "–")
        if "lengthscale" in input:
            draws = model.posterior_["lengthscale"][..., int(input["id"])]
            expected = np.nanquantile(draws, [0.025, 0.5, 0.975])
            np.testing.assert_allclose(input["lengthscale"], expected, rtol=1e-12)
            assert max(input["histogram"]) == 100


@pytest.mark.parametrize(("input", "row_count"), [("lot", 6), ("water", 100)])
def test_t_is_flagged_only_if_its_posterior_is_close_to_its_prior(input, row_count):
    data = make_garden(row_count).assign(y=lambda table: np.sin(table.water / 2) + table.light / 50)
    model = gw.gp(f"y ~ {input}", data, **{**JOINT, "draws": 200})
    t = SnapshotBuilder().build_final(*get_fit_state(model))["parameters"][0]
    assert ("remark" in t) == (input == "lot")
    assert t["histogram"]["prior"].sum() <= 1.01


@pytest.mark.parametrize("data", [True, False])
def test_utc_dates_in_a_zone_with_daylight_saving_are_read_on_whole_days(data):
    dates = pd.date_range("2021", periods=60, freq="11D", tz="UTC").tz_convert("Europe/Berlin")
    y = np.sin(np.arange(60) / 5) + np.random.default_rng(0).normal(0, 0.1, 60)
    model = gw.gp("y ~ date", pd.DataFrame({"date": dates, "y": y}), **JOINT)
    snapshot = build_static_snapshot(model, data)
    curve = snapshot["curves"]["0"]
    assert (snapshot["axes"][0]["name"], curve["precision"]) == ("date (UTC)", 1)
    days = pd.to_datetime(curve["grid"].round(), unit="D", utc=True)
    np.testing.assert_allclose(curve["mean"], model.predict(pd.DataFrame({"date": days})))


@pytest.mark.parametrize("data", [True, False])
def test_longitude_axis_covers_only_the_arc_with_data(data):
    model = gw.gp("y ~ depth + sphere(lon, lat)", make_pacific_sites(30), **JOINT)
    snapshot = build_static_snapshot(model, data)
    axis = next(axis for axis in snapshot["axes"] if axis["name"] == "lon")
    assert axis["wrap_at"] == 180
    assert np.abs(snapshot["curves"][axis["id"]]["grid"] - 180).max() < 12
    assert np.abs(np.diff(snapshot["curves"][axis["id"]]["mean"])).max() < 0.3
    assert "depth = 0." in snapshot["surfaces"][0]["caption"]


@pytest.mark.parametrize(("names", "aspect"), [(["x", "y"], 2), (["Longitude", "Latitude"], 1)])
def test_plot_of_two_coordinates_is_an_unstretched_map(names, aspect):
    X = pd.DataFrame([(x, y) for x in range(9) for y in range(58, 63)], columns=names) * 1.0
    z = np.sin(X.sum(axis=1) / 3) + np.random.default_rng(0).normal(0, 0.1, len(X))
    figure = gw.GPRegressor(**JOINT).fit(X, z.rename("z")).plot()
    chart = next(axes for axes in figure.axes if axes.get_ylabel() == names[1])
    assert chart.get_box_aspect() == pytest.approx(1 / aspect)


def test_group_model_states_its_noise_its_group_sd_and_its_subject():
    generator = np.random.default_rng(0)
    subject, day = np.divmod(np.arange(160), 10)
    y = day + 10 * generator.normal(size=16)[subject] + generator.standard_t(2, 160)
    data = pd.DataFrame({"day": day, "subject": subject, "y": y})
    model = gw.gp("y ~ day + (1 | subject)", data, robust=True, **QUICK)
    snapshot = SnapshotBuilder().build_final(*get_fit_state(model))
    assert "Student's t" in snapshot["header"]["notes"][0]
    assert snapshot["curves"]["0"]["subject"] == "for the average subject"
    lower, median, upper = snapshot["parameters"][-1]["interval"]
    assert lower < data.groupby("subject").y.mean().std() < upper
    text = get_figure_text(model)
    for expected in ("Student's t", "average subject", f"subject groups, level: {median:.3g}"):
        assert expected in text


def test_multiclass_export_and_plot_give_the_scores_and_convergence_of_the_model():
    x = np.linspace(0, 1, 45)[:, None]
    labels = np.where(x[:, 0] > 0.7, "c", np.random.default_rng(0).choice(["a", "b"], 45))
    model = gw.GPClassifier(**JOINT).fit(x, labels)
    snapshot, text = build_static_snapshot(model), get_figure_text(model)
    loss, accuracy, _ = (score["value"] for score in snapshot["check"]["statistics"])
    assert loss == f"{-model.loo().log_density.mean():.3f}"
    assert f"accuracy {accuracy}" in dict(model.summary().results)["Leave-one-out"]
    ess = f"{model.diagnostics_.ess:,.0f}"
    assert snapshot["header"]["statistics"][1]["value"] == ess
    assert f"Accuracy {accuracy}" in text
    assert f"ESS {ess}" in text
    assert snapshot["response"]["outcome"]["values"] == ["not c", "c"]


def test_margin_of_three_correlated_columns_has_no_quadrature_bumps():
    model = gw.GPDensity(**{**QUICK, "draws": 3, "chains": 1}).fit(load_iris().data[:, [0, 2, 3]])
    snapshots = SnapshotBuilder()
    snapshots.build_final(*get_fit_state(model))
    curve = snapshots.charts.build_curve("0")
    central = slice(10, 45, 4)
    reference = DensityEstimate(model._fitted.mixture, 8).compute_marginal(
        0, curve["grid"][central]
    )[0]
    np.testing.assert_allclose(curve["mean"][central], np.exp(reference), rtol=0.035)


def test_gross_outlier_does_not_set_the_range_of_the_residuals():
    data = make_garden(60)
    data.iloc[3, -1] += 100
    model = gw.gp("growth ~ .", data, robust=True, **QUICK)
    check = SnapshotBuilder().build_final(*get_fit_state(model))["check"]
    assert check["residualLimit"] <= 6 < check["outliers"][0]["sds"]
    assert max(model.plot().axes[-1].get_ylim()) < 8


def test_binomial_curve_and_proportions_are_both_weighted_by_trials():
    x, z = np.tile(np.linspace(0, 1, 15), 2), np.repeat([0, 1], 15)
    n = np.where(z, 5, 500)
    k = np.random.default_rng(0).binomial(n, 0.1 + 0.2 * x + 0.5 * z)
    data = pd.DataFrame({"x": x, "z": z, "n": n, "k": k})
    snapshot = build_static_snapshot(
        gw.gp("cbind(k, n - k) ~ x + z", data, family="binomial", **JOINT)
    )
    curve = snapshot["curves"]["0"]
    for proportions in (curve["proportions"], snapshot["check"]["calibration"]):
        assert (proportions["unit"], sum(proportions["totals"])) == ("trials", n.sum())
    fitted = np.interp(curve["proportions"]["positions"], curve["grid"], curve["mean"])
    np.testing.assert_allclose(fitted, curve["proportions"]["observed"], atol=0.05)


def test_export_without_data_states_the_exposure_and_has_no_adjusted_rows():
    x, days = np.linspace(0, 1, 20)[:, None], np.tile([10, 30], 10)
    counts = np.random.default_rng(0).poisson(days * np.exp(x[:, 0]))
    model = gw.GPPoissonRegressor(**JOINT).fit(x, counts, exposure=days)
    curve = build_static_snapshot(model, data=False)["curves"]["0"]
    assert "the mean exposure, 20." in curve["caption"]
    assert "adjusted" not in curve


def test_export_without_data_calibrates_labels_in_bins_of_ten_rows():
    data = make_garden(45)
    model = gw.GPClassifier(**JOINT).fit(data[["water"]], data.growth > 3)
    calibration = build_static_snapshot(model, data=False)["check"]["calibration"]
    assert calibration["xLabel"] == "probability from other rows"
    assert min(calibration["totals"]) >= 10


def test_axes_extend_to_suggested_runs_and_resolve_their_values():
    data = make_garden(30).assign(water=lambda table: table.water.round())
    model = gw.gp("growth ~ water + light", data, **JOINT)
    snapshots = SnapshotBuilder()
    snapshots.build_final(*get_fit_state(model))
    model.suggest(2, candidates=pd.DataFrame({"water": [-20.5, 90.0], "light": [3.0, 40.0]}))
    snapshot = snapshots.add_static_charts(
        snapshots.build_final(*get_fit_state(model), model._suggested)
    )
    for axis, grid in zip(snapshot["axes"], snapshot["surfaces"][0]["grids"], strict=True):
        runs = snapshot["suggested"][axis["id"]]
        assert axis["precision"] < 1
        for low, high in (axis["domain"], grid["grid"][[0, -1]]):
            assert low - axis["step"] <= runs.min() < runs.max() <= high + axis["step"]


def test_header_names_the_period_and_duplicate_row_labels_get_their_position():
    x = np.arange(24.0)
    data = pd.DataFrame({"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 24)})
    model = gw.gp("y ~ periodic(x, 6.25)", data[:20], **QUICK)
    snapshot = build_static_snapshot(model.add_data(data[20:].reset_index(drop=True)))
    assert "season of x with period 6.25" in snapshot["header"]["facts"]
    labels = snapshot["rows"]["labels"]
    assert (labels[3], labels[4], labels[23]) == ("3 (position 3)", "4", "3 (position 23)")


def test_t_of_factor_effects_follows_its_prior():
    """A level effect has no lengthscale, so the posterior of its t is the prior."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(90, 2))
    X = pd.DataFrame(codes, columns=["a", "b"]).astype("category")
    model = gw.GPRegressor(random_state=0).fit(X, codes.sum(axis=1) + rng.normal(0, 0.1, 90))
    t = ParameterPanel().describe_parameters(model._fitted)[0]
    assert not model._fitted.has_joint_gp
    assert "close to its prior" in t["remark"]
