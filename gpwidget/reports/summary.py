"""Builds the summary of a fitted model."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from gpwidget.data.messages import format_count, format_list
from gpwidget.data.table import Table
from gpwidget.posterior.addends import list_addends, mask_features
from gpwidget.posterior.estimands.coefficients import estimate_coefficients
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import is_unordered, sample_row_indices
from gpwidget.reports.groups import build_group_listing, generate_group_hints
from gpwidget.reports.held_fixed import describe_fixed_quantities
from gpwidget.reports.inputs import MAX_INPUTS_SHOWN, build_input_listing
from gpwidget.reports.rendering import Facts, Listing, Summary, format_number
from gpwidget.reports.response_checks import build_response_facts, generate_response_notes

_MAX_INPUTS_COMPARED = 200


def build_summary(posterior: Posterior, call: str) -> Summary:
    return Summary(
        posterior.result.problem.family.title,
        setup=(*describe_call_and_data(posterior, call), *_describe_model(posterior)),
        listings=(
            *build_input_listing(posterior),
            *_build_component_listing(posterior),
            *_build_coefficient_listing(posterior),
            *build_group_listing(posterior),
        ),
        results=(
            *build_response_facts(posterior),
            *describe_fixed_quantities([posterior]),
            ("Sampling", describe_convergence(posterior)),
        ),
        notes=tuple(
            dict.fromkeys([*generate_response_notes(posterior), *build_input_notes(posterior)])
        ),
    )


def describe_call_and_data(posterior: Posterior, call: str) -> Facts:
    return ("Call", call), ("Data", f"{_describe_rows(posterior)}; {_describe_inputs(posterior)}")


def _describe_model(posterior: Posterior) -> Facts:
    choices = {name: _abbreviate_list(choice) for name, choice in posterior.choices.items()}
    additive, joint = choices.pop("additive effects", ""), choices.pop("joint GP", "")
    settings = "; ".join(f"{name} {choice}" for name, choice in choices.items())
    if not additive:
        return (("Model", settings),)
    qualifier = "probably " * posterior.structure.components[0].selects
    joint_text = f"and {qualifier}no joint GP"
    if joint != "none":
        joint_text = f"plus a joint GP {qualifier}of {joint}"
    return ("Model", f"each input's additive effect ({additive}), {joint_text}"), (
        "Settings",
        settings,
    )


def _abbreviate_list(choice: str, max_items: int = 6) -> str:
    parts = choice.split(", ")
    return (
        choice if len(parts) <= max_items else f"{', '.join(parts[:3])} and {len(parts) - 3} more"
    )


def _describe_rows(posterior: Posterior) -> str:
    table = posterior.table
    left_out = table.rows_given - len(table.y)
    return f"{format_count(len(table.y), 'row')} used" + (
        f", {left_out:,} left out" if left_out else ""
    )


def _describe_inputs(posterior: Posterior) -> str:
    """Describe the input count, with the intrinsic dimension if all inputs are numeric."""
    text = format_count(len(posterior.table.schema.names), "input")
    inputs = posterior.structure.components[0].features.used_inputs.tolist()
    if len(inputs) < 2 or posterior.table.schema.levels.keys() & inputs:
        return text
    dimension = posterior.intrinsic_dimension
    return text + f", of intrinsic dimension about {dimension:.1f}" * bool(np.isfinite(dimension))


def _build_component_listing(posterior: Posterior) -> tuple[Listing, ...]:
    parts, mixture = list_addends(posterior), posterior.mixture.thin_draws(8)
    if len(parts) < 2:
        return ()
    values = posterior.table.sample_completed_rows(sample_row_indices(posterior)[:500])
    rows = [("Component", "Sd over the rows", "Period")]
    for part in parts:
        features = mask_features(posterior.structure.compute_features(values), part)
        fitted = mixture.weights @ [
            m.predict_mean(values, part.component, features)
            * m.problem.compute_response_unit(m.structure)
            for m in mixture.gps
        ]
        period = format_number(part.period) if np.isfinite(part.period) else ""
        rows.append((part.label, format_number((fitted - fitted[0]).std()), period))
    periodic = any(row[2] for row in rows[1:])
    caption = "The components add up to f." + periodic * (
        " A period is in its input's units"
        + ", days for a datetime" * bool(posterior.table.schema.datetimes)
        + "."
    )
    return (Listing(tuple(row if periodic else row[:2] for row in rows), caption),)


def _build_coefficient_listing(posterior: Posterior) -> tuple[Listing, ...]:
    if (result := estimate_coefficients(posterior)) is None:
        return ()
    names, slopes = result
    rows = [
        (name, format_number(fit), f"({format_number(lower)}, {format_number(upper)})")
        for name, fit, lower, upper in zip(names, *slopes.compute_band(0.95), strict=True)
    ]
    truncation_note = "coefficients() has the rest." * (len(rows) > MAX_INPUTS_SHOWN)
    return (Listing((("Linear term", "Slope", ""), *rows[:MAX_INPUTS_SHOWN]), truncation_note),)


def describe_convergence(posterior: Posterior) -> str:
    diagnostics = posterior.diagnostics
    if posterior.result.provisional:
        return "Sampling has not begun, so these figures are provisional. wait() or extend()."
    chains, draws = posterior.result.draws.candidates.shape
    amount = f"{format_count(chains * draws, 'draw')} in {format_count(chains, 'chain')}"
    if not diagnostics.converged:
        return f"{amount}. {diagnostics.advice}"
    return (
        f"Converged. {amount} agree (R-hat {diagnostics.rhat:.2f}) and are worth at least "
        f"{diagnostics.ess:,.0f} independent draws (ESS)."
    )


def _build_table_notes(table: Table) -> tuple[str, ...]:
    """Return `table.notes`, plus a note on missing values if there are any."""
    if table.missing_values is None:
        return table.notes
    missing = table.missing_values.mask
    counts = missing.sum(axis=0)
    worst = [table.schema.names[j] for j in np.argsort(-counts, kind="stable") if counts[j]]
    rows = format_count(int(missing.any(axis=1).sum()), "row")
    return (
        *table.notes,
        f"Kept {rows} with missing values in {format_list(worst)}, by averaging over what the "
        "other inputs allow.",
    )


def build_input_notes(posterior: Posterior) -> list[str]:
    table, groups = posterior.table, posterior.result.problem.groups
    schema, notes = table.schema, list(_build_table_notes(table))
    if copies := int((~groups.counted).sum()):
        notes.append(
            "Copies of other rows were counted once, which set aside "
            f"{format_count(copies, 'row')}."
        )
    constant = [schema.names[j] for j in np.flatnonzero(~table.varying) if j not in schema.ids]
    if len(table.y) > 1 and constant:
        notes.append(f"Constant in the training rows, and so ignored: {format_list(constant)}.")
    if schema.ordered:
        ordered = format_list(schema.names[input] for input in schema.ordered)
        notes.append(f"Ordered, and so treated as ranks: {ordered}.")
    if (
        schema.formula
        and "additive effects" not in posterior.choices
        and posterior.joint_inputs[0].sum() > 1
    ):
        subject = "Inputs of one gp() component" if table.has_components else "The inputs"
        notes.append(f"{subject} share one GP, which already holds all their interactions.")
    if schema.target.transform:
        inverse_hint = f' units="response" predicts {schema.target.original} itself.'
        notes.append(
            f"Figures are on the scale of {schema.response}."
            + inverse_hint * bool(schema.target.original)
        )
    for group in _find_interchangeable_inputs(posterior)[:3]:
        notes.append(
            f"Interchangeable: {format_list(schema.names[input] for input in group)} carry much "
            "the same information, so read their inclusion and shares together."
        )
    return [*notes, *generate_group_hints(table)]


def _find_interchangeable_inputs(posterior: Posterior) -> list[list[int]]:
    """Return groups of inputs that are nearly collinear, or whose inclusions are anticorrelated."""
    table, inclusion = posterior.table, posterior.inclusion
    inputs = np.flatnonzero(table.varying)
    if not 1 < len(inputs) <= _MAX_INPUTS_COMPARED:
        return []
    linked = np.zeros((len(inclusion), len(inclusion)), dtype=bool)

    uncertain = np.flatnonzero((inclusion > 0.1) & (inclusion < 0.9))
    if len(uncertain) > 1 and posterior.diagnostics.ess >= 50:
        included = posterior.arrays["included"][..., uncertain].reshape(-1, len(uncertain))
        linked[np.ix_(uncertain, uncertain)] = np.corrcoef(included.T) < -0.5

    numbers = inputs[[not is_unordered(posterior, input) for input in inputs.tolist()]]
    rows = table.sample_completed_rows(sample_row_indices(posterior))[:, numbers]
    if len(rows) > 5 * len(numbers) > 5:
        scores = (rows - rows.mean(axis=0)) / np.where(np.ptp(rows, axis=0), rows.std(axis=0), 1)
        variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
        null = axes[:, variances < 2e-3]
        with np.errstate(invalid="ignore"):
            monotone = np.abs(np.corrcoef(rankdata(rows, axis=0).T)) > 0.99
        linked[np.ix_(numbers, numbers)] |= monotone | (np.abs(null @ null.T) > 0.02)

    count, labels = connected_components(linked, directed=False)
    groups = (np.flatnonzero(labels == label) for label in range(count))
    return [g.tolist() for g in groups if len(g) > 1 and inclusion[g].sum() > 0.5]
