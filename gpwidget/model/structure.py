"""A model without its parameter values, and the layout of its parameter vector.

A `point` is one such vector. It holds logs of positive parameters, on the scale of the standardised
response, with -inf for an excluded input.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, gammaln

from gpwidget._ext.prior import Prior
from gpwidget._types import Bools, Floats, Ints
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.covariance import JITTER, Covariance, Part
from gpwidget.model.features import Features
from gpwidget.model.kernels import KERNELS, ROUGH, STATIONARY, Kernel, Stationary
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.transforms import PowerTransform


@dataclass(frozen=True)
class Component:
    """One additive term of f. `variance` is its fixed value or the prior of its log.

    If `roughness` is set, which only the first component allows, a Matérn 1/2 term is added to
    `kernel`. `roughness` is the prior of that term's log variance or, if the total `variance` is
    fixed, of the log ratio of the two terms' variances.
    """

    features: Features
    kernel: str
    bandwidths: Bandwidths
    variance: LogPrior | float
    label: str = ""
    roughness: LogPrior | None = field(default=None, kw_only=True)

    @property
    def affinity_kernel(self) -> Stationary:
        """The kernel of v in the prior's factor exp(-b0 / v)."""
        return ROUGH if self.roughness else STATIONARY[self.kernel]

    @property
    def starts(self) -> Ints:
        """The index of the first feature of each bandwidth."""
        return self.features.starts if self.bandwidths.per_block else np.zeros(1, np.intp)

    def compute_widths(self, features: Floats) -> Ints:
        starts = self.starts
        return np.concatenate([starts[1:], features.shape[1:]]) - starts

    @property
    def selects(self) -> bool:
        """Whether posterior draws may exclude inputs of this component."""
        return self.bandwidths.selects

    def list_priors(self) -> list[LogPrior]:
        """Return the priors of the coordinates that `compute_scales` takes."""
        return self.bandwidths.list_priors(len(self.starts))

    def compute_scales(self, coordinates: Floats, features: Floats) -> Floats:
        """Return the multiplier of each feature; a multiplier of 0 excludes the feature."""
        return np.sqrt(self.bandwidths.compute_precisions(coordinates)).repeat(
            self.compute_widths(features)
        )

    def mask_used_inputs(self, coordinates: Floats) -> Bools:
        """Return the inclusion mask of `features.used_inputs`, along the last axis."""
        count = len(self.features.used_inputs)
        if self.bandwidths.per_block and count >= len(self.starts):
            return np.isfinite(coordinates[..., self.features.input_blocks - len(self.starts)])
        return np.broadcast_to(True, (*coordinates.shape[:-1], count))


class LogVarianceBasis(Protocol):
    """A basis for the log noise variance, with a prior for each column's coefficient."""

    @property
    def inputs(self) -> Ints: ...

    @property
    def priors(self) -> list[LogPrior]: ...

    def __call__(self, values: Floats) -> Floats: ...


@dataclass(frozen=True)
class Layout:
    """Slices of the parameter vector. `bandwidths[c]` and `variances[c]` belong to component c.

    A fixed variance has an empty slice.
    """

    priors: tuple[LogPrior, ...]
    bandwidths: tuple[slice, ...]
    variances: tuple[slice, ...]
    roughness: slice
    noise: slice
    noise_weights: slice
    selectable: Bools

    @property
    def size(self) -> int:
        return len(self.priors)

    @cached_property
    def is_fixed(self) -> Bools:
        return np.array([prior.lower == prior.upper for prior in self.priors])

    def clip_points(self, points: Floats) -> Floats:
        """Clip each included coordinate to the bounds of its prior."""
        lower, upper = np.array([(prior.lower, prior.upper) for prior in self.priors]).T
        return np.where(np.isfinite(points), points.clip(lower, upper), -np.inf)

    @property
    def is_log_scale(self) -> Bools:
        return np.arange(self.size) < self.noise_weights.start


@dataclass(frozen=True)
class Structure:
    """(transform(y) - centre) / scale = a constant of variance `offset` + the components + noise.

    Only the first component, which is stationary, may select inputs or have an affinity factor.
    """

    components: tuple[Component, ...]
    noise: LogPrior | float
    offset: float
    centre: float
    scale: float
    log_variance_basis: LogVarianceBasis | None = None
    # The resolved value of each "auto" setting, for the summary.
    choices: tuple[tuple[str, str], ...] = ()
    transform: PowerTransform | None = None
    # The fraction of the noise variance that is variation of f below the components' resolution.
    detail: float = 0.0

    @cached_property
    def layout(self) -> Layout:
        priors: list[LogPrior] = []

        def append_priors(new_priors: list[LogPrior]) -> slice:
            priors.extend(new_priors)
            return slice(len(priors) - len(new_priors), len(priors))

        def append_variance(variance: LogPrior | float) -> slice:
            return append_priors([variance] if isinstance(variance, LogPrior) else [])

        bandwidths, variances = [], []
        for component in self.components:
            bandwidths.append(append_priors(component.list_priors()))
            variances.append(append_variance(component.variance))
            if component is self.components[0]:
                roughness = append_priors([component.roughness] if component.roughness else [])
        noise = append_variance(self.noise)
        noise_weights = append_priors(
            self.log_variance_basis.priors if self.log_variance_basis else []
        )
        selectable = np.zeros(len(priors), bool)
        first = self.components[0]
        selectable[self._get_block_slice(bandwidths[0])] = first.bandwidths.selects
        return Layout(
            tuple(priors),
            tuple(bandwidths),
            tuple(variances),
            roughness,
            noise,
            noise_weights,
            selectable,
        )

    @cached_property
    def concentration(self) -> Floats:
        """The gamma shape of each coordinate's Dirichlet weight, or 0 if it has no such weight."""
        result = np.zeros(self.layout.size)
        blocks = self._get_block_slice(self.layout.bandwidths[0])
        result[blocks] = self.components[0].bandwidths.concentration or 0
        return result

    @property
    def selects(self) -> bool:
        return any(component.selects for component in self.components)

    @property
    def prior(self) -> Prior:
        rows = np.array([prior.row for prior in self.layout.priors])
        return Prior(rows, self.layout.selectable, self.concentration)

    def estimate_weights(self, point: Floats) -> Floats:
        """Return near-modal logs of the gamma variables that normalise to the Dirichlet weights."""
        is_weighted = np.isfinite(point)
        is_weighted[: self.layout.size] &= self.concentration > 0
        is_weighted[self.layout.size :] = False
        return np.log(np.abs(point) + 0.5, where=is_weighted, out=np.zeros(len(point)))

    def with_joint(self, **changes: Any) -> "Structure":
        first = replace(self.components[0], **changes)
        return replace(self, components=(first, *self.components[1:]))

    def compute_features(self, values: Floats) -> list[Floats]:
        return [component.features(values) for component in self.components]

    def compute_precisions(self, points: Floats, component: int = 0) -> Floats:
        coordinates = points[..., self.layout.bandwidths[component]]
        return self.components[component].bandwidths.compute_precisions(coordinates)

    def compute_variance(self, points: Floats, component: int = 0) -> Floats:
        prior = self.components[component].variance
        variance = _get_variance(prior, points, self.layout.variances[component])
        if component == 0 and isinstance(prior, LogPrior):
            variance = variance + np.exp(points[..., self.layout.roughness]).sum(axis=-1)
        return variance

    def compute_roughness(self, points: Floats) -> Floats:
        """Return the weight of Matérn 1/2 in the first component's kernel at each of `points`."""
        smooth = points[..., self.layout.variances[0]].sum(axis=-1, keepdims=True)
        return expit(points[..., self.layout.roughness] - smooth).sum(axis=-1)

    def get_kernel(self, point: Floats, component: int = 0) -> Kernel:
        name = self.components[component].kernel
        if self.components[component].roughness is None:
            return KERNELS[name]
        return STATIONARY[name].with_roughness(float(self.compute_roughness(point)))

    def compute_noise_variance(self, points: Floats, basis: Floats | None = None) -> Floats:
        """Return the baseline noise variance, or each row's if given the log variance `basis`."""
        level = _get_variance(self.noise, points, self.layout.noise)
        return level if basis is None else level * np.exp(basis @ points[self.layout.noise_weights])

    def compute_jitter(self, points: Floats) -> Floats:
        """Return the diagonal jitter, which is comparable to the noise at very large amplitudes."""
        return JITTER * np.sum(
            [self.compute_variance(points, i) for i in range(len(self.components))], 0
        )

    def is_included(self, points: Floats, inputs: int) -> Bools:
        """Return, along the last axis, whether any component uses each of the `inputs` columns."""
        result = np.zeros((*points.shape[:-1], inputs), bool)
        for component, span in zip(self.components, self.layout.bandwidths, strict=True):
            is_used = component.mask_used_inputs(points[..., span])
            result[..., component.features.used_inputs] |= is_used
        return result

    def compute_noise_basis(self, values: Floats) -> Floats:
        return (
            self.log_variance_basis(values)
            if self.log_variance_basis
            else np.empty((len(values), 0))
        )

    def compute_scales(self, point: Floats, features: list[Floats]) -> list[Floats]:
        """Return, for each component, the scale a_j of every feature at `point`."""
        parts = zip(self.components, self.layout.bandwidths, features, strict=True)
        return [
            component.compute_scales(point[span], columns) for component, span, columns in parts
        ]

    def build_covariance(self, point: Floats, features: list[Floats], noise: Floats) -> Covariance:
        """Return the covariance at `point`, omitting the features of excluded inputs."""
        parts = (
            Part(
                self.get_kernel(point, index),
                float(self.compute_variance(point, index)),
                scale_features(features[index], scales),
            )
            for index, scales in enumerate(self.compute_scales(point, features))
        )
        return Covariance(tuple(parts), self.offset, noise)

    def _get_block_slice(self, bandwidths: slice) -> slice:
        return slice(bandwidths.start + bool(self.components[0].bandwidths.shared), bandwidths.stop)


def compute_log_subset_prior(total: int) -> Floats:
    """Return the log prior of one subset of each size: uniform on sizes, and within a size."""
    sizes = np.arange(total + 1)
    return gammaln(sizes + 1) + gammaln(total - sizes + 1) - gammaln(total + 2)


def scale_features(features: Floats, scales: Floats) -> Floats:
    used = scales > 0
    return np.asfortranarray(features * scales if used.all() else features[:, used] * scales[used])


def _get_variance(variance: LogPrior | float, points: Floats, span: slice) -> Floats:
    if isinstance(variance, LogPrior):
        return np.exp(points[..., span.start])
    return np.full(points.shape[:-1], variance)
