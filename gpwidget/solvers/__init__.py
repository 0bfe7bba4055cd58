"""Solvers that compute the Gaussian marginal likelihood and condition f on the data."""

from gpwidget.solvers.exact import Exact
from gpwidget.solvers.inducing_points import InducingPoints
from gpwidget.solvers.interface import GaussianSolver
from gpwidget.solvers.vecchia import Vecchia

SOLVERS: dict[str, type[GaussianSolver]] = {
    "exact": Exact,
    "vecchia": Vecchia,
    "lowrank": InducingPoints,
}
MAX_EXACT_ROWS = 2000


def select_default_solver(row_count: int) -> str:
    return "exact" if row_count <= MAX_EXACT_ROWS else "vecchia"
