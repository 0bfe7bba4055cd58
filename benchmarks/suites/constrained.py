"""Minimisation with constraints, two goals or failed runs, by `suggest` beside BoTorch.

Both start from the same Sobol' runs and add one run per step. Regret is the best feasible value
less the minimum or, with two goals, the largest possible hypervolume less that of the runs.
BoTorch has a SingleTaskGP per response, with qLogNEI or qLogNEHVI, 512 raw samples and 10 restarts.
Where runs fail, it multiplies by a variational GP classifier's probability of success. Both methods
are given the reference point of the hypervolume.
"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness.comparison import add_method_arguments, add_subset_argument, record_methods
from benchmarks.harness.data import Floats
from benchmarks.harness.measurement import Row, measure_call
from benchmarks.harness.methods import create_gpwidget
from benchmarks.harness.objectives import (
    Objective,
    evaluate_branin,
    evaluate_hartmann3,
    evaluate_hartmann6,
)
from benchmarks.harness.report import Report
from benchmarks.suites.optimise import Step


@dataclass(frozen=True)
class Task(Objective):
    """`f` returns a column per response: the goals, then constraints that must be at most 0.

    With two goals, `minimum` is minus the largest hypervolume below `reference`. With one,
    `reference` is the value of a search that has no feasible run.
    """

    reference: tuple[float, ...] = (0.0,)

    def compute_regret(self, Y: Floats) -> float:
        goal_count = len(self.reference)
        is_feasible = (Y[:, goal_count:] <= 0).all(axis=1) & ~np.isnan(Y[:, 0])
        goals = np.vstack([Y[is_feasible, :goal_count], self.reference]).clip(max=self.reference)
        if goal_count == 1:
            return goals.min() - self.minimum
        first, second = goals[np.argsort(goals[:, 0])].T
        heights = self.reference[1] - np.minimum.accumulate(second)
        return -self.minimum - np.diff(first, append=self.reference[0]) @ heights


def evaluate_gramacy(X: Floats) -> Floats:
    a, b = X.T
    wave = 1.5 - a - 2 * b - 0.5 * np.sin(2 * np.pi * (a**2 - 2 * b))
    return np.c_[a + b, wave, a**2 + b**2 - 1.5]


def evaluate_hartmann_in_ball(X: Floats) -> Floats:
    return np.c_[evaluate_hartmann6(X), np.linalg.norm(X, axis=1) - 1]


def evaluate_branin_currin(X: Floats) -> Floats:
    a, b = X.T
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return np.c_[evaluate_branin(X), -np.expm1(-0.5 / np.maximum(b, 1e-9)) * ratio]


def evaluate_dtlz2(X: Floats) -> Floats:
    radius, angle = 1 + np.sum((X[:, 1:] - 0.5) ** 2, axis=1), np.pi / 2 * X[:, 0]
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)]


def evaluate_failing_hartmann(X: Floats) -> Floats:
    """Return Hartmann-3, or NaN in a ball that contains its minimum."""
    is_failed = np.linalg.norm(X - [0.2, 0.55, 0.85], axis=1) < 0.3
    return np.where(is_failed, np.nan, evaluate_hartmann3(X))[:, None]


TASKS = {
    "gramacy": Task(evaluate_gramacy, 2, 6, 0.599788, reference=(2.0,)),
    "hartmann6": Task(evaluate_hartmann_in_ball, 6, 14, -3.32236801),
    "branin_currin": Task(evaluate_branin_currin, 2, 6, -59.3601187, reference=(18.0, 6.0)),
    "dtlz2": Task(evaluate_dtlz2, 4, 10, np.pi / 4 - 1.21, reference=(1.1, 1.1)),
    "failing": Task(evaluate_failing_hartmann, 3, 8, -3.78068),
}


def create_gpwidget_step(task: Task, seed: int) -> Step:
    model, goal_count = create_gpwidget(random_state=seed), len(task.reference)
    bounds = [(0, 1)] * task.input_count

    def propose_run(X: Floats, Y: Floats) -> Floats:
        y = Y if Y.shape[1] > 1 else Y[:, 0]
        if len(y) == task.initial_run_count:
            is_failed = np.isnan(Y[:, 0])
            model.fit(X[~is_failed], y[~is_failed])
            if is_failed.any():
                model.add_data(X[is_failed], y[is_failed])
        else:
            model.add_data(X[-1:], y[-1:])
        limits = dict.fromkeys(range(goal_count, Y.shape[1]), 0.0)
        limits |= enumerate(task.reference if goal_count > 1 else ())
        return model.suggest(
            goal=dict.fromkeys(range(goal_count), "min"),
            constraints={index: (None, limit) for index, limit in limits.items()},
            bounds=bounds,
            random_state=[seed, len(y)],
        )

    return propose_run


def create_botorch_step(task: Task, seed: int) -> Step:
    import torch
    from botorch.acquisition import LinearMCObjective, PriorGuidedAcquisitionFunction
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP, SingleTaskVariationalGP
    from botorch.optim import optimize_acqf
    from gpytorch.likelihoods import BernoulliLikelihood
    from gpytorch.mlls import ExactMarginalLogLikelihood, VariationalELBO

    torch.manual_seed(seed)
    cube = torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, task.input_count)

    def fit_success_probability(X: torch.Tensor, succeeded: torch.Tensor) -> Callable:
        labels, likelihood = succeeded.double()[:, None], BernoulliLikelihood()
        classifier = SingleTaskVariationalGP(X, labels, likelihood, inducing_points=X.clone())
        classifier.model.variational_strategy.inducing_points.requires_grad_(False)
        fit_gpytorch_mll(VariationalELBO(likelihood, classifier.model, num_data=len(X)))
        return lambda runs: likelihood(classifier.model(runs)).probs.clamp_min(1e-12).log()

    def propose_run(X: Floats, Y: Floats) -> Floats:
        runs, gains = torch.tensor(X), -torch.tensor(Y)
        succeeded = ~gains[:, 0].isnan()
        model = SingleTaskGP(runs[succeeded], gains[succeeded])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if len(task.reference) > 1:
            reference = [-value for value in task.reference]
            acquisition = qLogNoisyExpectedHypervolumeImprovement(
                model, reference, runs, prune_baseline=True
            )
        else:
            objective = LinearMCObjective(torch.eye(Y.shape[1], dtype=torch.double)[0])
            constraints = [lambda draws, j=j: -draws[..., j] for j in range(1, Y.shape[1])]
            acquisition = qLogNoisyExpectedImprovement(
                model, runs[succeeded], objective=objective, constraints=constraints or None
            )
        if not succeeded.all():
            log_probability = fit_success_probability(runs, succeeded)
            acquisition = PriorGuidedAcquisitionFunction(acquisition, log_probability, log=True)
        return optimize_acqf(acquisition, cube, q=1, num_restarts=10, raw_samples=512)[0].numpy()

    return propose_run


SCORES = ["regret", "mean_regret", "failed", "repeated", "cpu_seconds"]
METHODS = {"gpwidget": create_gpwidget_step, "botorch": create_botorch_step}


def add_arguments(parser: ArgumentParser) -> None:
    add_method_arguments(parser, METHODS)
    add_subset_argument(parser, "--problems", TASKS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=20)


def solve_task(method: str, task: Task, seed: int, steps: int) -> Row:
    """Return the final regret, its mean over the steps, and counts of failed and repeated runs."""
    propose_run, X = METHODS[method](task, seed), task.sample_sobol(task.initial_run_count, seed)
    times, regrets = [], []
    for _ in range(steps):
        with warnings.catch_warnings(action="ignore"):
            new, step_times = measure_call(propose_run, X, task.f(X))
        X = np.vstack([X, new])
        times.append(step_times)
        regrets.append(task.compute_regret(task.f(X)))
    failed = X[np.isnan(task.f(X)[:, 0])]
    is_close = np.abs(failed[:, None] - failed).max(axis=2) < 1e-3
    return {
        "regret": regrets[-1],
        "mean_regret": np.mean(regrets),
        "failed": len(failed),
        "repeated": int(np.tril(is_close, -1).any(axis=1).sum()),
        **pd.DataFrame(times[1:]).mean(),  # the first step includes imports
    }


def run_suite(args: Namespace, report: Report) -> None:
    for seed, name in product(range(args.seeds), args.problems):
        labels = {"problem": name, "seed": seed, "steps": args.steps}
        record_methods(args, report, labels, solve_task, TASKS[name], seed, args.steps)
    medians = report.rows.groupby(["problem", "method"], sort=False)[SCORES].median()
    report.add_table(f"Medians over {args.seeds} seeds of {args.steps} steps", medians)
