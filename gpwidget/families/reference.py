"""The base density g0 of a logistic Gaussian process: g ∝ g0 exp(f).

Scores are the coordinates in which g0 is a standard normal truncated at the inputs' bounds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, pi

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.optimize import minimize
from scipy.special import factorial, ndtr, ndtri
from scipy.stats import kurtosis

from gpwidget._types import Floats, Ints
from gpwidget.model.features import Features

_QUANTILE_COUNT = 400
_EXTREME_COUNT = 20
# Johnson's SU is tried only above this excess kurtosis. Below it, f models the shape: SU would fit
# outlying clusters as tails, or truncate the support at the last point.
_MIN_EXCESS_KURTOSIS = 4.0
_MAX_SCORE = 1e100
# An empty interval is compressed if it exceeds _MIN_GAP_RATIO times the summed ranges of its two
# adjacent clusters, each of at least _MIN_CLUSTER_SIZE points. g0's tails model smaller clusters.
_MIN_GAP_RATIO, _MIN_CLUSTER_SIZE = 3.0, 3
# The uncompressed padding beside each cluster, as a fraction of that cluster's range, and the
# remaining interval's compressed length, as a fraction of the two clusters' summed ranges.
_CLUSTER_PADDING, _COMPRESSED_LENGTH = 0.5, 0.02
# The display name of a margin's distribution, keyed by `Margin.fitted`, its parameter count.
MARGIN_KINDS = {0: "uniform", 2: "normal", 4: "Johnson SU"}


# The start and end of an interval that holds no data, and its length after compression.
Gap = tuple[float, float, float]


def find_gaps(column: Floats) -> tuple[Gap, ...]:
    """Return the intervals between clusters of `column` that are far apart, in ascending order."""
    x, size = np.sort(column), _MIN_CLUSTER_SIZE
    after = np.arange(size, len(x) - size + 1)  # the index of the first point after each interval
    lengths = x[after] - x[after - 1]
    local_ranges = x[after + size - 1] - x[after - size] - lengths
    after = after[lengths > _MIN_GAP_RATIO * local_ranges]
    # Merging two clusters lengthens their range, which can disqualify the adjacent intervals.
    while len(after):
        ranges = x[np.r_[after, len(x)] - 1] - x[np.r_[0, after]]
        is_far = x[after] - x[after - 1] > _MIN_GAP_RATIO * (ranges[:-1] + ranges[1:])
        if is_far.all():
            starts = x[after - 1] + _CLUSTER_PADDING * ranges[:-1]
            ends = x[after] - _CLUSTER_PADDING * ranges[1:]
            compressed = _COMPRESSED_LENGTH * (ranges[:-1] + ranges[1:])
            gaps = zip(starts.tolist(), ends.tolist(), compressed.tolist(), strict=True)
            return tuple(gap for gap in gaps if gap[2] > 0)
        after = after[is_far]
    return ()


def compress_gaps(x: Floats, gaps: tuple[Gap, ...]) -> Floats:
    """Apply the increasing piecewise-linear map that shortens `gaps` and has slope 1 elsewhere."""
    for start, end, length in reversed(gaps):
        x = _resize_interval(x, start, end - start, length)
    return x


def _expand_gaps(x: Floats, gaps: tuple[Gap, ...]) -> Floats:
    """Invert `compress_gaps`."""
    for start, end, length in gaps:
        x = _resize_interval(x, start, length, end - start)
    return x


def _resize_interval(x: Floats, start: float, old_length: float, new_length: float) -> Floats:
    fraction = np.clip((x - start) / old_length, 0, 1)
    return np.minimum(x, start) + fraction * new_length + np.maximum(x - start - old_length, 0)


@dataclass(frozen=True)
class Margin:
    """A marginal of g0: x has the score (asinh((x - centre) / width) - shift) / spread.

    A large `width` gives a normal density, or a uniform one if `spread` is also large. `gaps` are
    compressed out of x first, so that one unimodal density covers widely separated clusters.
    """

    centre: float
    width: float
    shift: float
    spread: float
    low: float
    high: float
    fitted: int
    gaps: tuple[Gap, ...] = ()

    @classmethod
    def fit_compressed(cls, column: Floats, low: float, high: float) -> "Margin":
        """Apply `fit_column` to `column` with the gaps between its clusters compressed."""
        gaps = find_gaps(column)
        bounds = compress_gaps(np.array([low, high]), gaps).tolist()
        margin = cls.fit_column(compress_gaps(column, gaps), *bounds)
        return replace(margin, low=low, high=high, gaps=gaps)

    @classmethod
    def fit_column(cls, column: Floats, low: float, high: float) -> "Margin":
        """Return the uniform, normal or Johnson SU margin of `column` with the lowest BIC."""
        n = len(column)
        ends = np.arange(min(_EXTREME_COUNT, n))
        ranks = np.unique(
            np.r_[ends, np.linspace(0, n - 1, _QUANTILE_COUNT).astype(int), n - 1 - ends]
        )
        x, weights = np.sort(column)[ranks], np.gradient(ranks)
        first, median, third = map(float, np.interp([0.25, 0.5, 0.75], ranks / (n - 1), x))
        span = float(x[-1] - x[0])
        scale = max(third - first, 1e-9 * span)

        def match_moments(centre: float, width: float, fitted: int, parameters: Floats) -> Margin:
            """Return the moment-matched margin, adjusted for truncation by `parameters[:2]`."""
            transformed = np.arcsinh((x - centre) / width)
            mean = float(weights @ transformed / weights.sum())
            sd = float(np.sqrt(weights @ (transformed - mean) ** 2 / weights.sum()))
            score_scale = sd * float(np.exp(parameters[1]))
            return cls(
                centre,
                width,
                mean + float(parameters[0]) * score_scale,
                score_scale,
                low,
                high,
                fitted,
            )

        def build_normal(parameters: Floats) -> Margin:
            return match_moments(median, 1e6 * span, 2, parameters)

        def build_johnson(parameters: Floats) -> Margin:
            centre = median + scale * float(parameters[2])
            width = scale * float(np.exp(parameters[3]))
            return match_moments(centre, width, 4, parameters)

        def compute_bic(margin: Margin) -> float:
            fit = weights @ margin.compute_log_density(x) + weights.sum() * log(scale)
            return float(margin.fitted / 2 * log(n) - fit) / n

        is_heavy_tailed = n >= 20 and kurtosis((column - median) / span) > _MIN_EXCESS_KURTOSIS
        # Bound the width below, so that the density decays smoothly beyond the data.
        edge_count = min(9, len(x) - 1)
        min_width = np.clip(
            min(x[edge_count] - x[0], x[-1] - x[-1 - edge_count]) / scale, 1e-3, 0.2
        )
        limits = [(-4, 4), (-0.5, 2), (-3, 3), (log(min_width), 3)]
        margins = [cls((low + high) / 2, 1e3 * (high - low), 0, 1, low, high, 0)]
        margins = margins if np.isfinite(high - low) else []
        for build, size in [(build_normal, 2), (build_johnson, 4)][: 2 if is_heavy_tailed else 1]:
            result = minimize(
                lambda p, build=build: compute_bic(build(p)), np.zeros(size), bounds=limits[:size]
            )
            margins.append(build(result.x))
        return min(margins, key=compute_bic)

    def to_scores(self, x: Floats) -> Floats:
        x = compress_gaps(x, self.gaps)
        return (np.arcsinh((x - self.centre) / self.width) - self.shift) / self.spread

    def from_scores(self, scores: Floats) -> Floats:
        transformed = np.clip(scores * self.spread + self.shift, -300, 300)
        x = _expand_gaps(self.centre + self.width * np.sinh(transformed), self.gaps)
        return np.clip(x, self.low, self.high)

    @cached_property
    def limits(self) -> Floats:
        """The scores of the bounds `low` and `high`."""
        return self.to_scores(np.array([self.low, self.high]))

    def compute_log_jacobian(self, x: Floats) -> Floats:
        """Return the log of d score / dx, divided by the normal mass within the bounds."""
        mass = compute_normal_mass(*self.limits)
        offset = compress_gaps(x, self.gaps) - self.centre
        result = -np.log(np.hypot(offset, self.width) * self.spread * mass)
        for start, end, length in self.gaps:
            result = result + ((start < x) & (x < end)) * log(length / (end - start))
        return result

    def compute_log_density(self, x: Floats) -> Floats:
        return self.compute_log_jacobian(x) - (self.to_scores(x) ** 2 + log(2 * pi)) / 2


@dataclass(frozen=True)
class Reference:
    """The density g0. The scores of its `margins` are `mixing` times independent normal scores.

    Bounded inputs are independent of all others.
    """

    margins: tuple[Margin, ...]
    mixing: Floats

    @classmethod
    def fit_independent(
        cls, values: Floats, low: Floats, high: Floats, compress: bool
    ) -> "Reference":
        fit = Margin.fit_compressed if compress else Margin.fit_column
        margins = map(fit, values.T, low.tolist(), high.tolist())
        return cls(tuple(margins), np.eye(values.shape[1]))

    def fit_correlations(self, values: Floats, order: Ints) -> "Reference":
        """Regress each input on its predecessors in `order`, where that lowers the BIC."""
        scores, n = self.to_scores(values), len(values)
        unbounded = [j for j in order if np.isinf(self.margins[j].limits).all()]
        moments, whitening = scores.T @ scores / n, np.eye(len(order))
        for parent_count, j in enumerate(unbounded[1:] if n > 4 * len(order) else [], 1):
            parents = unbounded[:parent_count]
            slopes = np.linalg.lstsq(moments[np.ix_(parents, parents)], moments[parents, j])[0]
            # The floor of 1e-6 keeps the density finite if one input is a function of the others.
            residual_variance = max(moments[j, j] - slopes @ moments[parents, j], 1e-6)
            if n * log(moments[j, j] / residual_variance) > parent_count * log(n) + 2:
                whitening[j, parents] = -slopes
                whitening[j] /= np.sqrt(residual_variance)
        return Reference(self.margins, np.linalg.inv(whitening).astype(float))

    @cached_property
    def limits(self) -> Floats:
        """The scores of each input's lower and upper bound, shaped (2, input)."""
        return np.array([margin.limits for margin in self.margins]).T

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The index pairs (i, j), with i < j, of the inputs that `mixing` correlates."""
        is_correlated = np.abs(self.mixing) + np.abs(self.mixing.T) > 1e-12
        return [(int(i), int(j)) for i, j in np.argwhere(np.triu(is_correlated, 1))]

    def compress_gaps(self, values: Floats) -> Floats:
        """Return `values`, shaped (row, input), with each margin's gaps compressed."""
        pairs = zip(self.margins, values.T, strict=True)
        return np.array([compress_gaps(x, margin.gaps) for margin, x in pairs]).T

    def to_scores(self, values: Floats) -> Floats:
        marginal_scores = np.array(
            [m.to_scores(x) for m, x in zip(self.margins, values.T, strict=True)]
        )
        return np.linalg.solve(self.mixing, np.clip(marginal_scores, -_MAX_SCORE, _MAX_SCORE)).T

    def from_scores(self, scores: Floats) -> Floats:
        marginal_scores = self.mixing @ scores.T
        return np.array(
            [m.from_scores(z) for m, z in zip(self.margins, marginal_scores, strict=True)]
        ).T

    def compute_log_density(self, values: Floats) -> Floats:
        total = -0.5 * (self.to_scores(values) ** 2 + log(2 * pi)).sum(axis=1)
        for margin, x in zip(self.margins, values.T, strict=True):
            total += np.where(
                (margin.low <= x) & (x <= margin.high), margin.compute_log_jacobian(x), -np.inf
            )
        return total - np.linalg.slogdet(self.mixing)[1]

    def condition_on_input(
        self, input: int, grid: Floats, fractions: Floats
    ) -> tuple[Floats, Floats]:
        """Return the log density of `input` on `grid`, and points shaped (grid, sample, input) from
        g0 conditional on it. `fractions` are uniform, with a column for each other input."""
        margin, row = self.margins[input], self.mixing[input]
        sd = np.linalg.norm(row)
        marginal_scores = margin.to_scores(grid) / sd
        others = np.arange(len(row)) != input
        free = np.zeros((len(fractions), len(row)))
        low, high = self.limits[:, others]
        free[:, others] = compute_truncated_quantile(low, high, fractions)
        # A Householder reflection maps the input's axis to `row` and fixes the bounded axes.
        householder = np.eye(len(row))[input] + row / sd
        reflection = np.eye(len(row)) - np.outer(householder, householder) / householder[input]
        scores = free @ reflection + marginal_scores[:, None, None] * row / sd
        values = self.from_scores(scores.reshape(-1, len(row))).reshape(scores.shape)
        log_density = margin.compute_log_jacobian(grid) - (marginal_scores**2 + log(2 * pi)) / 2
        return log_density - log(sd), values


@dataclass(frozen=True)
class Adjustments(Features):
    """Hermite polynomials of the scores, one for each fitted parameter of g0.

    A linear term in these features adds those parameters' uncertainty to the credible intervals.
    """

    reference: Reference

    def __call__(self, values: Floats) -> Floats:
        # `values` have their gaps compressed already, so the margins must not compress them again.
        margins = tuple(replace(margin, gaps=()) for margin in self.reference.margins)
        scores = np.clip(Reference(margins, self.reference.mixing).to_scores(values), -6, 6)
        columns = [scores[:, [i]] * scores[:, [j]] for i, j in self.reference.pairs]
        for margin, marginal_scores in zip(self.reference.margins, scores.T, strict=True):
            norms = np.sqrt(factorial(np.arange(margin.fitted + 1)))
            columns.append((hermevander(marginal_scores, margin.fitted) / norms)[:, 1:])
        return np.asfortranarray(np.hstack(columns))

    @property
    def starts(self) -> Ints:
        return np.zeros(1, np.intp)

    @property
    def used_inputs(self) -> Ints:
        """An empty array: an input counts as included only if its density departs from g0."""
        return self.inputs[:0]

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        raise TypeError("A density offers no gradient.")

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        raise TypeError("A density offers no gradient.")


def compute_normal_mass(low: Floats, high: Floats) -> Floats:
    """Return the standard normal mass between `low` and `high`, accurately in both tails."""
    return np.maximum(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)), 1e-300)


def compute_truncated_quantile(low: Floats, high: Floats, fraction: Floats) -> Floats:
    """Return the `fraction` quantile of a standard normal truncated to [`low`, `high`]."""
    sign = np.where(low > 0, -1, 1)
    below = (1 - fraction) * ndtr(sign * low) + fraction * ndtr(sign * high)
    return np.clip(sign * ndtri(np.clip(below, 1e-300, 1 - 1e-16)), low, high)
