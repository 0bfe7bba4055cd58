"""A density, as Poisson counts in `cells` whose sizes are their masses under a `reference`."""

from gpwidget.families.counts import Poisson


class Density(Poisson):
    response, title = "none", "Gaussian-process density"
    # A diffuse prior on f's intercept makes Poisson counts equivalent to a multinomial.
    level_variance = 100.0
