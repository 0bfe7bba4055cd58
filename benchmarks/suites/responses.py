"""Survival times, ordered labels, extra zeros and weights against R's classical models.

Needs `Rscript` with the packages survival, MASS and pscl. The log density is the mean over the
rows, by cross-validation. `time_ratio` divides the CPU time by that of the Gaussian family.
`slope_error` is the largest difference of a `linear()` coefficient from R's, in standard errors.
"""

import subprocess
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gpwidget as gw
from benchmarks.harness.data import read_rdataset
from benchmarks.harness.report import Report

_SCRIPT = Path(__file__).parents[1] / "harness" / "classical.R"
_MAX_ROWS = 1000
# By kind: the formula's left side, and the arguments of `gp`.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "times": ("Surv(y, event)", {}),
    "ranks": ("y", {"family": "ordinal"}),
    "counts": ("y", {"family": "poisson"}),
    "weighted": ("y", {"weights": "weight", "transform": False, "noise_sd": "constant"}),
}
# By table: its kind, its package, the response with its event or weight, and the inputs.
TABLES = {
    "veteran": ("times", "survival", "time status", "trt celltype karno diagtime age prior"),
    "gbsg": ("times", "survival", "rfstime status", "age meno size grade nodes pgr er hormon"),
    "Rossi": ("times", "carData", "week arrest", "fin age race wexp mar paro prio"),
    "WVS": ("ranks", "carData", "poverty", "religion degree country age gender"),
    "Affairs": (
        "ranks",
        "AER",
        "rating",
        "gender age yearsmarried children religiousness education",
    ),
    "BEPS": ("ranks", "carData", "Blair", "vote age Hague Kennedy Europe gender"),
    "bioChemists": ("counts", "pscl", "art", "fem mar kid5 phd ment"),
    "RecreationDemand": ("counts", "AER", "trips", "quality ski income userfee costC costS costH"),
    "NMES1988": ("counts", "AER", "visits", "hospital health chronic gender school insurance"),
    "CASchools": ("weighted", "AER", "read students", "income english lunch expenditure"),
    "States": ("weighted", "carData", "SATM pop", "percent dollars pay"),
}
_POVERTY_RANKS = {"Too Little": 0, "About Right": 1, "Too Much": 2}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--folds", type=int, default=3)


def run_suite(args: Namespace, report: Report) -> None:
    for name in args.tables:
        kind, rows = TABLES[name][0], _read_rows(name, args.folds)
        inputs, (left, options) = list(rows.columns[4:]), MODELS[kind]
        numeric = pd.get_dummies(rows, drop_first=True, dtype=float)
        numeric.columns = [*rows.columns[:4], *(f"x{j}" for j in range(numeric.shape[1] - 4))]
        peers, slopes = _run_peers(kind, numeric)
        results: dict[str, Any] = {}
        if peers is not None:
            densities, seconds = np.empty(len(rows)), np.zeros(2)
            for fold in range(args.folds):
                is_test, right = rows.fold == fold, " + ".join(inputs)
                model, elapsed = _time_fit(f"{left} ~ {right}", rows[~is_test], options)
                densities[is_test] = model.log_density(rows[is_test])
                seconds += elapsed, _time_fit(f"y ~ {right}", rows[~is_test], {})[1]
            results = {"gpwidget": densities.mean(), **peers.mean()}
            results = {key: f"{value:.4f}" for key, value in results.items()}
            results["time_ratio"] = seconds[0] / seconds[1]
        if slopes is not None:
            formula = f"{left} ~ linear({', '.join(numeric.columns[4:])})"
            fit = _time_fit(formula, numeric, options)[0].coefficients().fit.to_numpy()
            results["slope_error"] = float(np.abs((fit - slopes.fit) / slopes.se).max())
        report.record_row(table=name, kind=kind, **results)
    report.add_table("Against the classical models", report.rows.set_index("table"))


def _read_rows(name: str, fold_count: int) -> pd.DataFrame:
    """Return at most _MAX_ROWS shuffled rows of y, event, weight, fold and the inputs."""
    _, package, responses, inputs = TABLES[name]
    table = read_rdataset(package, name).sample(frac=1, random_state=0)[:_MAX_ROWS]
    y, auxiliary = table[responses.split()[0]], table[responses.split()[-1]]
    y, auxiliary = (c.map(_POVERTY_RANKS) if name == "WVS" else c for c in (y, auxiliary))
    columns = {"y": y, "event": auxiliary, "weight": auxiliary / auxiliary.mean()}
    rows = pd.DataFrame(columns).assign(fold=np.arange(len(y)) % fold_count)
    return rows.join(table[inputs.split()])


def _run_peers(kind: str, rows: pd.DataFrame) -> list[pd.DataFrame | None]:
    with tempfile.TemporaryDirectory() as directory:
        table, *outputs = (Path(directory) / name for name in ("rows", "densities", "slopes"))
        rows.to_csv(table, index=False)
        subprocess.run(["Rscript", _SCRIPT, kind, table, *outputs], check=True)
        return [pd.read_csv(path) if path.exists() else None for path in outputs]


def _time_fit(formula: str, rows: pd.DataFrame, options: dict[str, Any]) -> tuple[Any, float]:
    start = time.process_time()
    model = gw.gp(formula, rows, random_state=0, n_jobs=1, progress=False, **options)
    return model, time.process_time() - start
