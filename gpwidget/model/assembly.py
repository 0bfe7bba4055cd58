"""Builds the initial model structures from the settings and the table."""

from dataclasses import replace
from math import log

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.table import Table, Term
from gpwidget.model import log_priors
from gpwidget.model.additive_effects import AdditiveEffects, Basis
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.covariance import JITTER
from gpwidget.model.features import Columns, Features
from gpwidget.model.log_priors import AMPLITUDE_PRIOR, EXTRA_AMPLITUDE_PRIOR, LogPrior
from gpwidget.model.observations import Observations
from gpwidget.model.priors import KNN, PRIORS, Adaptive, BandwidthPrior
from gpwidget.model.settings import ModelSettings
from gpwidget.model.structure import Component, Structure
from gpwidget.model.terms import TERMS, scalings
from gpwidget.model.terms.time import build_time_terms, find_time_axis

MAX_BANDWIDTH_COUNT = 2000
MAX_ADDITIVE_EFFECTS = 300
# The minimum numeric input count at which a shared-bandwidth model is also fitted.
MIN_WIDE_INPUT_COUNT = 30
# Whitening needs the principal components, whose cost is cubic in the component count.
_MAX_PRINCIPAL_COMPONENTS = 1500
# Below the jitter, the likelihood would have no information about the noise or the common scale.
MIN_NOISE_VARIANCE = 100 * JITTER
_RESIDUALS = "correlated residuals"

NOISE_PRIOR = log_priors.make_beta_prime(0.3, 1.0).with_bounds(log(MIN_NOISE_VARIANCE))
# The residual of a trend or a season has a short lengthscale. The default prior favours long ones,
# under which the joint GP would absorb the trend.
_REMAINDER_PRIOR = log_priors.make_beta_prime(1.0, 0.4, 3.0)
# With additive effects the joint GP may be unnecessary, so this prior allows a variance near 0.
JOINT_AMPLITUDE_PRIOR = replace(
    log_priors.make_beta_prime(0.6, 0.6, -2.0), rate=AMPLITUDE_PRIOR.rate
)
# The heavy left tail lets the Matérn 1/2 variance approach 0 for a smooth, noise-free f.
ROUGHNESS_PRIOR = log_priors.make_beta_prime(0.5, 1.0, -2.0).with_bounds(-40, 12)


def compute_standardisation(
    y: Floats, settings: ModelSettings, weights: Floats
) -> tuple[float, float]:
    """Return the centre and scale of the response, relative to which the priors are defined."""
    centre = float(
        np.average(y, weights=weights) if isinstance(settings.mean, str) else settings.mean
    )
    if np.ptp(y) == 0 and isinstance(settings.mean, str):
        return float(y[0]), abs(float(y[0])) or 1.0
    largest = np.abs(y - centre).max() or 1.0
    variance = np.average(((y - centre) / largest) ** 2, weights=weights)
    return centre, float(largest * np.sqrt(variance)) or 1.0


def assemble_structures(
    table: Table, values: Floats, settings: ModelSettings, centre: float, scale: float
) -> list[Structure]:
    """Return the structures that `settings` allow. `values` are the table's distinct rows."""
    terms = list(table.terms) or [Term("gp", tuple(range(values.shape[1])))]
    if settings.mean == "linear":
        inputs = sorted({j for term in terms for j in term.inputs}.difference(table.schema.ids))
        terms.append(Term("linear", tuple(inputs), label="trend"))
    main = next((term for term in terms if term.kind == "gp"), None)
    time = None if main else _find_residual_time(table, values, settings)
    main = main or Term(
        "gp", () if time is None else (time,), label=_RESIDUALS * (time is not None)
    )
    extra_components = [
        c for term in terms if term is not main for c in build_components(table, values, term)
    ]
    amplitude = settings.amplitude
    variance = AMPLITUDE_PRIOR if isinstance(amplitude, str) else (amplitude / scale) ** 2
    kernel, roughness = settings.kernel, None
    if time is not None:
        kernel = "matern12"
    elif kernel == "auto":
        kernel, roughness = "se", ROUGHNESS_PRIOR
    base_structures = [
        Structure(
            (Component(features, kernel, bandwidths, variance, main.label, roughness=roughness),),
            noise=build_noise_prior(settings, table, scale),
            offset=float(isinstance(settings.mean, str)),
            centre=centre,
            scale=scale,
            choices=(("prior", prior), ("scaling", scaling)),
        )
        for features, bandwidths, prior, scaling in _build_geometries(table, values, main, settings)
    ]
    structures = (
        [add_components(s, extra_components, settings, values) for s in base_structures]
        if extra_components
        else base_structures
    )
    return structures + _assemble_wide_with_factors(table, values, settings, centre, scale)


def _find_residual_time(table: Table, values: Floats, settings: ModelSettings) -> int | None:
    """Return the time input along which a formula without gp() gets AR(1) residuals, or None."""
    is_default = settings.prior == settings.kernel == settings.mean == settings.amplitude == "auto"
    if not (is_default and table.schema.target.kind == "number"):
        return None
    axis = find_time_axis(values, np.flatnonzero(table.varying), table.schema)
    return axis.input if axis and axis.is_series else None


def _assemble_wide_with_factors(
    table: Table, values: Floats, settings: ModelSettings, centre: float, scale: float
) -> list[Structure]:
    """Return structures with one bandwidth for the numeric inputs and a linear term for the
    factors, if numeric inputs outnumber the rows."""
    levels, min_count = table.schema.levels, max(len(values), MIN_WIDE_INPUT_COUNT)
    if table.terms or settings.prior != "auto" or not levels or values.shape[1] <= min_count:
        return []
    inputs = scalings.find_varying_inputs(values, range(values.shape[1])).tolist()
    numbers = tuple(j for j in inputs if j not in levels)
    factors = tuple(j for j in inputs if j in levels)
    if len(numbers) < min_count or not factors:
        return []
    terms = Term("gp", numbers), Term("linear", factors, label="factors")
    split = assemble_structures(replace(table, terms=terms), values, settings, centre, scale)
    return [each for each in split if not each.components[0].selects]


def add_components(
    structure: Structure, extra_components: list[Component], settings: ModelSettings, values: Floats
) -> Structure:
    """Append `extra_components`, and give the joint GP a prior that allows a small variance.

    An input with a separate component is not warped in the joint GP, since the warp would absorb
    that trend and extrapolate it incorrectly.
    """
    first = structure.components[0]
    features, bandwidths = first.features, first.bandwidths
    if isinstance(features, Columns) and len(features.used_inputs):
        single_inputs = [
            c.features.inputs[0] for c in extra_components if len(c.features.inputs) == 1
        ]
        is_unwarped = np.isin(features.inputs, single_inputs)
        features = replace(
            features,
            shapes=np.where(is_unwarped, 0, features.shapes),
        )
        if settings.prior == "auto" and (
            is_unwarped.tolist() == [True] or first.label == _RESIDUALS
        ):
            bandwidths = _build_remainder_bandwidths(features(values))
    variance = EXTRA_AMPLITUDE_PRIOR if isinstance(first.variance, LogPrior) else first.variance
    structure = structure.with_joint(features=features, bandwidths=bandwidths, variance=variance)
    return replace(structure, components=(*structure.components, *extra_components))


def _build_remainder_bandwidths(features: Floats) -> Bandwidths:
    """Return bandwidths whose lengthscale is at least twice the median spacing of `features`.

    With a shorter one the joint GP is white noise, and its variance and the noise's are confounded.
    """
    steps = np.diff(np.unique(features[:, 0]))
    upper = -2 * log(2 * np.median(steps)) if len(steps) else 0.0
    return Bandwidths(per_block=_REMAINDER_PRIOR.with_bounds(upper=upper), selects=True)


def build_additive_effects(
    table: Table, rows: Observations, structure: Structure, has_time_terms: bool = False
) -> AdditiveEffects | None:
    """Return additive effects for the inputs that only the joint GP uses.

    Return None if there are none or too many, or if the joint GP does not select inputs.
    """
    first, *others = (component.features.used_inputs for component in structure.components)
    inputs = np.setdiff1d(first, np.concatenate([first[:0], *others, *table.schema.spheres]))
    if (
        not 0 < len(inputs) <= MAX_ADDITIVE_EFFECTS
        or not structure.components[0].bandwidths.selects
    ):
        return None
    amplitude = structure.components[0].variance
    assert isinstance(amplitude, LogPrior)
    basis = build_basis(table, rows, inputs)
    if has_time_terms:
        terms = build_time_terms(rows.values, rows.estimate_latent(), inputs, table.schema)
        basis = basis.with_time_terms(terms, rows.values)
    return AdditiveEffects.from_basis(basis, amplitude.centre)


def build_basis(table: Table, rows: Observations, inputs: Ints) -> Basis:
    """Return the `Basis` of `inputs`, with an indicator for each input that has missing values."""
    unit = scalings.fit_warps(
        scalings.build_columns(rows.values, table.schema, inputs), rows.values
    )
    incomplete = (
        np.flatnonzero(table.missing_values.mask.any(axis=0)).tolist()
        if table.missing_values
        else []
    )
    return Basis.from_values(unit, rows.values, rows.count, incomplete)


def with_joint_amplitude_prior(structure: Structure) -> Structure:
    """Return `structure` with JOINT_AMPLITUDE_PRIOR, for use with additive effects."""
    prior = structure.components[0].variance
    assert isinstance(prior, LogPrior)
    shifted = replace(JOINT_AMPLITUDE_PRIOR, centre=JOINT_AMPLITUDE_PRIOR.centre + prior.centre)
    return structure.with_joint(variance=shifted.with_bounds(upper=prior.upper))


def build_components(table: Table, values: Floats, term: Term) -> list[Component]:
    """Return the components of `term`, or an empty list if its inputs are constant."""
    varies = len(scalings.find_varying_inputs(values, term.inputs))
    return TERMS[term.kind].build_components(table, values, term) if varies else []


def build_noise_prior(
    settings: ModelSettings, table: Table, scale: float, resolution: float = 0.0
) -> LogPrior | float:
    """Return the noise variance's fixed value or log prior, on the standardised scale.

    An automatic prior is bounded below by the rounding variance, `resolution`² / 12.
    """
    noise_sd = settings.noise_sd
    if table.noise_sd is not None:
        if not isinstance(noise_sd, str):
            raise ValueError("noise_sd is given twice: per row, and as a setting. Drop one.")
        return scale**-2
    if isinstance(noise_sd, str):
        return NOISE_PRIOR.with_bounds(log(max((resolution / scale) ** 2 / 12, MIN_NOISE_VARIANCE)))
    if isinstance(noise_sd, tuple | list):
        low, high = (2 * log(max(bound / scale, 1e-100)) for bound in noise_sd)
        return LogPrior(shape=NOISE_PRIOR.shape).with_bounds(
            max(low, min(high - 1, log(MIN_NOISE_VARIANCE))), high
        )
    return max((noise_sd / scale) ** 2, 1e-20)


def _build_geometries(
    table: Table, values: Floats, term: Term, settings: ModelSettings
) -> list[tuple[Features, Bandwidths, str, str]]:
    """Return the joint GP's possible features and bandwidths, with the prior and scaling names."""
    inputs = scalings.find_varying_inputs(values, term.inputs)
    if len(inputs) == 0:
        return [
            (
                _build_constant_features(),
                Bandwidths(shared=log_priors.make_half_cauchy()),
                "none",
                "none",
            )
        ]
    is_numeric = not any(j in table.schema.levels or j in table.schema.wrapping for j in inputs)
    is_wide = is_numeric and len(inputs) >= MIN_WIDE_INPUT_COUNT
    priors: list[BandwidthPrior]
    if isinstance(settings.prior, BandwidthPrior):
        priors = [settings.prior]
    elif settings.prior != "auto":
        priors = [PRIORS[settings.prior]()]
    elif len(inputs) > MAX_BANDWIDTH_COUNT:
        priors = [KNN()]
    else:
        priors = [Adaptive(), KNN()] if is_wide else [Adaptive()]
    results = []
    for prior in priors:
        if prior.per_input and len(inputs) > MAX_BANDWIDTH_COUNT:
            raise ValueError(
                f"The {prior.name} prior takes at most {MAX_BANDWIDTH_COUNT:,} inputs, not "
                f'{len(inputs):,}. Use prior="auto" or "knn", or choose fewer columns.'
            )
        is_unscaled = settings.scaling is False and not prior.per_input
        used = np.array(term.inputs) if is_unscaled else inputs
        for features, scaling in _build_feature_maps(table, values, used, settings, prior, is_wide):
            count = len(features.starts) if prior.per_input else len(used)
            bandwidths = prior.build_bandwidths(features(values), count)
            results.append((features, bandwidths, prior.name, scaling))
    return results


def _build_feature_maps(
    table: Table,
    values: Floats,
    inputs: Ints,
    settings: ModelSettings,
    prior: BandwidthPrior,
    is_wide: bool,
) -> list[tuple[Features, str]]:
    is_isotropic = is_wide and not prior.per_input
    choices = [settings.scaling]
    if settings.scaling == "auto":
        choices = ["common", "each"] if is_isotropic else ["each"]
    maps: list[tuple[Features, str]] = []
    for scaling in choices:
        name = scaling if isinstance(scaling, str) else "none"
        warp = settings.warp == "auto" and scaling == "each" and not is_isotropic
        columns = scalings.build_columns(values, table.schema, inputs, scaling)
        if warp and (settings.prior == "auto" or prior.name == Adaptive.name):
            columns = scalings.fit_warps(columns, values)
        whiten = settings.scaling == "auto"
        should_rotate = whiten or len(inputs) > len(values)
        if not (
            is_isotropic
            and should_rotate
            and min(len(values), len(inputs)) <= _MAX_PRINCIPAL_COMPONENTS
        ):
            maps.append((columns, name))
            continue
        rotated = scalings.build_rotations(values, columns, whiten, keep_scale=not whiten)
        maps += [(r, name + (", partly whitened" if i else "")) for i, r in enumerate(rotated)]
    return maps


def _build_constant_features() -> Columns:
    """Return one feature that is always 0, for a joint GP with no varying input."""
    no_levels = np.empty(0, np.intp)
    return Columns(np.zeros(1, np.intp), np.zeros(1), np.zeros(1), np.full(1, np.inf), no_levels)
