"""What must hold of every public call, whatever the model. Each takes a case and its fit."""

import pickle

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import gpwidget as gw

SAMPLES = 1000


def predict_response(model, rows):
    return model.predict_proba(rows) if isinstance(model, gw.GPClassifier) else model.predict(rows)


def assert_finite(*results):
    for result in results:
        assert np.isfinite(np.asarray(result, float)).all(), result


def assert_band(band):
    assert_finite(band[["fit", "lower", "upper"]])
    assert np.all(band["lower"] <= band["upper"]), band


def get_first_input(case):
    return case.table.columns[0]


def check_predictions(case, model):
    rows = pd.concat([case.new, case.table[-3:]])
    band, fit = model.predict_interval(rows), predict_response(model, rows)
    assert_band(band)
    assert_finite(fit, model.log_density(case.table))
    slack = 1e-6 * np.abs(fit).max()
    if case.response == "ordered labels":
        band = model.predict_interval(rows, label=model.classes_[-1])
    assert_allclose(band.fit, fit[:, -1] if fit.ndim > 1 else fit, 1e-5, slack)
    assert_allclose(predict_response(model, rows[2:3])[0], fit[2], 1e-5, slack)


def check_samples(case, model):
    is_label = isinstance(model, gw.GPClassifier)
    for kind in ("confidence", "prediction")[: 1 if is_label else 2]:
        band = model.predict_interval(case.new, level=0.8, **({} if is_label else {"kind": kind}))
        draws = model.sample_y(case.new, SAMPLES, 0, kind).T
        assert_finite(draws)
        if case.response == "labels":
            continue
        lower, upper, slack = band.lower.values, band.upper.values, 1e-9 * np.abs(draws).max()
        for bound, share in ((lower, 0.1), (upper, 0.9)):
            assert np.all(np.mean(draws < bound - slack, axis=0) < share + 0.05), (kind, band)
            assert np.all(np.mean(draws <= bound + slack, axis=0) > share - 0.05), (kind, band)
        error = 6 * draws.std(axis=0) / SAMPLES**0.5 + slack + 0.03 * (upper - lower)
        assert np.all(np.abs(draws.mean(axis=0) - band.fit) <= error), (kind, draws.mean(0), band)


def check_covariances(case, model):
    for kind in ("confidence", "prediction") * (case.response == "number"):
        mean, sd = model.predict(case.new, return_std=True, kind=kind)
        same, covariance = model.predict(case.new, return_cov=True, kind=kind)
        assert_allclose(same, mean, 1e-4, 0.01 * sd.max())
        assert_allclose(np.sqrt(covariance.diagonal()), sd, 0.03, 1e-6 * np.abs(mean).max())
        assert np.linalg.eigvalsh(covariance).min() >= -1e-4 * covariance.max()


def check_slopes(case, model):
    if case.response != "number":
        return
    slope, sd = model.gradient(case.new, return_std=True)
    assert_finite(slope)
    assert np.all(sd >= 0)
    names = list(model.feature_names_in_)
    for name in {"a", "dose", "hour", "lat", "line", "time"} & {*names}:
        rows = case.new.dropna()
        rows = rows[rows[name].between(case.table[name].min(), case.table[name].max(), "neither")]
        if len(rows):
            up, down = (model.predict(rows.assign(**{name: rows[name] + h})) for h in (1e-4, -1e-4))
            exact = model.gradient(rows)[:, names.index(name)]
            assert_allclose(exact, (up - down) / 2e-4, 0.02, 1e-3 * (1 + np.abs(exact).max()))


def check_effects(case, model):
    assert_band(model.effect(get_first_input(case)))
    assert_band(model.effect(model.n_features_in_ - 1, at={}))
    if model.n_features_in_ > 1:
        assert_band(model.effect([0, model.n_features_in_ - 1], grid=3))


def check_contrasts(case, model):
    values = case.table[get_first_input(case)].dropna().unique()
    if len(values) > 1:
        one, other = (model.contrast(get_first_input(case), *values[:2][::way]) for way in (1, -1))
        assert_band(one)
        assert_allclose(one.fit, -other.fit, 1e-3, 1e-3 * (one.upper - one.lower))
    if "linear" in case:
        assert_band(model.coefficients())


def check_importance(case, model):
    importance = model.importance()
    assert importance.stack().between(0, 1 + 1e-9).all(), importance
    assert model.inclusion_.between(0, 1 + 1e-9).all()


def check_leave_one_out(case, model):
    loo = model.loo()
    assert loo.index.equals(case.table.index)
    assert_finite(loo.drop(columns="observed"))
    assert_finite(gw.compare(one=model, same=model))
    if "g" in case.table and case.table.g.nunique() > 1:
        assert_finite(model.loo(groups="g").drop(columns="observed"))


def summary(case, model):
    words = str(model.summary()).replace(",", " ").replace("(", " ").replace(")", " ").split()
    assert not {"nan", "inf", "-inf", "nan%"} & {*words}, model.summary()
    assert model.summary()._repr_html_()
    assert model.to_arviz().posterior.sizes["chain"] == model.chains


def check_suggestions(case, model):
    if case.response == "number" and "offset" not in case:
        for goal in ("max", "explore"):
            runs = model.suggest(1, goal, candidates=case.new.ffill().bfill(), random_state=0)
            assert len(runs) == 1
        runs = model.suggest(1, "min", random_state=0)
        assert_finite(model.predict(runs, kind="confidence"))


def check_lifecycle(case, model):
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(predict_response(copy, case.new), predict_response(model, case.new))
    pd.testing.assert_frame_equal(copy.predict_interval(case.new), model.predict_interval(case.new))
    assert_finite(predict_response(copy.extend(2), case.new))
    known = case.new[case.new.y.isin(case.table.y)] if "label" in case.response else case.new
    if len(known):
        assert len(copy.add_data(known[:2]).loo()) == len(case.table) + len(known[:2])
        assert_finite(predict_response(copy, case.new))


CALLS = [
    check_predictions,
    check_samples,
    check_covariances,
    check_slopes,
    check_effects,
    check_contrasts,
    check_importance,
    check_leave_one_out,
]
CALLS += [summary, check_suggestions, check_lifecycle]
