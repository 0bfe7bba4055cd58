"""The probabilities of more than two labels, from one-versus-rest fits.

The fits are independent, so normalising alone is underconfident. The probabilities are first raised
to a power, as in temperature scaling (Guo et al., 2017).
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from gpwidget._types import Floats, Ints
from gpwidget.posterior.loo import LeaveOneOut

# The prior sd of log(power), which is centred on a power of 1.
_PRIOR_SD = 0.5
_MAX_ROWS = 10_000


def normalise_log_probabilities(logs: Floats) -> Floats:
    """Return the log probabilities `logs`, shaped (label, row), normalised over the labels."""
    return logs - np.logaddexp.reduce(np.nan_to_num(logs), axis=0)


def fit_power(results: Sequence[LeaveOneOut]) -> float:
    """Return the power that maximises the leave-one-out log probability plus its log prior."""
    rows = slice(None, None, 1 + len(results[0].fit) // _MAX_ROWS)
    codes, logs = _stack_results(results, rows)

    def compute_loss(log_power: float) -> float:
        observed_logs = normalise_log_probabilities(np.exp(log_power) * logs)[
            codes, np.arange(len(codes))
        ]
        return float(0.5 * (log_power / _PRIOR_SD) ** 2 - results[0].weights[rows] @ observed_logs)

    return float(np.exp(minimize_scalar(compute_loss, bounds=(-2, 2), options={"xatol": 1e-3}).x))


def compute_loo_probabilities(results: Sequence[LeaveOneOut], power: float) -> tuple[Ints, Floats]:
    """Return each row's label code, and the leave-one-out probabilities, shaped (label, row)."""
    codes, logs = _stack_results(results, slice(None))
    return codes, np.exp(normalise_log_probabilities(power * logs)) + 1e-300


def _stack_results(results: Sequence[LeaveOneOut], rows: slice) -> tuple[Ints, Floats]:
    codes = np.argmax([result.observed[rows] for result in results], axis=0)
    return codes, np.log([result.fit[rows] + 1e-300 for result in results])
