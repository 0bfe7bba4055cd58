"""Fully Bayesian Gaussian-process regression for notebooks."""

from typing import Any

from gpwidget import datasets, priors
from gpwidget.estimators.classifier import GPClassifier
from gpwidget.estimators.comparison import compare
from gpwidget.estimators.density import GPDensity
from gpwidget.estimators.formula import gp
from gpwidget.estimators.poisson import GPPoissonRegressor
from gpwidget.estimators.regressor import GPRegressor
from gpwidget.storage.files import load

__all__ = [
    "GPClassifier",
    "GPDensity",
    "GPPoissonRegressor",
    "GPRegressor",
    "compare",
    "datasets",
    "gp",
    "load",
    "priors",
]


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext gpwidget` registers the `%gp` magic."""
    from gpwidget.notebook.magics import GPMagics

    ipython.register_magics(GPMagics)
