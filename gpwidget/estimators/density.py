"""Density estimation with a logistic Gaussian process."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin

from gpwidget._types import Floats
from gpwidget.data.messages import format_quoted
from gpwidget.data.schema import Schema
from gpwidget.data.table import Table
from gpwidget.estimators.base import make_generator
from gpwidget.estimators.latent import LatentModel
from gpwidget.estimators.reports import check_level
from gpwidget.inference.latent_problems import DensityProblem
from gpwidget.inference.problem import MAX_DRAWS, check_count
from gpwidget.model.priors import BandwidthPrior
from gpwidget.posterior.density import compute_density_band, get_density_estimate
from gpwidget.reports.rendering import Summary
from gpwidget.reports.summary import build_summary


class GPDensity(DensityMixin, LatentModel):
    """The density g0 exp(f) / ∫ g0 exp(f) of 1 to 5 numeric columns, for any number of rows.

    g0 is a simple density fitted to the data, and an input is included if it departs from g0.

    Parameters
    ----------
    bounds : None, (low, high), a list of such pairs, or a dict of them by column
        The support. One pair serves all columns, and None leaves an end open.
    formula : None or str
        One-sided, as in "~ a + log(b)". The density is that of the terms as written.

    The other parameters are those of `GPRegressor`; `amplitude` is on the log density scale.
    """

    _family = "density"

    def __init__(
        self,
        prior: str | BandwidthPrior = "auto",
        *,
        bounds: Any = None,
        kernel: str = "auto",
        amplitude: str | float = "auto",
        warp: str | bool = "auto",
        sampler: str = "auto",
        draws: str | int = "auto",
        chains: int = 4,
        warmup: str | int = "auto",
        formula: str | None = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.bounds = bounds
        self.kernel = kernel
        self.amplitude = amplitude
        self.warp = warp
        self.sampler = sampler
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.formula = formula
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def score_samples(self, X: Any) -> Floats:
        """Compute the log of the posterior mean density at each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows,)
            -inf only outside the bounds.
        """
        rows = self._encode_rows(X)
        return rows.expand_results(
            get_density_estimate(self._fitted).compute_log_density(rows.values)
        )

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the total log density of the complete rows, as `KernelDensity` does.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        y : None
            Ignored.

        Returns
        -------
        float
        """
        return float(np.nansum(self.score_samples(X)))

    def density_interval(self, X: Any, level: float = 0.95) -> pd.DataFrame:
        """Compute the density at each row, with a pointwise credible interval.

        Parameters
        ----------
        X : table of shape (n_rows, n_inputs)
        level : float, default 0.95
            The probability of each equal-tailed interval.

        Returns
        -------
        DataFrame of shape (n_rows, 3)
            `fit`, `lower` and `upper`.
        """
        check_level(level)
        rows = self._encode_rows(X)
        columns = compute_density_band(
            *get_density_estimate(self._fitted).compute_log_posterior(rows.values), level
        )
        return pd.DataFrame(rows.expand_results(columns.T), rows.index, ["fit", "lower", "upper"])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats | pd.DataFrame:
        """Draw new rows from the posterior mean density.

        Parameters
        ----------
        n_samples : int, default 1
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_inputs)
            A DataFrame if the training columns had names.
        """
        check_count("n_samples", n_samples, 1, MAX_DRAWS)
        values = get_density_estimate(self._fitted).draw_samples(
            n_samples, make_generator(random_state)
        )
        schema = self._fitted.table.schema
        if not schema.named:
            return values
        return pd.DataFrame(
            {n: schema.decode_input(j, values[:, j]) for j, n in enumerate(schema.names)}
        )

    def summary(self) -> Summary:
        """Summarise the fit on one screen.

        Returns
        -------
        Summary
            It prints as text, and displays as HTML in a notebook.
        """
        return build_summary(self._fitted, self._call)

    def _build_problem(self, table: Table) -> DensityProblem:
        bounds = _read_bounds(self.bounds, table.schema)
        return DensityProblem(table, *self._build_settings(), self._family, False, bounds)


def _read_bounds(bounds: Any, schema: Schema) -> Floats:
    """Return the lower and upper bound of each input, shaped (2, input)."""
    inputs = len(schema.names)
    result = np.tile([[-np.inf], [np.inf]], inputs)
    pairs: dict[int, Any] = {}
    if isinstance(bounds, Mapping):
        pairs = {schema.find_input(name): pair for name, pair in bounds.items()}
    elif _is_pair(bounds):
        pairs = dict.fromkeys(range(inputs), bounds)
    elif isinstance(bounds, tuple | list | np.ndarray) and len(bounds) == inputs:
        pairs = dict(enumerate(bounds))
    elif bounds is not None:
        raise ValueError(
            f"bounds must be (low, high), one such pair for each of the {inputs} columns, or a "
            f"dict of pairs by column; got {bounds!r}."
        )
    for input, pair in pairs.items():
        for end, value in enumerate(pair if _is_pair(pair) else ()):
            if value is not None and value != result[end, input]:
                result[end, input] = schema.encode_input(input, value)[0]
        if not (pair is None or (_is_pair(pair) and result[0, input] < result[1, input])):
            raise ValueError(
                f"The bounds of {format_quoted(schema.names[input])} must be (low, high) with low "
                f"< high; got {pair!r}."
            )
    return result


def _is_pair(value: Any) -> bool:
    sequence = isinstance(value, tuple | list | np.ndarray)
    return sequence and len(value) == 2 and not any(map(np.ndim, value))
