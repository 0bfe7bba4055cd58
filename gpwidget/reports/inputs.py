"""The summary's table of inputs, with only the columns that apply to the model."""

import numpy as np

from gpwidget._types import Bools, Floats
from gpwidget.model.additive_effects import get_additive_effects
from gpwidget.posterior.influence.importance import compute_sobol_indices
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.rendering import Listing, format_estimate, format_percent

MAX_INPUTS_SHOWN = 15
# The minimum inclusion probability at which an input's lengthscale is reported.
_MIN_LENGTHSCALE_INCLUSION = 0.5
_MIN_REPORTED_REMAINDER = 0.05
_NONE = "–"
_STATUS_CAPTIONS = {
    "forced": '"forced": the formula or the settings include it.',
    "chosen": '"chosen": it was selected before sampling, and is in every draw.',
    "left out": '"left out": no draw can use it.',
}

# A list of columns, each starting with its heading, and the caption that explains them.
Block = tuple[list[list[str]], str]


def build_input_listing(posterior: Posterior) -> tuple[Listing, ...]:
    table = posterior.table
    names = table.schema.names
    shown = [j for j in range(len(table.schema.names)) if j not in table.schema.ids]
    # A density has no response, so its inputs have no Sobol indices.
    has_importance = table.schema.target.kind != "none" and table.varying.sum() > 1
    indices, truncation_note = compute_sobol_indices(posterior), ""
    if len(shown) > MAX_INPUTS_SHOWN:
        order = np.lexsort((-posterior.inclusion, -indices.total[1]))
        order = order[np.isin(order, shown)]
        shown = order[: 5 if indices.linearised else MAX_INPUTS_SHOWN].tolist()
        truncation_note = (
            f"These are the {len(shown)} largest of {len(names):,}; importance() has all."
        )
    blocks = [_build_inclusion_block(posterior, shown), _build_lengthscale_block(posterior, shown)]
    blocks += [_build_importance_block(posterior, shown)] * bool(has_importance)
    columns = [column for block_columns, _ in blocks for column in block_columns]
    if not (columns and shown):
        return ()
    brackets = "Brackets are 95% intervals." * any(not column[0] for column in columns)
    caption = " ".join(filter(None, [*(text for _, text in blocks), brackets, truncation_note]))
    rows = zip(["Input", *(names[input] for input in shown)], *columns, strict=True)
    return (Listing(tuple(rows), caption),)


def get_inclusion_statuses(posterior: Posterior) -> list[str]:
    """Return each input's key in _STATUS_CAPTIONS, or "" if it has an inclusion probability."""
    structure, table = posterior.structure, posterior.table
    result = np.full(len(table.varying), "left out", object)
    for component in structure.components:
        if component.selects:
            result[component.features.used_inputs] = ""
    first, *others = structure.components
    if get_additive_effects(structure) and not first.selects:  # formats 1 and 2
        result[posterior.joint_inputs.all(axis=0)] = "chosen"
    elif not first.selects:
        result[first.features.used_inputs] = "forced"
    is_requested = table.has_components or posterior.result.problem.model.mean == "linear"
    is_requested |= bool(table.schema.recipe and table.schema.recipe.interactions)
    for component in others:
        if not component.selects:
            result[component.features.used_inputs] = "forced" if is_requested else "chosen"
    result[~table.varying] = "left out"
    return list(result)


def _build_inclusion_block(posterior: Posterior, shown: list[int]) -> Block:
    statuses = get_inclusion_statuses(posterior)
    if all(statuses):
        return [], ""
    cells = [statuses[j] or f"{posterior.inclusion[j]:.2f}" for j in shown]
    priors = [_NONE if statuses[j] else f"{posterior.prior_inclusion:.2f}" for j in shown]
    caption = [
        "Inclusion is the probability that the input matters, and Prior that before the data.",
        *(text for status, text in _STATUS_CAPTIONS.items() if status in cells),
    ]
    is_model_dependent = posterior.joint_inputs.any(axis=0) & ~posterior.joint_inputs.all(axis=0)
    if is_model_dependent.any():
        caption.append("All draws of a model include the inputs of its joint GP.")
    return [["Inclusion", *cells], ["Prior", *priors]], " ".join(caption)


def _build_lengthscale_block(posterior: Posterior, shown: list[int]) -> Block:
    schema, has_lengthscale, cells = posterior.table.schema, _has_lengthscale(posterior), {}
    for input in shown:
        lengths = posterior.arrays["lengthscale"][..., input]
        lengths = lengths[np.isfinite(lengths)]
        if (
            len(lengths)
            and has_lengthscale[input]
            and posterior.inclusion[input] >= _MIN_LENGTHSCALE_INCLUSION
        ):
            cells[input] = format_estimate(lengths)
    if not cells:
        return [], ""
    caption = (
        "Lengthscales are in each input's units"
        + ", days for a datetime" * bool(cells.keys() & schema.datetimes)
        + ", level distances for a factor" * bool(cells.keys() & schema.levels)
        + "; shorter means faster variation."
    )
    medians, intervals = zip(*(cells.get(input, (_NONE, "")) for input in shown), strict=True)
    return [["Lengthscale", *medians], ["", *intervals]], caption


def _has_lengthscale(posterior: Posterior) -> Bools:
    """Return a mask of the inputs in the joint GP or with cosines in their additive effect."""
    result = posterior.joint_inputs.sum(axis=0) > 0
    if effects := get_additive_effects(posterior.structure):
        basis = effects.features
        result[basis.inputs[basis.blocks[basis.kinds >= 0]]] = True
    return result


def _build_importance_block(posterior: Posterior, shown: list[int]) -> Block:
    indices = compute_sobol_indices(posterior)
    digits = int(np.clip(np.ceil(-np.log10(20 * (indices.total[1].max() or 1))), 0, 5))

    def format_percents(values: Floats) -> list[str]:
        return [format_percent(value, digits) for value in values[shown]]

    main = format_percents(indices.main[1])
    lower, total, upper = map(format_percents, indices.total)
    columns = [["Share", *total], ["", *map("({}, {})".format, lower, upper)]]
    fitted = "the fitted values" if posterior.result.problem.has_noise else "f"
    caption = f"Share is the input's part of the variance of {fitted}"
    if main != total:
        columns.append(["Alone", *main])
        caption += ", and Alone that without its interactions"
    remainder = 1 - indices.main[1].sum()
    if indices.linearised:
        caption += ". With this many inputs, shares are linear approximations and are imprecise"
    elif _MIN_REPORTED_REMAINDER < remainder < 1:
        caption += f". Interactions and correlated inputs leave {remainder:.0%} to no single input"
    return columns, caption + "."
