"""A fit whose candidates transform y in different ways, against brute-force sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpwidget as gw
from gpwidget.estimators.controller import FitController
from gpwidget.inference.mcmc.chains import Draws
from gpwidget.model.noise import NoiseCurves
from gpwidget.model.transforms import PowerTransform

TRANSFORMS = None, PowerTransform(0, 0, 2, 60), PowerTransform(0.5, 0, 2, 60)
FRACTIONS = np.array([1, 4, 3]) / 8
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.random((60, 2)), columns=["a", "b"]).assign(
    y=lambda d: np.exp(np.sin(5 * d.a) + 2 * d.b - 0.5 + RNG.normal(0, 0.35, 60))
)
NEW = pd.DataFrame({"a": [0.3, 0.35, 0.9, 1.1], "b": [0.8, 0.9, 0.05, 0.5]})
COUNT = 40_000


def build_model_from_result(result, **settings):
    model = gw.GPRegressor(**settings)
    model._live = FitController(
        replace(model._progress, status="done", result=result, table=result.problem.table)
    )
    return model


@pytest.fixture(scope="module")
def runs():
    """One for each transform, with the same rows and layout, and noise that rises along a."""
    settings = {"kernel": "se", "warp": False, "noise_sd": "constant", "draws": 8, "chains": 1}
    noise_basis = NoiseCurves((0,), (np.array([-1.0, 2.0]),), (np.array([-1.0, 1.0]),))
    results = []
    for transform in TRANSFORMS:
        data = DATA.assign(y=transform(DATA.y.to_numpy())) if transform else DATA
        fit = gw.gp("y ~ gp(a) + linear(b)", data, prior="adaptive", random_state=0, **settings)
        result = fit._fitted.result
        structure = replace(result.structure, transform=transform, log_variance_basis=noise_basis)
        reference_point = np.r_[result.candidates[0].reference_point, 0]
        candidate = replace(
            result.candidates[0], structure=structure, reference_point=reference_point, guide=None
        )
        draws = replace(result.draws, points=np.dstack([result.draws.points, np.ones((1, 8))]))
        problem = results[0].problem if results else result.problem
        results.append(replace(result, problem=problem, candidates=(candidate,), draws=draws))
    return results


@pytest.fixture(scope="module")
def model(runs):
    parts = [
        Draws(np.full((1, n), i), result.draws.points[:, :n], result.draws.log_posterior[:, :n])
        for i, (result, n) in enumerate(zip(runs, (8 * FRACTIONS).astype(int), strict=True))
    ]
    candidates = tuple(result.candidates[0] for result in runs)
    return build_model_from_result(
        replace(runs[0], candidates=candidates, draws=Draws.concatenate_parts(parts, 1))
    )


def simulate_responses(model, rows, kind):
    """Shaped (draw, row). The 8 draws of the parameters have equal weights."""
    rng, values, results = np.random.default_rng(1), rows.to_numpy(), []
    scores = stats.norm.ppf((np.arange(200) + 0.5) / 200)[:, None, None]
    for gp in model._fitted.mixture.gps:
        f = rng.multivariate_normal(*gp.predict_joint(values), COUNT // 8, check_valid="ignore")
        sd, transform = np.sqrt(gp.compute_noise_variance(values)), gp.structure.transform
        inverse = transform.apply_inverse if transform else np.asarray
        if kind == "prediction":
            results.append(inverse(rng.normal(f, sd)))
        else:
            results.append(inverse(f + sd * scores / scores.std()).mean(axis=0))
    return np.vstack(results)


def assert_mean(actual, draws):
    assert (np.abs(actual - draws.mean(axis=0)) <= 4 * draws.std(axis=0) / len(draws) ** 0.5).all()


@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_moments_intervals_and_samples_match_simulation(model, kind):
    draws = simulate_responses(model, NEW, kind)
    mean, covariance = model.predict(NEW, return_cov=True, kind=kind)
    np.testing.assert_allclose(model.predict(NEW), mean)
    sd = model.predict(NEW, return_std=True, kind=kind)[1]
    np.testing.assert_allclose(sd**2, covariance.diagonal(), rtol=1e-3)
    assert_mean(mean, draws)
    assert_mean(covariance, (draws - mean)[:, :, None] * (draws - mean)[:, None])
    samples = model.sample_y(NEW, COUNT, 0, kind).T
    assert_mean(covariance, (samples - mean)[:, :, None] * (samples - mean)[:, None])
    for level in (0.5, 0.95):
        band = model.predict_interval(NEW, kind, level)
        for bound, fraction in ((band.lower, (1 - level) / 2), (band.upper, (1 + level) / 2)):
            for each in (draws, samples):
                # A bound at the point mass at 0 has any fraction within the cdf's jump.
                below, at_most = (
                    compare(each, bound.to_numpy()).mean(axis=0)
                    for compare in (np.less, np.less_equal)
                )
                error = np.abs(fraction - np.clip(fraction, below, at_most))
                assert (error <= 4 * np.sqrt(fraction * (1 - fraction) / len(each))).all()


def test_density_integrates_to_the_interval(model):
    band = model.predict_interval(NEW[:1], level=0.8).iloc[0]
    grid = np.linspace(band.lower, band.upper, 400)
    density = np.exp(model.log_density(NEW.loc[[0] * 400].assign(y=grid)))
    assert np.trapezoid(density, grid) == pytest.approx(0.8, abs=1e-4)


def test_gradient_is_that_of_the_prediction(model):
    slopes, sds = model.gradient(NEW, return_std=True)
    for input, step in enumerate(1e-3 * np.eye(2)):
        change = (model.predict(NEW + step) - model.predict(NEW - step)) / 2e-3
        np.testing.assert_allclose(slopes[:, input], change, rtol=2e-3, atol=2e-3)
        up, down = np.hsplit(
            simulate_responses(model, pd.concat([NEW + step, NEW - step]), "confidence"), 2
        )
        assert_mean(sds[:, input] ** 2, ((up - down) / 2e-3 - change) ** 2)


@pytest.mark.parametrize("which", [0, 1])
def test_clipped_mean_matches_simulation(model, runs, which):
    result = runs[0] if which == 0 else model._fitted.result
    free = build_model_from_result(result)
    np.testing.assert_allclose(
        build_model_from_result(result, clip=1e30).predict(NEW), free.predict(NEW)
    )
    assert_mean(
        build_model_from_result(result, clip=7).predict(NEW),
        simulate_responses(free, NEW, "confidence").clip(-7, 7),
    )


@pytest.mark.filterwarnings("ignore:Leave-one-out may be optimistic")
def test_leave_one_out_reweights_the_transforms(model, monkeypatch):
    monkeypatch.setattr("gpwidget.posterior.loo._MAX_REFITS", 0)
    result = model._fitted.result
    arrays = result.draws.candidates, result.draws.points, result.draws.log_posterior
    model_values = [
        build_model_from_result(
            replace(result, draws=Draws(*(array[:, indices] for array in arrays)))
        ).loo()
        for indices in np.split(np.arange(8), [1, 5])
    ]
    loo = model.loo()
    weights = FRACTIONS[:, None] / np.exp([each.log_density for each in model_values])
    np.testing.assert_allclose(loo.fit, np.average([each.fit for each in model_values], 0, weights))
    np.testing.assert_allclose(np.exp(-loo.log_density), weights.sum(axis=0))


def test_loo_matches_inverted_log_model(runs):
    result, transform = runs[1], TRANSFORMS[1]
    plain = replace(result.candidates[0], structure=replace(result.structure, transform=None))
    logs = build_model_from_result(
        replace(result, problem=result.problem.apply_transform(transform), candidates=(plain,))
    )
    actual, expected = build_model_from_result(result).loo(), logs.loo()
    np.testing.assert_allclose(actual.log_density, expected.log_density - np.log(DATA.y))
    np.testing.assert_allclose(actual.fit, 2 * np.exp(expected.fit + expected.sd**2 / 2), rtol=0.01)
    for name in ("noise_sd", "amplitude"):
        expected = logs.posterior_[name] * DATA.y.mean()
        np.testing.assert_allclose(build_model_from_result(result).posterior_[name], expected)


def test_effects_average_the_mean_over_the_other_inputs(model):
    curve = model.effect("b", grid=[0.1, 0.5, 0.9])
    averages = [model.predict(DATA.assign(b=b)).mean() for b in curve.b]
    np.testing.assert_allclose(curve.fit, averages, rtol=0.03)
    assert ((curve.lower < curve.fit) & (curve.fit < curve.upper)).all()
    held = model.effect("b", at={"a": 0.3}, grid=[0.8])
    np.testing.assert_allclose(
        held.iloc[:, 1:4], model.predict_interval(NEW[:1], "confidence"), 1e-5
    )


def test_importance_is_of_the_mean_of_y(runs):
    """Inputs that add up on the log scale interact in y."""
    model, grid = build_model_from_result(runs[1]), DATA.merge(DATA, how="cross")
    means = model.predict(grid.assign(a=grid.a_x, b=grid.b_y)).reshape(60, 60)
    main = np.array([means.mean(axis=1).var(), means.mean(axis=0).var()]) / means.var()
    fractions = model.importance()
    assert ((fractions.main_lower < main) & (main < fractions.main_upper)).all()
    assert (fractions.total - fractions.main > 0.05).all()


def test_summary_names_the_transforms_and_the_panels_draw(model):
    text = " ".join(str(model.summary()).split())
    assert "transform logarithm (50%), square root (38%), none (12%)" in text
    assert model.plot().axes


def test_lower_bound_may_equal_minimum_response(model):
    """Here the square root is often negative, which is inverted to 0."""
    far = pd.DataFrame({"a": 0.9, "b": np.linspace(-3, 0, 12)})
    lower = model.predict_interval(far, level=0.6).lower.to_numpy()
    draws = simulate_responses(model, far, "prediction")
    assert (lower == 0).any()
    assert ((draws < lower).mean(axis=0) < 0.21).all()
    assert ((draws <= lower).mean(axis=0) > 0.19).all()
