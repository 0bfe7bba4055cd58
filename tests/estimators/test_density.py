"""GPDensity, as its users meet it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpwidget as gw
from gpwidget.posterior.density import compute_density_band, get_density_estimate
from gpwidget.reports.scores import compute_density_scores

# A fit with a fixed number of draws need not converge.
QUICK = {"kernel": "matern52", "warp": False, "draws": 50, "random_state": 0}
GRID = np.linspace(-12, 12, 4801)


def draw_bimodal_sample(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(n) < 0.3, rng.normal(-2, 0.3, n), rng.normal(1, 1, n))[:, None]


def sample_anisotropic(row_count, rng, input_count=3):
    """Four narrow ridges along the first input, a bend in the second, and noise in the rest."""
    first = rng.integers(4, size=row_count) - 1.5 + rng.normal(0, 0.12, row_count)
    second = rng.normal(np.cos(first), 0.6)
    return np.column_stack([first, second, *rng.normal(size=(input_count - 2, row_count))])


def compute_true_density(x):
    return 0.3 * stats.norm.pdf(x, -2, 0.3) + 0.7 * stats.norm.pdf(x, 1, 1)


def compute_densities(model, grid=GRID):
    return np.exp(model.score_samples(grid[:, None]))


@pytest.mark.parametrize(("distance", "column_count"), [(1e4, 1), (-1e9, 1), (1e4, 2)])
def test_small_distant_cluster_is_resolved(distance, column_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(210, column_count))
    X[200:] += distance
    model = gw.GPDensity(chains=2, **QUICK).fit(X)
    near = rng.normal(size=(300, column_count))
    normal = stats.norm.logpdf(near).sum(axis=1).mean()
    assert model.score_samples(near).mean() > normal + np.log(200 / 210) - 0.15 * column_count
    expected = normal + np.log(10 / 210)
    assert model.score_samples(near + distance).mean() == pytest.approx(expected, abs=column_count)
    distant_fraction = np.mean(np.abs(model.sample(2000, 0)[:, 0] - distance) < 10)
    assert distant_fraction == pytest.approx(10 / 210, abs=0.02)


@pytest.fixture(scope="module")
def line():
    return gw.GPDensity(random_state=0).fit(draw_bimodal_sample(500))


@pytest.fixture(scope="module")
def ridges():
    return gw.GPDensity(**QUICK).fit(sample_anisotropic(600, np.random.default_rng(0)))


def test_one_column_integrates_to_one_and_its_band_covers_truth(line):
    assert integrate.trapezoid(compute_densities(line), GRID) == pytest.approx(1, abs=1e-3)
    x = draw_bimodal_sample(300, 1)
    bands = line.density_interval(x)
    np.testing.assert_allclose(np.log(bands["fit"]), line.score_samples(x))
    assert (
        pd.Series(compute_true_density(x[:, 0])).between(bands["lower"], bands["upper"]).mean()
        > 0.85
    )
    assert line.diagnostics_.converged


def test_density_beats_kernel_estimate_and_estimates_its_score(line):
    new = draw_bimodal_sample(5000, 1)
    assert line.score(new) > stats.gaussian_kde(draw_bimodal_sample(500).T).logpdf(new.T).sum()
    truth = np.log(compute_true_density(draw_bimodal_sample(500))).mean()
    assert truth - 0.03 < compute_density_scores(line._fitted).log_density.mean() < truth + 0.01


def test_far_points_get_finite_and_falling_log_density(line):
    far = line.score_samples([[8], [20], [1e3], [1e12], [1e99]])
    assert np.isfinite(far).all()
    assert (np.diff(far) < 0).all()


def test_samples_follow_density(line):
    draws = line.sample(4000, random_state=0)
    cumulative = integrate.cumulative_trapezoid(compute_densities(line), GRID, initial=0)
    assert stats.kstest(draws[:, 0], lambda x: np.interp(x, GRID, cumulative)).pvalue > 0.01
    np.testing.assert_array_equal(draws, line.sample(4000, random_state=0))


def test_pickle_gives_same_density(line):
    np.testing.assert_array_equal(
        compute_densities(pickle.loads(pickle.dumps(line))), compute_densities(line)
    )


def test_added_rows_give_density_of_new_fit(line):
    grown = (
        gw.GPDensity(random_state=0)
        .fit(draw_bimodal_sample(500)[:470])
        .add_data(draw_bimodal_sample(500)[470:])
    )
    np.testing.assert_allclose(compute_densities(grown), compute_densities(line), atol=0.015)


def test_normal_data_get_band_of_fitted_normal():
    model = gw.GPDensity(**QUICK).fit(np.random.default_rng(0).normal(size=(400, 1)))
    _, lower, upper = model.density_interval([[0.0]]).iloc[0]
    assert np.log(upper / lower) == pytest.approx(2 * 1.96 / np.sqrt(2 * 400), rel=0.35)


def test_two_columns_integrate_to_one():
    rng = np.random.default_rng(0)
    x = draw_bimodal_sample(120)[:, 0]
    data = pd.DataFrame({"a": x, "b": 10 * x + rng.normal(0, 8, len(x))})
    model = gw.GPDensity(**QUICK, formula="~ a + b").fit(data)
    a, b = np.meshgrid(np.arange(-7, 8, 0.15), np.arange(-80, 90, 2.5))
    density = np.exp(model.score_samples({"a": a.ravel(), "b": b.ravel()}))
    assert density.sum() * 0.15 * 2.5 == pytest.approx(1, abs=3e-3)
    assert model.sample(3).columns.tolist() == ["a", "b"]
    assert "correlated: a with b" in str(model.summary())


def test_three_columns_integrate_to_one_select_and_beat_kernel_estimate(ridges):
    proposal = stats.multivariate_t([0, 0.5, 0], np.diag([1.5, 0.7, 1]), df=5, seed=0)
    points = proposal.rvs(12_000)
    ratios = np.exp(ridges.score_samples(points) - proposal.logpdf(points))
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    assert ridges.inclusion_["x1"] > 0.99 > 0.5 > ridges.inclusion_["x2"]
    lengths = np.nanmedian(ridges.posterior_["lengthscale"][..., :2], axis=(0, 1))
    assert lengths[1] > 3 * lengths[0]
    train, new = (sample_anisotropic(600, np.random.default_rng(seed)) for seed in (0, 1))
    assert ridges.score_samples(new).mean() > stats.gaussian_kde(train.T).logpdf(new.T).mean() + 0.5


def test_margin_is_close_to_truth(ridges):
    grid = np.linspace(-3, 3, 31)
    fit, lower, upper = compute_density_band(
        *get_density_estimate(ridges._fitted).compute_marginal(2, grid), 0.95
    )
    np.testing.assert_allclose(fit, stats.norm.pdf(grid), atol=0.04)
    assert ((lower <= fit) & (fit <= upper)).all()


@pytest.mark.parametrize("n", [300, 50_000])
def test_rounded_data_do_not_become_spikes(n):
    model = gw.GPDensity(random_state=0).fit(
        np.round(np.random.default_rng(0).normal(0, 2, (n, 1)))
    )
    np.testing.assert_allclose(compute_densities(model), stats.norm.pdf(GRID, 0, 2), atol=0.03)
    assert "rounded to steps of about 1" in str(model.summary())


def test_bounds_contain_all_mass_without_boundary_bias():
    x = np.random.default_rng(0).exponential(size=(400, 1))
    model = gw.GPDensity(bounds=(0, None), **QUICK).fit(x)
    inside = GRID[GRID >= 0]
    assert integrate.trapezoid(compute_densities(model, inside), inside) == pytest.approx(
        1, abs=1e-3
    )
    assert compute_densities(model, np.array([-1e-9, 0])) == pytest.approx([0, 1], abs=0.2)
    assert model.sample(500).min() >= 0


def test_density_is_invariant_to_units_and_row_order():
    x, new = draw_bimodal_sample(200), draw_bimodal_sample(50, 1)
    plain = gw.GPDensity(**QUICK | {"draws": 300}).fit(x).score_samples(new)
    moved = gw.GPDensity(**QUICK | {"draws": 300}).fit(1e13 + 1e5 * x[::-1])
    np.testing.assert_allclose(
        moved.score_samples(1e13 + 1e5 * new) + np.log(1e5), plain, atol=0.05
    )


def test_gross_outlier_does_not_oversmooth_density():
    model = gw.GPDensity(**QUICK).fit(np.vstack([draw_bimodal_sample(500), [[1e6]]]))
    new = draw_bimodal_sample(1000, 1)
    assert model.score_samples(new).mean() > np.log(compute_true_density(new)).mean() - 0.04


def test_skewed_data_have_density_below_their_minimum():
    x = np.random.default_rng(0).lognormal(size=(500, 1))
    assert gw.GPDensity(**QUICK).fit(x).score_samples([[x.min() / 3]]) > -8


@pytest.mark.parametrize(
    ("data", "bounds", "message"),
    [
        (np.eye(6), None, "at most 5 columns, not 6"),
        ([[1.0]], None, "1 sample"),
        ({"a": [1, 2, 3], "b": [5, 5, 5]}, None, "'b' is constant"),
        ({"a": [1, 2, 3], "b": ["x", "y", "x"]}, None, "'b' holds labels"),
        ({"a": np.arange(9), "b": 2 * np.arange(9)}, None, "'a', 'b' are linear functions"),
        ({"a": [1, 2, 3]}, {"a": (0, 2.5)}, r"'a' holds 3, outside its bounds \(0, 2.5\)"),
        ({"a": [1, 2, 3]}, {"aa": (0, 5)}, "Did you mean 'a'"),
        ({"a": [1, 2, 3]}, (5, 0), "low < high"),
        ({"a": [1, 2, 3]}, [(0, 5), (0, 5)], "one such pair for each"),
        ({"a": [1, 2, 3]}, 0, "bounds must be"),
    ],
)
def test_fit_rejects_degenerate_data_and_names_column(data, bounds, message):
    with pytest.raises(ValueError, match=message):
        gw.GPDensity(bounds=bounds).fit(data)


@parametrize_with_checks(
    [gw.GPDensity(prior="knn", kernel="se", warp=False, draws=10, chains=1, random_state=0)],
    expected_failed_checks=lambda _: {
        "check_dtype_object": "It fits ten columns; five is the limit.",
        "check_sample_weight_equivalence_on_dense_data": "It fits 30 columns; five is the limit.",
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
