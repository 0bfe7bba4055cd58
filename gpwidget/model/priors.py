"""Bandwidth priors. Input j has the scale a_j, and the squared lengthscale t_j = 1 / a_j²."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from math import inf, isfinite, log
from numbers import Real
from typing import ClassVar

import numpy as np

from gpwidget._types import Floats
from gpwidget.model import geometry, log_priors
from gpwidget.model.bandwidths import Bandwidths


@dataclass(frozen=True)
class BandwidthPrior(ABC):
    name: ClassVar[str]
    per_input: ClassVar[bool] = False
    # Fields must be positive, except those named in these two tuples.
    _may_be_zero: ClassVar[tuple[str, ...]] = ()
    _any_sign: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            setting = getattr(self, field.name)
            if setting is None and field.default is None:
                continue
            requirement = "at least 0" if field.name in self._may_be_zero else "above 0"
            values = (setting,)
            if field.name == "beta" and np.ndim(setting) == 1:
                values = tuple(setting)
                object.__setattr__(self, field.name, values)
            for value in values:
                label = f"{type(self).__name__}'s {field.name}"
                if not isinstance(value, Real) or not isfinite(value):
                    raise ValueError(f"{label} must be a finite number, not {value!r}.")
                if field.name not in self._any_sign and (
                    value < 0 or (value == 0 and field.name not in self._may_be_zero)
                ):
                    raise ValueError(f"{label} must be {requirement}, not {value!r}.")

    @abstractmethod
    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        """Return the prior for `features`, the distinct scaled rows of `input_count` inputs."""


@dataclass(frozen=True)
class KNN(BandwidthPrior):
    """One bandwidth: p(t) ∝ t^-a0 exp(-b0 / v(t)) for gamma1 T² < t ≤ t_max.

    v(t) is the mean off-diagonal kernel entry and T the mean distance to the
    ⌈gamma2 log² n⌉-th neighbour, so the prior adapts to the data's intrinsic dimension.

    Parameters
    ----------
    a0 : float, default 2
        The exponent of t. It must exceed 1 unless `t_max` is given.
    b0 : float, default 1
        The weight of the affinity factor.
    gamma1 : float, default 0.25
        The lower bound on t, in multiples of T².
    gamma2 : float, default 0.25
        Scales the neighbour's rank.
    t_max : float, optional
        The upper bound on t.
    """

    name = "knn"
    _may_be_zero = ("b0",)
    a0: float = 2.0
    b0: float = 1.0
    gamma1: float = 0.25
    gamma2: float = 0.25
    t_max: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.a0 <= 1 and self.t_max is None:
            raise ValueError("KNN with a0 ≤ 1 is improper: give t_max, or raise a0 above 1.")

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        floor = max(self.gamma1 * geometry.compute_knn_radius(features, self.gamma2) ** 2, 1e-300)
        if self.t_max is not None and floor >= self.t_max:
            raise ValueError(
                f"The kNN prior's floor on t, {floor:.3g}, is not below t_max={self.t_max:g}. "
                "Raise t_max, or scale X so that neighbouring rows are closer."
            )
        lower = -inf if self.t_max is None else -log(self.t_max)
        power_law = log_priors.LogPrior(shape=self.a0 - 1).with_bounds(lower, -log(floor))
        return Bandwidths(shared=power_law, affinity=self.b0)


@dataclass(frozen=True)
class RescaledGamma(BandwidthPrior):
    """One bandwidth: t^(-dimension / 2) ~ Gamma(a0, b0).

    Parameters
    ----------
    dimension : float, optional
        The intrinsic dimension; by default the Levina-Bickel estimate.
    a0 : float, default 2
        The shape of the gamma prior.
    b0 : float, default 1
        Its rate.
    """

    name = "rescaled-gamma"
    dimension: float | None = None
    a0: float = 2.0
    b0: float = 1.0

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        dimension = self.dimension or geometry.estimate_intrinsic_dimension(features)
        return Bandwidths(shared=log_priors.make_gamma(self.a0, self.b0, dimension / 2))


@dataclass(frozen=True)
class TruncatedGamma(BandwidthPrior):
    """One scale A: with D inputs, A^D ~ Gamma(b1, b2), truncated to [c, ∞).

    Parameters
    ----------
    b1 : float, default 1
        The shape of the gamma prior.
    b2 : float, default 1
        Its rate.
    c : float, default 0.01
        The lower bound.
    """

    name = "truncated-gamma"
    b1: float = 1.0
    b2: float = 1.0
    c: float = 0.01

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        power = input_count / 2
        return Bandwidths(
            shared=log_priors.make_gamma(self.b1, self.b2, power).with_bounds(log(self.c) / power)
        )


@dataclass(frozen=True)
class GIG(BandwidthPrior):
    """One scale A: x = A^D has a density proportional to x^(p-1) exp(-(a x + b / x) / 2).

    Parameters
    ----------
    p : float, default 1
        The index, of either sign.
    a : float, default 1
        The coefficient of x.
    b : float, default 0.1
        The coefficient of 1 / x.
    """

    name = "gig"
    _any_sign = ("p",)
    p: float = 1.0
    a: float = 1.0
    b: float = 0.1

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        return Bandwidths(
            shared=log_priors.make_inverse_gaussian(self.p, self.a, self.b, input_count / 2)
        )


@dataclass(frozen=True)
class Anisotropic(BandwidthPrior):
    """θ ~ Dirichlet(beta) and a_j^(1 / θ_j) ~ Gamma(b1, b2).

    Parameters
    ----------
    b1 : float, default 1
        The shape of the gamma prior.
    b2 : float, default 1
        Its rate.
    beta : float or sequence of float, default 1
        The Dirichlet concentration: one for all inputs, or one per input.
    """

    name = "anisotropic"
    per_input = True
    b1: float = 1.0
    b2: float = 1.0
    beta: float | tuple[float, ...] = 1.0

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        block_prior = log_priors.make_gamma(self.b1, self.b2, 0.5, log_priors.BY_WEIGHT)
        return Bandwidths(
            per_block=block_prior, concentration=_expand_concentrations(self.beta, input_count)
        )


@dataclass(frozen=True)
class Subset(BandwidthPrior):
    """A size uniform on 0..D and a subset of that size share A, with A^size ~ Gamma(b1, b2).

    Parameters
    ----------
    b1 : float, default 1
        The shape of the gamma prior.
    b2 : float, default 1
        Its rate.
    c : float, default 0
        The scale of the excluded inputs; 0 removes them.
    """

    name = "subset"
    per_input = True
    _may_be_zero = ("c",)
    b1: float = 1.0
    b2: float = 1.0
    c: float = 0.0

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        shared = log_priors.make_gamma(self.b1, self.b2, 0.5, log_priors.BY_SIZE)
        return Bandwidths(shared, log_priors.PINNED, selects=True, excluded_scale=self.c)


@dataclass(frozen=True)
class Unified(BandwidthPrior):
    """A subset as in `Subset`, and the `Anisotropic` prior within it.

    Parameters
    ----------
    b1 : float, default 1
        The shape of the gamma prior.
    b2 : float, default 1
        Its rate.
    beta : float or sequence of float, default 1
        The Dirichlet concentration: one for all inputs, or one per input.
    c : float, default 0
        The scale of the excluded inputs; 0 removes them.
    """

    name = "unified"
    per_input = True
    _may_be_zero = ("c",)
    b1: float = 1.0
    b2: float = 1.0
    beta: float | tuple[float, ...] = 1.0
    c: float = 0.0

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        return Bandwidths(
            per_block=log_priors.make_gamma(self.b1, self.b2, 0.5, log_priors.BY_WEIGHT),
            selects=True,
            excluded_scale=self.c,
            concentration=_expand_concentrations(self.beta, input_count),
        )


@dataclass(frozen=True)
class Adaptive(BandwidthPrior):
    """A subset as in `Subset`, a half-Cauchy on each a_j, and the kNN factor exp(-b0 / v(a)).

    Parameters
    ----------
    scale : float, default 1
        The scale of the half-Cauchy priors.
    b0 : float, default 1
        The weight of the affinity factor; 0 removes it.
    """

    name = "adaptive"
    per_input = True
    _may_be_zero = ("b0",)
    scale: float = 1.0
    b0: float = 1.0

    def build_bandwidths(self, features: Floats, input_count: int) -> Bandwidths:
        return Bandwidths(
            per_block=log_priors.make_half_cauchy(self.scale), selects=True, affinity=self.b0
        )


def _expand_concentrations(beta: float | tuple[float, ...], input_count: int) -> tuple[float, ...]:
    if not isinstance(beta, tuple):
        return (float(beta),) * input_count
    if len(beta) != input_count:
        raise ValueError(f"beta has {len(beta)} entries, but {input_count} inputs vary.")
    return beta


PRIORS: dict[str, type[BandwidthPrior]] = {
    prior.name: prior
    for prior in (Adaptive, KNN, RescaledGamma, TruncatedGamma, GIG, Anisotropic, Subset, Unified)
}
