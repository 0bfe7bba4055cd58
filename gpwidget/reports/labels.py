"""The summary of a classifier with more than two labels, from its one-versus-rest posteriors."""

import numpy as np

from gpwidget.data.messages import format_count
from gpwidget.posterior.estimands.labels import compute_loo_probabilities, fit_power
from gpwidget.posterior.influence.importance import compute_sobol_indices
from gpwidget.posterior.loo import compute_loo
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.held_fixed import describe_fixed_quantities
from gpwidget.reports.inputs import MAX_INPUTS_SHOWN, get_inclusion_statuses
from gpwidget.reports.rendering import Listing, Summary, format_percent
from gpwidget.reports.scores import build_label_scores, format_scores
from gpwidget.reports.summary import build_input_notes, describe_call_and_data, describe_convergence


def summarise_labels(posteriors: list[Posterior], call: str) -> Summary:
    worst = min(posteriors, key=lambda p: (p.diagnostics.converged, p.diagnostics.ess))
    schema = worst.table.schema
    results = list(map(compute_loo, posteriors))
    power = fit_power(results)
    codes, probabilities = compute_loo_probabilities(results, power)
    is_correct = probabilities.argmax(axis=0) == codes
    sizes = np.bincount(codes, results[0].weights, len(probabilities))
    names = schema.names
    by_label = [compute_sobol_indices(posterior).total[1] for posterior in posteriors]
    labels = [
        (
            str(label),
            f"{sizes[code]:,.0f}",
            f"{results[0].weights @ (is_correct & (codes == code)) / sizes[code]:.0%}"
            if sizes[code]
            else "–",
            names[totals.argmax()] if totals.any() else "–",
        )
        for code, (label, totals) in enumerate(zip(schema.target.classes, by_label, strict=True))
    ]
    inclusion = np.max([posterior.inclusion for posterior in posteriors], axis=0)
    mean_totals = np.mean(by_label, axis=0)
    shown = np.sort(np.argsort(-mean_totals, kind="stable")[:MAX_INPUTS_SHOWN])
    leading_label = np.argmax([posterior.inclusion for posterior in posteriors], axis=0)
    statuses = [get_inclusion_statuses(posterior) for posterior in posteriors]
    inputs = [
        (
            names[j],
            statuses[leading_label[j]][j] or f"{inclusion[j]:.2f}",
            format_percent(mean_totals[j]),
        )
        for j in shown
        if j not in schema.ids
    ]
    logs = np.log(probabilities[codes, np.arange(len(codes))])
    mean_log, accuracy = map(results[0].average_rows, (logs, is_correct))
    scores = build_label_scores(-mean_log, accuracy, sizes / sizes.sum(), np.array(mean_log))
    model = (
        f"each of {format_count(len(labels), 'label')} against the rest; their probabilities are "
        f"raised to the power {power:.2f}, which leave-one-out chose, and scaled to add up to 1"
    )
    caption = (
        "Inclusion is the largest over the labels. Share is the input's part of the variance of "
        "the log odds, averaged over them. estimators_ has each label's summary, effects and "
        "dashboard."
    )
    return Summary(
        worst.result.problem.family.title,
        setup=(*describe_call_and_data(worst, call), ("Model", model)),
        listings=(
            Listing((("Label", "Rows", "Leave-one-out recall", "Leading input"), *labels)),
            Listing((("Input", "Inclusion", "Share"), *inputs), caption),
        ),
        results=(
            ("Leave-one-out", format_scores(scores)),
            *describe_fixed_quantities(posteriors),
            ("Sampling, at worst", describe_convergence(worst)),
        ),
        notes=tuple(build_input_notes(worst)),
    )
