"""Response families: the distribution of y given f, one family per module."""

from gpwidget.families.binomial import Binomial
from gpwidget.families.counts import Poisson
from gpwidget.families.density import Density
from gpwidget.families.family import Family
from gpwidget.families.gaussian import Gaussian

# Keyed by the name that `gp(family=...)` accepts and that saved models store.
FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "binomial": Binomial(),
    "poisson": Poisson(),
    "density": Density(),
}
