"""gpwidget and its peers. Each `run_` function fits a split and predicts its test rows.

Peers get standardised inputs, a learned noise level and their default optimisers.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from scipy import stats
from sklearn import ensemble, gaussian_process, linear_model
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler

import gpwidget as gw
from benchmarks.harness.data import Floats, Split

INTERVAL_LEVELS = np.array([[0.5], [0.8], [0.95]])
# scikit-learn's cost grows with the number of lengthscales, so more columns than this share one.
MAX_LENGTHSCALES = 30
ESTIMATORS = {
    "regression": gw.GPRegressor,
    "labels": gw.GPClassifier,
    "counts": gw.GPPoissonRegressor,
    "density": gw.GPDensity,
}


@dataclass(frozen=True)
class Prediction:
    """A method's result for the test rows.

    `mean` is the mean response or, for labels, the probabilities, shaped (row, label).
    `intervals` holds the lower and the upper bounds, each with a row per entry of
    `INTERVAL_LEVELS`. `cpu_seconds` is set by a method that runs in another program.
    """

    mean: Floats
    intervals: tuple[Floats, Floats] | None = None
    model: Any = None
    cpu_seconds: float | None = None


Method = Callable[[Split], Prediction]


def predict_mean(model: Any, split: Split, X: Any, X_test: Any) -> Prediction:
    """Fit a scikit-learn estimator to `X`, and predict the mean or the probabilities."""
    model.fit(X, split.y)
    predict = model.predict_proba if split.family == "labels" else model.predict
    return Prediction(predict(X_test), model=model)


def predict_normal(model: Any, split: Split, X: Any, X_test: Any) -> Prediction:
    """Fit a scikit-learn regressor to `X`, and form normal intervals from its mean and sd."""
    mean, sd = model.fit(X, split.y).predict(X_test, return_std=True)
    return Prediction(mean, stats.norm.interval(INTERVAL_LEVELS, mean, sd), model)


def encode_inputs(split: Split) -> list[Floats]:
    """Return the training and test matrices: one-hot text, standardised by the training rows.

    Columns that are constant in the training rows are dropped.
    """
    rows = pd.concat([pd.DataFrame(split.X), pd.DataFrame(split.X_test)])
    values, train_count = pd.get_dummies(rows, drop_first=True).to_numpy(float), len(split.y)
    mean, sd = values[:train_count].mean(axis=0), values[:train_count].std(axis=0)
    return np.split((values - mean)[:, sd > 0] / sd[sd > 0], [train_count])


def create_gpwidget(family: str = "regression", **parameters: Any) -> Any:
    """Return the seeded estimator for `family`, with defaults for all but `parameters`."""
    return ESTIMATORS[family](**{"progress": False, "random_state": 0} | parameters)


def create_paper_settings(prior: Any = None) -> dict[str, Any]:
    """Return the parameters of the first paper's model; `prior` defaults to its kNN prior."""
    fixed = {"kernel": "se", "noise_sd": 0.1, "amplitude": 1, "mean": 0, "scaling": False}
    return {"prior": prior or gw.priors.KNN(t_max=1), **fixed}


def run_gpwidget(split: Split, output: str = "intervals", **parameters: Any) -> Prediction:
    """Run gpwidget on the raw inputs. `output` is "mean", "sd" or "intervals"."""
    model = create_gpwidget(split.family, **parameters)
    if output == "sd":
        return predict_normal(model, split, split.X, split.X_test)
    prediction = predict_mean(model, split, split.X, split.X_test)
    if output == "mean" or split.family == "labels":
        return prediction
    bands = [model.predict_interval(split.X_test, level=level) for level in INTERVAL_LEVELS.flat]
    lower, upper = np.stack([band[["lower", "upper"]].to_numpy().T for band in bands], axis=1)
    return Prediction(prediction.mean, (lower, upper), model)


def run_linear(split: Split) -> Prediction:
    if split.family == "regression":
        return predict_normal(linear_model.BayesianRidge(), split, *encode_inputs(split))
    if split.family == "labels":
        model = linear_model.LogisticRegressionCV(scoring="neg_log_loss")
    else:
        model = linear_model.PoissonRegressor()
    return predict_mean(model, split, *encode_inputs(split))


def run_forest(split: Split) -> Prediction:
    if split.family == "labels":
        model = ensemble.RandomForestClassifier(300, random_state=0)
    else:
        model = ensemble.RandomForestRegressor(300, max_features=0.5, random_state=0)
    return predict_mean(model, split, *encode_inputs(split))


def run_catboost(split: Split) -> Prediction:
    """Run CatBoost's defaults, with text columns as categories and a missing text as one more."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categorical = list(split.X.select_dtypes(exclude="number"))
    model = (CatBoostClassifier if split.family == "labels" else CatBoostRegressor)(
        cat_features=categorical,
        thread_count=joblib.cpu_count(),
        verbose=False,
        allow_writing_files=False,
    )
    fill_values = dict.fromkeys(categorical, "missing")
    return predict_mean(model, split, split.X.fillna(fill_values), split.X_test.fillna(fill_values))


def run_mgcv(split: Split) -> Prediction:
    # Plain names and a prefix on each level keep R from reading text as numbers or as missing.
    rows = pd.concat([split.X, split.X_test])
    for name in rows.select_dtypes(exclude="number"):
        rows[name] = "level " + rows[name]
    rows.columns = [f"x{index}" for index in range(rows.shape[1])]
    rows["y"] = np.pad(split.y, (0, len(split.y_test)))
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "rows.csv"), Path(directory, "prediction.csv")
        rows.to_csv(input_path, index=False)
        script = Path(__file__).with_name("mgcv.R")
        command = ["Rscript", script, input_path, str(len(split.y)), split.family, output_path]
        process = subprocess.run(command, capture_output=True, text=True)
        if "no package called" in process.stderr:
            raise ImportError(process.stderr)
        if process.returncode:
            raise RuntimeError(process.stderr or f"Rscript exited with {process.returncode}.")
        result = pd.read_csv(output_path)
    mean, sd, size, seconds = result[["mean", "sd", "size", "seconds"]].to_numpy(float).T
    if split.family == "labels":
        return Prediction(np.c_[1 - mean, mean], cpu_seconds=seconds[0])
    counts = split.family == "counts"
    distribution = stats.nbinom(size, size / (size + mean)) if counts else stats.norm(mean, sd)
    return Prediction(mean, distribution.interval(INTERVAL_LEVELS), cpu_seconds=seconds[0])


def create_sklearn_gp(shape_kernel: Any, family: str = "regression") -> Any:
    """Return scikit-learn's GP with `shape_kernel`, a learned amplitude and learned noise."""
    kernel = ConstantKernel() * shape_kernel
    if family == "labels":
        return gaussian_process.GaussianProcessClassifier(kernel)
    return gaussian_process.GaussianProcessRegressor(kernel + WhiteKernel(0.1), normalize_y=True)


def create_matern(column_count: int, per_column: bool = True) -> Matern:
    """Return a Matérn 5/2 kernel that starts at the typical distance of standardised rows."""
    lengthscale = np.sqrt(column_count)
    return Matern([lengthscale] * column_count if per_column else lengthscale, nu=2.5)


def run_sklearn_gp(split: Split) -> Prediction:
    X, X_test = encode_inputs(split)
    kernel = create_matern(X.shape[1], per_column=X.shape[1] <= MAX_LENGTHSCALES)
    predict = predict_mean if split.family == "labels" else predict_normal
    return predict(create_sklearn_gp(kernel, split.family), split, X, X_test)


def run_sklearn_isotropic_gp(split: Split) -> Prediction:
    """Run a squared exponential with one bandwidth, on unscaled inputs."""
    return predict_normal(create_sklearn_gp(RBF(1.0)), split, split.X, split.X_test)


class GPBoost:
    """GPBoost's Matérn 5/2 GP with a range per input. `options` are passed to `GPModel`."""

    def __init__(self, **options: Any) -> None:
        self.options = options

    def fit(self, X: Floats, y: Floats) -> Self:
        from gpboost import GPModel

        self.scaler = StandardScaler().fit(X)
        self.y_mean, self.y_sd = y.mean(), y.std()
        kernel = {"cov_function": "matern_ard", "cov_fct_shape": 2.5}
        self.model = GPModel(gp_coords=self.scaler.transform(X), **kernel, **self.options)
        self.model.fit(y=(y - self.y_mean) / self.y_sd)
        return self

    def predict(self, X: Floats, return_std: bool = False) -> Any:
        result = self.model.predict(gp_coords_pred=self.scaler.transform(X), predict_var=return_std)
        mean = self.y_mean + self.y_sd * result["mu"]
        return (mean, self.y_sd * np.sqrt(result["var"])) if return_std else mean
