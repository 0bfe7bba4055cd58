"""Block elimination against the exact solver, where the inducing points carry all of a smooth f."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpwidget as gw
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.groups.left_out import _compute_block_loo_moments, predict_left_out_groups
from gpwidget.posterior.groups.standard_deviations import compute_group_sds
from gpwidget.posterior.influence.slopes import compute_gradients
from gpwidget.solvers import fitc
from gpwidget.solvers.dense import compute_pivoted_cholesky
from gpwidget.solvers.groups import elimination
from tests.inference.cases import build_objective, build_target


def generate_table(rows, groups, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
    data["g"], data["site"] = rng.integers(groups, size=rows), rng.choice(list("uvw"), rows)
    data["kind"] = rng.choice(["old", "new"], rows)
    effects = rng.normal(0, [[1.0], [0.5]], (2, groups))[:, data.g]
    data["f"] = np.sin(2 * data.a) + effects[0] + effects[1] * data.b
    return data.assign(y=data.f + rng.normal(0, 0.3, rows))


@pytest.fixture(params=["(1 + b | g)", "(1 | site) + linear(b) + (1 + kind | g)"])
def targets_and_point(request, monkeypatch):
    monkeypatch.setattr(elimination, "_BATCH_SIZE", 100)
    monkeypatch.setattr(
        fitc, "compute_pivoted_cholesky", lambda prior, *_: compute_pivoted_cholesky(prior, 1e-8)
    )
    data = generate_table(300, 40)
    data.loc[:99, "g"] = 0  # more rows than there are inducing points
    problem, exact, point = build_target(f"y ~ a + {request.param}", data, "se")
    candidate = replace(exact.candidate, solver="lowrank")
    return problem, exact, LogLikelihood(candidate, problem.observations), point


def test_grouped_likelihood_and_derivatives_match_exact_solver(targets_and_point):
    _, exact, grouped, _ = targets_and_point
    objective, point = build_objective(exact)
    actual = Objective(grouped).compute_derivatives(point)
    expected = objective.compute_derivatives(point)
    assert actual.value == pytest.approx(expected.value, abs=1e-3)
    for name in ("gradient", "fit", "information", "residuals", "residual_variances"):
        assert_allclose(getattr(actual, name), getattr(expected, name), rtol=5e-3, atol=5e-3)


def test_predictions_for_fitted_groups_new_ones_and_population(targets_and_point):
    problem, *targets, point = targets_and_point
    exact, grouped = (ConditionalGP(problem, t, point[: t.layout.size]) for t in targets)
    new = problem.table.schema.encode_rows(generate_table(30, 60, seed=1)).values
    values = np.vstack([new, problem.table.population[:3]])
    for ask in (
        lambda gp: gp.predict_moments(values),
        lambda gp: gp.predict_moments(values[-3:], 0),
        lambda gp: np.vstack(gp.predict_joint(values)),
        lambda gp: compute_gradients([gp], values, True)[0, 0],
        lambda gp: gp.compute_loo_moments(),
    ):
        assert_allclose(ask(grouped), ask(exact), atol=1e-3)
    model = grouped.conditional.model
    expected = _compute_block_loo_moments(exact.conditional, model.grouping.ids)
    assert_allclose(model.compute_group_out_moments(), expected, atol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_group_sds_are_recovered_beyond_exact_row_limit(family):
    data = generate_table(4200, 600)
    if family == "poisson":
        data["y"] = np.random.default_rng(1).poisson(np.exp(data.f))
    model = gw.gp("y ~ a + (1 + b | g)", data, family=family, kernel="se", random_state=0)
    assert model._fitted.result.candidates[0].solver == "lowrank"
    assert_allclose(
        [np.median(each.sd) for each in compute_group_sds(model._fitted)], [1, 0.5], rtol=0.15
    )
    assert (
        0.92
        < predict_left_out_groups(model._fitted, data.g.factorize()[0]).compute_coverage()
        < 0.98
    )
    assert "slope of b" in str(model.summary())


def test_many_crossed_groups_on_many_rows_are_rejected_at_once():
    data = generate_table(4200, 600).assign(item=np.arange(4200) % 200)
    with pytest.raises(ValueError, match="they have 200"):
        gw.gp("y ~ a + (1 | g) + (1 | item)", data)
    with pytest.raises(ValueError, match="Group effects take solver"):
        gw.gp("y ~ a + (1 | g)", data[:900], solver="vecchia")
