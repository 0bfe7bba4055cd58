"""periodic(x, period): a locally periodic function of x."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data.formulas import wrapping
from gpwidget.data.table import Table, Term
from gpwidget.model import log_priors
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.features import Periodic
from gpwidget.model.log_priors import EXTRA_AMPLITUDE_PRIOR
from gpwidget.model.structure import Component
from gpwidget.model.terms.kind import TermKind
from gpwidget.model.terms.seasons import Periodogram

# For a sinusoid, the likelihood has a ridge along which lengthscale and amplitude grow together.
# This normal prior on log a² bounds the ridge.
_BANDWIDTHS = Bandwidths(per_block=log_priors.make_normal(-0.5, 2.0))


class PeriodicTerm(TermKind):
    usage = "periodic(x) or periodic(x, period)"
    arity = 1
    constants = ("period",)

    def validate_term(self, term: Term, inputs: pd.DataFrame, constants: dict[str, Any]) -> Term:
        times, period = inputs.iloc[:, 0], constants.get("period")
        if period is not None:
            return replace(term, period=wrapping.read_period(term.label, times, period))
        wrapping.check_has_order(term.label, times)
        return term

    def build_components(self, table: Table, values: Floats, term: Term) -> list[Component]:
        times = table.values[:, term.inputs[0]]
        low, span = float(times.min()), float(np.ptp(times))
        known = [span / t.period for t in table.terms if t.period and t.inputs == term.inputs]
        cycles = (
            span / term.period
            if term.period
            else Periodogram.from_series(times, table.y).estimate_cycles(known)
        )
        features = Periodic(np.array(term.inputs), np.array([cycles]), low, span, bool(term.period))
        return [Component(features, "se", _BANDWIDTHS, EXTRA_AMPLITUDE_PRIOR, term.label)]
