"""An experiment is a set of curves: the error of one method on one kind of data, as n grows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness.data import Split
from benchmarks.harness.measurement import Row, compute_rmse, measure_call
from benchmarks.harness.methods import create_gpwidget, create_paper_settings

# From a seed to an unfitted estimator.
ModelFactory = Callable[[int], BaseEstimator]


@dataclass(frozen=True)
class Curve:
    """`sample(row_count, seed)` generates data. `rate` is the slope that theory predicts."""

    label: str
    sample: Callable[[int, int], Split]
    create_model: ModelFactory
    replicates: int
    rate: float | None = None


@dataclass(frozen=True)
class Experiment:
    """Curves over the same training sizes. `single_point` adds the error of y as an estimate."""

    title: str
    sizes: tuple[int, ...]
    curves: tuple[Curve, ...]
    single_point: bool = False


def create_regressor(seed: int, **parameters: Any) -> BaseEstimator:
    """Return `GPRegressor` on one thread, since the replicates already use all cores."""
    return create_gpwidget(n_jobs=1, random_state=seed, **parameters)


def create_paper_factory(prior: Any = None) -> ModelFactory:
    """Return a factory of the papers' model: unit amplitude, zero mean and known noise."""
    return partial(create_regressor, **create_paper_settings(prior))


def run_replicate(curve: Curve, row_count: int, seed: int) -> Row:
    """Return one replicate's errors against the noiseless f, and its times."""

    def compute_errors() -> dict[str, float]:
        split = curve.sample(row_count, seed)
        # gpwidget's warnings are counted as `unconverged`. On collinear pixels, the lasso's weights
        # converge long after its predictions.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = curve.create_model(seed).fit(split.X, split.y)
        return {
            "test": compute_rmse(model.predict(split.X_test), split.y_test),
            "in_sample": compute_rmse(model.predict(split.X), split.f),
            "single_point": compute_rmse(split.y, split.f),
            "unconverged": hasattr(model, "diagnostics_") and not model.diagnostics_.converged,
        }

    errors, times = measure_call(compute_errors)
    return {"curve": curve.label, "n": row_count, "replicate": seed, **errors, **times}
