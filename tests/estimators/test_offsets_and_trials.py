"""Offsets, exposures, trials and overdispersion, against exact posteriors and plain equivalents."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import gpwidget as gw

# A fit with a fixed number of draws need not converge.
QUICK = {"prior": "adaptive", "kernel": "se", "warp": False, "draws": 60, "random_state": 0}


def generate_towns(n, seed=0):
    """Larger towns are older, and the young have 1.8 times the rate."""
    rng = np.random.default_rng(seed)
    old = rng.integers(2, size=n)
    people = np.round(rng.lognormal(4 + 2 * old, 0.5))
    data = pd.DataFrame({"age": np.where(old, "old", "young"), "people": people})
    f = np.log(1.8) * (1 - old) - 2
    data = data.assign(junk=rng.random(n), claims=rng.poisson(people * np.exp(f)))
    data["lumpy"] = rng.negative_binomial(2, 1 / (1 + people * np.exp(f) / 2))
    data["ill"] = rng.binomial(people.astype(int), expit(f + rng.normal(0, 0.6, n)))
    return data.assign(y=np.log(people) + f + rng.normal(0, 0.1, n) + 5)


@pytest.fixture(scope="module")
def claims():
    formula = "claims ~ age + offset(log(people))"
    return gw.gp(formula, generate_towns(60), family="poisson", **QUICK)


@pytest.fixture(scope="module")
def ill():
    return gw.gp(
        "cbind(ill, people - ill) ~ age + junk", generate_towns(80), family="binomial", **QUICK
    )


def test_offset_gives_rate_ratio_and_scales_predictions(claims):
    rates = claims.effect("age").set_index("age").fit
    assert rates["young"] / rates["old"] == pytest.approx(1.8, rel=0.1)
    new = pd.DataFrame({"age": "old", "people": [1, 1000, np.nan]})
    one, thousand, missing = claims.predict(new)
    assert thousand == pytest.approx(1000 * one)
    assert one == pytest.approx(np.exp(-2), rel=0.05)
    assert np.isnan(missing)
    assert np.corrcoef(claims.loo().fit, generate_towns(60).claims)[0, 1] > 0.95
    assert "an exposure of" in " ".join(str(claims.summary()).split())


def test_exposure_is_same_offset(claims):
    data, new = generate_towns(60), generate_towns(5, 1)
    model = gw.GPPoissonRegressor(**QUICK).fit(data[["age"]], data.claims, exposure=data.people)
    actual = model.predict_interval(new[["age"]], exposure=new.people)
    pd.testing.assert_frame_equal(actual, claims.predict_interval(new))
    actual = model.log_density(new[["age"]], new.claims, exposure=new.people)
    np.testing.assert_allclose(actual, claims.log_density(new))
    with pytest.raises(ValueError, match="Give exposure"):
        model.predict(new[["age"]])
    with pytest.raises(ValueError, match="Give exposure"):
        model.add_data(new[["age"]], new.claims)
    assert len(model.add_data(new[["age"]], new.claims, exposure=new.people).loo()) == 65


def test_poisson_rows_pool_whatever_their_exposures():
    data = generate_towns(5000)
    formula = "claims ~ age + offset(log(people))"
    model = gw.gp(formula, data, family="poisson", dispersion=False, **QUICK)
    totals = data.groupby("age")[["claims", "people"]].sum().reset_index()
    np.testing.assert_allclose(model.predict(totals), totals.claims, rtol=1e-3)
    assert 0.94 < model.loo().pipe(lambda loo: np.std(loo.residual / loo.sd)) < 1.06


@pytest.mark.parametrize("left", ["y", "log(z)"])
def test_gaussian_offset_is_subtracted_and_restored(left):
    data, new = (generate_towns(40, seed).assign(z=lambda d: np.exp(d.y)) for seed in (0, 1))
    model = gw.gp(f"{left} ~ age + offset(log(people))", data, **QUICK)
    plain = gw.gp("I(y - log(people)) ~ age", data, **QUICK)
    known = np.log(new.people)
    band = model.predict_interval(new)
    np.testing.assert_allclose(band, plain.predict_interval(new).add(known, axis=0), atol=0.02)
    np.testing.assert_allclose(model.predict(new), band.fit)
    np.testing.assert_allclose(model.predict(new, return_cov=True)[0], band.fit)
    np.testing.assert_allclose(model.sample_y(new, 2000, 0).mean(axis=1), band.fit, atol=0.012)
    np.testing.assert_allclose(model.loo().residual, plain.loo().residual, atol=0.01)
    if left != "y":
        upper = model.predict_interval(new, units="response").upper
        np.testing.assert_allclose(upper, np.exp(band.upper))


def test_default_model_takes_offset_and_dot_leaves_its_column_out():
    data = generate_towns(60).assign(y=lambda d: np.exp(d.y - np.log(d.people)) + d.people)
    model = gw.gp("y ~ . + offset(people)", data[["y", "age", "people"]], random_state=0)
    assert model.feature_names_in_.tolist() == ["age"]
    assert model.loo().residual.std() < 5


def compute_exact_posterior(model, log_likelihood, centre):
    """With a constant input, over a grid of the level, whose prior variance is 9 + 0.5², and of the
    log overdispersion."""
    level, log_noise = np.linspace(-2.5, 2.5, 101)[:, None] + centre, np.linspace(-9, 3, 61)
    logs = stats.norm.logpdf(level, centre, 9.25**0.5) + log_likelihood(level, np.exp(log_noise))
    masses = softmax(
        logs + stats.betaprime.logpdf(np.exp(log_noise), 0.5, 1, scale=0.5) + log_noise
    )
    mean = np.sum(masses * log_noise)
    sd = np.sum(masses * (log_noise - mean) ** 2) ** 0.5
    draws, error = np.log(model.posterior_["overdispersion"]), 4 / model.diagnostics_.ess**0.5
    assert draws.mean() == pytest.approx(mean, abs=error * sd)
    assert draws.std() == pytest.approx(sd, rel=error)
    return level, np.exp(log_noise), masses


FLAT = {**QUICK, "amplitude": 0.5, "draws": 300, "sampler": "plain", "chains": 2}


@pytest.mark.parametrize("exposures", [[1.0], [0.5, 1.0, 3.0]], ids=["pooled", "exposed"])
def test_overdispersed_counts_match_exact_posterior(exposures):
    size = np.resize(exposures, 24)
    y = np.random.default_rng(0).negative_binomial(2, 1 / (1 + 3 * size))
    model = gw.GPPoissonRegressor(**FLAT).fit(np.ones((24, 1)), y, exposure=size)

    def compute_probability(y, size, level, noise):
        return stats.nbinom.pmf(y, 1 / noise, 1 / (1 + noise * size * np.exp(level)))

    def compute_log_likelihood(level, noise):
        return sum(
            np.log(compute_probability(*row, level, noise) + 1e-300)
            for row in zip(y, size, strict=True)
        )

    level, noise, masses = compute_exact_posterior(
        model, compute_log_likelihood, np.log(y.sum() / size.sum())
    )
    exact = [np.sum(masses * compute_probability(count, 1, level, noise)) for count in (0, 5, 15)]
    actual = model.log_density(np.ones((3, 1)), [0, 5, 15], exposure=1)
    np.testing.assert_allclose(actual, np.log(exact), atol=0.06)
    rows = zip(y, size, strict=True)
    left_out = [
        -np.log(np.sum(masses / (compute_probability(*row, level, noise) + 1e-300))) for row in rows
    ]
    # Reweighting the draws is rough for the row that moves the posterior most.
    *others, worst = np.sort(np.abs(model.loo().log_density - left_out))
    assert max(others) < 0.06
    assert worst < 0.3


def test_overdispersed_trials_match_exact_posterior():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": 1.0, "n": rng.integers(5, 25, 16), "known": rng.normal(0, 1, 16)})
    data["k"] = rng.binomial(data.n, expit(data.known + rng.normal(-0.5, 1, 16)))
    model = gw.gp("cbind(k, n - k) ~ x + offset(known)", data, family="binomial", **FLAT)
    z = np.linspace(-5, 5, 61)[:, None, None]

    def compute_probability(row, level, noise):
        each = stats.binom.pmf(row.k, row.n, expit(level + row.known + z * noise**0.5))
        return np.sum(softmax(-(z**2) / 2) * each, axis=0) + 1e-300

    rows = list(data.itertuples())
    level, noise, masses = compute_exact_posterior(
        model, lambda *at: sum(np.log(compute_probability(row, *at)) for row in rows), -0.5
    )
    probabilities = np.array([compute_probability(row, level, noise) for row in rows])
    np.testing.assert_allclose(
        model.log_density(data), np.log((masses * probabilities).sum((1, 2))), atol=0.06
    )
    left_out = -np.log((masses / probabilities).sum((1, 2)))
    np.testing.assert_allclose(model.loo().log_density, left_out, atol=0.12)


def test_overdispersion_excludes_noise_input_and_calibrates_intervals(ill):
    formula, new = "lumpy ~ age + junk + offset(log(people))", generate_towns(600, 1)
    multimodal = gw.gp(formula, generate_towns(80), family="poisson", **QUICK)
    bands = multimodal.predict_interval(new), ill.predict_interval(new, trials=new.people)
    for model, band, y in zip((multimodal, ill), bands, (new.lumpy, new.ill), strict=True):
        assert model.inclusion_["junk"] < 2 / 3  # its prior, given that age is included
        assert 0.92 < y.between(band.lower, band.upper).mean() < 0.99
        assert "Overdispersion" in str(model.summary())


def test_trials_without_dispersion_are_their_labels():
    data = pd.DataFrame(
        {"dose": [0, 1, 2, 3, 4], "dead": [1, 3, 6, 8, 10], "alive": [9, 7, 4, 4, 0]}
    )
    long = data.loc[data.index.repeat(data.dead + data.alive), ["dose", "dead"]]
    long["died"] = long.groupby("dose").cumcount() < long.dead
    model = gw.gp("cbind(dead, alive) ~ .", data, family="binomial", dispersion=False, **QUICK)
    labels = gw.gp("died ~ dose", long, family="binomial", **QUICK)
    np.testing.assert_allclose(model.predict_proba(data), labels.predict_proba(data), atol=0.01)
    assert model.score(data) == pytest.approx(labels.score(long))
    np.testing.assert_allclose(model.loo().observed, data.dead / (data.dead + data.alive))


def test_offsets_and_trials_support_sampling_pickling_plots_and_add_data(claims, ill):
    new = generate_towns(4, 2)
    for model, options in ((claims, {}), (ill, {"trials": new.people})):
        band = model.predict_interval(new, **options)
        draws = model.sample_y(new, 4000, 0, **options)
        assert (np.abs(draws.mean(axis=1) - band.fit) < 4 * draws.std(axis=1) / 4000**0.5).all()
        assert (draws == draws.round()).all()
        loaded = pickle.loads(pickle.dumps(model))
        pd.testing.assert_frame_equal(loaded.predict_interval(new, **options), band)
        assert loaded.plot().axes
        assert len(loaded.add_data(new).loo()) == len(model.loo()) + 4


def test_rows_without_trials_or_offset_are_left_out():
    data = generate_towns(20).astype({"people": float})
    data.loc[0, ["people", "ill"]], data.loc[1, "people"] = 0, np.nan
    with pytest.warns(UserWarning, match="Left out 2 of 20"):
        gw.gp("cbind(ill, people - ill) ~ age", data, family="binomial", **QUICK)
    with pytest.warns(UserWarning, match="the offset"):
        gw.gp("claims ~ age + offset(log(people))", data[1:], family="poisson", **QUICK)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("cbind(people, ill - people) ~ age", "binomial", "more successes than trials"),
        ("cbind(junk, 1 - junk) ~ age", "binomial", "whole numbers"),
        ("cbind(-ill, people) ~ age", "binomial", "negative"),
        ("cbind(age, people) ~ junk", "binomial", "must hold numbers"),
        ("claims ~ junk + offset(age)", "poisson", "must hold numbers"),
        ("claims ~ age + offset(log(0 * people))", "poisson", "-inf in row 1"),
        ("claims ~ age + offset(people * 1000)", "poisson", r"offset\(log"),
        ("claims ~ age - offset(junk)", "poisson", "term of its own"),
    ],
)
def test_invalid_formulas_are_rejected(formula, family, message):
    with pytest.raises(ValueError, match=message):
        gw.gp(formula, generate_towns(10), family=family)


@pytest.mark.parametrize(
    ("exposure", "message"), [([1, -1], "negative"), ([1, 0], "0 in row 2"), ([1], "inconsistent")]
)
def test_invalid_exposures_are_rejected(exposure, message):
    with pytest.raises(ValueError, match=message):
        gw.GPPoissonRegressor().fit([[0], [1]], [0, 1], exposure=exposure)
