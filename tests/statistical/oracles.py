"""The model written again in plain NumPy and SciPy, and a yardstick for Monte Carlo error."""

from itertools import product
from math import ceil, comb, log

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp, softmax

# A right sampler is this many standard errors off less than once in 100,000 comparisons.
STANDARD_ERRORS = 4.5
# A log density that is off by an sd of e nats moves a mean by at most about e sds.
APPROXIMATION_ERROR = 0.15
# Below this ESS, a comparison could not tell right from wrong.
MIN_ESS = 50

# Of the variances of the standardised response.
AMPLITUDE = stats.betaprime(1, 0.5)
NOISE = stats.betaprime(0.3, 1)
MIN_NOISE = 1e-9
# Leaves nothing to be chosen by evidence.
PLAIN_MODEL = {"mean": "constant", "noise_sd": "constant", "warp": False, "progress": False}


def generate_unit_cube(rows, inputs, seed):
    """Each column spans [0, 1] exactly, so that scaling changes nothing."""
    X = np.random.default_rng(seed).random((rows, inputs))
    return (X - X.min(axis=0)) / np.ptp(X, axis=0)


def compute_correlation(kernel, squares):
    if kernel == "se":
        return np.exp(-squares / 2)
    r = np.sqrt({"matern12": 1, "matern32": 3, "matern52": 5}[kernel] * squares)
    return np.exp(-r) * {"matern12": 1, "matern32": 1 + r, "matern52": 1 + r + r**2 / 3}[kernel]


def build_correlation_matrices(kernel, X, precisions):
    """One matrix for each row of `precisions`, which holds a_j²."""
    return compute_correlation(kernel, np.einsum("ikj,mj->mik", (X[:, None] - X) ** 2, precisions))


def compute_affinities(matrices):
    n = matrices.shape[-1]
    return np.maximum((matrices * (1 - np.eye(n))).sum(axis=(-2, -1)) / (n * (n - 1)), 1e-300)


def compute_normal_log_density(y, covariances):
    roots = np.linalg.cholesky(covariances)
    white = np.linalg.solve(roots, y[:, None])[..., 0]
    return -0.5 * (white**2).sum(axis=-1) - np.log(np.einsum("...ii->...i", roots)).sum(axis=-1)


def compute_knn_floor(X):
    """On many rows the model averages over a sample of them, but there the floor is far away."""
    k = 2 if len(X) < 200 else ceil(log(len(X)) ** 2 / 4)
    return np.sort(squareform(pdist(X)), axis=1)[:, k - 1].mean() ** 2 / 4


class Grid:
    """The likelihood of one bandwidth and the noise, with amplitude and mean integrated out."""

    def __init__(self, kernel, X, y, log_t, log_noise):
        self.kernel, self.X, self.scale, self.log_noise = kernel, X, y.std(), log_noise
        z, squares = (y - y.mean()) / y.std(), squareform(pdist(X, "sqeuclidean"))
        self._log_t = log_t
        self._table = np.array(
            [
                self._integrate_amplitude(compute_correlation(kernel, squares / t), z)
                for t in np.exp(log_t)
            ]
        )

    def _integrate_amplitude(self, matrix, z):
        """K = amplitude (matrix + ratio I) + 1 1', by eigenvalues and the rank-one formula."""
        values, vectors = np.linalg.eigh(matrix)
        z, one = vectors.T @ z, vectors.sum(axis=0)
        log_ratio = np.arange(-32, 10, 0.25)[:, None]
        inverse = 1 / (np.maximum(values, 0) + np.exp(log_ratio) + 1e-11)
        log_amplitude = self.log_noise - log_ratio
        amplitude = np.exp(log_amplitude)
        zz, zo, oo = ((inverse @ v)[:, None] / amplitude for v in (z * z, z * one, one * one))
        determinant = len(z) * log_amplitude - np.log(inverse).sum(axis=1)[:, None] + np.log1p(oo)
        likelihood = -0.5 * (determinant + zz - zo**2 / (1 + oo))
        return logsumexp(likelihood + AMPLITUDE.logpdf(amplitude) + log_amplitude, axis=0)

    def build_cdfs(self, log_prior_of_log_t):
        """The posterior distribution functions of t and of the noise sd."""
        log_t = np.linspace(self._log_t[0], self._log_t[-1], 1500)
        noise = NOISE.logpdf(np.exp(self.log_noise)) + self.log_noise
        table = CubicSpline(self._log_t, self._table)(log_t) + noise
        mass = softmax(table + log_prior_of_log_t(self.kernel, self.X, log_t)[:, None])
        assert mass[[0, -1]].sum() + mass[:, [0, -1]].sum() < 1e-3, "the grid is too small"
        log_sd = self.log_noise / 2 + log(self.scale)
        return build_cdf(log_t, mass.sum(axis=1)), build_cdf(log_sd, mass.sum(axis=0))


def build_cdf(logs, mass):
    return lambda values: np.interp(np.log(values), logs, np.cumsum(mass) - mass / 2)


def build_knn_prior(a0=2, b0=1, t_max=np.inf):
    def log_density(kernel, X, log_t):
        squares, knots = pdist(X, "sqeuclidean"), np.linspace(log_t[0], log_t[-1], 50)
        v = [max(compute_correlation(kernel, squares / t).mean(), 1e-9) for t in np.exp(knots)]
        allowed = (log(compute_knn_floor(X)) < log_t) & (log_t <= log(t_max))
        factor = -b0 * np.exp(-CubicSpline(knots, np.log(v))(log_t))
        return np.where(allowed, (1 - a0) * log_t + factor, -np.inf)

    return log_density


def build_scale_power_prior(distribution, power, lower=0.0):
    """A^power, where A = t^(-1/2), follows `distribution` above `lower`."""

    def log_density(kernel, X, log_t):
        x = np.exp(-power * log_t / 2)
        return np.where(x >= lower, distribution.logpdf(x) + np.log(x), -np.inf)

    return log_density


def build_per_input_rule(name, kernel, X, points=2048, c=0.0):
    """A quadrature rule for a per-input prior: a_j², inclusion, and log weights.

    Subsets are enumerated; within each, Sobol points go through the prior's quantile functions.
    """
    inputs = X.shape[1]
    cube = stats.qmc.Sobol(2 * inputs, rng=0).random(points)
    u, gammas = cube[:, :inputs], -np.log(cube[:, inputs:])
    subsets = [(True,) * inputs] if name == "anisotropic" else product((False, True), repeat=inputs)
    rules = []
    for subset in map(np.array, subsets):
        if name == "adaptive":
            scales = stats.halfcauchy.ppf(u)
        elif name == "subset":
            scales = stats.expon.ppf(u[:, :1]) ** (1 / max(subset.sum(), 1))
        else:
            theta = gammas * subset / ((gammas * subset).sum(axis=1, keepdims=True) + 1e-300)
            scales = stats.expon.ppf(u) ** theta
        precisions = np.where(subset, scales, c) ** 2
        log_weights = np.full(points, -log(comb(inputs, subset.sum())))
        if name == "adaptive":
            log_weights -= 1 / compute_affinities(build_correlation_matrices(kernel, X, precisions))
        rules.append((precisions, np.tile(subset, (points, 1)), log_weights))
    return tuple(map(np.concatenate, zip(*rules, strict=True)))


def get_precisions(model):
    """a_j² of every draw, 0 where excluded, for inputs that span the unit cube."""
    return np.where(model.posterior_["included"], model.posterior_["lengthscale"] ** -2.0, 0)


def compute_ess(series):
    """Of the mean of a (chain, draw) array. A constant's is that of independent draws."""
    series = np.asarray(series, float)
    found = float(array_stats.ess(series, method="mean")) if np.ptp(series) else series.size
    assert found > MIN_ESS, f"an ESS of {found:.0f} is too small to judge by"
    return min(found, series.size)


def get_allowed_bias(model):
    """In sds: what a model may be off by, however long it runs."""
    return APPROXIMATION_ERROR * (model.diagnostics_.method == "verified")


def assert_mean(model, what, series, mean, sd):
    """One visit is allowed for too, since rare events are far from Gaussian."""
    size = compute_ess(series)
    allowed = sd * (STANDARD_ERRORS / size**0.5 + get_allowed_bias(model)) + 1 / size
    assert abs(np.mean(series) - mean) <= allowed, (
        f"{what}: {np.mean(series):.4f}, expected {mean:.4f} ± {allowed:.4f}; {model.diagnostics_}"
    )


def assert_uniform(model, what, u):
    assert_mean(model, f"{what}, location", u, 1 / 2, 12**-0.5)
    assert_mean(model, f"{what}, spread", np.abs(2 * u - 1), 1 / 2, 12**-0.5)


def summarize_inputs(precisions, included):
    """Bounded statistics, along the last axis, and their names."""
    squashed = precisions * included / (1 + precisions)
    inputs = range(included.shape[-1])
    return {
        **{f"inclusion of {j}": included[..., j] for j in inputs},
        **{f"scale of {j}": squashed[..., j] for j in inputs},
        **{f"spread of scale {j}": (squashed[..., j] - 0.5) ** 2 for j in inputs},
        "subset size": included.sum(axis=-1),
    }


def assert_matches_rule(model, precisions, included, log_weights):
    weights = softmax(log_weights)
    found = summarize_inputs(get_precisions(model), model.posterior_["included"])
    for what, values in summarize_inputs(precisions, included).items():
        mean = weights @ values
        assert_mean(model, what, found[what], mean, np.sqrt(weights @ (values - mean) ** 2))


def assert_same_posterior(*models):
    first, second = (
        {
            **summarize_inputs(get_precisions(model), model.posterior_["included"]),
            **{name: np.log(model.posterior_[name]) for name in ("noise_sd", "amplitude")},
        }
        for model in models
    )
    for what in first:
        sd = max(first[what].std(), second[what].std())
        variance = 1 / compute_ess(first[what]) + 1 / compute_ess(second[what])
        allowed = sd * (STANDARD_ERRORS * variance**0.5 + sum(map(get_allowed_bias, models)))
        assert abs(first[what].mean() - second[what].mean()) <= allowed + variance, what
