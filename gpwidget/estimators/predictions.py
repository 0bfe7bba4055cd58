"""Predictions at new rows, for every family."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from gpwidget._types import Floats
from gpwidget.data import checks
from gpwidget.data.censoring import read_censoring
from gpwidget.data.messages import format_quoted
from gpwidget.estimators.base import make_generator
from gpwidget.estimators.reports import check_level
from gpwidget.families.distributions import Distribution
from gpwidget.families.gaussian import Gaussian
from gpwidget.inference.problem import MAX_DRAWS, check_count
from gpwidget.model.settings import check_choice
from gpwidget.posterior.incomplete import with_imputation
from gpwidget.posterior.loo import compute_log_probability
from gpwidget.posterior.mixture import KINDS, Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.units import get_mixture_in_units
from gpwidget.reports.scores import compute_concordance


class Predictions:
    """The distribution at the rows of `X` of a new response or, for "confidence", of its mean.

    Results have an entry for every row, which is NaN if the row cannot be predicted.
    """

    def __init__(
        self,
        posterior: Posterior,
        X: Any,
        kind: str = "prediction",
        noise_sd: Any = None,
        units: str = "formula",
        exposure: Any = None,
        trials: Any = None,
    ) -> None:
        check_choice("kind", kind, KINDS)
        self.X, self.kind, self.schema = X, kind, posterior.table.schema
        rows = self.schema.encode_rows(X)
        mixture = get_mixture_in_units(posterior, units)
        if noise_sd is not None and posterior.table.noise_sd is None:
            mixture = _remove_tails(mixture)
        self.mixture = with_imputation(mixture, rows.values)
        count, self._noise_sd = len(rows.complete), noise_sd
        offsets = self.schema.encode_offset(X, count, exposure)
        if offsets is None and posterior.table.offset is not None:
            raise ValueError(
                "This model was fitted with an exposure. Give exposure for the new rows too; "
                "exposure=1 gives the rate. For cross-validation, write offset(log(exposure)) in a "
                "formula, or call sklearn.set_config(enable_metadata_routing=True) so that "
                "params={'exposure': ...} also reaches score."
            )
        sizes = np.ones(count) if trials is None else checks.read_trials(trials, count)
        offsets = np.zeros(count) if offsets is None else offsets
        known = ~np.isnan(offsets + sizes)
        if not known.all():
            values = rows.values[known[rows.complete]]
            rows = replace(rows, values=values, complete=rows.complete & known)
        self.rows, self._trials = rows, sizes[rows.complete]
        self._offsets = offsets[rows.complete] - posterior.result.problem.typical_offset

    def compute_columns(
        self, extract: Callable[[Distribution, slice], Sequence[Floats]]
    ) -> list[Floats]:
        """Return the columns that `extract` computes from each batch's distribution."""
        values, known = self.rows.values, self._read_known_noise()

        def read_batch(batch: slice) -> Floats:
            noise_sd = None if known is None else known[batch]
            arguments = noise_sd, self._offsets[batch], self._trials[batch]
            distribution = self.mixture.predict_distribution(values[batch], self.kind, *arguments)
            return np.transpose(extract(distribution, batch))

        columns = np.ascontiguousarray(self.mixture.map_batches(read_batch, values).T)
        return [self.rows.expand_results(column) for column in columns]

    def compute_mean(self) -> Floats:
        if self.mixture.is_linear:
            return self.rows.expand_results(
                self.mixture.predict_mean(self.rows.values) + self._offsets
            )
        return self.compute_columns(lambda y, _: [y.mean])[0]

    def compute_mean_and_sd(self) -> tuple[Floats, Floats]:
        mean, sd = self.compute_columns(lambda y, _: [y.mean, y.sd])
        return mean, sd

    def compute_mean_and_covariance(self) -> tuple[Floats, Floats]:
        mean, covariance = self.mixture.predict_covariance(
            self.rows.values, self.kind, self._read_known_noise(), self._offsets
        )
        return self.rows.expand_results(mean), self.rows.expand_results(
            self.rows.expand_results(covariance).T
        )

    def compute_interval(self, level: float) -> pd.DataFrame:
        check_level(level)
        band = np.transpose(self.compute_columns(lambda y, _: y.compute_band(level)))
        return pd.DataFrame(band, self.rows.index, ["fit", "lower", "upper"])

    def compute_log_density(self, y: Any, censoring: Any = None) -> Floats:
        recipe = self.schema.recipe if y is None else None
        observed, codes = read_censoring(recipe, self.X, self._encode_observed(y), censoring)
        codes = (np.zeros(len(observed)) if codes is None else codes)[self.rows.complete]
        responses = np.nan_to_num(observed[self.rows.complete])
        if self.schema.has_trials:
            responses = np.round(responses * self._trials)
        (result,) = self.compute_columns(
            lambda distribution, batch: [
                compute_log_probability(distribution, responses[batch], codes[batch])
            ]
        )
        return np.where(np.isnan(observed), np.nan, result)

    def compute_cdf(self, y: Any) -> Floats:
        """Return P(response <= y), shaped (row,), for a number `y` or one per row."""
        try:
            bounds = np.array(y, dtype=float).squeeze()
        except (TypeError, ValueError):
            bounds = None
        if y is None or bounds is None or bounds.ndim > 1:
            raise ValueError(f"y must be a number, or one number per row; got {format_quoted(y)}.")
        if np.ndim(y):
            checks.check_lengths(len(self.rows.complete), bounds.size, "y")
        bounds = np.broadcast_to(bounds, self.rows.complete.shape)[self.rows.complete]
        is_finite = np.isfinite(bounds)
        finite, limits = np.where(is_finite, bounds, 0), np.heaviside(bounds, 0)
        return self.compute_columns(
            lambda distribution, batch: [
                np.where(
                    is_finite[batch],
                    distribution.compute_cdf(finite[batch]).clip(0, 1),
                    limits[batch],
                )
            ]
        )[0]

    def draw_samples(self, count: int, random_state: Any) -> Floats:
        check_count("n_samples", count, 1, MAX_DRAWS)
        values, generator = self.rows.values, make_generator(random_state)
        arguments = self._read_known_noise(), self._offsets, self._trials
        samples = self.mixture.draw_samples(values, count, generator, self.kind, *arguments)
        return self.rows.expand_results(samples)

    def compute_score(
        self, fit: Floats, y: Any, sample_weight: Any, censoring: Any = None
    ) -> float:
        """Return R², or with censoring the concordance, over the rows with a response and a fit."""
        recipe = self.schema.recipe
        observed, censoring = read_censoring(recipe, self.X, self._encode_observed(y), censoring)
        known = ~np.isnan(fit + observed)
        weights = np.ones(len(fit)) if sample_weight is None else np.asarray(sample_weight)
        if censoring is None:
            return float(r2_score(observed[known], fit[known], sample_weight=weights[known]))
        return compute_concordance(observed[known], fit[known], weights[known], censoring[known])

    def _encode_observed(self, y: Any) -> Floats:
        observed = self.schema.encode_response(self.X, y)
        checks.check_lengths(len(self.rows.complete), len(observed), "y")
        return observed

    def _read_known_noise(self) -> Floats | None:
        noise_sd, complete = self._noise_sd, self.rows.complete
        needed = self.kind == "prediction" or not self.mixture.is_linear
        if noise_sd is None and self.schema.recipe and needed:
            noise_sd = self.schema.recipe.get_noise_column(self.X)
        return None if noise_sd is None else checks.read_noise_sd(noise_sd, len(complete))[complete]


def _remove_tails(mixture: Mixture) -> Mixture:
    """Return `mixture` without heavy tails, for predictions with a user-supplied noise sd.

    Under a learned transform, `Mixture.predict_distribution` already adds that noise as normal.
    """
    family = mixture.families[0]
    if not (isinstance(family, Gaussian) and family.tails) or mixture.structure.transform:
        return mixture
    return mixture.with_family(replace(family, tails=None))
