"""The first paper's model against its Algorithm 1 in plain NumPy, on the Swiss roll.

Both keep 2,000 draws of t and give the posterior mean at 2,000 test rows. Algorithm 1 takes 3,000
steps and drops the first 1,000; its time is extrapolated from a few steps of each kind. It starts
at the posterior median, and its distance matrices are not timed.
"""

from argparse import ArgumentParser, Namespace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from benchmarks.harness.data import Floats, Split, simulate_dataset
from benchmarks.harness.measurement import compute_rmse, measure_call, warm_up
from benchmarks.harness.methods import create_gpwidget, create_paper_settings, run_gpwidget
from benchmarks.harness.report import Report

BURN_IN_STEPS, DRAW_COUNT, CHAIN_COUNT = 1000, 2000, 2


class Algorithm1:
    """Metropolis-Hastings on log t under the kNN prior, without its lower bound on t."""

    def __init__(self, split: Split, t: float) -> None:
        self.y = split.y
        self.squared_distances = cdist(split.X, split.X, "sqeuclidean")
        self.test_squared_distances = cdist(split.X_test, split.X, "sqeuclidean")
        self.rng = np.random.default_rng(0)
        self.t = t
        self.log_posterior, self.weights = self.evaluate_posterior(t)

    def evaluate_posterior(self, t: float) -> tuple[float, Floats]:
        n = len(self.y)
        kernel = np.exp(-self.squared_distances / (2 * t))
        affinity = (kernel.sum() - n) / (n * (n - 1))
        factor = cho_factor(kernel + 0.1**2 * np.eye(n))
        weights = cho_solve(factor, self.y)
        log_likelihood = -0.5 * self.y @ weights - np.log(np.diag(factor[0])).sum()
        return log_likelihood - np.log(t) - 1 / affinity, weights

    def take_step(self) -> None:
        t = self.t * np.exp(0.05 * self.rng.standard_normal())
        log_posterior, weights = self.evaluate_posterior(t)
        if t <= 1 and np.log(self.rng.random()) < log_posterior - self.log_posterior:
            self.t, self.log_posterior, self.weights = t, log_posterior, weights

    def step_and_predict(self) -> Floats:
        self.take_step()
        return np.exp(-self.test_squared_distances / (2 * self.t)) @ self.weights


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1600])
    parser.add_argument("--steps", type=int, default=10, help="timed steps of each kind")


def measure_both(split: Split, steps: int) -> dict[str, float]:
    sampling = {"draws": DRAW_COUNT // CHAIN_COUNT, "chains": CHAIN_COUNT}
    model = create_gpwidget(**create_paper_settings(), **sampling)
    mean, gpwidget_times = measure_call(lambda: model.fit(split.X, split.y).predict(split.X_test))
    chain = Algorithm1(split, float(np.median(model.posterior_["t"])))
    _, burn_in_times = measure_call(lambda: [chain.take_step() for _ in range(steps)])
    means, draw_times = measure_call(lambda: [chain.step_and_predict() for _ in range(steps)])
    numpy_seconds = BURN_IN_STEPS / steps * burn_in_times["cpu_seconds"]
    numpy_seconds += DRAW_COUNT / steps * draw_times["cpu_seconds"]
    return {
        "NumPy CPU seconds": numpy_seconds,
        "gpwidget CPU seconds": gpwidget_times["cpu_seconds"],
        "speed-up": numpy_seconds / gpwidget_times["cpu_seconds"],
        "NumPy RMSE": compute_rmse(np.mean(means, axis=0), split.y_test),
        "gpwidget RMSE": compute_rmse(mean, split.y_test),
    }


def run_suite(args: Namespace, report: Report) -> None:
    warm_up(run_gpwidget)
    for row_count in args.sizes:
        split = simulate_dataset("swiss_roll", row_count, seed=0)
        report.record_row(n=row_count, **measure_both(split, args.steps))
    report.add_table("The paper's model against Algorithm 1", report.rows.set_index("n"))
