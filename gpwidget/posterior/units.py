"""Results in y's original units, for a formula with log(y) or sqrt(y) on its left side."""

from math import log

from gpwidget.families.gaussian import Gaussian
from gpwidget.families.transformed import NONSMOOTH_NODE_COUNT, Logarithm, SquareRoot, Transform
from gpwidget.model.settings import check_choice
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior

UNITS = ("formula", "response")
TRANSFORMS: dict[str, Transform] = {
    "log": Logarithm(),
    "log2": Logarithm(log(2)),
    "log10": Logarithm(log(10)),
    "log1p": Logarithm(shift=1),
    "sqrt": SquareRoot(),
}


def get_mixture_in_units(posterior: Posterior, units: str) -> Mixture:
    """Return a mixture in `units`, which is `posterior.mixture` if no conversion is needed."""
    check_choice("units", units, UNITS)
    target, mixture = posterior.table.schema.target, posterior.mixture
    if units == "formula" or not target.transform:
        return mixture
    if target.transform not in TRANSFORMS:
        raise ValueError(
            f'units="response" undoes {", ".join(TRANSFORMS)} on the left side, '
            f"but not {target.label}."
        )
    # Far from the data f has a large variance and the inverse is unbounded, so use more nodes.
    tails = posterior.result.problem.tails
    family = Gaussian(TRANSFORMS[target.transform], NONSMOOTH_NODE_COUNT, tails)
    return mixture.with_family(family)
