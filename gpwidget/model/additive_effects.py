"""Additive effects: linear and smooth terms per numeric input, and level effects per factor.

The smooth term is a Hilbert-space GP (Solin and Särkkä, 2020): its cosine basis is fixed, and the
bandwidth only sets the weights' variances. A cyclic input has a Fourier series and no linear term.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np

from gpwidget._ext.gibbs import compute_spectrum
from gpwidget._types import Bools, Floats, Ints
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.features import Columns, Features
from gpwidget.model.log_priors import LogPrior, make_normal
from gpwidget.model.observations import Observations
from gpwidget.model.products import Product
from gpwidget.model.structure import Component, Structure
from gpwidget.runtime.tasks import split_range

LABEL = "additive effects"
# Values of `Basis.kinds`. A positive value denotes a cosine with that many half cycles. Cosines
# are flat at both ends of the range, so a CURVE frees the end slopes: it is the warped input or,
# without a warp, a parabola that continues along its tangents.
TIME, MISSING_INDICATOR, LEVEL, LINE, CURVE = -4, -3, -2, -1, 0
_MAX_COSINES = 10
# Limits on basis columns, in total and per row; they reduce the cosine count per input.
_MAX_COLUMNS, _COLUMNS_PER_ROW = 300, 2.5
# The limit on rows times columns of the basis matrix, of which a fit holds several copies.
_MAX_ENTRIES = 25e6
_MAX_LEVELS = 150
# Rows are evaluated in batches, whose temporary arrays fit in the cache.
_BATCH_ROW_COUNT = 2048
# Cosines extend this fraction of the training range beyond each end, where new rows often lie.
_MARGIN = 0.1
# A linear column is divided by max(sd, range / this), to limit the influence of extreme rows.
_MAX_RANGE_IN_SDS = 6
# The slope z-score at which the extrapolation range equals the data range; it increases with z.
_REFERENCE_SLOPE_SCORE = 30
# The maximum extrapolation range, in data ranges, for log(y), where a linear term is exponential.
_MAX_LOG_EXTRAPOLATION = 0.5
# A trend in time continues for at least this many data ranges, however uncertain its slope.
_MIN_TIME_EXTRAPOLATION = 0.5
_FACTOR_PRIOR = make_normal(0, 1.5)
# The prior of the number k of included effects is proportional to (1 + k / 4)^-_SIZE_EXPONENT +
# _UNIFORM_SIZE_WEIGHT. Under a uniform prior alone, an irrelevant input among a few relevant ones
# has prior odds near 1, and its Bayes factor is also near 1 if its variance is small. The uniform
# term dominates from about 10 effects, and allows many weak ones.
_SIZE_EXPONENT, _UNIFORM_SIZE_WEIGHT = 4.0, 0.007
# The spectrum damps a CURVE as it does a cosine of this many half cycles, so that an effect
# with a small a² is linear.
_WARPED_LINE_FREQUENCY = 0.5
# With this gain, a parabola has about the prior variance of the first cosine.
_PARABOLA_GAIN = 0.5
_PRIOR_DRAW_COUNT = 2048
_HYPERPRIOR = ((-1.5, 1.3, 1.0), (0.0, 1.5, 1.2))


@dataclass(frozen=True)
class Basis(Features):
    """Column c is a function of `inputs[blocks[c]]`, minus `centres[c]`, times `gains[c]`.

    Cosines and the warped input are functions of `unit`, and constant beyond the data.
    `levels` holds a factor's code, a cosine's phase lag in quarter cycles, or the column of an
    imputed row that holds the input's missingness indicator (see `copula.stack_imputations`).
    The columns of the `time_terms` come last, and `levels` holds the index of their term.
    """

    unit: Columns
    blocks: Ints
    kinds: Ints
    levels: Ints
    centres: Floats
    gains: Floats
    extrapolation_range: Floats  # per numeric input: linear extrapolation, in data ranges
    margin: float = 0.0  # the same for nonlinear columns; avoids a kink at the data's boundary
    time_terms: tuple[Product, ...] = ()
    warped_line_frequency: float = 0.0

    @classmethod
    def from_values(
        cls, unit: Columns, values: Floats, counts: Floats, indicator_inputs: Sequence[int] = ()
    ) -> "Basis":
        """Build the basis for the inputs of `unit`, standardised over the rows of `values`.

        Each of the `indicator_inputs` also gets a missingness indicator column.
        """
        column_budget = min(_MAX_COLUMNS, _COLUMNS_PER_ROW * len(values))
        table, number_count = [], max(len(unit.low), 1)
        max_cosines = max(_MAX_ENTRIES // (len(values) * number_count) - 2, 1)
        cosines = int(min(np.clip(column_budget // number_count, 2, _MAX_COSINES), max_cosines))
        for block, input in enumerate(unit.inputs):
            distinct, codes = np.unique(values[:, input], return_inverse=True)
            if block < len(unit.low):
                kinds = [LINE, CURVE, *range(1, cosines + 1)]
                table += [(block, kind, 0) for kind in kinds[: len(distinct) - 1]]
            elif block in unit.sphere_blocks:
                harmonics = [(block, 2 * (1 + k // 2), k % 2) for k in range(cosines + cosines % 2)]
                table += harmonics[: 2 * (len(distinct) // 2)]
            else:
                common = np.argsort(-np.bincount(codes, counts), kind="stable")[:_MAX_LEVELS]
                unseen = unit.levels[block - len(unit.low)]
                table += [(block, LEVEL, int(code)) for code in (*distinct[common], unseen)]
            table += [(block, MISSING_INDICATOR, values.shape[1] + input)] * (
                input in indicator_inputs
            )
        blocks, kinds, levels = np.array(table, np.intp).T.copy()
        raw = cls(
            unit.inputs,
            np.zeros(0),
            unit,
            blocks,
            kinds,
            levels,
            np.zeros(1),
            np.ones(1),
            np.full(len(unit.low), 1e-9),
        )
        columns = raw(values)
        centres = np.average(columns, axis=0, weights=counts)
        sds = np.sqrt(np.average((columns - centres) ** 2, axis=0, weights=counts))
        lines = 1 / np.maximum(sds, np.ptp(columns, axis=0) / _MAX_RANGE_IN_SDS + 1e-300)
        gains = np.select([kinds <= LEVEL, kinds > 0], [1.0, 2**0.5], lines)
        gains[raw.is_parabola] *= _PARABOLA_GAIN
        return replace(
            raw,
            centres=centres,
            gains=gains,
            margin=_MARGIN,
            warped_line_frequency=_WARPED_LINE_FREQUENCY,
        )

    def with_time_terms(self, terms: Sequence[Product], values: Floats) -> "Basis":
        """Return a copy with an effect for each of `terms`, centred over the rows of `values`.
        Their damped trend replaces the time's parabola, which would bend a forecast."""
        if not terms:
            return self
        indices = np.arange(len(terms)).repeat([len(term.frequencies) for term in terms])
        block = self.inputs.tolist().index(terms[0].inputs[0])
        is_time = np.arange(len(self.unit.low)) == block
        base = self.select_columns(~(self.is_parabola & (self.blocks == block)))
        return replace(
            base,
            blocks=np.append(base.blocks, np.full(len(indices), block)),
            kinds=np.append(base.kinds, np.full(len(indices), TIME)),
            levels=np.append(base.levels, indices),
            centres=np.concatenate([base.centres, *(term(values).mean(axis=0) for term in terms)]),
            gains=np.append(base.gains, np.ones(len(indices))),
            extrapolation_range=np.where(
                is_time, _MIN_TIME_EXTRAPOLATION, self.extrapolation_range
            ),
            time_terms=tuple(terms),
        )

    def __call__(self, values: Floats) -> Floats:
        out = np.zeros((len(values), len(self.kinds)), order="F")
        for rows in split_range(len(values), _BATCH_ROW_COUNT):
            self._fill_columns(values[rows], out[rows])
        return out

    def _fill_columns(self, values: Floats, out: Floats) -> None:
        sources, unit = self.inputs[self.blocks], self._compute_positions(values)[0]
        level, line, warped, parabola, cosine = self._kind_masks
        out[:, level] = values[:, sources[level]] == self.levels[level]
        inside, beyond = self._compute_linear_parts(values)
        beyond, centred = self.extrapolation_range * beyond, inside - 0.5
        out[:, line] = (inside + beyond)[:, self.blocks[line]]
        out[:, parabola] = (centred * (centred + 2 * beyond))[:, self.blocks[parabola]]
        out[:, warped] = unit[:, self.blocks[warped]]
        out[:, cosine] = np.cos(self._compute_angles(unit))
        is_indicator = (self.kinds == MISSING_INDICATOR) & (self.levels < values.shape[1])
        out[:, is_indicator] = values[:, self.levels[is_indicator]]
        if self.time_terms:
            out[:, self.kinds == TIME] = np.hstack([term(values) for term in self.time_terms])
        out -= self.centres
        out *= self.gains

    @cached_property
    def starts(self) -> Ints:
        """The first column of each effect: one per input, then one per time term."""
        effects = np.where(self.kinds == TIME, len(self.inputs) + self.levels, self.blocks)
        return np.flatnonzero(np.diff(effects, prepend=-1))

    @property
    def used_inputs(self) -> Ints:
        return self.inputs[np.unique(self.blocks)]

    def select_columns(self, is_selected: Bools) -> "Basis":
        names = "blocks", "kinds", "levels", "centres", "gains"
        return replace(self, **{name: getattr(self, name)[is_selected] for name in names})

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        return (slopes * self._compute_slopes(values)[:, None]) @ self._block_indicators

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        return (self._compute_slopes(values) ** 2 * precisions) @ self._block_indicators

    @cached_property
    def _kind_masks(self) -> list[Bools]:
        """The masks of the levels, lines, warped inputs, parabolas and cosines."""
        kinds, is_warped = self.kinds, (self.kinds == CURVE) & ~self.is_parabola
        return [kinds == LEVEL, kinds == LINE, is_warped, self.is_parabola, kinds > 0]

    @property
    def is_parabola(self) -> Bools:
        return (self.kinds == CURVE) & (self.unit.shapes[self.blocks] == 0)

    @property
    def _block_indicators(self) -> Floats:
        return (self.blocks[:, None] == np.arange(len(self.inputs))).astype(float)

    def _compute_linear_parts(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the numeric inputs clipped to [0, 1], and their excess, which saturates at ±1."""
        unit = self.unit.scale_numbers(values)
        inside = np.clip(unit, 0, 1)
        excess = np.clip((unit - inside) / self.extrapolation_range, -1e9, 1e9)
        return inside, excess / np.sqrt(np.sqrt(1 + np.square(excess * excess)))

    def _compute_positions(self, values: Floats) -> tuple[Floats, Bools]:
        """Return each value's clipped fraction of its range or cycle, and the unclipped mask."""
        unit = np.zeros((len(values), len(self.inputs)))
        unit[:, : len(self.unit.low)] = self.unit.transform_numbers(values)
        for block, circle in self.unit.sphere_blocks.items():
            unit[:, block] = circle.compute_phases(values)[:, 0]
        clipped = np.clip(unit, -self.margin, 1 + self.margin)
        return clipped, clipped == unit

    def _compute_angles(self, unit: Floats) -> Floats:
        cosine = self._kind_masks[-1]
        return np.pi * (self.kinds[cosine] * unit[:, self.blocks[cosine]] - self.levels[cosine] / 2)

    def _compute_slopes(self, values: Floats) -> Floats:
        slopes = np.zeros((len(values), len(self.kinds)))
        unit, inside = self._compute_positions(values)
        unit_slopes = self.unit.compute_slopes(values) * inside
        for block, circle in self.unit.sphere_blocks.items():
            unit_slopes[:, block] = 1 / circle.period
        _, line, warped, parabola, cosine = self._kind_masks
        clipped, beyond = self._compute_linear_parts(values)
        line_slopes = np.maximum(1 - beyond**4, 0) ** 1.25 / self.unit.span
        slopes[:, line] = line_slopes[:, self.blocks[line]]
        slopes[:, parabola] = ((2 * clipped - 1) * line_slopes)[:, self.blocks[parabola]]
        slopes[:, warped] = unit_slopes[:, self.blocks[warped]]
        angular_frequencies, blocks = np.pi * self.kinds[cosine], self.blocks[cosine]
        slopes[:, cosine] = (
            -angular_frequencies * np.sin(self._compute_angles(unit)) * unit_slopes[:, blocks]
        )
        if self.time_terms:
            block = self.blocks[-1]
            arguments = values, self.inputs[block], self.unit.span[block]
            term_slopes = [term.compute_slopes(*arguments) for term in self.time_terms]
            slopes[:, self.kinds == TIME] = np.hstack(term_slopes)
        return slopes * self.gains


@dataclass(frozen=True)
class AdditiveEffects(Component):
    """A linear component on a `Basis`, with a hierarchical prior on the weights' variances.

    Its coordinates are the centres of the log variances and of the log a², then each input's log
    variance and log a², which are logistic about those centres, or -inf if it has no effect.
    """

    features: Basis
    log_unit: float = 0.0  # log of f's typical variance; positive when f is log odds

    @classmethod
    def from_basis(cls, basis: Basis, log_unit: float = 0.0) -> "AdditiveEffects":
        return cls(basis, "linear", Bandwidths(), 1.0, LABEL, log_unit=log_unit)

    def freeze_variances(self, column_sds: Floats) -> "FrozenEffects":
        arguments = self.features, "linear", Bandwidths(), _FACTOR_PRIOR, LABEL
        return FrozenEffects(*arguments, column_sds=column_sds)

    def with_extrapolation_ranges(
        self, signals: Floats, rows: Observations, power: float
    ) -> "AdditiveEffects":
        """Return a copy whose extrapolation ranges increase with the precision of each slope.

        `signals` holds each column's squared weight divided by the sampling variance of that
        weight. `power` is that of the response's transform, or 1.
        """
        basis = self.features
        is_extrapolated = (basis.kinds == LINE) | basis.is_parabola
        signal = np.zeros(len(basis.extrapolation_range))
        np.add.at(signal, basis.blocks[is_extrapolated], signals[is_extrapolated])
        relative_signal = signal / _REFERENCE_SLOPE_SCORE**2
        ranges = np.maximum(relative_signal, np.minimum(relative_signal, 100) ** 3)
        if power < 1:
            ranges = np.minimum(ranges, _MAX_LOG_EXTRAPOLATION / (1 - power))
        unit = basis.unit.scale_numbers(rows.values)
        # An extreme row would dominate the slope, so its input is not extrapolated.
        has_all_rows = (np.abs(unit - 0.5) < 0.5 + 1e-9).all(axis=0)
        return replace(
            self,
            features=replace(
                basis, extrapolation_range=basis.extrapolation_range + ranges * has_all_rows
            ),
        )

    @property
    def initial_coordinates(self) -> Floats:
        """The coordinates with only the seasons included, lest the joint GP imitate them."""
        basis, centres = self.features, self.hyperprior[:, 0]
        is_included = [False] * len(basis.used_inputs)
        is_included += [len(term.bases) == 1 and term.period < np.inf for term in basis.time_terms]
        return np.append(centres, np.where(np.c_[is_included], centres, -np.inf))

    @property
    def hyperprior(self) -> Floats:
        """Rows: log variance, log a². Columns: the centre's mean and sd, and the logistic scale."""
        hyperprior = np.array(_HYPERPRIOR)
        hyperprior[0, 0] += self.log_unit - 0.5 * log(len(self.features.starts))
        return hyperprior

    def list_priors(self) -> list[LogPrior]:
        """Return the centres' priors for all coordinates; the Gibbs sampler adds the hierarchy."""
        return [make_normal(*row[:2]) for row in self.hyperprior] * (1 + len(self.features.starts))

    def compute_variances(self, coordinates: Floats) -> Floats:
        """Return the prior variance of each column's weight, along the last axis."""
        variance = np.exp(coordinates[..., 2::2]).take(self.column_effects, axis=-1)
        t = np.exp(-np.maximum(coordinates[..., 3::2], -300)).take(self.column_effects, axis=-1)
        frequencies = self.frequencies + np.zeros(t.shape)
        return variance * compute_spectrum(frequencies.ravel(), t.ravel()).reshape(t.shape)

    @cached_property
    def column_effects(self) -> Ints:
        """The index of the additive effect that each basis column belongs to."""
        basis = self.features
        return np.searchsorted(basis.starts, np.arange(len(basis.kinds)), "right") - 1

    @cached_property
    def frequencies(self) -> Floats:
        """Each column's half cycles per unit of the joint GP's features, so a² is comparable."""
        basis, lengths = self.features, np.ones(len(self.features.inputs))
        for block, circle in basis.unit.sphere_blocks.items():
            lengths[block] = 2 * np.pi * circle.radius
        kinds = np.where(basis.kinds == CURVE, basis.warped_line_frequency, basis.kinds)
        frequencies = (np.maximum(kinds, 0) / lengths[basis.blocks])[basis.kinds != TIME]
        return np.concatenate([frequencies, *(term.frequencies for term in basis.time_terms)])

    @property
    def selects(self) -> bool:
        return True

    def compute_precisions(self, coordinates: Floats) -> Floats:
        """Return each input's a², which is 0 if the input has no additive effect."""
        return np.exp(coordinates[..., 3::2])

    def draw_prior_log_t(self, coordinates: Floats) -> Floats:
        """Return prior draws of log t, the harmonic mean of 1 / a², for the subsets of effects in
        the rows of `coordinates`. An empty subset counts as the first effect alone."""
        generator, (mean, sd, scale) = np.random.default_rng(0), self.hyperprior[1]
        is_included = self.is_included(generator.choice(coordinates, _PRIOR_DRAW_COUNT))
        is_included[:, 0] |= ~is_included.any(axis=1)
        precisions = np.exp(generator.logistic(0, scale, is_included.shape))
        centres = generator.normal(mean, sd, _PRIOR_DRAW_COUNT)
        return -centres - np.log(precisions.mean(axis=1, where=is_included))

    def compute_scales(self, coordinates: Floats, features: Floats) -> Floats:
        return np.sqrt(self.compute_variances(coordinates))

    def mask_used_inputs(self, coordinates: Floats) -> Bools:
        inputs = self.features.used_inputs
        is_used, has_terms = np.split(self.is_included(coordinates), [len(inputs)], axis=-1)
        for index, term in enumerate(self.features.time_terms):
            is_used |= has_terms[..., [index]] & np.isin(inputs, term.inputs)
        return is_used

    @staticmethod
    def is_included(coordinates: Floats) -> Bools:
        return np.isfinite(coordinates[..., 2::2])


@dataclass(frozen=True, kw_only=True)
class FrozenEffects(Component):
    """Additive effects whose weights have the fixed `column_sds`, times one learned factor."""

    column_sds: Floats

    def compute_scales(self, coordinates: Floats, features: Floats) -> Floats:
        return self.column_sds


def compute_log_size_prior(effect_count: int) -> Floats:
    """Return the log prior of including 0 to `effect_count` effects, relative to a uniform one."""
    weights = (1 + np.arange(effect_count + 1) / 4) ** -_SIZE_EXPONENT + _UNIFORM_SIZE_WEIGHT
    return np.log(weights / weights.mean())


def has_additive_effects(structure: Structure) -> bool:
    """Return True if the last component is additive effects, sampled or frozen."""
    return isinstance(structure.components[-1].features, Basis)


def get_additive_effects(structure: Structure) -> AdditiveEffects | None:
    last = structure.components[-1]
    return last if isinstance(last, AdditiveEffects) else None
