"""The inputs panel: lengthscales, inclusion and variance shares, most relevant first."""

from functools import cached_property
from itertools import islice

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.notebook.encoding import Payload, truncate_text
from gpwidget.notebook.panels.axes import DisplayData
from gpwidget.notebook.panels.parameters import compute_interval
from gpwidget.notebook.panels.scales import select_time_unit
from gpwidget.posterior.influence.importance import SobolIndices
from gpwidget.posterior.posterior import Posterior

MAX_LISTED_INPUTS = 60
_PROFILE_BINS = 200
_DRAWS_PER_CHAIN = 250
_MIN_RESOLUTION = 0.2
_HISTOGRAM_BINS = 9
_MIN_INCLUSION = 0.5  # summary() reports no lengthscale below this inclusion probability

HELP = {
    "lengthscale": "How far the input must move, in its own units, to change the function much. "
    "Beside it is its posterior as a multiple of the input's range, on one log scale for all "
    "inputs: further left is shorter, so the function bends more.",
    "inclusion": "The posterior probability that the function depends on this input at all.",
    "share": "The part of the function's variance that involves this input, interactions "
    "included, so the shares may add up to more than 100%. The blue part of the bar is the input "
    "alone, the pink part its interactions, and the thin line a 95% interval.",
}
SLOPE_HELP = (
    "With this many inputs, a share is the input's squared slope times its variance, as a part "
    "of the function's variance. Columns that act together each explain little alone."
)


class InputTable:
    """The rows of the inputs panel. `shares`, the Sobol indices, is None until the fit ends."""

    def __init__(
        self,
        data: DisplayData,
        posterior: Posterior,
        shares: SobolIndices | None = None,
        is_final: bool = False,
    ) -> None:
        self._posterior, self._is_final = posterior, is_final
        self._names = posterior.table.schema.names
        self._data, self._choices = data, posterior.choices
        self._help = dict(HELP)
        self._shares = None if shares is None else shares.total
        self._mains = None if shares is None else shares.main[1]
        if shares and shares.linearised:
            self._help["share"] = SLOPE_HELP
        self._selects = posterior.structure.selects
        self._inclusion = posterior.inclusion
        draws = posterior.arrays["lengthscale"]
        self._lengthscales = draws[:, :: 1 if is_final else 1 + draws.shape[1] // _DRAWS_PER_CHAIN]

    @cached_property
    def inverse_lengthscales(self) -> Floats:
        """Each input's mean 1 / lengthscale over thinned draws; 0 in draws that exclude it."""
        thinned = self._lengthscales[:, :: 1 + self._lengthscales.shape[1] // 10]
        return np.nan_to_num(1 / thinned).mean(axis=(0, 1))

    @cached_property
    def relevance(self) -> Floats:
        """Each input's total Sobol index if known, or else its range in lengthscales."""
        spans = self.inverse_lengthscales * self._data.ranges
        return spans if self._shares is None else self._shares[1] + 1e-12 * spans

    @cached_property
    def ranking(self) -> Ints:
        """Input indices by descending relevance, with constant inputs last."""
        return np.lexsort((-self.relevance, ~self._data.table.varying))

    def get_resolution(self, input: int) -> float:
        """Return the grid size of `input` relative to the most relevant input's, for equal error.

        Amplitude scales as sqrt(relevance), and interpolation error as amplitude / points².
        """
        return max((self.relevance[input] / (self.relevance.max() or 1)) ** 0.25, _MIN_RESOLUTION)

    def to_payload(self, search: str = "") -> Payload:
        """Return the panel's payload for the most relevant inputs whose names contain `search`."""
        matches = (int(j) for j in self.ranking if search.lower() in self._names[j].lower())
        ids = self._data.table.schema.ids
        ids = ids if len(ids) < len(self._names) else []  # ids are listed only without other inputs
        listed = list(islice((j for j in matches if j not in ids), MAX_LISTED_INPUTS))
        if self._shares is None and len(self._names) <= 12:
            # Keep column order during a fit, so that rows do not move under the pointer.
            listed.sort()
        absent = {"inclusion": not self._selects, "share": self._shares is None}
        return {
            "total": len(self._names) - len(ids),
            "listed": [self._describe_input(input) for input in listed],
            "help": {key: text for key, text in self._help.items() if not absent.get(key)},
            "profile": self._build_profile() if len(self._names) > MAX_LISTED_INPUTS else None,
            "choices": [
                [k, truncate_text(value)] for k, value in self._choices.items() if k != "kernel"
            ],
        }

    def _describe_input(self, input: int) -> Payload:
        payload: Payload = {"id": str(input), "name": self._data.names[input]}
        payload["inclusion"] = self._inclusion[input]
        if self._shares is not None and self._mains is not None:
            payload["share"], payload["alone"] = self._shares[:, input].tolist(), self._mains[input]
        draws = self._lengthscales[:, :, input]
        if (finite := draws[np.isfinite(draws)]).size and self._has_lengthscale(input):
            axis, ends = self._data.get_axis(str(input)), compute_interval(finite)
            width = np.ptp(axis.span) if axis.scale.wrap_at else self._data.ranges[input]
            is_time = axis.scale.is_time
            payload["unit"], unit = select_time_unit(width / 3) if is_time else (None, 1.0)
            payload["lengthscale"] = [end / unit for end in ends]
            payload["relative"] = [end / width for end in ends]
            counts = np.histogram(np.log(finite), _HISTOGRAM_BINS, tuple(np.log(ends[::2])))[0]
            payload["histogram"] = (100 * counts // max(counts.max(), 1)).tolist()
        return payload

    def _has_lengthscale(self, input: int) -> bool:
        """Return False if `input` is below _MIN_INCLUSION, or is a factor or binary input outside
        the joint GP, as in summary()."""
        column = self._data.table.values[:, input]
        is_curve = input not in self._data.unordered and np.any(
            (column.min() < column) & (column < column.max())
        )
        is_likely = not self._is_final or self._inclusion[input] >= _MIN_INCLUSION
        is_joint = self._posterior.joint_inputs[:, input].any()
        return bool(self._data.ranges[input] > 0 and is_likely and (is_curve or is_joint))

    def _build_profile(self) -> Payload | None:
        """Return the total Sobol index or inclusion of all inputs, binned by column index."""
        if self._shares is None and not self._selects:
            return None
        count = len(self._names)
        starts = np.unique(np.arange(_PROFILE_BINS) * count // _PROFILE_BINS)
        if self._shares is not None:
            label, values = "Share", np.add.reduceat(self._shares[1], starts)
        else:
            label, values = "Inclusion", np.maximum.reduceat(self._inclusion, starts)
        return {"label": f"{label} by column number", "values": values}
