"""Functions on the unit cube, to minimise or to emulate. A factor's column holds its level."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import qmc

from benchmarks.harness.data import Floats


@dataclass(frozen=True)
class Objective:
    f: Callable[[Floats], Floats]
    input_count: int
    initial_run_count: int
    minimum: float = np.nan
    noise_sd: float = 0.0
    levels: dict[int, int] = field(default_factory=dict)

    def sample_sobol(self, count: int, seed: int) -> Floats:
        X = qmc.Sobol(self.input_count, rng=seed).random_base2(int(np.ceil(np.log2(count))))[:count]
        for column, levels in self.levels.items():
            X[:, column] = np.floor(X[:, column] * levels)
        return X


def evaluate_branin(X: Floats) -> Floats:
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def _evaluate_hartmann(X: Floats, widths: list[list[float]], centres: list[list[int]]) -> Floats:
    distances = np.sum(widths * (X[:, None] - np.array(centres) / 1e4) ** 2, axis=2)
    return -np.exp(-distances) @ [1, 1.2, 3, 3.2]


def evaluate_hartmann3(X: Floats) -> Floats:
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    return _evaluate_hartmann(X, [[3, 10, 30], [0.1, 10, 35]] * 2, centres)


def evaluate_hartmann6(X: Floats) -> Floats:
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return _evaluate_hartmann(X, widths, centres)


def evaluate_recipes(X: Floats) -> Floats:
    """A rippled bowl, which two factors move and raise."""
    first, second = X[:, 2].astype(int), X[:, 3].astype(int)
    centres = np.array([[0.2, 0.3], [0.7, 0.6], [0.5, 0.85]])[first] + 0.1 * second[:, None]
    offsets = X[:, :2] - centres
    bowl = np.sum(4 * offsets**2 + 0.15 * (1 - np.cos(12 * offsets)), axis=1)
    return bowl + np.array([0.4, 0.0, 0.2])[first] + 0.25 * (1 - second)


def evaluate_ackley(X: Floats) -> Floats:
    x = 15 * X - 5
    funnel = -20 * np.exp(-0.2 * np.sqrt(np.mean(x**2, axis=1)))
    return funnel - np.exp(np.mean(np.cos(2 * np.pi * x), axis=1)) + 20 + np.e


def evaluate_rosenbrock(X: Floats) -> Floats:
    x = 4.096 * X - 2.048
    return np.sum(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2, axis=1)


def evaluate_friedman(X: Floats) -> Floats:
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def evaluate_corner_wave(X: Floats) -> Floats:
    """Gramacy and Lee's function, which is flat but for one corner."""
    a, b = 8 * X.T[:2] - 2
    return a * np.exp(-(a**2) - b**2)


def evaluate_bump(X: Floats) -> Floats:
    """A narrow hill on a gentle slope."""
    a, b = X.T[:2]
    return np.exp(-40 * ((a - 0.7) ** 2 + (b - 0.35) ** 2)) + 0.3 * a + 0.2 * b**2


def evaluate_front(X: Floats) -> Floats:
    """Two plateaus, with a steep rise along a curve between them."""
    a, b = X.T[:2]
    return np.tanh(15 * (b - 0.3 - 0.5 * a**2))


MINIMISATION_OBJECTIVES = {
    "branin": Objective(evaluate_branin, 2, 6, 0.397887357),
    "hartmann6": Objective(evaluate_hartmann6, 6, 14, -3.32236801),
    "noisy": Objective(evaluate_hartmann3, 3, 8, -3.86278, noise_sd=0.2),
    "factors": Objective(evaluate_recipes, 4, 10, 0.0, levels={2: 3, 3: 2}),
    "hidden": Objective(lambda X: evaluate_hartmann6(X[:, 3::8]), 50, 20, -3.32236801),
    # Nothing in gpwidget was tuned on these two.
    "ackley": Objective(evaluate_ackley, 5, 12, 0.0),
    "rosenbrock": Objective(evaluate_rosenbrock, 3, 8, 0.0),
}
EMULATION_OBJECTIVES = {
    "friedman": Objective(evaluate_friedman, 10, 16),
    "corner": Objective(evaluate_corner_wave, 2, 16),
    # Nothing in gpwidget was tuned on these two.
    "bump": Objective(evaluate_bump, 5, 16),
    "front": Objective(evaluate_front, 4, 16),
}
