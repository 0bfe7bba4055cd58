"""Each non-Gaussian likelihood against exact MCMC over the latent values and the parameters.

The exact sampler shares no code with gpwidget. It alternates Hamiltonian moves of f with
Metropolis moves of the parameters, once with f fixed and once with its whitened form fixed. Errors
are the largest over the points, in exact posterior sds; "noise" is the exact run's standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import comb, expit, gammaln, log_expit, log_ndtr, logit, ndtr, ndtri

from gpwidget import GPClassifier, GPDensity, GPPoissonRegressor, GPRegressor
from gpwidget._types import Floats
from gpwidget.priors import Adaptive

CHAINS = 32
_LEAPFROG_STEPS = 20


@dataclass(frozen=True)
class Case:
    """f at `points` is N(centre, level + variance * Matérn 3/2); its rows are chains.

    `likelihood` and `response` take f, and then a column for each extra parameter.
    """

    model: Any
    points: Floats
    likelihood: Callable[..., tuple[Floats, Floats]]  # its log and gradient
    response: Callable[..., Floats]
    information: float  # about the likelihood's largest curvature along a constant
    centre: float = 0.0
    level: float = 9.0
    typical_variance: float = 1.0
    variance_tail: float = 2.0  # the sum of the shapes of the variance's beta prime prior
    max_variance: float = 2500.0
    extra_log_priors: list[Callable[[Floats], Floats]] = field(default_factory=list)


def create_settings(draws: int, sampler: str) -> dict[str, Any]:
    fixed = {"kernel": "matern32", "warp": False, "progress": False, "random_state": 0}
    return {"prior": Adaptive(b0=0), "draws": draws, "sampler": sampler, "chains": 2, **fixed}


def generate_design(n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Two inputs that span the unit square, of which the first matters."""
    X = rng.permuted(np.tile(np.linspace(0, 1, n), (2, 1)), axis=1).T
    return X, np.sin(5 * X[:, 0])


def build_label_case(draws: int, sampler: str, is_separable: bool = False) -> Case:
    rng = np.random.default_rng(0)
    X, f = generate_design(30, rng)
    y = 1.0 * (X[:, 0] > 0.5 if is_separable else rng.random(len(f)) < expit(3 * f))
    return Case(
        GPClassifier(**create_settings(draws, sampler)).fit(X, y),
        X,
        lambda f: (f @ y - np.logaddexp(0, f).sum(axis=1), y - expit(f)),
        expit,
        information=len(y) / 8,
        centre=logit((y.sum() + 0.5) / (len(y) + 1)),
        typical_variance=4.0,
    )


def build_count_case(draws: int, sampler: str) -> Case:
    rng = np.random.default_rng(0)
    X, f = generate_design(25, rng)
    y = 1.0 * rng.poisson(np.exp(1.5 * f))
    return Case(
        GPPoissonRegressor(dispersion=False, **create_settings(draws, sampler)).fit(X, y),
        X,
        lambda f: (f @ y - np.exp(f).sum(axis=1), y - np.exp(f)),
        np.exp,
        information=y.sum(),
        centre=np.log((y.sum() + 0.5) / len(y)),
    )


def build_density_case(draws: int, sampler: str) -> Case:
    """The exact likelihood reads f at the points themselves, by interpolation between 40 nodes."""
    rng = np.random.default_rng(0)
    x = (rng.choice([0.15, 0.8], 80) + rng.normal(0, 0.09, 80)) % 1
    grid = (np.arange(40) + 0.5) / 40
    fine = (np.arange(160) + 0.5) / 160
    at_points, on_fine = (
        np.array([np.interp(where, grid, unit) for unit in np.eye(len(grid))])
        for where in (x, fine)
    )

    def compute_likelihood(f: Floats) -> tuple[Floats, Floats]:
        densities = np.exp(f @ on_fine)
        total = densities.mean(axis=1, keepdims=True)
        slope = at_points.sum(axis=1) - len(x) * (densities / total) @ on_fine.T / len(fine)
        return (f @ at_points - np.log(total)).sum(axis=1), slope

    def normalise_density(f: Floats) -> Floats:
        return np.exp(f) / np.exp(f @ on_fine).mean(axis=1, keepdims=True)

    model = GPDensity(bounds=(0, 1), **create_settings(draws, sampler)).fit(x[:, None])
    return Case(model, grid[:, None], compute_likelihood, normalise_density, 30.0, level=0.0)


def compute_log_noise_prior(log_noise: Floats) -> Floats:
    return 0.3 * log_noise - 1.3 * np.logaddexp(0, log_noise)


def compute_log_normal_density(score: Floats) -> Floats:
    return -(score**2 + np.log(2 * np.pi)) / 2


def build_censored_case(draws: int, sampler: str, is_weighted: bool = False) -> Case:
    rng = np.random.default_rng(0)
    X, f = generate_design(30, rng)
    z, weights = rng.normal(f, 0.4), rng.uniform(0.3, 1.5, 30) if is_weighted else np.ones(30)
    codes, y = 1.0 * (z > 0.7) - (z < -0.6), np.clip(z, -0.6, 0.7)
    y -= np.average(y, weights=weights)
    y /= np.average(y**2, weights=weights) ** 0.5
    y *= np.average(codes == 0, weights=weights) ** 0.7  # the model's scale is then 1

    def compute_likelihood(f: Floats, log_noise: Floats) -> tuple[Floats, Floats]:
        sd = np.exp(log_noise / 2)
        score = (f - y) / sd
        log_density, log_tail = compute_log_normal_density(score), log_ndtr(codes * score)
        slope = np.where(codes, codes * np.exp(log_density - log_tail), -score) / sd
        return np.where(codes, log_tail, log_density - log_noise / 2) @ weights, slope * weights

    model = GPRegressor(noise_sd="constant", **create_settings(draws, sampler))
    model.fit(X, y, sample_weight=weights, censoring=codes)
    priors = {"variance_tail": 1.5, "max_variance": 400.0**2, "level": 1.0}
    priors["extra_log_priors"] = [compute_log_noise_prior]
    return Case(model, X, compute_likelihood, lambda f, _: f, 150.0, **priors)


def build_rank_case(draws: int, sampler: str) -> Case:
    """The exact run also samples the middle cut point, uniformly between the other two."""
    rng = np.random.default_rng(0)
    X, f = generate_design(40, rng)
    y = np.digitize(rng.normal(f, 0.6), [-0.7, 0, 0.7])
    first, _, last = ndtri(np.cumsum(np.bincount(y))[:-1] / len(y))

    def compute_scores(f: Floats, log_noise: Floats, log_odds: Floats) -> Floats:
        edges = -1e3, first, first + (last - first) * expit(log_odds), last, 1e3
        return np.array([(edge - f) / np.exp(log_noise / 2) for edge in edges])

    def compute_likelihood(f: Floats, log_noise: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
        scores = compute_scores(f, log_noise, log_odds)
        lower, upper = np.choose(y, scores), np.choose(y + 1, scores)
        mass = ndtr(upper) - ndtr(lower) + 1e-300
        below, above = np.exp(compute_log_normal_density(np.array([lower, upper])))
        return np.log(mass).sum(axis=1), (below - above) / mass / np.exp(log_noise / 2)

    model = GPClassifier(ordinal=True, **create_settings(draws, sampler)).fit(X, y)
    priors = {"variance_tail": 1.5, "max_variance": 400.0**2, "level": 1.0}
    priors["extra_log_priors"] = [compute_log_noise_prior, lambda x: log_expit(x) + log_expit(-x)]
    return Case(
        model,
        X,
        compute_likelihood,
        lambda *x: ndtr(-compute_scores(*x)[1:-1]).sum(0),
        100.0,
        **priors,
    )


def build_extra_zero_case(draws: int, sampler: str) -> Case:
    """The exact run also samples the probability of an extra zero, under a uniform prior."""
    rng = np.random.default_rng(0)
    X, f = generate_design(40, rng)
    y = 1.0 * rng.poisson(np.exp(1.8 + f)) * (rng.random(len(f)) > 0.3)

    def compute_likelihood(f: Floats, log_noise: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
        shape, logits = np.exp(-log_noise), f - log_expit(-log_odds) + log_noise
        count = gammaln(y + shape) - gammaln(shape) + log_expit(-log_odds)
        count = count + y * log_expit(logits) + shape * log_expit(-logits)
        total = np.where(y, count, np.logaddexp(count, log_expit(log_odds)))
        return total.sum(axis=1), np.exp(count - total) * (y - (y + shape) * expit(logits))

    priors = [
        lambda x: np.where(x > -20, x / 2 - 1.5 * np.logaddexp(np.log(0.5), x), -np.inf),
        lambda x: log_expit(x) + log_expit(-x),
    ]
    model = GPPoissonRegressor(**create_settings(draws, sampler)).fit(X, y)
    centre = np.log((y.sum() + 0.5) / len(y))
    return Case(
        model,
        X,
        compute_likelihood,
        lambda f, *_: np.exp(f),
        y.sum(),
        centre,
        extra_log_priors=priors,
    )


CASES = {"labels": build_label_case, "counts": build_count_case, "density": build_density_case}
# These mix slowly, and need a longer exact run than the tests can afford.
LONG_CASES = {
    "separable": partial(build_label_case, is_separable=True),
    "censored": build_censored_case,
    "weighted": partial(build_censored_case, is_weighted=True),
    "ranks": build_rank_case,
    "zeros": build_extra_zero_case,
}


class ExactChains:
    """`logs` holds log a² for each input, excluded or not, and then the log variance."""

    def __init__(self, case: Case) -> None:
        self.case, self.rng = case, np.random.default_rng(0)
        n, inputs = case.points.shape
        self.squared_differences = (case.points[:, None] - case.points) ** 2
        self.logs, self.included = np.zeros((CHAINS, inputs + 1)), np.ones((CHAINS, inputs), bool)
        self.root = self._compute_cholesky(self.logs, self.included)
        self.white = np.zeros((CHAINS, n))
        self.extras = np.zeros((len(case.extra_log_priors), CHAINS, 1))

    @property
    def f(self) -> Floats:
        return self.case.centre + _multiply_batched(self.root, self.white)

    def take_step(self) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self._update_f()
            for keep_f in (True, False):
                self._update_parameters(keep_f)
            for index in range(len(self.extras)):
                self._update_extra(index)

    def _update_extra(self, index: int) -> None:
        extras, log_prior = self.extras.copy(), self.case.extra_log_priors[index]
        extras[index] += self.rng.normal(0, self.rng.choice([0.5, 2]), (CHAINS, 1))
        new, old = (
            self.case.likelihood(self.f, *each)[0] + log_prior(each[index, :, 0])
            for each in (extras, self.extras)
        )
        accepted = self._sample_acceptance(new - old)
        self.extras[:, accepted] = extras[:, accepted]

    def _compute_cholesky(self, logs: Floats, included: np.ndarray) -> Floats:
        distance = np.sqrt(
            3 * self.squared_differences @ (np.exp(logs[:, :-1]) * included).T
        ).transpose(2, 0, 1)
        correlation = (1 + distance) * np.exp(-distance) + 1e-6 * np.eye(
            len(self.squared_differences)
        )
        return np.linalg.cholesky(self.case.level + np.exp(logs[:, -1:, None]) * correlation)

    def _compute_log_prior(self, logs: Floats, included: np.ndarray) -> Floats:
        ratio = logs[:, -1] - np.log(self.case.typical_variance)
        half_cauchy = (logs[:, :-1] / 2 - np.logaddexp(0, logs[:, :-1])).sum(axis=1)
        subset = -np.log(comb(included.shape[1], included.sum(axis=1)))
        variance = ratio - self.case.variance_tail * np.logaddexp(0, ratio)
        variance[logs[:, -1] >= np.log(self.case.max_variance)] = -np.inf
        return half_cauchy + subset + variance

    def _sample_acceptance(self, log_ratio: Floats) -> np.ndarray:
        return -self.rng.exponential(size=CHAINS) < log_ratio

    def _update_f(self) -> None:
        def compute_log_density(white: Floats) -> tuple[Floats, Floats]:
            value, slope = self.case.likelihood(
                self.case.centre + _multiply_batched(self.root, white), *self.extras
            )
            return value - (white**2).sum(axis=1) / 2, _multiply_batched(
                self.root.mT, slope
            ) - white

        stiffness = 1 + self.case.information * (self.case.level + np.exp(self.logs[:, -1:]))
        size = self.rng.uniform(0.3, 1.5, (CHAINS, 1)) / np.sqrt(stiffness + 20)
        white, momentum = self.white, self.rng.standard_normal(self.white.shape)
        value, slope = compute_log_density(white)
        energy = value - (momentum**2).sum(axis=1) / 2
        for _ in range(_LEAPFROG_STEPS):
            momentum = momentum + size / 2 * slope
            white = white + size * momentum
            value, slope = compute_log_density(white)
            momentum = momentum + size / 2 * slope
        accepted = self._sample_acceptance(value - (momentum**2).sum(axis=1) / 2 - energy)
        self.white[accepted] = white[accepted]

    def _update_parameters(self, keep_f: bool) -> None:
        rng, white = self.rng, self.white
        jumps = rng.choice([0.3, 1, 3], self.logs.shape) * (rng.random(self.logs.shape) < 0.5)
        logs = self.logs + jumps * rng.standard_normal(self.logs.shape)
        if keep_f and rng.random() < 0.5:
            # Smoother and larger leaves a Matérn 3/2 process much the same up close.
            logs = self.logs + rng.normal(size=(CHAINS, 1)) * np.append(0 * logs[0, 1:] + 1, -1.5)
        included = self.included ^ (rng.random(self.included.shape) < 0.2)
        root = self._compute_cholesky(logs, included)
        ratio = self._compute_log_prior(logs, included) - self._compute_log_prior(
            self.logs, self.included
        )
        if keep_f:
            white = np.linalg.solve(root, self.root @ white[..., None])[..., 0]
            ratio += (self.white**2 - white**2).sum(axis=1) / 2
            ratio += np.log(self.root.diagonal(0, 1, 2) / root.diagonal(0, 1, 2)).sum(axis=1)
        else:
            moved = self.case.centre + _multiply_batched(root, white)
            new, old = (self.case.likelihood(f, *self.extras)[0] for f in (moved, self.f))
            ratio += new - old
        accepted = self._sample_acceptance(ratio)
        self.logs[accepted], self.included[accepted] = logs[accepted], included[accepted]
        self.root[accepted], self.white[accepted] = root[accepted], white[accepted]


def _multiply_batched(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def compute_errors(case: Case, steps: int) -> dict[str, float]:
    """gpwidget's posterior against `steps` of each exact chain, less a quarter for warm-up."""
    chains, kept = ExactChains(case), []
    for _ in range(steps):
        chains.take_step()
        kept.append(
            (
                case.response(chains.f, *chains.extras),
                chains.included.copy(),
                chains.logs[:, -1] / 2,
            )
        )
    response, included, log_amplitude = (np.array(x[steps // 4 :]) for x in zip(*kept, strict=True))

    model = case.model
    if hasattr(model, "density_interval"):
        band = model.density_interval(case.points)
    else:
        options = {} if hasattr(model, "classes_") else {"kind": "confidence"}
        band = model.predict_interval(case.points, **options)
    estimates = {
        "mean": (band["fit"].to_numpy(), response, response.std(axis=(0, 1))),
        "inclusion": (model.inclusion_.to_numpy(), included, 1.0),
        "log amplitude": (
            np.log(model.posterior_["amplitude"]).mean(),
            log_amplitude,
            log_amplitude.std(),
        ),
    }
    result = {}
    for name, (estimate, draws, unit) in estimates.items():
        by_chain = draws.mean(axis=0)
        result[name] = float(np.max(np.abs(estimate - by_chain.mean(axis=0)) / unit))
        result[f"{name} noise"] = float(np.max(by_chain.std(axis=0) / unit) / np.sqrt(CHAINS))
    inside = (band["lower"].to_numpy() <= response) & (response <= band["upper"].to_numpy())
    coverage = inside.mean(axis=(0, 1))
    return result | {
        "95% band holds, least": coverage.min(),
        "95% band holds, most": coverage.max(),
    }
