"""Charts and checks for binary, count and density models."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.counts import build_rate
from gpwidget.families.distributions import Distribution, Normal
from gpwidget.notebook.encoding import Payload
from gpwidget.notebook.panels.axes import Axis, Window
from gpwidget.notebook.panels.charts import ChartBuilder
from gpwidget.notebook.panels.check import (
    LEVELS,
    WORST_ROW_COUNT,
    compute_binned_proportions,
    compute_coverage_calibration,
    find_outliers,
    get_residual_limit,
    list_scores,
    to_normal_scores,
)
from gpwidget.notebook.panels.grids import Grid, make_adaptive_grid, make_uniform_grid
from gpwidget.posterior.density import DensityEstimate, compute_density_band, get_density_estimate
from gpwidget.posterior.loo import compute_loo
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.scores import DensityScores, compute_density_scores
from gpwidget.reports.scores import compute_scores as get_scores

_PROPORTION_BINS, _MIN_ROWS_PER_BIN = 10, 10
_PREVIEW_EFFORT = 0.15
_CORRECTION_EFFORTS, _CORRECTION_DRAWS = (1, 4), 2
_LINE_POINTS, _MARGIN_POINTS, _MAX_HISTOGRAM_BINS = 201, 61, 60


class OutcomeCharts(ChartBuilder):
    """Charts of the mean of a binary or count response, with rows adjusted only for exposure."""

    has_additive_residuals = False
    mean_name = ""

    def build_curve(
        self, id: str, at: Mapping[int, float] | None = None, window: Window | None = None
    ) -> Payload:
        curve = super().build_curve(id, at, window)
        new_count, mean = curve["bands"]
        mean |= {
            "label": f"95% for the {self.mean_name}",
            "help": f"Where the {self.mean_name} itself lies.",
        }
        is_count = self.data.table.schema.target.kind == "count"
        # An averaged curve has no prediction interval for a single row.
        single = is_count and not curve.get("isAveraged")
        return {**curve, "label": self.mean_name, "bands": [new_count, mean] if single else [mean]}

    def _build_averaged_curve(self, axis: Axis, grid: Grid) -> Payload:
        unit = "row" if self.data.table.trials is None else "trial"
        caption = (
            f"The mean {self.mean_name} if every {unit} had this value and kept what its other "
            f"inputs add. The {unit}s that do have it may differ."
        )
        curve = super()._build_averaged_curve(axis, grid)
        return {**curve, "isAveraged": True, "caption": caption}


class CountCharts(OutcomeCharts):
    mean_name = "expected count"

    def _describe_offset(self) -> str:
        return f"the mean exposure, {np.exp(self.posterior.result.problem.typical_offset):.4g}"

    @property
    def _responses(self) -> Floats:
        return (self.data.table.y / np.exp(self.posterior.result.problem.offsets))[
            self.data.row_indices
        ]


class RankCharts(OutcomeCharts):
    mean_name = "expected rank"

    @property
    def _responses(self) -> Floats:
        return self.data.table.y[self.data.row_indices]


class LabelCharts(OutcomeCharts):
    mean_name = "probability"

    @property
    def _responses(self) -> Floats:
        return self.data.table.y[self.data.row_indices]

    def list_notes(self) -> list[str]:
        if self.data.table.schema.target.against_rest is None:
            return super().list_notes()
        return [*super().list_notes(), "predict_proba scales such probabilities to add up to 1."]

    def build_check(self) -> Payload:
        loo = compute_loo(self.posterior)
        trials = self.data.table.trials
        payload = super().build_check() | ({"coverage": None} if trials is None else {})
        bins = _assign_bins(loo.fit, (loo.fit.min(), loo.fit.max()))
        if not self.data.has_rows:
            # Equal-count bins, since a bin with a single row would disclose its label.
            bin_count = np.clip(len(bins) // _MIN_ROWS_PER_BIN, 1, _PROPORTION_BINS)
            bins = loo.fit.argsort().argsort() * bin_count // len(bins)
        titles = "probability from other rows", "observed share"
        return {
            **payload,
            "calibration": compute_binned_proportions(loo.fit, loo.observed, bins, *titles, trials),
        }

    def _build_averaged_curve(self, axis: Axis, grid: Grid) -> Payload:
        table, rows = self.data.table, self.data.table.mask_observed(int(axis.id))
        positions = axis.scale.to_positions(table.values[rows, int(axis.id)])
        trials = None if table.trials is None else table.trials[rows]
        bins = positions.astype(np.intp) if axis.levels else _assign_bins(positions, axis.span)
        title = f"share of the {'rows' if trials is None else 'trials'} here"
        proportions = compute_binned_proportions(
            positions, table.y[rows], bins, axis.name, title, trials
        )
        return {
            **super()._build_averaged_curve(axis, grid),
            "proportions": proportions if self.data.has_rows else None,
        }


class DensityCharts(ChartBuilder):
    """Marginal densities, or slices of the joint density if other inputs are fixed."""

    has_shares = False

    @staticmethod
    def find_worst_rows(posterior: Posterior) -> Ints:
        """Rank rows by the reference density, which is cheap at any row count."""
        estimate = get_density_estimate(posterior)
        log_densities = estimate.cells.reference.compute_log_density(estimate.problem.points[0])
        return np.argsort(log_densities)[:WORST_ROW_COUNT]

    def get_axis(self, id: str) -> Axis:
        axis, margin = super().get_axis(id), self._estimate.cells.reference.margins[int(id)]
        low, high = np.clip(axis.scale.to_values(np.array(axis.domain)), margin.low, margin.high)
        start, end = axis.scale.to_positions(np.array([low, high])).tolist()
        return replace(axis, empty_ranges=(), domain=(start, end))

    def build_curve(
        self, id: str, at: Mapping[int, float] | None = None, window: Window | None = None
    ) -> Payload:
        axis, input, is_univariate = self.get_axis(id), int(id), self._varying_count == 1
        window, correction = window or axis.domain, np.ones(1)
        if at is None or is_univariate:
            grid = make_adaptive_grid(
                axis, window, _LINE_POINTS if is_univariate else _MARGIN_POINTS
            )
            logs = self._estimate.compute_marginal(input, axis.scale.to_values(grid.positions))
            if self.is_final and self._varying_count > 2:
                correction = self._compute_margin_correction(
                    input, axis.scale.to_values(grid.positions)
                )
            caption = "" if is_univariate else "Other inputs integrated out: the marginal density."
            bars = self._build_histogram(axis, window) if self.data.has_rows else None
            extras = {"bars": bars, "caption": caption}
        else:
            grid = make_uniform_grid(axis, window, _LINE_POINTS)
            logs = self._estimate.compute_log_posterior(
                self._build_slice_points(axis, grid.positions, at)
            )
            extras = {"caption": f"The joint density. {self._describe_fixed_inputs(at, axis)}"}
        mean, lower, upper = correction * compute_density_band(*logs, 0.95)
        ribbon = {
            "key": "confidence",
            "label": "95% for the density",
            "lower": lower,
            "upper": upper,
        }
        ribbon["help"] = "Where the density itself lies, at each point taken alone."
        curve = {"label": "density", **grid.payload, "mean": mean, "bands": [ribbon]}
        return {**curve, "domain": [0, upper.max()], **extras}

    def build_check(self) -> Payload:
        scores, shown = compute_density_scores(self.posterior), self.data.row_indices
        mass = (
            DensityScores.from_rows(self.posterior, shown).mass_above if shown.size else np.empty(0)
        )
        sparseness = to_normal_scores(np.clip(mass, 1e-5, 1 - 1e-9))
        coverage = [
            {
                "level": level,
                "observed": np.mean(scores.mass_above <= level),
                "help": f"The share of rows in the densest region of probability {level:.0%}.",
            }
            for level in LEVELS
        ]
        return {
            "statistics": list_scores(get_scores(self.posterior)),
            "fit": mass,
            "fitLabel": "probability of denser points",
            "observed": np.searchsorted(np.sort(scores.mass_above), mass) / len(scores.mass_above),
            "observedLabel": "share of rows",
            "residual": sparseness,
            "residualLimit": get_residual_limit(sparseness),
            "outliers": find_outliers(
                np.maximum(sparseness, 0), sparseness, len(self.data.table.y)
            ),
            "calibration": None if shown.size else compute_coverage_calibration(scores.mass_above),
            "residualLabel": "sparseness / sd",
            "coverage": coverage,
        }

    @cached_property
    def _estimate(self) -> DensityEstimate:
        if self.is_final:
            return get_density_estimate(self.posterior)
        return DensityEstimate(self.mixture, _PREVIEW_EFFORT)

    @cached_property
    def _correction_estimates(self) -> list[DensityEstimate]:
        mixture = self.mixture.thin_draws(_CORRECTION_DRAWS)
        return [DensityEstimate(mixture, effort) for effort in _CORRECTION_EFFORTS]

    def _compute_margin_correction(self, input: int, grid: Floats) -> Floats:
        """Return the factor that cancels the margin's quadrature error, which can exceed 10%.

        All draws share that error, so a few of them on a finer grid serve as a control variate.
        """
        coarse, fine = (
            estimate.compute_marginal(input, grid)[0] for estimate in self._correction_estimates
        )
        return np.exp(np.subtract(fine, coarse, np.zeros(len(grid)), where=np.isfinite(coarse)))

    def _predict_layer(self, points: Floats, layer: str) -> Floats:
        log_mean, logs = self._estimate.compute_log_posterior(points)
        return np.exp(log_mean) * (1 if layer == "mean" else _compute_relative_sd(logs))

    def _build_histogram(self, axis: Axis, window: Window) -> Payload:
        column = axis.scale.to_positions(self._estimate.problem.points[0][:, int(axis.id)])
        inside = np.count_nonzero((window[0] <= column) & (column <= window[1]))
        count = int(np.clip(3.5 * inside ** (1 / 3), 8, _MAX_HISTOGRAM_BINS))
        counts, edges = np.histogram(column, count, window)
        return {"edges": edges, "densities": counts / (len(column) * np.diff(edges))}


def _assign_bins(positions: Floats, span: Window) -> Ints:
    return np.digitize(positions, np.linspace(*span, _PROPORTION_BINS + 1)[1:-1])


def _compute_relative_sd(logs: Distribution) -> Floats:
    """Return the coefficient of variation of a gamma variable with the log variance of `logs`."""
    return build_rate(Normal(logs.mean, logs.variance)).shape ** -0.5


# Keyed by `Response.kind`.
CHART_BUILDERS: dict[str, type[ChartBuilder]] = {
    "number": ChartBuilder,
    "binary": LabelCharts,
    "count": CountCharts,
    "ordinal": RankCharts,
    "none": DensityCharts,
}
