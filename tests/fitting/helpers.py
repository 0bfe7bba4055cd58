"""Generated data, and measurements of a fitted regressor."""

import numpy as np

import gpwidget as gw


def fit_regressor(X, y=None, row_noise_sd=None, **settings):
    return gw.GPRegressor(random_state=0, progress=False, **settings).fit(X, y, row_noise_sd)


def compute_rmse(predicted, expected):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(expected)) ** 2)))


def is_covered(model, X, y, **options):
    """Per row, whether the 95% interval contains `y`."""
    band = model.predict_interval(X, **options)
    return (band["lower"].to_numpy() <= y) & (y <= band["upper"].to_numpy())


def list_outliers(model):
    return np.flatnonzero(model.loo().outlying).tolist()


def format_summary(model):
    """The summary on one line."""
    return " ".join(str(model.summary()).split())


def list_added_terms(model):
    """The labels of the seasons and level shifts that most draws include."""
    return [term.label for term in model._fitted.time_terms if term.label != "trend"]


def draw_smooth_curve(x, lengthscale, rng):
    """A draw from a stationary Gaussian process of unit variance, by random Fourier features."""
    angles = np.outer(x, rng.standard_normal(200) / lengthscale) + rng.uniform(0, 2 * np.pi, 200)
    return np.cos(angles).sum(axis=1) / 10
