"""The Gaussian family: the response, optionally transformed, is f plus noise."""

from dataclasses import dataclass, field

from gpwidget._types import Floats
from gpwidget.families.distributions import Normal
from gpwidget.families.family import Family
from gpwidget.families.student import Tails
from gpwidget.families.transformed import NODE_COUNT, Clipped, Expected, Transform, Transformed
from gpwidget.model.transforms import PowerTransform


@dataclass(frozen=True)
class Gaussian(Family):
    response, title = "number", "Gaussian-process regression"

    transform: Transform | None = None
    nodes: int = NODE_COUNT
    # Excluded from equality: tails do not affect the mean, and all draws share them.
    tails: Tails | None = field(default=None, compare=False)

    def predict_response(
        self, f: Normal, noise: Floats, trials: float | Floats = 1.0
    ) -> Normal | Transformed:
        z = self.tails.add_noise(f, noise) if self.tails else f.add_variance(noise)
        if isinstance(self.transform, PowerTransform) and self.transform.has_limits:
            return Clipped(z, self.transform, self.nodes, self.transform.limits)
        return Transformed(z, self.transform, self.nodes) if self.transform else z

    def predict_expectation(self, f: Normal, noise: Floats) -> Normal | Expected:
        return Expected(f, self.transform, self.nodes, noise) if self.transform else f

    def average_over_offsets(self, f: Normal, noise: Floats, offsets: Floats) -> Normal:
        mean = self.predict_expectation(f, noise)
        return mean.average_over_offsets(offsets) if isinstance(mean, Expected) else f
