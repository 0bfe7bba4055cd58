"""The reproduction's quick mode, and the assumptions of its experiments."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.__main__ import run_command
from benchmarks.suites.papers import NAMES, fit_slopes, theory


def test_rough_function_has_stated_smoothness():
    """Second differences of a function with Hölder exponent s < 2 shrink as step ** s."""
    u = np.random.default_rng(0).random((4000, 2))
    steps = np.array([0.005, 0.02])
    f = theory.evaluate_rough_function
    sizes = [np.std(f(u + step) - 2 * f(u) + f(u - step)) for step in steps]
    exponent = np.polyfit(np.log(steps), np.log(sizes), 1)[0]
    assert exponent == pytest.approx(theory.SMOOTHNESS, abs=0.1)


def test_only_true_dimension_gives_minimax_rate():
    assert theory.compute_misspecified_rate(2, 2) == pytest.approx(theory.compute_minimax_rate(2))
    assert all(
        theory.compute_minimax_rate(2) < theory.compute_misspecified_rate(2, dimension) < 0
        for dimension in (1, 3, 10)
    )


def test_fit_slopes_recovers_power_law():
    rows = [(n, seed, 3 * n**power) for n in (50, 100, 400) for seed, power in [(0, -0.5), (1, -1)]]
    slopes = fit_slopes(pd.DataFrame(rows, columns=["n", "replicate", "test"]))
    np.testing.assert_allclose(slopes, [-0.5, -1])


@pytest.mark.parametrize("name", NAMES)
def test_quick_mode_reduces_error_and_saves_figure(name, tmp_path):
    options = f"papers --quick --replicates 1 --jobs 1 --experiments {name}".split()
    run_command([*options, "--output", str(tmp_path)])
    rows = pd.read_csv(tmp_path / "papers.csv")
    assert np.isfinite(rows["test"]).all()
    by_size = rows.groupby("n")["test"].mean()
    assert by_size.iloc[-1] < by_size.iloc[0]
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
