"""The summary's two forms, and the export to ArviZ."""

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from gpwidget.reports.rendering import WIDTH, format_number, format_percent

QUICK = {"kernel": "se", "draws": 40, "random_state": 0, "progress": False}
NAME = "<script>é $x$"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((60, 3)), columns=[NAME, "wall", "roof"])
    data["surface"] = data.wall + 2 * data.roof
    data["y"] = np.exp(np.sin(4 * data[NAME]) + data.surface + rng.normal(0, 0.05, 60))
    data.loc[:2, "wall"] = np.nan
    return gw.gp("log(y) ~ .", data, missing="drop", **QUICK)


def test_summary_text_matches_model_results(model):
    text = " ".join(str(model.summary()).split())
    loo = model.loo()
    for expected in (
        "log(y) ~ .",
        "57 rows used, 3 left out",
        format_number(np.nanmedian(model.posterior_["lengthscale"][..., 0])),
        f"{model.importance().total[NAME]:.0%}",
        f"Noise sd: {format_number(np.median(model.posterior_['noise_sd']))}",
        f"RMSE {format_number(np.sqrt(np.mean(loo.residual**2)))}",
        "have not converged",
        "Interchangeable: 'wall', 'roof', 'surface'",
    ):
        assert expected in text


def test_html_escapes_names(model):
    page = model.summary()._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;é $x$" in page


def test_many_inputs_still_fit_one_screen():
    data = gw.datasets.rotating_image(30, 0, size=48)
    lines = str(gw.GPRegressor(**QUICK).fit(data.X, data.y).summary()).splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= WIDTH


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.5, "0.500"), (99.99, "100"), (123456, "123,000"), (2e-9, "2.00e-09")],
)
def test_format_number_rounds_to_three_digits(value, text):
    assert format_number(value) == text


def test_small_fraction_is_not_formatted_as_zero():
    assert [format_percent(fraction) for fraction in (1e-4, 0.004, 0.0996, 1)] == [
        "<0.1%",
        "0.4%",
        "10%",
        "100%",
    ]


def test_arviz_export(model):
    tree = model.to_arviz()
    draws = tree["posterior"]
    assert draws["lengthscale"].dims == ("chain", "draw", "input")
    np.testing.assert_array_equal(draws["t"], model.posterior_["t"])
    assert draws["included"].sel(input="roof").mean() == model.inclusion_["roof"]
    assert draws["kernel"].attrs["labels"] == ["se"]
    assert tree["sample_stats"]["lp"].shape == (4, 40)


def get_summary_text(model):
    return " ".join(str(model.summary()).split())


def get_row_cells(model, name):
    header, *rows = model.summary().listings[0].rows
    return dict(zip(header, next(row for row in rows if row[0] == name), strict=True))


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.random((80, 3)), columns=["a", "b", "junk"])
    data["treated"], data["dose"] = rng.integers(0, 2, 80), rng.choice([1, 2, 4, 8], 80)
    data["site"], data["arm"] = rng.choice(list("pqr"), 80), rng.choice(list("uv"), 80)
    data["y"] = np.sin(6 * data.a * data.b) + data.treated + rng.normal(0, 0.1, 80)
    data["count"] = rng.poisson(np.exp(1 + (data.site == "p") + rng.normal(0, 0.5, 80)))
    return data


def test_forced_input_has_no_probability_and_the_others_have_their_prior(trial):
    model = gw.gp("y ~ a + b + linear(junk)", trial, **QUICK)
    assert get_row_cells(model, "junk")["Inclusion"] == "forced"
    assert get_row_cells(model, "junk")["Prior"] == "–"
    assert get_row_cells(model, "a")["Inclusion"] == f"{model.inclusion_['a']:.2f}"
    assert 0 < float(get_row_cells(model, "a")["Prior"]) < 0.5  # the affinity favours few inputs


def test_subset_prior_includes_half_of_the_inputs(trial):
    model = gw.gp("y ~ a + b + junk", trial, prior="subset", **QUICK)
    assert float(get_row_cells(model, "a")["Prior"]) == pytest.approx(0.5, abs=0.04)


def test_prior_that_does_not_select_reports_no_probability():
    noise = np.random.default_rng(0).normal(size=(60, 31))
    assert "Inclusion" not in get_summary_text(
        gw.GPRegressor("knn", **QUICK).fit(noise[:, 1:], noise[:, 0])
    )


def test_indices_of_cancelling_effects_sum_to_at_most_one():
    rng = np.random.default_rng(0)
    a = rng.normal(size=80)
    data = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.4, 80)})
    data["y"] = data.a - data.b + rng.normal(0, 0.02, 80)
    fractions = gw.gp("y ~ linear(a) + linear(b)", data, **QUICK).importance()
    variances = data[["a", "b"]].var()
    np.testing.assert_allclose(fractions.main, variances / variances.sum(), atol=0.02)
    assert fractions.max(axis=None) <= 1


def test_default_summary_gives_every_input_an_inclusion_probability(trial):
    model = gw.gp("y ~ a + b + junk + treated + dose", trial, **QUICK)
    assert get_row_cells(model, "a")["Inclusion"] == "1.00"
    # The penalties on short bandwidths and on each additive effect favour few inputs.
    assert 0.1 < float(get_row_cells(model, "junk")["Prior"]) < 0.3
    assert "each input's additive effect" in get_summary_text(model)
    assert "a joint GP probably of a, b" in get_summary_text(model)
    for sampled in ("which inputs interact", "ratios of the joint GP"):
        assert sampled not in get_summary_text(model)
    assert len(str(model.summary()).splitlines()) <= 40
    assert model.effect("treated").treated.tolist() == [0, 1]
    assert model.effect("dose").dose.tolist() == [1, 2, 4, 8]
    assert len(model.effect("dose", grid=30)) == 30
    assert len(model.effect("a")) == 101


def test_factors_alone_have_no_dimension_and_counts_name_their_sites(trial):
    model = gw.gp("count ~ site", trial, family="poisson", **QUICK)
    text = get_summary_text(model)
    assert "no joint GP" in text
    assert "normal approximation" in text
    assert "Overdispersion" in text
    assert "the overdispersion" not in dict(model.summary().results)["Held fixed"]
    for absent in ("intrinsic", "squared exponential", "warp", "Lengthscale", "share one GP"):
        assert absent not in text


def test_linear_model_has_no_kernel(trial):
    text = get_summary_text(
        gw.gp("y ~ linear(a) + linear(b)", trial, **{**QUICK, "kernel": "auto"})
    )
    for absent in ("Matérn", "warp", "Lengthscale", "Inclusion", "prior", "Held fixed"):
        assert absent not in text
