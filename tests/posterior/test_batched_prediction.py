"""The shortcut for a few rows, against the path that a batch takes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from gpwidget import GPRegressor

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"x": RNG.lognormal(0, 1.5, 50), "idle": RNG.random(50), "level": [*"ab"] * 25}
)
Y = 100 + np.sin(np.log(TABLE.x)) + (TABLE.level == "a") + 0.2 * RNG.normal(size=50)
WIDE = np.sin(np.outer(Y - 100, np.linspace(0, 2, 70))) + 0.01 * RNG.normal(size=(50, 70))


@pytest.mark.parametrize(
    ("X", "settings"),
    [
        (TABLE, {"mean": "constant"}),
        (TABLE, {"prior": "subset", "mean": 99}),
        (TABLE, {"prior": "adaptive", "mean": "linear"}),
        (WIDE, {"prior": "knn"}),
    ],
    ids=["warps and factors", "fixed mean", "trend", "rotated"],
)
def test_single_row_prediction_matches_large_batch(X, settings):
    model = GPRegressor(draws=20, random_state=0, **settings).fit(X[:40], Y[:40])
    assert model._fitted.mixture._batched
    pieces = [X[start:stop] for start, stop in [(40, 41), (41, 45), (45, 48), (48, 50)]]
    for predict in (model.predict, partial(model.predict, return_std=True)):
        rows = np.hstack([predict(piece) for piece in pieces])
        np.testing.assert_allclose(rows, predict(X[40:]), rtol=0, atol=1e-7)
