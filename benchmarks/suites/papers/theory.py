"""The papers' rates as experiments, on functions whose smoothness is known."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.harness.data import Floats, Split, split_with_noise
from benchmarks.suites.papers.experiment import Curve, Experiment, create_paper_factory
from gpwidget import priors

SMOOTHNESS = 1.5
SIZES = (50, 100, 200, 400, 800)
REPLICATES = 10
TEST_ROWS = 1000


def compute_minimax_rate(dimension: float) -> float:
    """Return the minimax slope of log error on log n, leaving out logarithmic factors."""
    return -SMOOTHNESS / (2 * SMOOTHNESS + dimension)


def compute_misspecified_rate(true_dimension: int, assumed_dimension: int) -> float:
    """Return the slope that the first paper's Theorem A.1 guarantees for a wrong dimension."""
    upper, lower = max(true_dimension, assumed_dimension), min(true_dimension, assumed_dimension)
    return -(1 - upper * true_dimension / (lower * (2 * SMOOTHNESS + upper))) / 2


def evaluate_rough_function(u: Floats, octaves: int = 10, waves: int = 16) -> Floats:
    """A fixed Weierstrass-type function: waves of frequency w have amplitude w ** -SMOOTHNESS."""
    rng = np.random.default_rng(0)
    count = octaves * waves
    frequency = 2 ** (np.arange(count) / waves)
    direction = rng.standard_normal((u.shape[1], count))
    direction *= 3 * frequency / np.linalg.norm(direction, axis=0)
    phase = rng.uniform(0, 2 * np.pi, count)
    return np.cos(u @ direction + phase) @ frequency**-SMOOTHNESS * 2 / np.sqrt(waves)


def sample_unit_cube(row_count: int, dimension: int, seed: int) -> Floats:
    return np.random.default_rng([seed, row_count]).random((row_count + TEST_ROWS, dimension))


def sample_manifold(dimension: int, ambient: int, row_count: int, seed: int) -> Split:
    """A cube bent through all the ambient directions, and scaled to a diameter of about one."""
    u = sample_unit_cube(row_count, dimension, seed)
    rng = np.random.default_rng(1)
    extra = ambient - dimension
    angles = u @ rng.normal(0, 2, (dimension, extra)) + rng.uniform(0, 2 * np.pi, extra)
    X = np.hstack([u, np.sin(angles) / np.sqrt(extra)])
    return split_with_noise(X / pdist(X[:200]).max(), evaluate_rough_function(u), row_count, seed)


def sample_anisotropic(row_count: int, seed: int) -> Split:
    """Three inputs: rough in the first, and infinitely smooth in the others."""
    u = sample_unit_cube(row_count, 3, seed)
    f = evaluate_rough_function(u[:, :1]) * (1 + 0.5 * np.sin(2 * u[:, 1]) * np.cos(2 * u[:, 2]))
    return split_with_noise(u, f, row_count, seed)


def sample_two_relevant(input_count: int, row_count: int, seed: int) -> Split:
    u = sample_unit_cube(row_count, input_count, seed)
    return split_with_noise(u, evaluate_rough_function(u[:, :2]), row_count, seed)


def build_experiments() -> dict[str, Experiment]:
    """Return the experiments by name."""

    def build_curve(label: str, sample: partial, prior: object, slope: float) -> Curve:
        return Curve(label, sample, create_paper_factory(prior), REPLICATES, slope)

    knn = priors.KNN(t_max=1)
    ambient = [
        build_curve(
            f"d = {d}, D = {D:,}", partial(sample_manifold, d, D), knn, compute_minimax_rate(d)
        )
        for d, D in [(1, 100), (2, 3), (2, 10), (2, 100), (2, 1000), (3, 100)]
    ]
    surface = partial(sample_manifold, 2, 10)
    misspecified = [build_curve("kNN prior", surface, knn, compute_minimax_rate(2))] + [
        build_curve(
            f"told d = {d}",
            surface,
            priors.RescaledGamma(dimension=d),
            compute_misspecified_rate(2, d),
        )
        for d in (1, 2, 5, 10)
    ]
    anisotropy = [
        build_curve(prior, partial(sample_anisotropic), prior, compute_minimax_rate(d))
        for prior, d in [("truncated-gamma", 3), ("anisotropic", 1)]
    ]
    irrelevant = [
        build_curve(
            f"{prior}, {D} inputs", partial(sample_two_relevant, D), prior, compute_minimax_rate(d)
        )
        for prior, D, d in [
            ("subset", 2, 2),
            ("subset", 10, 2),
            ("subset", 50, 2),
            ("adaptive", 50, 2),
            ("truncated-gamma", 10, 10),
        ]
    ]
    return {
        "ambient": Experiment("Intrinsic dimension d, ambient dimension D", SIZES, tuple(ambient)),
        "wrong-dimension": Experiment(
            "Rescaled gamma where d = 2, D = 10", SIZES, tuple(misspecified)
        ),
        "anisotropy": Experiment("One rough input of three", SIZES, tuple(anisotropy)),
        "irrelevant": Experiment("Two relevant inputs", SIZES[1:], tuple(irrelevant)),
    }
