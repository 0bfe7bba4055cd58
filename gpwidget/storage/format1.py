"""Migrates the encoded content of a format-1 file to format 2.

To migrate a record, add a function to `_MIGRATIONS` that edits its dict of fields.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.families.cells import Cells
from gpwidget.storage import format2
from gpwidget.storage.records import TAG, decode_records, encode_records, map_items

Record = dict[str, Any]

# Maps each format-1 tag, which was the record's class name, to its format-2 name.
_RECORD_NAMES = {
    "Table": "table",
    "Schema": "schema",
    "Response": "response",
    "RowLabels": "row_labels",
    "Recipe": "formula",
    "Term": "formula_term",
    "Expression": "expression",
    "Captured": "captured_variables",
    "Problem": "problem",
    "BinomialProblem": "latent_problem",
    "PoissonProblem": "latent_problem",
    "DensityProblem": "density_problem",
    "ModelSettings": "model_settings",
    "SamplerSettings": "sampler_settings",
    "Adaptive": "adaptive_prior",
    "KNN": "knn_prior",
    "RescaledGamma": "rescaled-gamma_prior",
    "TruncatedGamma": "truncated-gamma_prior",
    "GIG": "gig_prior",
    "Anisotropic": "anisotropic_prior",
    "Subset": "subset_prior",
    "Unified": "unified_prior",
    "Structure": "structure",
    "Component": "component",
    "Bandwidths": "bandwidths",
    "Density": "log_prior",
    "Columns": "column_features",
    "Periodic": "periodic_features",
    "Rotated": "rotated_features",
    "NoiseCurves": "noise_curves",
    "Reference": "density_reference",
    "Margin": "density_margin",
    "Adjustments": "density_adjustments",
    "Run": "run",
    "Candidate": "candidate",
    "Draws": "draws",
    "Generator": "generator",
    "RandomState": "random_state",
}
# Keyed by format-1 name. Each function receives a record whose fields are already migrated.
_MIGRATIONS: dict[str, Callable[[Record], None]] = {
    "BinomialProblem": lambda old: old.update(family_name="binomial", dispersion=False),
    "PoissonProblem": lambda old: old.update(family_name="poisson", dispersion=False),
    "DensityProblem": lambda old: _migrate_density(old),
    "Candidate": lambda old: old.update(solver=old["solver"].replace("laplace", "exact")),
}


def migrate_content(content: Record) -> Record:
    run = content["run"] and _attach_representatives(content["run"])
    return {**_migrate_records({**content, "run": run}), "tuning": None}


def _migrate_records(value: Any) -> Any:
    value = map_items(_migrate_records, value)
    if isinstance(value, dict) and TAG in value:
        name = value[TAG]
        value[TAG] = _RECORD_NAMES[name]
        if name in _MIGRATIONS:
            _MIGRATIONS[name](value)
    return value


def _migrate_density(old: Record) -> None:
    """Rebuild the cells, which format 1 did not save, without compressing empty intervals."""
    old.update(family_name="density", dispersion=False)
    problem = decode_records(format2.migrate_records(old))
    values, steps = problem.points
    low, high = problem.bounds
    cells = Cells.from_points(values[np.argsort(values[:, 0])], steps, low, high, compress=False)
    old["cells"] = encode_records(cells)


def _attach_representatives(old: Record) -> Record:
    """Return a format-1 run without its sampler state, and with its representative draws."""
    run = {key: value for key, value in old.items() if key not in ("sampler", "chains")}
    run["method"] = old["sampler"]["method"] if old["sampler"] else "warm-up"
    run["representatives"] = _select_representatives(old, _count_observations(old["problem"]))
    return run


def _count_observations(problem: Record) -> int:
    if problem[TAG] == "DensityProblem":
        return len(_migrate_records(problem)["cells"]["counts"])
    values = np.ascontiguousarray(problem["table"]["values"] + 0.0)  # + 0.0 converts -0.0 to 0.0
    return len(np.unique(values.view(f"V{values[0].nbytes}")))


def _select_representatives(run: Record, row_count: int) -> Ints:
    """Return the indices of format 1's representative draws; later versions must match them."""
    count = 2 * int(np.clip(round(2000 / max(row_count, 20)), 2, 100))
    count = max(count, 8 if row_count < 800 else 6 if row_count < 1500 else 4)
    count = count if row_count <= 3000 else 2 if row_count <= 4096 else 1
    draws, first = run["draws"], run["candidates"][0]["structure"]["components"][0]
    points = draws["points"].reshape(-1, draws["points"].shape[2])
    selectable = np.zeros(points.shape[1], bool)
    start = int(first["bandwidths"]["shared"] is not None)
    selectable[start : start + len(first["features"]["inputs"])] = first["bandwidths"]["selects"]
    included = np.isfinite(points)
    centre = np.ma.median(np.ma.array(points, mask=~included), axis=0).filled(0)
    softened = np.where(selectable, np.logaddexp(points, centre - 2), points)
    softened[:, included.mean(axis=0) < 0.5 / count] = 0
    kinds = draws["candidates"].reshape(-1, 1) == np.arange(len(run["candidates"]))
    return _select_by_moments(np.hstack([softened, kinds]), count)


def _select_by_moments(summaries: Floats, count: int) -> Ints:
    indices = np.arange(0, len(summaries), 1 + len(summaries) // 1000)
    if len(indices) <= count:
        return indices
    sd = summaries.std(axis=0)
    z = (summaries[indices] - summaries.mean(axis=0))[:, sd > 0] / sd[sd > 0]
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    whitened = (z @ axes / np.sqrt(np.abs(variances) + 0.01))[:, -20:]
    moments = np.hstack([z, whitened, 0.5 * (whitened**2 - np.mean(whitened**2, axis=0))])
    squares, total = np.vecdot(moments, moments), np.zeros(moments.shape[1])
    chosen: list[int] = []
    for _ in range(count * (3 if count < 50 else 1)):
        if len(chosen) == count:
            total -= moments[chosen.pop(0)]
        errors = squares + 2 * moments @ total
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
        total += moments[chosen[-1]]
    return indices[chosen]
