"""Heteroscedastic noise: bounded basis functions whose weighted sum is the log variance."""

from dataclasses import dataclass

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.model.additive_effects import Basis
from gpwidget.model.log_priors import LogPrior, make_normal

# Row 0 is for the log variances of the log noise variance's additive terms, row 1 for their log a².
# The columns are the mean and sd of the centre, and the logistic scale about that centre.
NOISE_HYPERPRIOR = np.array([[-2.0, 0.7, 0.6], [2.0, 1.0, 1.0]])
# The prior of the number k of those terms is (1 + k / 4)^-NOISE_SIZE_EXPONENT. It is steeper than
# that of f's effects, since unequal row weights make the estimate of f less efficient.
NOISE_SIZE_EXPONENT = 9.0
# The log variance is clipped at this quantile of its values in the data, and at the opposite one.
NOISE_TAIL_FRACTION = 0.005
# The prior of the factor on the fitted log variance. A wider one lets the noise absorb f's peaks.
_STRENGTH_PRIOR = make_normal(1, 0.3)


@dataclass(frozen=True)
class NoiseCurves:
    """A log variance basis of piecewise linear curves, used by models saved in formats 1 and 2.

    Curve k interpolates input `inputs_by_curve[k]` between `knots[k]`, and is constant outside.
    """

    inputs_by_curve: tuple[int, ...]
    knots: tuple[Floats, ...]
    knot_values: tuple[Floats, ...]

    @property
    def inputs(self) -> Ints:
        return np.array(list(dict.fromkeys(self.inputs_by_curve)), np.intp)

    @property
    def priors(self) -> list[LogPrior]:
        return [make_normal(0, 1)] * len(self.knots)

    def __call__(self, values: Floats) -> Floats:
        basis = np.empty((len(values), len(self.knots)), order="F")
        for k, input in enumerate(self.inputs_by_curve):
            basis[:, k] = np.interp(values[:, input], self.knots[k], self.knot_values[k])
        return basis


@dataclass(frozen=True)
class AdditiveNoise:
    """A log variance basis of one column: the row sums of `basis(values) @ weights`, clipped to
    `bounds`. If there are `knots`, the first term estimates f, and is interpolated from them to
    `knot_values`."""

    basis: Basis
    weights: Floats  # shaped (column of `basis`, term)
    knots: Floats
    knot_values: Floats
    bounds: Floats

    @property
    def inputs(self) -> Ints:
        return self.basis.used_inputs

    @property
    def priors(self) -> list[LogPrior]:
        return [_STRENGTH_PRIOR]

    def __call__(self, values: Floats) -> Floats:
        terms = self.basis(values) @ self.weights
        if len(self.knots):
            terms[:, 0] = np.interp(terms[:, 0], self.knots, self.knot_values)
        return terms.sum(axis=1, keepdims=True).clip(*self.bounds)
