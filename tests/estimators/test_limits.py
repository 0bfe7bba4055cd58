"""Input past a stated limit is refused by name, with little memory and before any likelihood."""

import resource
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import psutil
import pytest

import gpwidget as gw
from tests.estimators.waves import generate_wave

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


@contextmanager
def limit_memory(spare=400e6):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    cap = int(psutil.Process().memory_info().vms + spare)
    resource.setrlimit(resource.RLIMIT_AS, (cap, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def generate_noise(rows, columns):
    return np.random.default_rng(0).random((rows, columns)), np.cos(np.arange(rows))


def with_levels(levels, columns=1):
    labels = [f"shop {index % levels}" for index in range(20 * levels)]
    return pd.DataFrame(dict.fromkeys(range(columns), labels)), np.cos(np.arange(len(labels)))


def generate_table():
    return (pd.DataFrame(generate_noise(20, 30)[0]).add_prefix("x"),)


MANY_TERMS = "x0 ~ " + " + ".join(f"gp(x{j})" for j in range(1, 30))
PAST_THE_LIMIT = {
    "rows": (
        gw.GPRegressor(solver="exact"),
        lambda: generate_noise(300_000, 1),
        'GB.*solver="auto"',
    ),
    "rows for this cap": (
        gw.GPRegressor(solver="exact"),
        lambda: generate_noise(6000, 1),
        "this process may have",
    ),
    "columns": (gw.GPRegressor(), lambda: generate_noise(3, 100_001), "limit is 100,000"),
    "bandwidths": (
        gw.GPRegressor("adaptive"),
        lambda: generate_noise(30, 2001),
        "at most 2,000 inputs",
    ),
    "levels": (gw.GPRegressor(), lambda: with_levels(1001), "limit is 1,000"),
    "levels in all": (gw.GPRegressor(), lambda: with_levels(1000, 60), "GB"),
    "formula length": (
        gw.GPRegressor(formula="x0 ~ x1" + " + x2" * 20_000),
        generate_table,
        "50,000",
    ),
    "components": (gw.GPRegressor(formula=MANY_TERMS), generate_table, "12"),
    "chains": (gw.GPRegressor(chains=65), lambda: generate_noise(9, 1), "to 64"),
    "draws": (gw.GPRegressor(draws=10**9), lambda: generate_noise(9, 1), "to 1,000,000"),
    "draws in all": (
        gw.GPRegressor(draws=10**6, chains=64),
        lambda: generate_noise(30, 25),
        "GB.*draws",
    ),
    "labelled rows": (
        gw.GPClassifier(),
        lambda: (generate_noise(10**5, 2)[0], np.arange(10**5) % 2),
        "Use fewer rows",
    ),
    "density columns": (gw.GPDensity(), lambda: generate_noise(50, 6)[:1], "5"),
}


@pytest.mark.parametrize("name", PAST_THE_LIMIT)
def test_fit_exceeding_memory_is_rejected_before_start(name, monkeypatch):
    model, data, message = PAST_THE_LIMIT[name]
    arguments = data()
    monkeypatch.setattr("gpwidget.runtime.job.Job.start", lambda _: pytest.fail("it started"))
    with limit_memory(), pytest.raises((ValueError, MemoryError), match=message):
        model.fit(*arguments)


def test_joint_results_are_rejected_where_pointwise_ones_fit():
    model, many = (
        gw.GPRegressor("knn", n_jobs=1, random_state=0).fit(*generate_wave(20)),
        generate_wave(10_001)[0],
    )
    model.predict(many[:1], return_std=True)
    with limit_memory():
        with pytest.raises(ValueError, match="at most 10,000 rows"):
            model.predict(many, return_cov=True)
        with pytest.raises(MemoryError, match="samples of 10,001 rows"):
            model.sample_y(many, 100_000)
        assert np.isfinite(model.sample_y(many, 2)).all()
        assert np.isfinite(model.predict(many, return_std=True)).all()
