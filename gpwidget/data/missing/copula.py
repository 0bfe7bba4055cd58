"""Imputation of missing inputs with a Gaussian copula, fitted by stochastic EM.

The correlation matrix is low-rank plus a multiple of the identity, so the cost is linear in the
number of inputs. The response is not used, since it is unavailable at prediction. A dependence that
is not monotone enters through an extra score, the regression curve of one input on another.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr, ndtri, softmax
from sklearn.utils.extmath import randomized_svd

from gpwidget._types import Floats, Ints
from gpwidget.data.replicates import sort_rows
from gpwidget.data.schema import Schema

IMPUTATION_COUNT = 32
_QUANTILE_COUNT = 256
_MAX_RANK = 40
_EM_ITERATIONS = 10
# The EM sample has _MAX_ENTRIES // (score count) rows, clipped to [_MIN_EM_ROWS, _MAX_EM_ROWS].
_MAX_EM_ROWS, _MIN_EM_ROWS, _MAX_ENTRIES = 4000, 200, 1_000_000
_BATCH_CELLS = 2048
_MIN_LEVEL_FRACTION = 0.03
# A curve is a linear spline. It must explain this fraction of a score's variance beyond a line's.
_MAX_KNOT_COUNT, _ROWS_PER_KNOT, _MIN_CURVE_GAIN = 16, 10, 0.25
# The search for curves is quadratic in the numeric inputs, so it covers only this many.
_MAX_CURVE_INPUTS = 100


@dataclass(frozen=True)
class Copula:
    """A Gaussian copula, with a score per entry of `numbers`, of `levels`, then of `curves`."""

    numbers: Ints  # indices of the numeric, datetime and ordered factor inputs
    quantiles: Floats  # shaped (quantile, numeric input); each is an observed value
    levels: Ints  # one row (input index, level code) per frequent factor level
    centres: Floats
    sds: Floats
    axes: Floats  # orthonormal principal axes, shaped (score, axis)
    variances: Floats  # the scores' variance along each of `axes`
    residual_variance: float  # the variance in every direction orthogonal to `axes`
    # Per curve, the index in `numbers` of its input, and its values at that input's `quantiles`.
    curves: tuple[tuple[int, Floats], ...] = ()

    @classmethod
    def from_values(cls, values: Floats, schema: Schema) -> "Copula":
        """Fit a copula to `values`, which are NaN where missing. No column may be all NaN."""
        factors = sorted(schema.levels.keys() - schema.ordered)
        numbers = np.delete(np.arange(values.shape[1]), factors)
        ascending = np.sort(values[:, numbers], axis=0)
        observed_counts = (~np.isnan(ascending)).sum(axis=0)
        quantile_indices = np.outer(_QUANTILE_LEVELS, observed_counts).astype(np.intp)
        levels = [
            (input, code)
            for input in factors
            for code, count in enumerate(np.bincount(values[:, input].astype(np.intp)))
            if count >= _MIN_LEVEL_FRACTION * len(values)
        ]
        width, generator = len(numbers) + len(levels), np.random.default_rng(0)
        copula = cls(
            numbers,
            np.take_along_axis(ascending, quantile_indices, axis=0),
            np.array(levels, np.intp).reshape(-1, 2),
            *(np.zeros(width), np.ones(width), np.zeros((width, 1)), np.ones(1), 1.0),
        )
        sample_size = int(np.clip(_MAX_ENTRIES // width, _MIN_EM_ROWS, _MAX_EM_ROWS))
        order = sort_rows(np.nan_to_num(values, nan=np.inf))[0]
        sample = values[generator.permutation(order)[:sample_size]]
        copula = copula._add_curves(copula._compute_scores(sample))
        scores = np.ma.masked_invalid(copula._compute_scores(sample))
        centres, sds = scores.mean(axis=0).filled(0), scores.std(axis=0).filled(0)
        copula = replace(copula, centres=centres, sds=np.where(sds > 1e-9, sds, 1))
        repeats = sample_size // len(sample)
        return copula._fit_correlation(copula._compute_scores(sample), repeats, generator)

    def draw_imputations(
        self, values: Floats, normals: Callable[[int, int], Floats] | None = None
    ) -> Floats:
        """Return draws of the missing cells in row-major order, shaped (imputation, cell).

        By default all rows use the same stratified normal variates, so a row's draws do not depend
        on the other rows.
        """
        scores = self._compute_scores(values)
        normals = normals or _get_stratified_normals
        mean, deviations, variance = self._sample_conditional(scores, normals)
        number = np.isnan(scores).nonzero()[1]
        is_input = number < len(self.numbers)
        mean, variance, number = mean[is_input], variance[is_input], number[is_input]
        uniforms = ndtr(deviations[:, is_input] / np.sqrt(variance))
        quantile_indices = np.empty(uniforms.shape, np.intp)
        for cells in np.array_split(np.arange(len(number)), 1 + len(number) // _BATCH_CELLS):
            # Scores may be tied or non-normal, so the normal model supplies only the likelihood of
            # the other inputs, which reweights the empirical quantiles by Bayes's rule.
            grid_scores = self._quantile_scores[number[cells]]
            variances = np.minimum(variance[cells, None], 1)
            squared_errors = (grid_scores - mean[cells, None]) ** 2 / variances
            cdf = softmax((grid_scores**2 - squared_errors) / 2, axis=1).cumsum(axis=1)
            row = np.arange(len(cells))
            flat_indices = np.searchsorted((cdf + row[:, None]).ravel(), uniforms[:, cells] + row)
            indices = flat_indices - _QUANTILE_COUNT * row
            quantile_indices[:, cells] = np.clip(indices, 0, _QUANTILE_COUNT - 1)
        return self.quantiles[quantile_indices, number]

    def _compute_scores(self, values: Floats) -> Floats:
        scores = np.empty((len(values), len(self.centres)), order="F")
        for number, (knots, knot_scores) in enumerate(self._margins):
            scores[:, number] = np.interp(values[:, self.numbers[number]], knots, knot_scores)
        scores[:, : len(self.numbers)][np.isnan(values[:, self.numbers])] = np.nan
        curve_start = len(self.numbers) + len(self.levels)
        scores[:, len(self.numbers) : curve_start] = (
            values[:, self.levels[:, 0]] == self.levels[:, 1]
        )
        for index, (number, curve) in enumerate(self.curves, curve_start):
            column = values[:, self.numbers[number]]
            scores[:, index] = np.interp(column, self.quantiles[:, number], curve)
        return (scores - self.centres) / self.sds

    @cached_property
    def _margins(self) -> list[tuple[Floats, Floats]]:
        """Per numeric input, its distinct quantiles and their scores.

        A score is the mean of the normal score and the standardized value, since a dependence may
        be linear in either.
        """
        margins = []
        for column in self.quantiles.T:
            knots, inverse = np.unique(column, return_inverse=True)
            unit = (knots - knots[0]) / (np.ptp(knots) or 1)
            standardized = (unit - unit[inverse].mean()) / (unit[inverse].std() or 1)
            normal_scores = np.bincount(inverse, _NORMAL_QUANTILES) / np.bincount(inverse)
            margins.append((knots, (normal_scores + np.clip(standardized, -4, 4)) / 2))
        return margins

    @cached_property
    def _quantile_scores(self) -> Floats:
        """The standardised score of each of `quantiles`, shaped (numeric input, quantile)."""
        rows = np.zeros((_QUANTILE_COUNT, max([*self.numbers, *self.levels[:, 0]]) + 1))
        rows[:, self.numbers] = self.quantiles
        return self._compute_scores(rows)[:, : len(self.numbers)].T

    def _add_curves(self, scores: Floats) -> "Copula":
        """Return a copy with each numeric score's best curve, if it gains _MIN_CURVE_GAIN."""
        scores = scores[:, : min(len(self.numbers), _MAX_CURVE_INPUTS)]
        is_observed, indices = ~np.isnan(scores), range(scores.shape[1])
        knot_count = min(len(scores) // _ROWS_PER_KNOT, _MAX_KNOT_COUNT)
        knots = self._quantile_scores[:, np.linspace(0, _QUANTILE_COUNT - 1, knot_count, dtype=int)]

        def build_basis(number: int, column: Floats) -> Floats:
            hinges = np.maximum(column[:, None] - knots[number, 1:-1], 0)
            return np.c_[np.ones(len(column)), column, hinges]

        centred = np.ma.masked_invalid(scores).anom(axis=0).filled(0)
        gains = np.zeros((len(indices), len(indices)))
        for number in indices:
            rows = is_observed[:, number]
            basis = np.linalg.qr(build_basis(number, scores[rows, number]))[0][:, 2:]
            gains[number] = np.sum((basis.T @ centred[rows]) ** 2, axis=0)
        gains /= np.sum(centred**2, axis=0) + 1e-9
        curves = []
        for target, number in enumerate(gains.argmax(axis=0).tolist() if gains.size else ()):
            rows = is_observed[:, number] & is_observed[:, target]
            if gains[number, target] > _MIN_CURVE_GAIN + 2 * knot_count / max(rows.sum(), 1):
                basis = build_basis(number, scores[rows, number])
                weights = np.linalg.lstsq(basis, scores[rows, target])[0]
                curve = build_basis(number, self._quantile_scores[number]) @ weights
                curves.append((number, curve))
        width = len(self.centres) + len(curves)
        identity = np.zeros(width), np.ones(width), np.zeros((width, 1)), np.ones(1), 1.0
        return Copula(self.numbers, self.quantiles, self.levels, *identity, tuple(curves))

    def _fit_correlation(
        self, scores: Floats, repeats: int, generator: np.random.Generator
    ) -> "Copula":
        width, copula = scores.shape[1], self
        complete_pair_count = len(scores) * np.mean(~np.isnan(scores)) ** 2
        missing = np.isnan(scores)
        copies = np.tile(np.ascontiguousarray(scores), (repeats if missing.any() else 1, 1, 1))
        stacked = copies.reshape(-1, width)
        for _ in range(_EM_ITERATIONS if missing.any() else 1):
            mean, deviations, _ = copula._sample_conditional(
                scores, lambda *shape: generator.standard_normal((*shape, repeats))
            )
            copies[:, missing] = mean + deviations
            copies -= stacked.mean(axis=0) * missing
            _, singular_values, axes = randomized_svd(
                stacked, min(width, _MAX_RANK), n_iter=2, random_state=0
            )
            variances = singular_values**2 / len(stacked)
            residual_rank = width - len(singular_values)
            residual_total = max(np.sum(stacked**2) / len(stacked) - variances.sum(), 0)
            residuals = np.full(residual_rank, residual_total / max(residual_rank, 1))
            spectrum = _shrink_spectrum(np.append(variances, residuals), complete_pair_count)
            leading = spectrum[: len(variances)]
            copula = replace(
                self, axes=axes.T, variances=leading, residual_variance=float(spectrum.min())
            )
        return copula

    def _sample_conditional(
        self, scores: Floats, normals: Callable[[int, int], Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """Return conditional means, zero-mean draws and variances of the missing `scores`.

        `normals(row_count, missing_count)` must broadcast to (row, missing cell, draw). The
        precision matrix is (I - A A') / `residual_variance`, so each row needs only the SVD of the
        rows of A for its missing cells.
        """
        missing = np.isnan(scores)
        loadings = self.axes * np.sqrt(1 - self.residual_variance / self.variances)
        projections = np.where(missing, 0, scores) @ loadings
        counts, columns = missing.sum(axis=1), missing.nonzero()[1]
        row_offsets, batches = np.cumsum(counts) - counts, []
        for count in np.unique(counts[counts > 0]).tolist():
            matching_rows = np.flatnonzero(counts == count)
            batch_count = 1 + len(matching_rows) * count * _MAX_RANK // _MAX_ENTRIES
            for rows in np.array_split(matching_rows, batch_count):
                cells = row_offsets[rows, None] + np.arange(count)
                left, singular, right = np.linalg.svd(loadings[columns[cells]], full_matrices=False)
                inflation = 1 / (1 - singular[..., None] ** 2)
                noise = normals(len(rows), count)
                rotated = right @ projections[rows, :, None]
                mean = left @ (inflation * singular[..., None] * rotated)
                draws = noise + left @ ((np.sqrt(inflation) - 1) * (left.mT @ noise))
                variance = 1 + left**2 @ (inflation - 1)
                batch = np.concatenate(
                    [mean, self.residual_variance * variance, self.residual_variance**0.5 * draws],
                    axis=2,
                )
                batches.append((cells.ravel(), batch.reshape(cells.size, batch.shape[2])))
        if not batches:
            return np.empty(0), np.empty((1, 0)), np.empty(0)
        cells, results = map(np.concatenate, zip(*batches, strict=True))
        results = results[np.argsort(cells)].T
        return results[0], results[2:], results[1]


def _shrink_spectrum(spectrum: Floats, row_count: float) -> Floats:
    """Shrink `spectrum` towards 1 by the fraction of squared correlation due to sampling error.

    Shrinkage on the log scale preserves the small eigenvalues of nearly collinear inputs. Linear
    shrinkage is added as the input count approaches `row_count`, where small eigenvalues are
    spurious.
    """
    width = len(spectrum)
    shrinkage = min(width * (width - 1) / row_count / max(np.sum(spectrum**2) - width, 1e-9), 1)
    linear_shrinkage = max(shrinkage * min(width / row_count, 1), 1e-6)
    spectrum = (spectrum + linear_shrinkage * (1 - spectrum)) ** (1 - shrinkage)
    return spectrum / spectrum.mean()


def stack_imputations(values: Floats, cells: Floats) -> Floats:
    """Stack one copy of `values` per imputation in `cells`.

    One missingness indicator column per input is appended.
    """
    missing = np.isnan(values)
    result = np.tile(np.c_[values, missing], (len(cells), 1, 1))
    result[:, :, : values.shape[1]][:, missing] = cells
    return result.reshape(-1, result.shape[2])


def _get_stratified_normals(row_count: int, missing_count: int) -> Floats:
    return _build_latin_hypercube(missing_count)


@cache
def _build_latin_hypercube(dimensions: int) -> Floats:
    """Return antithetic normal variates, with identity covariance if `dimensions` <= pair count."""
    generator, pair_count = np.random.default_rng(0), IMPUTATION_COUNT // 2
    magnitudes = np.tile(
        ndtri(0.5 + (np.arange(pair_count) + 0.5) / IMPUTATION_COUNT), (dimensions, 1)
    )
    half = generator.permuted(magnitudes, axis=1) * generator.choice([-1, 1], magnitudes.shape)
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(max(pair_count, dimensions))
    return np.stack([half, -half], axis=2).reshape(dimensions, IMPUTATION_COUNT)


_QUANTILE_LEVELS = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
_NORMAL_QUANTILES = ndtri(_QUANTILE_LEVELS)
