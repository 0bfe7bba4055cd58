"""`suggest` with limits on responses, linear constraints, several goals and failed runs."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import gpwidget as gw
from gpwidget.data.messages import DataWarning
from gpwidget.design.acquisition import Feasibility, HypervolumeImprovement
from gpwidget.design.linear import LinearConstraints
from gpwidget.design.pareto import find_pareto_front, partition_nondominated_region
from gpwidget.design.planning import build_planning_model

SETTINGS = {"draws": 20, "chains": 2, "random_state": 0}
UNIT_BOUNDS = {"a": (0, 1), "b": (0, 1)}
UNLIMITED = -np.inf, np.inf


def measure_runs(runs):
    """Return `runs` with two responses, whose Pareto front is the line b = 0.5."""
    return runs.assign(strength=runs.a - (runs.b - 0.5) ** 2, cost=10 + 50 * runs.a**2)


def draw_runs(row_count, columns="ab"):
    values = np.random.default_rng(0).random((row_count, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


@pytest.fixture(scope="module")
def model():
    return gw.gp("cbind(strength, cost) ~ .", measure_runs(draw_runs(20)), **SETTINGS)


@pytest.fixture(scope="module")
def mixed_model():
    rng, runs = np.random.default_rng(1), draw_runs(24, "xyz")
    runs = runs.assign(n=rng.integers(0, 60, 24), m=rng.integers(0, 60, 24), clay=["p", "q"] * 12)
    y = ((runs[["x", "y", "z"]] - [0.5, 0.4, 0.4]) ** 2).sum(axis=1)
    return gw.GPRegressor(**SETTINGS).fit(runs, y)


@pytest.mark.parametrize("additive", ["auto", False])
def test_suggest_finds_optimum_on_response_limit(additive):
    data = measure_runs(draw_runs(20))
    model = gw.gp("cbind(strength, cost) ~ .", data, additive=additive, **SETTINGS)
    limits = {"cost": (None, 28)}
    run = model.suggest(1, "max", response="strength", constraints=limits, random_state=0)
    assert_allclose(run, [[0.6, 0.5]], atol=0.06)
    assert measure_runs(run).cost.item() < 28.1


def test_suggest_seeks_feasibility_until_a_run_has_it(model):
    limits = {"cost": (62, None)}
    assert (measure_runs(draw_runs(20)).cost < 62).all()
    runs = model.suggest(
        2, {"strength": "min"}, constraints=limits, bounds={"a": (0, 1.2)}, random_state=0
    )
    assert (measure_runs(runs).cost > 61.5).all()


def test_two_goals_spread_runs_along_pareto_front(model):
    goals = {"strength": "max", "cost": "min"}
    runs = model.suggest(
        4, goals, constraints={"cost": (None, 45)}, bounds=UNIT_BOUNDS, random_state=0
    )
    assert_allclose(runs.b, 0.5, atol=0.1)
    assert np.diff(np.sort(runs.a)).min() > 0.03
    assert measure_runs(runs).cost.max() < 45


def test_acquisitions_match_monte_carlo():
    rng, data = np.random.default_rng(0), measure_runs(draw_runs(5))
    fits = gw.gp("cbind(strength, cost) ~ .", data, **SETTINGS)._posteriors
    goals = [
        build_planning_model(fit, sign, rng, limits, fit.table.schema)
        for fit, sign, limits in zip(fits, (1, -1), [(-0.2, np.inf), (18, 70)], strict=True)
    ]
    rows, new, count = fits[0].table.values, np.array([[0.4, 0.5]]), 20_000
    gains = []
    for goal in goals:
        f, draws = goal.mixture.predict_latent(new), rng.integers(16, size=count)
        gains.append(goal.sign * rng.normal(f.mean[draws, 0], np.sqrt(f.variance[draws, 0])))
    reference = [np.min(goal.sign * goal.latent_limits) for goal in goals]
    front = np.transpose([goal.predict_gains(rows) for goal in goals])
    probes = reference + rng.random((count, 2)) * (np.transpose(gains) - reference)
    is_new = ~(probes[:, None] <= front).all(axis=2).any(axis=1)
    volumes = is_new * (np.transpose(gains) - reference).clip(0).prod(axis=1)
    (low,), (high,) = goals[1].latent_limits
    is_feasible = (low < -gains[1]) & (-gains[1] < high)
    for acquisition, samples in (
        (HypervolumeImprovement(goals, rows, rows[:0]), volumes),
        (Feasibility(goals[1:], rows[:0]), is_feasible),
    ):
        assert samples.std() > 0
        assert_allclose(
            np.exp(acquisition(new)), samples.mean(), atol=4 * samples.std() / count**0.5
        )


@pytest.mark.parametrize("goal_count", [2, 3, 4])
def test_boxes_cover_each_nondominated_point_once(goal_count):
    rng = np.random.default_rng(0)
    gains, probes = rng.random((30, goal_count)), rng.random((2000, 1, goal_count))
    front = gains[find_pareto_front(gains)]
    lower, upper = partition_nondominated_region(front, np.full(goal_count, 0.2))
    expected = (probes[:, 0] > 0.2).all(axis=1) & ~(probes <= gains).all(axis=2).any(axis=1)
    assert_array_equal(((lower < probes) & (probes <= upper)).all(axis=2).sum(axis=1), expected)


def test_projection_matches_quadratic_programming():
    sources = ["x + y + z == 1", "0.1 <= x - 2 * y <= 0.3", "-z / 2 >= -0.2"]
    linear = LinearConstraints.from_sources(sources, ["x", "y", "z"])
    points = np.random.default_rng(0).random((5, 3))
    actual = linear.project_points(points, np.zeros(3), np.ones(3), np.ones(3, bool))
    constraints = [
        {"type": "eq", "fun": lambda v: v.sum() - 1},
        {
            "type": "ineq",
            "fun": lambda v: [v[0] - 2 * v[1] - 0.1, 0.3 - v[0] + 2 * v[1], 0.4 - v[2]],
        },
    ]
    for point, result in zip(points, actual, strict=True):
        options = {"bounds": [(0, 1)] * 3, "constraints": constraints, "tol": 1e-14}
        expected = minimize(lambda v, p: np.sum((v - p) ** 2), point, (point,), **options).x
        assert_allclose(result, expected, atol=1e-6)


def test_suggest_finds_optimum_of_mixture(mixed_model):
    runs = mixed_model.suggest(2, "min", constraints="x + y + z == 1", random_state=0)
    assert_allclose(runs.x + runs.y + runs.z, 1, rtol=1e-9)
    assert_allclose(runs.loc[0, ["x", "y", "z"]].to_numpy(float), [0.4, 0.3, 0.3], atol=0.08)


@pytest.mark.parametrize("goal", ["explore", "max"])
def test_linear_constraints_hold_with_integers_and_choices(mixed_model, goal):
    constraints = ["n + m == 70", "n < 30", "x + y + n / 100 <= 0.9"]
    bounds = {"y": [0.1, 0.3, 0.8]}
    runs = mixed_model.suggest(2, goal, constraints=constraints, bounds=bounds, random_state=0)
    assert len(runs.query(" and ".join(constraints))) == 2
    assert runs.n.dtype.kind == "i"
    assert runs.y.isin([0.1, 0.3]).all()


def test_linear_constraints_filter_candidates(model):
    candidates = pd.DataFrame(product(np.linspace(0, 1, 11), repeat=2), columns=["a", "b"])
    options = {"response": 0, "candidates": candidates, "random_state": 0}
    runs = model.suggest(1, "max", constraints=["a + b == 1.3"], **options)
    assert_allclose(runs, [[1, 0.3]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "max", "response": None}, "'strength', 'cost'"),
        ({"goal": {"cost": "explore"}, "response": None}, "goal of 'cost'"),
        ({"goal": {"cost": "min"}}, "omit response"),
        ({"goal": {}, "response": None}, "1 to 5 different"),
        ({"constraints": {"price": (0, 1)}}, "'price'"),
        ({"constraints": {"cost": 40}}, r"pair \(low, high\)"),
        ({"constraints": {"cost": (40, 30)}}, "cannot be met"),
        ({"constraints": {"cost": (None, -1e4)}}, "on 'cost' cannot be met"),
        ({"constraints": ["a + b >= 2.5"]}, "cannot be met within the bounds"),
        ({"constraints": ["a >= b + 0.1", "b >= a"]}, "cannot be met within the bounds"),
        ({"constraints": ["a > 5"], "candidates": draw_runs(3)}, "any of the candidates"),
        ({"constraints": ["a * b <= 1"]}, "must be linear"),
        ({"constraints": ["a + b = 1"]}, "Could not read"),
        ({"constraints": ["a - a <= 1"]}, "depend on a column"),
        ({"constraints": ["cost <= 40"]}, "Bound a response by a dict"),
    ],
)
def test_suggest_rejects_invalid_request(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.suggest(**{"goal": "max", "response": 0, "random_state": 0} | arguments)


def test_linear_constraint_rejects_factor(mixed_model):
    with pytest.raises(ValueError, match="'clay' holds levels"):
        mixed_model.suggest(constraints="clay + x <= 1")


def test_failed_runs_are_saved_and_avoided():
    def measure_strength(runs):
        return measure_runs(runs).strength.mask(runs.a > 0.7)

    first = draw_runs(24).query("a <= 0.7")
    model = gw.GPRegressor(**SETTINGS).fit(first, measure_strength(first))
    failed = pd.DataFrame(product([0.75, 0.85, 1.0], [0.2, 0.5, 0.8]), columns=["a", "b"])
    with pytest.warns(DataWarning, match="Left out 9 of 9 rows"):
        model.add_data(failed, measure_strength(failed))
    model = pickle.loads(pickle.dumps(model))
    run = model.suggest(1, "max", bounds=UNIT_BOUNDS, random_state=0)
    assert 0.6 < run.a.item() < 0.75
    with pytest.raises(ValueError, match="counts as a failed run"):
        model.suggest(1, "max", candidates=failed)


def test_limit_applies_to_levels_when_response_lacks_one():
    data = draw_runs(24, "a").assign(clay=["grey", "red", "white"] * 8)
    is_red = data.clay == "red"
    data["strength"] = data.a + is_red - 3 * (data.clay == "grey")
    data["cost"] = (data.a + 5 * is_red).mask((data.clay == "grey") | (data.index == 1))
    with pytest.warns(DataWarning, match="Left out 9 of 24"):
        model = gw.gp("cbind(strength, cost) ~ .", data, **SETTINGS)
    assert_array_equal(model.estimators_[1]._fitted.table.failed, [[data.a[1], 0]])
    run = model.suggest(1, {"strength": "max"}, constraints={"cost": (None, 3)}, random_state=0)
    assert run.clay.item() == "white"
