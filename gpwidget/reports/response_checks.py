"""The summary's lines on the response: its noise or link, and its leave-one-out scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpwidget.data.messages import format_quoted
from gpwidget.families.reference import MARGIN_KINDS
from gpwidget.inference.interval_problems import OrdinalProblem, PiledProblem
from gpwidget.inference.latent_problems import DensityProblem, LatentProblem
from gpwidget.posterior.loo import compute_loo
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import get_row_weights
from gpwidget.reports.rendering import Facts, format_estimate, format_number
from gpwidget.reports.scores import (
    compute_density_scores,
    compute_dispersion,
    compute_scores,
    format_scores,
)
from gpwidget.solvers.dense import Dense
from gpwidget.solvers.latent.expectation_propagation import estimate_likelihood_error

_ERROR_DRAW_COUNT = 4
_MAX_DISPERSION = 1.5
_MAX_LISTED_OUTLIERS = 10


def build_response_facts(posterior: Posterior) -> Facts:
    problem, left_out = posterior.result.problem, ("Leave-one-out", _describe_loo(posterior))
    if isinstance(problem, OrdinalProblem):
        order = " < ".join(map(str, problem.table.schema.target.classes))
        text = f"the expected rank of {problem.table.schema.response}, from 0, in the order {order}"
        return ("Response", text), *_describe_conditioning(posterior), left_out
    if not isinstance(problem, LatentProblem):
        return (
            *_describe_censoring(posterior),
            ("Noise sd", _describe_noise(posterior)),
            *_describe_conditioning(posterior),
            left_out,
        )
    if posterior.mixture.gps[0].conditional.label or problem.zero_inflation:
        return (
            *_describe_response(posterior, problem),
            *_describe_conditioning(posterior),
            left_out,
        )
    error = "Approximation", _describe_approximation_error(posterior, problem)
    if isinstance(problem, DensityProblem):
        return ("Reference g0", _describe_reference(problem)), left_out, error
    return (*_describe_response(posterior, problem), left_out, error)


def generate_response_notes(posterior: Posterior) -> Iterator[str]:
    problem, table = posterior.result.problem, posterior.table
    if isinstance(problem, DensityProblem):
        yield (
            f"The density is g0 times exp(f), fitted to counts in {len(problem.cells.counts)} "
            "cells. An input is included if it departs from g0."
        )
        for name, step in zip(table.schema.names, problem.points[1], strict=True):
            if step:
                yield (
                    f"{format_quoted(name)} is rounded to steps of about {step:.3g}, so its ties "
                    "were jittered."
                )
    elif isinstance(problem, LatentProblem) and problem.family.can_disperse(table):
        loo = compute_loo(posterior)
        is_overdispersed = (
            compute_dispersion(replace(loo, counted=loo.counted & ~problem.outlying))
            > _MAX_DISPERSION + 3 / len(table.y) ** 0.5
        )
        if is_overdispersed and not problem.family.dispersed:
            distribution = "Poisson" if table.trials is None else "binomial"
            yield (
                f"The counts vary more than {distribution} counts do, so the intervals are too "
                'narrow. Fit them with dispersion="auto".'
            )
    if table.censoring is None:
        yield from _generate_robustness_notes(posterior)
    if table.weights is not None and not np.array_equal(table.weights, problem.weights):
        yield (
            f"The weights were divided by {format_number(table.weights[0] / problem.weights[0])}: "
            "as counts of exactly equal responses, they would imply that there is no noise."
        )
    if (target := table.schema.target).against_rest is not None:
        yield (
            f"This is {format_quoted(target.positive)} against the other {len(target.classes) - 1} "
            "labels. The whole model's estimators_ has each label's fit."
        )
    if table.offset is not None:
        typical = problem.typical_offset
        exposure = (
            f", an exposure of {format_number(np.exp(typical))}" if _is_count(posterior) else ""
        )
        yield f"Curves are drawn at the typical offset, {format_number(typical)}{exposure}."


def _generate_robustness_notes(posterior: Posterior) -> Iterator[str]:
    problem, table = posterior.result.problem, posterior.table
    if len(rows := np.flatnonzero(problem.outlying)):
        loo = compute_loo(posterior)
        worst = rows[np.argsort(-np.abs(loo.residual / loo.sd)[rows], kind="stable")][
            :_MAX_LISTED_OUTLIERS
        ]
        listed_rows = ", ".join(
            f"row {label} ({format_number(table.y[row])}, predicted {format_number(loo.fit[row])})"
            for label, row in zip(table.index[worst], worst, strict=True)
        )
        remainder_text = f" and {len(rows) - len(worst):,} more" * (len(rows) > len(worst))
        yield (
            f"Set aside as outlying: {listed_rows}{remainder_text}. loo() marks them. "
            + "Prediction intervals allow for more like them, but means and sds do not. "
            * problem.has_noise
            + "robust=False keeps them."
        )
    if problem.extra_variance:
        yield (
            "The rows scatter more than their error bars allow, so noise with an sd of "
            f"{format_number(problem.extra_variance**0.5)} was added to each, in predictions too."
        )
    elif table.noise_sd is not None and not problem.pseudo:
        excess = compute_dispersion(compute_loo(posterior))
        if excess > _MAX_DISPERSION + 3 / len(table.y) ** 0.5:
            yield (
                f"Leave-one-out errors are {excess**0.5:.1f} times as large as the error bars "
                "allow, so the intervals are too narrow. Check noise_sd."
            )


def _describe_censoring(posterior: Posterior) -> Facts:
    if isinstance(problem := posterior.result.problem, PiledProblem) and problem.censoring.any():
        y, weights = problem.table.y, problem.weights
        masses = " and ".join(
            f"{np.average(y == limit, weights=weights):.0%} of rows at {limit:g}"
            for limit in filter(np.isfinite, problem.limits)
        )
        return (("Point mass", f"{masses}, where predictions are clipped"),)
    if (censoring := posterior.table.censoring) is None:
        return ()
    below, exact, above = (f"{np.sum(censoring == code):,}" for code in (-1, 0, 1))
    text = f"{exact} exact, {below} left-censored and {above} right-censored rows"
    is_log = posterior.table.schema.target.is_time and posterior.table.has_components
    slopes = "; slopes are in the log of the time" * is_log
    return (("Censoring", f"{text}; results describe the uncensored value{slopes}"),)


def _is_count(posterior: Posterior) -> bool:
    return posterior.table.schema.target.kind == "count"


def _describe_loo(posterior: Posterior) -> str:
    text, table = format_scores(compute_scores(posterior)), posterior.table
    if table.schema.target.kind == "none":
        inside = np.mean(compute_density_scores(posterior).mass_above <= 0.95)
        return f"{text}; the densest 95% holds {inside:.1%} of the rows"
    if table.schema.target.classes and table.trials is None:
        return text
    loo, outlying = compute_loo(posterior), posterior.result.problem.outlying
    if outlying.any():
        others = replace(loo, counted=loo.counted & ~outlying)
        text += f"; without the outliers, RMSE {format_number(others.rmse)}"
    return f"{text}; 95% intervals cover {loo.compute_coverage():.1%} of the rows"


def _describe_noise(posterior: Posterior) -> str:
    problem = posterior.result.problem
    noise = " ".join(format_estimate(posterior.arrays["noise_sd"])).strip()
    if posterior.table.noise_sd is not None:
        noise = f"known per row, {noise} in root mean square"
    if any(posterior.transforms):
        noise += f" where the response is at its mean, {format_number(problem.y.mean())}"
    if posterior.structure.log_variance_basis and posterior.table.noise_sd is None:
        noise += f"; it {posterior.choices['noise']}, and this is its typical level"
    if (tails := problem.tails) and tails.degrees_of_freedom < np.inf:
        noise += (
            f". The noise is Student's t with {tails.degrees_of_freedom:g} degrees of freedom, and "
            "the sd is that of equally informative normal noise"
        )
    return noise


def _describe_conditioning(posterior: Posterior) -> Facts:
    gp = posterior.mixture.gps[0]
    if not gp.conditional.label:
        return ()
    text = f"conditioned on {gp.conditional.label}"
    if (widening := gp.variance_inflation**0.5 - 1) >= 0.005:
        text += f"; intervals widened by {widening:.0%} to match left-out rows"
    if detail := gp.structure.detail:
        text += (
            f"; {detail:.0%} of the noise variance is unresolved detail, which f's bands include"
        )
    return (("Prediction", text),)


def _describe_response(posterior: Posterior, problem: LatentProblem) -> Iterator[tuple[str, str]]:
    table, target = problem.table, problem.table.schema.target
    mean = np.average(table.y, weights=get_row_weights(posterior))
    if table.trials is not None:
        text = f"the probability of {target.label}, {mean:.1%} of {table.trials.sum():,.0f} trials"
    elif target.classes:
        text = (
            f"the probability that {target.label} is {format_quoted(target.positive)}, as it is in "
            f"{mean:.1%} of the rows"
        )
    else:
        text = f"the expected {target.label}, {format_number(mean)} on average"
    yield "Response", f"{text}; f is its {problem.family.link}"
    if problem.family.dispersed:
        size = " ".join(format_estimate(posterior.arrays["overdispersion"])).strip()
        yield "Overdispersion", f"{size}, {problem.family.overdispersion}"
    if problem.zero_inflation:
        yield "Extra zeros", f"{problem.zero_inflation:.1%} of the rows, whatever their inputs"


def _describe_reference(problem: DensityProblem) -> str:
    names, reference = problem.table.schema.names, problem.cells.reference
    margins = [
        f"{name} {MARGIN_KINDS[margin.fitted]}"
        + (f" on ({margin.low:g}, {margin.high:g})" if np.isfinite(margin.limits).any() else "")
        for name, margin in zip(names, reference.margins, strict=True)
    ]
    if pairs := [f"{names[i]} with {names[j]}" for i, j in reference.pairs]:
        margins.append(f"correlated: {', '.join(pairs)}")
    return "; ".join(margins)


def _describe_approximation_error(posterior: Posterior, problem: LatentProblem) -> str:
    errors = []
    for gp in posterior.mixture.gps[:_ERROR_DRAW_COUNT]:
        assert isinstance(gp.conditional, Dense)
        noise = gp.covariance.noise
        errors.append(estimate_likelihood_error(problem.observations, gp.conditional, noise))
    text = (
        f"the log likelihood is off by an estimated {np.abs(errors).mean():.2f} nats, which varies "
        f"by {np.ptp(errors):.2f} between draws"
    )
    return text + ("; above 1, lengthscales and inclusion are rough" if np.ptp(errors) > 1 else "")
