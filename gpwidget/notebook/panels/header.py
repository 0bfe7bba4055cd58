"""The dashboard's header: model description, status and convergence diagnostics."""

import numpy as np

from gpwidget.data.messages import format_count
from gpwidget.data.table import Table
from gpwidget.estimators.progress import Progress
from gpwidget.inference.diagnostics import MAX_RHAT, MIN_ESS, Diagnostics
from gpwidget.notebook.encoding import Payload, truncate_text
from gpwidget.notebook.panels.curves import describe_periods
from gpwidget.posterior.posterior import Posterior

PHASES = {"search": "Finding the mode", "warmup": "Warming up", "sampling": "Sampling"}


def describe_statistic(label: str, value: str, help: str) -> Payload:
    return {"label": label, "value": value.replace("-", "−"), "help": help}


def build_header(
    progress: Progress,
    table: Table | None,
    posterior: Posterior | None,
    diagnostics: Diagnostics | None,
) -> Payload:
    """Return the header's payload. During a fit, `diagnostics` may lag behind `posterior`."""
    tone, verdict, message = _get_verdict(progress, diagnostics)
    return {
        "title": _format_title(table) if table else "Gaussian process",
        "facts": _list_facts(table, posterior) if table else [],
        "tone": tone,
        "verdict": verdict,
        "statistics": _list_statistics(progress, posterior, diagnostics),
        "message": truncate_text(message, 2000),
    }


def _format_title(table: Table) -> str:
    schema = table.schema
    names = schema.names if len(schema.names) <= 4 else (*schema.names[:2], "…", schema.names[-1])
    if schema.target.kind == "none":
        return truncate_text(f"Density of {', '.join(schema.names)}", 200)
    return truncate_text(schema.formula or f"{schema.response} ~ {' + '.join(names)}", 200)


def _list_facts(table: Table, posterior: Posterior | None) -> list[str]:
    rows = format_count(len(table.y), "row")
    if left_out := table.rows_given - len(table.y):
        rows += f" ({left_out:,} left out)"
    facts = [rows, format_count(len(table.schema.names), "input")]
    if posterior:
        choices = posterior.choices
        facts.append(choices.get("kernel", "no joint GP"))
        if (mean := choices["mean"]) not in ("constant", "fixed"):
            facts.append("linear trend" if mean == "linear" else mean)
        if transform := choices.get("transform"):
            facts.append(f"transform: {transform}")
        if posterior.structure.log_variance_basis:
            facts.append(truncate_text(f"noise {choices['noise']}"))
        facts += describe_periods(posterior)
    return facts


def _get_verdict(progress: Progress, diagnostics: Diagnostics | None) -> tuple[str, str, str]:
    """Return the status colour, the status text and any advice."""
    if progress.status == "sampling":
        return "busy", PHASES.get(progress.phase, PHASES["search"]), ""
    if progress.status == "failed":
        kept = "\nThe earlier fit is kept, and shown below." if diagnostics else ""
        return "bad", "Failed", progress.message + kept
    if progress.status == "stopped" and not (diagnostics and diagnostics.ess > 0):
        return "warn", "Stopped", "Stopped before there were enough draws to rely on."
    if diagnostics is None:
        return "quiet", "Not fitted", ""
    if diagnostics.converged:
        return "good", "Stopped, converged" if progress.status == "stopped" else "Converged", ""
    return (
        "warn",
        "Stopped" if progress.status == "stopped" else "Not converged",
        diagnostics.advice,
    )


def _list_statistics(
    progress: Progress, posterior: Posterior | None, diagnostics: Diagnostics | None
) -> list[Payload]:
    if not posterior or posterior.result.provisional:
        if progress.status != "sampling":
            return []
        help = "Exact likelihoods computed so far. They are what a fit spends its time on."
        return [describe_statistic("Evaluations", f"{progress.evaluations:,}", help)]
    chains, draws = posterior.result.draws.candidates.shape
    ess = rhat = "–"
    if diagnostics and diagnostics.ess > 0 and np.isfinite(diagnostics.rhat):
        ess, rhat = f"{diagnostics.ess:,.0f}", f"{diagnostics.rhat:.2f}"
    help = f"Draws kept, from {format_count(chains, 'chain')}."
    return [
        describe_statistic("Draws", f"{chains * draws:,}", help),
        describe_statistic(
            "ESS",
            ess,
            "Effective sample size: how many independent draws these are worth, for the worst "
            f"parameter. It should reach {MIN_ESS}.",
        ),
        describe_statistic(
            "R-hat",
            rhat,
            "How far the chains disagree, for the worst parameter. 1 is full agreement; it "
            f"should be at most {MAX_RHAT}.",
        ),
    ]
