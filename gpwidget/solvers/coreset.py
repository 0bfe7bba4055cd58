"""A coreset: sampled rows whose adjusted responses and noise reproduce the likelihood of smooth f.

About a fit g with residuals r, the log density of the data given f = g + d is that given g, plus
the sum of (r d - d² / 2) / noise. A weighted sample estimates the sum of d² well. The sum of r d
carries the information, so the sample's residuals are adjusted to make it exact for every d in the
span of the inducing-point basis and of linear functions of the inputs.
"""

from dataclasses import replace
from math import log, pi

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance, Directions
from gpwidget.solvers.fitc import FITC
from gpwidget.solvers.interface import Derivatives

_MAX_LINEAR_INPUTS = 300


def draw_rows(noise: Floats, count: int) -> tuple[Ints, Floats]:
    """Return about `count` rows, favouring low `noise`, and their sampling probabilities."""
    probabilities = np.minimum(count * (1 / len(noise) + 1 / noise / (1 / noise).sum()) / 2, 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(noise)) < probabilities)
    return rows, probabilities[rows]


class Coreset:
    """The sampled `rows`, adjusted to `model`: a reference fit to all the raw rows `values`.

    Raises `LinAlgError` if the adjusted residual sum of squares exceeds that of all rows.
    """

    def __init__(self, model: FITC, values: Floats, rows: Ints, probabilities: Floats) -> None:
        self.rows, self._probabilities = rows, probabilities
        data, self._residuals = model.data, np.empty(len(values))
        linear_features = values[:, : values.shape[1] * (values.shape[1] <= _MAX_LINEAR_INPUTS)]

        def compute_basis(batch: Ints | slice) -> Floats:
            return np.vstack(
                [
                    model.compute_basis(data.select_rows(batch))[0],
                    (linear_features[batch] - linear_features[0]).T,
                ]
            )

        def compute_scores(batch: slice) -> tuple[Floats]:
            basis = compute_basis(batch)
            fitted = model.coefficients @ basis[: len(model.coefficients)]
            self._residuals[batch] = model.observed[batch] - fitted
            return (basis @ (self._residuals[batch] / data.noise[batch]),)

        # The linear features are nearly collinear with the basis, so both are scored in one sum.
        (scores,) = model.sum_batches(compute_scores)
        sd = np.sqrt(data.noise[rows] * probabilities)
        basis = compute_basis(rows) / sd
        norms = np.maximum(np.linalg.norm(basis, axis=1), 1e-300)
        basis /= norms[:, None]
        whitened = self._residuals[rows] / np.sqrt(data.noise[rows])
        gram = basis @ basis.T + 1e-8 * np.eye(len(basis))
        whitened += np.linalg.solve(gram, scores / norms - basis @ whitened) @ basis
        coreset_rss, total_rss = whitened @ whitened, (self._residuals**2 / data.noise).sum()
        if not coreset_rss <= total_rss:
            # The likelihood would be unbounded as the noise variance tends to 0.
            raise np.linalg.LinAlgError(
                f"Coreset residual sum of squares ({coreset_rss:.3g}) exceeds that of all "
                f"{len(values)} rows ({total_rss:.3g})."
            )
        self._sample_residuals = whitened * sd
        self.y = (model.observed - self._residuals)[rows] + self._sample_residuals

    def restrict_covariance(self, covariance: Covariance) -> Covariance:
        sample = covariance.select_rows(self.rows)
        return replace(sample, noise=sample.noise * self._probabilities)

    def restrict_directions(self, directions: Directions) -> Directions:
        distances = tuple(each.select_rows(self.rows) for each in directions.distances)
        return Directions(distances, directions.noise[self.rows] * self._probabilities[:, None])

    def compute_remainder(self, covariance: Covariance) -> float:
        """Return the log likelihood of all rows minus the sample's; it depends only on noise."""
        sample_noise = covariance.noise[self.rows] * self._probabilities
        sample_value = _compute_normal_log_density(self._sample_residuals, sample_noise)
        return _compute_normal_log_density(self._residuals, covariance.noise) - sample_value

    def add_remainder_derivatives(
        self, result: Derivatives, covariance: Covariance, directions: Directions
    ) -> Derivatives:
        """Return the derivatives for all rows, updating the sample's `result` in place."""
        noise, log_noise_slopes = covariance.noise, directions.noise / covariance.noise[:, None]
        squared_residuals, counts = self._residuals**2 / noise, np.ones(len(noise))
        squared_residuals[self.rows] -= self._sample_residuals**2 / (
            noise[self.rows] * self._probabilities
        )
        counts[self.rows] = 0
        noise_slice = slice(len(result.gradient) - log_noise_slopes.shape[1], None)
        result.gradient[noise_slice] += 0.5 * (squared_residuals - counts) @ log_noise_slopes
        result.fit[noise_slice] += 0.5 * squared_residuals @ log_noise_slopes
        result.information[noise_slice, noise_slice] += (
            0.5 * (log_noise_slopes.T * squared_residuals) @ log_noise_slopes
        )
        value = result.value + self.compute_remainder(covariance)
        return replace(result, value=value, residuals=self._residuals, residual_variances=noise)


def _compute_normal_log_density(residuals: Floats, noise: Floats) -> float:
    return -0.5 * float((residuals**2 / noise + np.log(noise)).sum() + len(noise) * log(2 * pi))
