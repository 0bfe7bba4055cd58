"""Writes a small saved model of each kind in today's format, with its predictions.

    python -m tests.estimators.saved.make

Each format has a directory, and only missing files are written. Every later version must open them:
once a format is released, never replace its files.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from gpwidget.storage.state import FORMAT
from tests.crossed.limits import reduce_limits

DIRECTORY = Path(__file__).parent
SAVED = {str(path.relative_to(DIRECTORY)): path for path in sorted(DIRECTORY.rglob("*.pkl"))}
DRAWS = 10
WIDE_INPUTS = [f"w{index}" for index in range(30)]
# The estimator, its formula, the rows of its table, and any further settings.
MODELS = {
    "regressor": (gw.GPRegressor, "y ~ gp(log(x), level) + linear(z) + periodic(z, 0.5)", 40, {}),
    "classifier": (gw.GPClassifier, "label ~ x + level", 40, {}),
    "poisson": (gw.GPPoissonRegressor, "events ~ x + z", 40, {}),
    "density": (gw.GPDensity, "~ x", 40, {}),
    "vecchia": (gw.GPRegressor, "y ~ x + z + level", 300, {"solver": "vecchia"}),
    "lowrank": (gw.GPRegressor, "y ~ x + z + level", 300, {"solver": "lowrank"}),
    "season": (gw.GPRegressor, "seasonal ~ z", 150, {}),
    "varying_noise": (gw.GPRegressor, "funnel ~ z + level", 150, {}),
    "warps": (gw.GPRegressor, "logarithmic ~ x + z", 100, {}),
    "named_prior": (gw.GPRegressor, "y ~ x + z + level", 40, {"prior": gw.priors.Unified(b2=2)}),
    "scaled": (gw.GPRegressor, "y ~ scale(log(x)) + I(center(z) * standardize(x)) + level", 40, {}),
    "transform": (gw.GPRegressor, "amount ~ x + z + level", 60, {}),
    "outlier_and_gaps": (gw.GPRegressor, "mistyped ~ gappy + z + level", 60, {}),
    "heavy_tails": (gw.GPRegressor, "y ~ x + cyclic(z, 1)", 40, {"robust": True}),
    "groups": (gw.GPRegressor, "y ~ x + z + (1 + z | subject)", 40, {}),
    "labels": (gw.GPClassifier, "grade ~ x + z", 40, {}),
    "trials": (gw.GPClassifier, "cbind(events, 60 - events) ~ x + z", 40, {}),
    "offset": (gw.GPPoissonRegressor, "events ~ z + offset(log(x))", 40, {}),
    "stopped": (gw.GPRegressor, "y ~ x + z + level", 40, {}),
    "stopped_in_warmup": (gw.GPRegressor, "y ~ x + z + level", 40, {}),
    "missing_indicator": (gw.GPRegressor, "shifted_if_missing ~ gappy + z + level", 60, {}),
    "additive_and_joint": (gw.GPRegressor, "interacting ~ z + u + v + level", 100, {}),
    "additive_vecchia": (gw.GPRegressor, "rough ~ z + u + v + level + shop", 200, {}),
    "additive_lowrank": (gw.GPRegressor, "by_shop ~ z + u + v + level + shop", 200, {}),
    "labels_lowrank": (gw.GPClassifier, "label ~ x + z + level", 200, {}),
    "counts_lowrank": (gw.GPPoissonRegressor, "events ~ x + z + level", 200, {}),
    "groups_lowrank": (gw.GPRegressor, "y ~ x + z + (1 | subject)", 100, {"solver": "lowrank"}),
    "rotated": (gw.GPRegressor, f"smooth ~ {' + '.join(WIDE_INPUTS)}", 25, {}),
    "known_noise": (gw.GPRegressor, "funnel ~ z + u", 40, {}),
    "sphere": (gw.GPRegressor, "interacting ~ z + sphere(I(90 * u), I(60 * v))", 40, {}),
}
# These are fitted with lower row thresholds, so that a small table takes the large-data path.
LARGE_DATA_MODELS = {"additive_vecchia", "additive_lowrank", "labels_lowrank", "counts_lowrank"}
ROW_THRESHOLDS = {
    "solvers.MAX_EXACT_ROWS": 80,
    "fitting.config.FIRST_STAGE_ROW_COUNT": 60,
}
STOPPED_IN = {"stopped": "sampling", "stopped_in_warmup": "warmup"}
NEW = pd.DataFrame({"x": [0.4, 1.1, 3.0], "z": [0.2, 0.9, 0.5], "level": ["a", "b", "a"]})
NEW = NEW.assign(gappy=[0.4, np.nan, 3.0], subject=["s0", "s1", "new"])
NEW = NEW.assign(u=[0.1, 0.5, 0.8], v=[0.7, 0.3, 1.1])
NEW = NEW.assign(known_sd=0.2, shop=["shop0", "shop1", "new"])
NEW = NEW.assign(**{name: np.cos(NEW.z * index / 8) for index, name in enumerate(WIDE_INPUTS)})


def generate_table(rows=40):
    rng = np.random.default_rng(0)
    x, z, level = rng.lognormal(0, 0.6, rows), rng.random(rows), rng.choice(["a", "b"], rows)
    f = np.sin(2 * x) + z + (level == "b")
    noise = rng.normal(size=rows)
    responses = {
        "y": f + 0.3 * noise,
        "label": np.where(f + 0.3 * noise > 1.5, "yes", "no"),
        "events": rng.poisson(np.exp(f)),
        "seasonal": 6 * z + np.sin(20 * np.pi * z) + 0.2 * noise,
        "funnel": np.sin(7 * z) + (0.03 + 0.6 * z) * noise,
        "logarithmic": np.sin(5 * np.log(x)) * z + 0.03 * noise,
        "amount": np.exp(f + 0.3 * noise),
        "mistyped": np.where(np.arange(rows) == 5, 90, f + 0.3 * noise),
        "grade": np.array(["low", "middle", "high"])[np.digitize(f + 0.3 * noise, [1.2, 2])],
        "gappy": np.where(np.arange(rows) % 7 == 3, np.nan, x),
        "subject": [f"s{row % 8}" for row in range(rows)],
    }
    # Drawn last, so that the columns of earlier files keep their values.
    u, v = rng.random((2, rows))
    additive = np.sin(6 * z) + 2 * u + np.cos(4 * v) + (level == "b")
    shop = np.arange(rows) % 25
    by_shop = additive + np.sin(7 * shop) + 3 * u * v + 0.2 * noise
    responses |= {
        "shifted_if_missing": f + 2 * np.isnan(responses["gappy"]) + 0.1 * noise,
        "interacting": additive + np.sin(5 * u * v) + 0.1 * noise,
        "shop": [f"shop{index}" for index in shop],
        "by_shop": by_shop,
        "rough": by_shop + 2 * np.abs(u - v),
        "smooth": np.sin(3 * z) + 0.05 * noise,
        "known_sd": 0.03 + 0.6 * z,
    }
    wide = {
        name: np.cos(z * index / 8) + 0.1 * rng.normal(size=rows)
        for index, name in enumerate(WIDE_INPUTS)
    }
    return pd.DataFrame({"x": x, "z": z, "level": level, "u": u, "v": v, **responses, **wide})


def compute_predictions(model):
    if isinstance(model, gw.GPDensity):
        return model.score_samples(NEW)
    if len(getattr(model, "classes_", ())) > 2:
        return model.predict_proba(NEW)
    return model.predict_interval(NEW, **get_noise_options(model, NEW)).to_numpy(float)


def fit_model(name):
    estimator, formula, rows, settings = MODELS[name]
    model = estimator(formula=formula, chains=2, draws=DRAWS, random_state=0, **settings)
    if name in STOPPED_IN:
        model._listeners.append(lambda: model._progress.phase == STOPPED_IN[name] and model.stop())
        model.set_params(draws=100_000)
    data = generate_table(rows)
    with pytest.MonkeyPatch.context() as monkeypatch:
        reduce_limits(ROW_THRESHOLDS if name in LARGE_DATA_MODELS else {}, monkeypatch)
        return model.fit(data, **get_noise_options(model, data))


def get_noise_options(model, data):
    """The `noise_sd` argument for `data`, if `model` is the one with known noise per row."""
    has_known_noise = model.formula == MODELS["known_noise"][1]
    return {"noise_sd": data.known_sd.to_numpy()} if has_known_noise else {}


def main():
    warnings.simplefilter("ignore")
    directory = DIRECTORY / f"format{FORMAT}"
    directory.mkdir(exist_ok=True)
    for name in MODELS:
        if not (directory / f"{name}.pkl").exists():
            model = fit_model(name)
            model.save(directory / f"{name}.pkl")
            np.savetxt(directory / f"{name}.txt", compute_predictions(model), "%.10g")


if __name__ == "__main__":
    main()
