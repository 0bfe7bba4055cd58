"""Minimisation by `suggest`, one run at a time, beside BoTorch's SingleTaskGP with qLogNEI.

Both start from the same Sobol' runs, and neither is given the noise sd. Regret is the least
noise-free value among the runs, less the true minimum. A step is one refit and one suggestion.
BoTorch gets one-hot factors, 512 raw samples and 10 restarts, for each combination of levels.
"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness.comparison import add_method_arguments, add_subset_argument, record_methods
from benchmarks.harness.data import Floats
from benchmarks.harness.measurement import Row, measure_call
from benchmarks.harness.methods import create_gpwidget
from benchmarks.harness.objectives import MINIMISATION_OBJECTIVES, Objective
from benchmarks.harness.report import Report

# From all runs so far and their results, to the next run.
Step = Callable[[Floats, Floats], Floats]


def create_gpwidget_step(objective: Objective, seed: int) -> Step:
    model = create_gpwidget(random_state=seed)
    names = [f"x{j}" for j in range(objective.input_count)]
    dtypes = {names[j]: "category" for j in objective.levels}
    bounds = {name: (0, 1) for j, name in enumerate(names) if j not in objective.levels}

    def propose_run(X: Floats, y: Floats) -> Floats:
        frame = pd.DataFrame(X, columns=names).astype(dtypes)
        if len(y) == objective.initial_run_count:
            model.fit(frame, y)
        else:
            model.add_data(frame[-1:], y[-1:])
        return model.suggest(1, "min", bounds=bounds, random_state=[seed, len(y)]).to_numpy(float)

    return propose_run


def create_botorch_step(objective: Objective, seed: int) -> Step:
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf, optimize_acqf_mixed
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    sizes = list(objective.levels.values())
    numeric_count = objective.input_count - len(sizes)

    def encode_one_hot(X: Floats) -> Floats:
        codes = (np.eye(size)[X[:, j].astype(int)] for j, size in objective.levels.items())
        return np.hstack([X[:, :numeric_count], *codes])

    levels = [[0] * numeric_count + [*codes] for codes in product(*map(range, sizes))]
    combinations = encode_one_hot(np.array(levels))
    fixed = [dict(enumerate(row[numeric_count:].tolist(), numeric_count)) for row in combinations]
    optimise = partial(optimize_acqf_mixed, fixed_features_list=fixed) if sizes else optimize_acqf

    def propose_run(X: Floats, y: Floats) -> Floats:
        train = torch.tensor(encode_one_hot(X))
        model = SingleTaskGP(train, -torch.tensor(y)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        cube = torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, train.shape[1])
        acquisition = qLogNoisyExpectedImprovement(model, train)
        run = optimise(acquisition, cube, q=1, num_restarts=10, raw_samples=512)[0].numpy()[0]
        blocks = np.split(run, np.cumsum([numeric_count, *sizes]))
        return np.array([[*blocks[0], *map(np.argmax, blocks[1:-1])]])

    return propose_run


SCORES = ["regret", "seconds", "cpu_seconds"]
METHODS = {"gpwidget": create_gpwidget_step, "botorch": create_botorch_step}


def add_arguments(parser: ArgumentParser) -> None:
    add_method_arguments(parser, METHODS)
    add_subset_argument(parser, "--problems", MINIMISATION_OBJECTIVES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=40)


def minimise_objective(method: str, objective: Objective, seed: int, steps: int) -> Row:
    propose_run = METHODS[method](objective, seed)
    X = objective.sample_sobol(objective.initial_run_count, seed)
    noise = np.random.default_rng(seed).normal(0, objective.noise_sd, len(X) + steps)
    times = []
    for _ in range(steps):
        with warnings.catch_warnings(action="ignore"):
            new, step_times = measure_call(propose_run, X, objective.f(X) + noise[: len(X)])
        X = np.vstack([X, new])
        times.append(step_times)
    # The first step includes imports, so its time is dropped.
    return {"regret": objective.f(X).min() - objective.minimum, **pd.DataFrame(times[1:]).mean()}


def run_suite(args: Namespace, report: Report) -> None:
    for seed, name in product(range(args.seeds), args.problems):
        labels = {"problem": name, "seed": seed, "steps": args.steps}
        objective = MINIMISATION_OBJECTIVES[name]
        record_methods(args, report, labels, minimise_objective, objective, seed, args.steps)
    medians = report.rows.groupby(["problem", "method"], sort=False)[SCORES].median()
    report.add_table(f"Medians over {args.seeds} seeds of {args.steps} steps", medians)
