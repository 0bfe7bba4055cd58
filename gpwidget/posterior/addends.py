"""The parts of f that reports show separately: components, and the terms of a time series."""

from dataclasses import dataclass

import numpy as np

from gpwidget._types import Bools, Floats
from gpwidget.model.additive_effects import TIME, Basis, get_additive_effects
from gpwidget.model.features import Periodic
from gpwidget.posterior.caching import cache_per_posterior
from gpwidget.posterior.posterior import Posterior


@dataclass(frozen=True)
class Addend:
    """`Structure.components[component]` or, if `columns` is set, those of its linear features."""

    component: int
    label: str
    inputs: tuple[int, ...]
    period: float = np.inf  # along the first input
    columns: Bools | None = None


@cache_per_posterior
def list_addends(posterior: Posterior) -> list[Addend]:
    """Return the additive parts of f. The additive effects, the joint GP and the interactions count
    as one, unless there is a season, a level shift or another component."""
    structure, addends = posterior.structure, []
    has_time_terms = any(term.label != "trend" for term in posterior.time_terms)
    for index, part in enumerate(structure.components):
        features = part.features
        if has_time_terms and isinstance(features, Basis):
            addends += _split_effects(posterior, index, part.label, features)
        elif inputs := tuple(features.used_inputs.tolist()):
            period = (
                features.span / features.shapes[0] if isinstance(features, Periodic) else np.inf
            )
            addends.append(Addend(index, part.label or "gp", inputs, period))
    has_one_part = get_additive_effects(structure) and not has_time_terms
    if has_one_part and all(np.isinf(addend.period) for addend in addends):
        return addends[:1]
    return addends


def list_periods(posterior: Posterior, input: int) -> list[float]:
    """Return the period of each season along `input`."""
    addends = list_addends(posterior)
    return [a.period for a in addends if a.inputs[0] == input and np.isfinite(a.period)]


def mask_features(features: list[Floats], addend: Addend | None) -> list[Floats]:
    """Return the components' `features`, with 0 in the columns that `addend` leaves out."""
    if addend is None or addend.columns is None:
        return features
    return [f * addend.columns if i == addend.component else f for i, f in enumerate(features)]


def _split_effects(posterior: Posterior, component: int, label: str, basis: Basis) -> list[Addend]:
    """Return an addend for each probable season or shift, the trend, and the other inputs' effects.
    The trend has all remaining columns of the time input."""
    labels = np.where(basis.blocks == basis.blocks[-1], "trend", label).astype(object)
    probable = {term.label: term.period for term in posterior.time_terms}
    for index, term in enumerate(basis.time_terms):
        if term.label in probable:
            labels[(basis.kinds == TIME) & (basis.levels == index)] = term.label
    addends = []
    for name in dict.fromkeys(labels):
        inputs = basis.inputs[np.unique(basis.blocks[labels == name])].tolist()
        inputs += [j for term in posterior.time_terms if term.label == name for j in term.inputs]
        period = probable.get(name, np.inf)
        addends.append(Addend(component, name, (*dict.fromkeys(inputs),), period, labels == name))
    return addends
