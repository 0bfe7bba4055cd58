"""A term defined outside the package needs one row of `TERMS`, and nothing else."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.features import Features
from gpwidget.model.log_priors import make_half_cauchy
from gpwidget.model.structure import Component
from gpwidget.model.terms import TERMS, TermKind


@dataclass(frozen=True)
class Ramp(Features):
    knot: float

    def __call__(self, values):
        return np.maximum(values[:, self.inputs] - self.knot, 0)

    @property
    def starts(self):
        return np.zeros(1, np.intp)

    def compute_input_slopes(self, values, slopes):
        return slopes * (self(values) > 0)[:, None]

    def compute_metric(self, values, precisions):
        return precisions * (self(values) > 0)


class Hinge(TermKind):
    usage = "hinge(x, knot)"
    arity = 1
    constants = ("knot",)
    records = {"ramp": Ramp}  # noqa: RUF012

    def build_components(self, table, values, term):
        ramp = Ramp(np.array(term.inputs), np.zeros(0), term.constants.get("knot", 0.0))
        return [Component(ramp, "linear", Bandwidths(), make_half_cauchy(), term.label)]


def test_custom_term_fits_predicts_reports_and_saves(monkeypatch):
    monkeypatch.setitem(TERMS, "hinge", Hinge())
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-1, 1, (80, 2)), columns=["a", "b"])
    data["y"] = 3 * np.maximum(data.a - 0.2, 0) + np.sin(3 * data.b) + rng.normal(0, 0.05, 80)
    model = gw.gp("y ~ hinge(a, 0.2) + b", data, kernel="se", transform=False, random_state=0)

    beyond = pd.DataFrame({"a": [-3.0, 3.0], "b": 0.0})
    np.testing.assert_allclose(model.predict(beyond), [0, 8.4], atol=0.3)
    np.testing.assert_allclose(np.asarray(model.gradient(beyond))[:, 0], [0, 3], atol=0.1)
    assert "hinge(a, 0.2)" in str(model.summary())
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict(data), model.predict(data))

    with pytest.raises(ValueError, match=r"Write hinge\(x, knot\)"):
        gw.gp("y ~ hinge(a, slope=2)", data)
