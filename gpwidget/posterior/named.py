"""The draws by name, in the user's units: an estimator's `posterior_`."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from gpwidget._types import Bools, Floats
from gpwidget.families.family import LatentFamily
from gpwidget.inference.result import FitResult
from gpwidget.model.additive_effects import AdditiveEffects, get_additive_effects
from gpwidget.model.features import Features
from gpwidget.model.kernels import ROUGH, STATIONARY

# With at least this many inputs, a shared lengthscale is stored once and broadcast.
_MIN_BROADCAST_INPUTS = 100


class NamedDraws(Mapping[str, np.ndarray]):
    """A mapping from quantity names to read-only arrays of draws, computed on first access."""

    def __init__(self, fit_result: FitResult) -> None:
        self._result = fit_result
        self._arrays: dict[str, np.ndarray] = {}
        family = fit_result.problem.family
        dispersed = isinstance(family, LatentFamily) and family.dispersed
        applies = {"noise_sd": fit_result.problem.has_noise, "overdispersion": dispersed}
        self._names = [name for name in _QUANTITIES if applies.get(name, True)]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._arrays:
            array = _QUANTITIES[name](self._result)
            array.flags.writeable = False
            self._arrays[name] = array
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        chains, draws = self._result.draws.candidates.shape
        return f"<{chains} chains of {draws} draws of {', '.join(self)}>"


def _compute_t(fit_result: FitResult) -> Floats:
    structure, points = fit_result.structure, fit_result.draws.points
    t = structure.components[0].bandwidths.compute_overall_t(
        points[..., structure.layout.bandwidths[0]]
    )
    if (effects := get_additive_effects(structure)) is None:
        return t
    precisions = effects.compute_precisions(points[..., structure.layout.bandwidths[-1]])
    with np.errstate(invalid="ignore"):
        return np.where(np.isnan(t), (precisions > 0).sum(axis=-1) / precisions.sum(axis=-1), t)


def _compute_noise_sd(fit_result: FitResult) -> Floats:
    structure, points = fit_result.structure, fit_result.draws.points
    known, fixed = fit_result.problem.table.noise_sd, fit_result.problem.model.noise_sd
    if known is not None:
        return np.full(
            points.shape[:2], np.sqrt(np.mean(known**2) + fit_result.problem.extra_variance)
        )
    if not isinstance(fixed, str | tuple | list):
        return np.full(points.shape[:2], float(fixed))
    sd = np.sqrt(
        structure.compute_noise_variance(points) + structure.compute_jitter(points)
    ) * compute_response_units(fit_result)
    return sd if isinstance(fixed, str) else np.clip(sd, *fixed)


def _compute_amplitude(fit_result: FitResult) -> Floats:
    structure, points = fit_result.structure, fit_result.draws.points
    variance = structure.compute_variance(points)
    if effects := get_additive_effects(structure):
        columns = fit_result.problem.observations.get_features(effects.features).var(axis=0)
        variance = (
            variance
            + effects.compute_variances(points[..., structure.layout.bandwidths[-1]]) @ columns
        )
    return np.sqrt(variance) * compute_response_units(fit_result)


def compute_response_units(fit_result: FitResult) -> Floats:
    """Return each draw's scale factor from standardised to y's units, at the mean response."""
    structures = [candidate.structure for candidate in fit_result.candidates]
    return np.array([s.scale * fit_result.problem.compute_response_unit(s) for s in structures])[
        fit_result.draws.candidates
    ]


def _get_kernel_names(fit_result: FitResult) -> np.ndarray:
    kernels = [candidate.structure.components[0].kernel for candidate in fit_result.candidates]
    is_rough = fit_result.structure.compute_roughness(fit_result.draws.points) > 0.5
    return np.where(is_rough, "matern12", np.array(kernels)[fit_result.draws.candidates])


def _compute_included(fit_result: FitResult) -> Bools:
    """Return whether any component includes each input, shaped (chain, draw, input)."""
    structure = fit_result.structure
    points = fit_result.draws.points
    varying = fit_result.problem.table.varying
    ids = np.isin(np.arange(len(varying)), fit_result.problem.table.schema.ids)
    if structure.selects:
        return structure.is_included(points, len(varying)) & varying | ids
    always = structure.is_included(points[0, 0], len(varying)) & varying | ids
    return np.broadcast_to(always, (*points.shape[:2], len(varying)))


def _compute_lengthscales(fit_result: FitResult) -> Floats:
    """Return 1 / a in each input's units at its median, or NaN where the input is excluded."""
    structure = fit_result.structure
    points = fit_result.draws.points
    table = fit_result.problem.table
    joint, shape = structure.components[0], (*points.shape[:2], len(table.varying))
    unit = _compute_input_units(fit_result, joint.features)
    precisions = structure.compute_precisions(points)
    if not joint.bandwidths.per_block:
        known = unit[np.isfinite(unit)]
        if len(known) >= _MIN_BROADCAST_INPUTS and np.allclose(known, known[0], atol=0):
            unit = known[:1]
        return np.broadcast_to(_invert_precisions(precisions) * unit, shape)
    result, inputs = np.full(shape, np.nan), joint.features.inputs
    result[..., inputs] = _invert_precisions(precisions)[..., joint.features.input_blocks]
    result *= unit
    if effects := get_additive_effects(structure):
        inputs = effects.features.inputs
        result[..., inputs] = _combine_lengthscales(fit_result, effects, result[..., inputs])
    return result


def _combine_lengthscales(fit_result: FitResult, effects: AdditiveEffects, joint: Floats) -> Floats:
    """Average the joint GP's and the additive effect's a², for each input of `effects`.

    Each is weighted by the variance that its component contributes along the input. `joint` holds
    the joint GP's lengthscales. An effect without cosines has no data on a², so its weight is 0.
    """
    basis, rows = effects.features, fit_result.problem.observations
    coordinates = fit_result.draws.points[..., fit_result.structure.layout.bandwidths[-1]]
    unit = _compute_input_units(fit_result, basis.unit)[basis.inputs]
    additive = _invert_precisions(effects.compute_precisions(coordinates))[..., : len(unit)] * unit
    column_variances = effects.compute_variances(coordinates) * rows.get_features(basis).var(axis=0)
    additive_variances = np.add.reduceat(column_variances, basis.starts, axis=-1)
    additive_variances *= np.logical_or.reduceat(basis.kinds >= 0, basis.starts)
    additive_variances = additive_variances[..., : len(unit)]
    joint_variances = _compute_joint_variances(fit_result)[..., basis.inputs]
    weight = additive_variances / np.maximum(additive_variances + joint_variances, 1e-300)
    # Relative to `joint`, since a² itself may overflow in the input's units.
    combined = joint / np.hypot(np.sqrt(1 - weight), np.sqrt(weight) * joint / additive)
    return np.where(np.isnan(joint), additive, np.where(np.isnan(additive), joint, combined))


def _compute_joint_variances(fit_result: FitResult) -> Floats:
    """Return the joint GP's semivariance at each input's root-mean-square distance between rows."""
    structure, points = fit_result.structure, fit_result.draws.points
    features = structure.components[0].features
    columns = fit_result.problem.observations.get_features(features)
    squares = structure.compute_precisions(points) * np.add.reduceat(
        2 * columns.var(0), features.starts
    )
    correlations = np.empty(squares.shape)
    for index, candidate in enumerate(fit_result.candidates):
        is_drawn = fit_result.draws.candidates == index
        kernel = STATIONARY[candidate.structure.components[0].kernel]
        correlations[is_drawn] = kernel.compute_correlations(squares[is_drawn])
    roughness = structure.compute_roughness(points)[..., None]
    correlations += roughness * (
        ROUGH.compute_correlations(np.ascontiguousarray(squares)) - correlations
    )
    result = np.zeros((*points.shape[:2], len(fit_result.problem.table.varying)))
    result[..., features.inputs] = np.maximum(1 - correlations, 0)[..., features.input_blocks]
    return structure.compute_variance(points)[..., None] * result


@np.errstate(divide="ignore")
def _invert_precisions(precisions: Floats) -> Floats:
    return np.where(precisions > 0, precisions**-0.5, np.nan)


@np.errstate(divide="ignore")
def _compute_input_units(fit_result: FitResult, features: Features) -> Floats:
    """Return the length of one feature unit along each input, at its median; NaN if unused."""
    table = fit_result.problem.table
    median = np.median(table.values[:: 1 + len(table.values) // 5000], axis=0, keepdims=True)
    unit = np.full(len(table.varying), np.nan)
    unit[features.inputs] = (
        features.compute_metric(median, np.ones(features(median).shape[1]))[0] ** -0.5
    )
    unit[~table.varying | np.isinf(unit)] = np.nan
    return unit


_QUANTITIES: dict[str, Callable[[FitResult], np.ndarray]] = {
    "t": _compute_t,
    "noise_sd": _compute_noise_sd,
    "overdispersion": lambda fit_result: fit_result.structure.compute_noise_variance(
        fit_result.draws.points
    ),
    "amplitude": _compute_amplitude,
    "kernel": _get_kernel_names,
    "included": _compute_included,
    "lengthscale": _compute_lengthscales,
}
