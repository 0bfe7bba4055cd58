"""The workloads. Each yields named calls, in the order in which a user would make them."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpwidget as gw
from benchmarks.harness.data import Split, read_rdataset
from benchmarks.harness.methods import GPBoost, create_gpwidget, create_matern, create_sklearn_gp

Calls = Iterator[tuple[str, Callable[[], Any]]]
TEST_ROWS, JOINT_ROWS, ADDED_ROWS = 1000, 200, 10
# Above this row count the regressor's peer is GPBoost's Vecchia approximation.
MAX_EXACT_PEER_ROWS = 1000


def generate_split(row_count: int, input_count: int) -> Split:
    """Sample a sine, a convex term and a product in up to five correlated inputs."""
    rng, total_count = np.random.default_rng(0), row_count + TEST_ROWS
    X = rng.uniform(-1, 1, (total_count, input_count)) + 0.3 * rng.normal(size=(total_count, 1))
    a, b, c, d, e = X[:, np.arange(5) % input_count].T
    f = np.sin(2 * a + b) + 0.5 * np.sqrt(1 + 4 * c**2) + 0.5 * d * np.tanh(e) - 0.8
    y = f + 0.2 * rng.standard_normal(total_count)
    return Split(X[:row_count], y[:row_count], X[row_count:], y[row_count:])


def load_computers(row_count: int) -> Split:
    """Return `row_count` training rows of Ecdat's Computers, whose response is skewed."""
    table = read_rdataset("Ecdat", "Computers").sample(frac=1, random_state=0)
    y = table.pop("price").to_numpy(float)
    X = pd.get_dummies(table, drop_first=True).to_numpy(float)
    train, test = slice(TEST_ROWS, TEST_ROWS + row_count), slice(TEST_ROWS)
    return Split(X[train], y[train], X[test], y[test])


def iterate_fit_and_predict(model: Any, split: Split) -> Calls:
    X_test = split.X_test
    yield "fit", partial(model.fit, split.X, split.y)
    yield "first predict", partial(model.predict, X_test)
    yield "predict", partial(model.predict, X_test)
    yield "predict one row, 100 times", lambda: [model.predict(row[None]) for row in X_test[:100]]
    yield "predict with sd", partial(model.predict, X_test, return_std=True)


def iterate_regressor(split: Split) -> Calls:
    model, X_test, X_joint = create_gpwidget(), split.X_test, split.X_test[:JOINT_ROWS]
    incomplete, (low, high) = X_test.copy(), np.quantile(split.X[:, 0], [0.25, 0.75])
    incomplete[::5, 0] = np.nan

    def copy_model() -> gw.GPRegressor:
        """Return a copy with empty caches, since reports share cached results."""
        return pickle.loads(pickle.dumps(model))

    yield from iterate_fit_and_predict(model, split)
    yield "predict with covariance", partial(model.predict, X_joint, return_cov=True)
    yield "sample_y", partial(model.sample_y, X_joint, 10)
    yield "gradient", partial(model.gradient, X_test)
    yield "predict_interval", partial(model.predict_interval, X_test)
    yield "predict_interval, a fifth incomplete", partial(model.predict_interval, incomplete)
    yield "effect", partial(copy_model().effect, "x0")
    if X_test.shape[1] > 1:
        yield "effect of two inputs", partial(copy_model().effect, ["x0", "x1"])
    yield "contrast", partial(copy_model().contrast, "x0", high, low)
    yield "loo", copy_model().loo
    summary_model = copy_model()
    yield "summary", lambda: str(summary_model.summary())
    with TemporaryDirectory() as directory:
        yield "save", partial(model.save, Path(directory, "model.pkl"))
        yield "load", partial(gw.load, Path(directory, "model.pkl"))
        yield "dashboard (to_html)", partial(copy_model().to_html, Path(directory, "model.html"))
    for goal in ("min", "explore"):
        yield f"suggest, {goal}", partial(model.suggest, 1, goal, random_state=0)
    yield "add_data", partial(model.add_data, X_test[:ADDED_ROWS], split.y_test[:ADDED_ROWS])


def iterate_regressor_peer(split: Split) -> Calls:
    if len(split.y) > MAX_EXACT_PEER_ROWS:
        yield from iterate_fit_and_predict(GPBoost(gp_approx="vecchia"), split)
        return
    scaler, regressor = StandardScaler(), create_sklearn_gp(create_matern(split.X.shape[1]))
    model, X_joint = make_pipeline(scaler, regressor), split.X_test[:JOINT_ROWS]
    yield from iterate_fit_and_predict(model, split)
    yield "predict with covariance", partial(model.predict, X_joint, return_cov=True)
    yield "sample_y", lambda: regressor.sample_y(scaler.transform(X_joint), 10)
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.pkl")
        yield "save", lambda: path.write_bytes(pickle.dumps(model))
        yield "load", lambda: pickle.loads(path.read_bytes())
    X, y = np.r_[split.X, split.X_test[:ADDED_ROWS]], np.r_[split.y, split.y_test[:ADDED_ROWS]]
    yield "add_data", partial(model.fit, X, y)


def iterate_density(model: Any, split: Split) -> Calls:
    yield "fit", partial(model.fit, split.X)
    yield "first predict", partial(model.score_samples, split.X_test)
    yield "predict", partial(model.score_samples, split.X_test)


KERNEL_DENSITY = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.05, 1, 8)})
WORKLOADS: dict[str, dict[str, Callable[[Split], Calls]]] = {
    "regressor": {"gpwidget": iterate_regressor, "peer": iterate_regressor_peer},
    "real": {"gpwidget": iterate_regressor, "peer": iterate_regressor_peer},
    "density": {
        "gpwidget": lambda split: iterate_density(create_gpwidget("density"), split),
        "peer": partial(iterate_density, KERNEL_DENSITY),
    },
}
