"""GPClassifier and GPPoissonRegressor, as their users meet them."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpwidget as gw

# A fit with a fixed number of draws need not converge.
QUICK = {"kernel": "matern52", "draws": 50, "random_state": 0}
TINY = {"kernel": "se", "warp": False, "draws": 10, "chains": 1, "random_state": 0}


def generate_clinic(n, seed=0):
    """Dose and ward matter, and age does not."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "dose": rng.uniform(0, 6, n),
            "ward": rng.choice(["a", "b"], n),
            "age": rng.normal(50, 9, n),
        }
    )
    f = 2 * np.sin(data.dose) + 1.5 * (data.ward == "b") - 0.5
    cured = np.where(rng.random(n) < expit(f), "yes", "no")
    return data.assign(cured=cured, visits=rng.poisson(np.exp(f)), f=f)


@pytest.fixture(scope="module")
def cure():
    return gw.gp("cured ~ dose + ward + age", generate_clinic(200), family="binomial", **QUICK)


@pytest.fixture(scope="module")
def visits():
    return gw.gp("visits ~ dose + ward + age", generate_clinic(200), family="poisson", **QUICK)


def test_probabilities_are_close_to_truth_and_their_bands_cover_it(cure):
    new = generate_clinic(500, 1)
    assert cure.classes_.tolist() == ["no", "yes"]
    probabilities, band = cure.predict_proba(new), cure.predict_interval(new)
    np.testing.assert_allclose(probabilities[:, 1], band["fit"], atol=1e-4)
    assert np.abs(probabilities[:, 1] - expit(new.f)).mean() < 0.08
    assert expit(new.f).between(band["lower"], band["upper"]).mean() > 0.85
    assert cure.score(new) == np.mean(cure.predict(new) == new.cured) > 0.7
    observed = np.where(new.cured == "yes", probabilities[:, 1], probabilities[:, 0])
    np.testing.assert_allclose(cure.log_density(new), np.log(observed), atol=1e-3)
    assert "noise_sd" not in cure.posterior_


def test_categorical_response_scores_rightly_and_reports_its_last_label():
    X = np.linspace(0, 1, 40)[:, None]
    y = pd.cut(X[:, 0], 2, labels=["low", "high"])
    model = gw.GPClassifier(**TINY).fit(X, y)
    assert model.classes_.tolist() == ["high", "low"]
    assert get_scorer("roc_auc")(model, X, y) > 0.98
    assert model.predict(X[[0, -1]]).tolist() == ["low", "high"]
    high = model.predict_proba(X)[:, 0]
    np.testing.assert_allclose(model.predict_interval(X)["fit"], high, atol=1e-3)
    curve = model.effect(0)["fit"]
    assert curve.iloc[0] < 0.5 < curve.iloc[-1]
    assert "is 'high'" in " ".join(str(model.summary()).split())


def test_counts_get_distribution_that_matches_their_moments_and_quantiles(visits):
    row, counts = generate_clinic(3, 1)[:1], np.arange(300)
    probabilities = np.exp(visits.log_density(row.loc[[0] * 300].assign(visits=counts)))
    (mean,), (sd,) = visits.predict(row, return_std=True)
    assert (probabilities.sum(), probabilities @ counts) == pytest.approx((1, mean))
    assert probabilities @ (counts - mean) ** 2 == pytest.approx(sd**2)
    ends = visits.predict_interval(row, level=0.9).iloc[0, 1:]
    assert ends.tolist() == np.searchsorted(probabilities.cumsum(), [0.05, 0.95]).tolist()


def test_counts_predict_nearly_as_well_as_truth(visits):
    new = generate_clinic(1000, 1)
    best = stats.poisson(np.exp(new.f)).logpmf(new.visits).mean()
    assert visits.log_density(new).mean() > best - 0.06
    assert visits.inclusion_["dose"] > 0.99 > 0.5 > visits.inclusion_["age"]


def test_effects_are_on_response_scale_and_average_over_other_inputs(cure, visits):
    dose = np.array([1.5, 3.0, 4.5])
    f = 2 * np.sin(dose) + np.array([[-0.5], [1.0]])
    for model, truth in ((cure, expit(f)), (visits, np.exp(f))):
        for at, expected in ((None, truth.mean(axis=0)), ({"ward": "b"}, truth[1])):
            effect = model.effect("dose", at=at, grid=dose, level=0.999)
            assert ((effect["lower"] < expected) & (expected < effect["upper"])).all()
    assert visits.effect("ward")["fit"].mean() == pytest.approx(
        generate_clinic(200).visits.mean(), rel=0.15
    )


@pytest.mark.parametrize(("family", "y"), [("binomial", "cured"), ("poisson", "visits")])
def test_leave_one_out_matches_refits_with_pooled_rows_too(family, y):
    data = generate_clinic(40).assign(dose=lambda data: data.dose.round())
    data.loc[0, "dose"] = 2.5
    settings = {**QUICK, "family": family, "draws": 200, "warp": False, "additive": False}
    loo = gw.gp(f"{y} ~ dose", data, **settings).loo()
    for row in range(3):
        refit = gw.gp(f"{y} ~ dose", data.drop(index=row), **settings)
        expected = refit.log_density(data[row : row + 1])[0]
        assert loo["log_density"][row] == pytest.approx(expected, abs=0.15)


def test_summaries_use_family_terms(cure, visits):
    assert "the probability that cured is 'yes'" in str(cure.summary())
    assert "log loss" in cure.summary()._repr_html_()
    assert "dispersion" in str(visits.summary())
    assert "vary more than Poisson" not in str(visits.summary())
    assert "oise" not in str(visits.summary()) + str(cure.summary())


def test_summary_flags_overdispersed_counts():
    rng = np.random.default_rng(0)
    x, y = rng.integers(5, size=(300, 1)), rng.negative_binomial(1, 0.1, 300)
    model = gw.GPPoissonRegressor(dispersion=False, **QUICK).fit(x, y)
    assert "vary more than" in str(model.summary())


def test_pickled_model_predicts_identically_and_extends(cure, visits):
    for model in (cure, visits):
        loaded = pickle.loads(pickle.dumps(model))
        pd.testing.assert_frame_equal(
            loaded.predict_interval(generate_clinic(5)), model.predict_interval(generate_clinic(5))
        )
        assert loaded.extend(5).posterior_["t"].shape == (4, 55)


def test_added_rows_give_posterior_of_new_fit():
    data, new = generate_clinic(130), generate_clinic(20, 1)
    data.loc[120:, "visits"] *= 3

    def fit_updated_and_new(**settings):
        fit = partial(gw.gp, "visits ~ dose", family="poisson", **QUICK, **settings)
        return fit(data), fit(data[:120]).add_data(data[120:]).predict(new)

    whole, grown = fit_updated_and_new(additive=False)
    np.testing.assert_allclose(grown, whole.predict(new), rtol=0.04)
    # The two searches may divide the curve differently between its effect and the joint GP.
    whole, grown = fit_updated_and_new()
    band = whole.predict_interval(new, kind="confidence")
    assert np.all(np.abs(grown - band["fit"]) < 0.2 * (band["upper"] - band["lower"]))


def test_missing_inputs_can_give_missing_predictions(cure, visits):
    cure, visits = (
        clone(m).set_params(missing="drop").fit(generate_clinic(150)) for m in (cure, visits)
    )
    new = generate_clinic(3, 1).assign(dose=[1.5, np.nan, 4.5])
    assert cure.predict(new).tolist() == ["yes", None, "no"]
    assert np.isnan(visits.predict(new)).tolist() == [False, True, False]
    assert np.isnan(cure.predict_proba(new[1:2])).all()
    assert np.isnan(visits.predict_interval(new[1:2])).all(axis=None)


def test_threads_do_not_change_draws():
    data = generate_clinic(150)
    draws = [
        gw.GPClassifier(**TINY | {"chains": 2}, n_jobs=jobs).fit(data[["dose"]], data.cured)
        for jobs in (1, 2)
    ]
    np.testing.assert_array_equal(*(model.posterior_["t"] for model in draws))


def test_perfect_separation_is_confident_but_finite():
    x = np.linspace(-1, 1, 60)[:, None]
    model = gw.GPClassifier(random_state=0).fit(x, x[:, 0] > 0)
    low, middle, high = model.predict_proba([[-0.5], [0], [0.5]])[:, 1]
    assert 1e-6 < low < 0.03
    assert middle == pytest.approx(0.5, abs=0.05)
    assert 0.97 < high < 1 - 1e-6
    assert model.diagnostics_.converged


def test_one_rare_label_gives_small_probability():
    X = np.random.default_rng(0).random((150, 2))
    probabilities = (
        gw.GPClassifier(random_state=0).fit(X, np.arange(150) == 7).predict_proba(X)[:, 1]
    )
    assert 0.3 / 150 < probabilities.mean() < 3 / 150
    assert probabilities.max() < 0.2


def test_counts_that_are_all_zero_give_rate_near_zero():
    X = np.random.default_rng(0).random((50, 2))
    model = gw.GPPoissonRegressor(random_state=0).fit(X, np.zeros(50))
    assert 0 < model.predict(X).min() < model.predict(X).max() < 1 / 50
    assert (model.predict_interval(X)["upper"] == 0).all()
    assert (model.predict_interval(X, kind="confidence")["upper"] < 0.2).all()
    assert "nan" not in str(model.summary()).split()


def test_fit_accepts_large_counts_and_many_pooled_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(20, size=(50_000, 1))
    rate = 1e8 * np.exp(np.sin(x[:, 0] / 3))
    model = gw.GPPoissonRegressor(**QUICK).fit(x, rng.poisson(rate))
    np.testing.assert_allclose(model.predict(x[:50]), rate[:50], rtol=2e-5)


def test_invalid_response_error_names_cause():
    data = generate_clinic(20)
    with pytest.raises(ValueError, match="negative"):
        gw.gp("f ~ dose", data, family="poisson")
    with pytest.raises(ValueError, match="own link: write visits"):
        gw.gp("sqrt(visits) ~ dose", data, family="poisson")
    with pytest.raises(ValueError, match=r"at most 1e\+12"):
        gw.GPPoissonRegressor().fit([[0], [1]], [0, 1e15])
    with pytest.raises(ValueError, match="solver must be"):
        gw.GPRegressor(solver="laplace").fit([[0], [1]], [0, 1])


@parametrize_with_checks([gw.GPClassifier(**TINY), gw.GPPoissonRegressor(**TINY)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
