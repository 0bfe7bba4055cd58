"""The posterior panel: histograms and traces of t and the noise sd, and group sds."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gpwidget._types import Floats
from gpwidget.notebook.encoding import Payload, truncate_text
from gpwidget.posterior.groups.standard_deviations import compute_group_sds
from gpwidget.posterior.posterior import Posterior

BINS = 36
TRACE_POINTS = 100
MAX_TRACES = 4

# The label, subtitle and tooltip for each key of `Posterior.arrays`.
PARAMETERS = {
    "t": (
        "t",
        "squared bandwidth",
        "A squared length on the scaled inputs: points much nearer than √t have similar values. "
        "With a bandwidth per input, it is their harmonic mean.",
    ),
    "noise_sd": (
        "noise sd",
        "",
        "The scatter of observations around the function, in the response's units. Where the "
        "noise varies, this is its typical level.",
    ),
}
_PRIOR_STEP = 0.04
_MIN_DRAW_FRACTION = 0.02  # a histogram needs finite values in over this fraction of draws
# The panel remarks that a posterior is close to its prior if they overlap by this probability.
_MIN_PRIOR_OVERLAP = 0.7


def compute_interval(draws: Floats) -> list[float]:
    """Return the 2.5%, 50% and 97.5% quantiles of `draws`."""
    return np.quantile(draws, [0.025, 0.5, 0.975]).tolist()


def _thin_trace(trace: Floats) -> Floats:
    count = min(max(len(trace), 2), TRACE_POINTS) if trace.size else 0
    return trace[np.linspace(0, len(trace) - 1, count).round().astype(int)]


def _describe_group_sds(posterior: Posterior) -> Iterator[Payload]:
    names = posterior.table.schema.names
    for id, input, sd, _ in compute_group_sds(posterior) if posterior.table.schema.ids else ():
        yield {
            "key": f"group-{id}-{input}",
            "label": f"sd between {truncate_text(names[id], 30)} groups",
            "subtitle": "level"
            if input is None
            else f"effect of {truncate_text(names[input], 30)}",
            "help": "How much the groups differ from the average group, on the scale of f.",
            "interval": compute_interval(sd),
        }


class ParameterPanel:
    """Keeps each histogram's range between snapshots, so that its axis is stable."""

    def __init__(self) -> None:
        self._ranges: dict[str, tuple[float, float]] = {}
        self._priors_of_t: dict[bool, tuple[Floats, Floats]] = {}  # by `has_joint_gp`

    def describe_parameters(self, posterior: Posterior) -> list[Payload]:
        keys = [key for key in PARAMETERS if key in posterior.arrays]
        parts = [payload for key in keys if (payload := self._describe_parameter(posterior, key))]
        return [*parts, *_describe_group_sds(posterior)]

    def _describe_parameter(self, posterior: Posterior, key: str) -> Payload | None:
        label, subtitle, help = PARAMETERS[key]
        payload: Payload = {"key": key, "label": label, "subtitle": subtitle, "help": help}
        draws = posterior.arrays[key]
        finite = draws[np.isfinite(draws)]
        if finite.size <= _MIN_DRAW_FRACTION * draws.size:
            return (
                {**payload, "subtitle": "unused: no input is in the GP term"}
                if draws.size
                else None
            )
        if key == "noise_sd" and isinstance(posterior.structure.noise, float | int):
            return {
                **payload,
                "subtitle": posterior.choices["noise"],
                "interval": compute_interval(finite),
            }
        if finite.min() <= 0:
            return {**payload, "interval": compute_interval(finite)}

        traces = draws[:MAX_TRACES]
        if posterior.result.provisional:
            payload["subtitle"] = "provisional"
        elif finite.size < 0.95 * draws.size:
            payload["subtitle"] = f"in the {finite.size / draws.size:.0%} of draws that have one"
        edges = np.linspace(*self._update_range(key, np.log(finite)), BINS + 1)
        mass = np.histogram(np.log(finite), edges)[0] / finite.size
        prior = self._compute_prior_mass(posterior, key, edges)
        payload["histogram"] = {
            "domain": np.exp(edges[[0, -1]]).tolist(),
            "mass": mass,
            "prior": prior,
        }
        if prior is not None and not posterior.result.provisional:
            overlap = np.minimum(gaussian_filter1d(mass, 1), prior).sum()
            if overlap >= _MIN_PRIOR_OVERLAP:
                payload["remark"] = f"The data say little about {label}: it is close to its prior."
        return {
            **payload,
            "interval": compute_interval(finite),
            "traces": [_thin_trace(trace[np.isfinite(trace)]) for trace in traces],
            "draws": traces.shape[1],
        }

    def _update_range(self, key: str, logs: Floats) -> tuple[float, float]:
        """Return the previous range, unless `logs` exceed it or fill less than half of it."""
        low, high = np.quantile(logs, [0.002, 0.998])
        margin = 0.22 * (high - low) if high - low > 1e-6 else 1.5
        target = float(low - margin), float(high + margin)
        current = self._ranges.get(key, target)
        if (
            low < current[0]
            or high > current[1]
            or current[1] - current[0] > 2 * (target[1] - target[0])
        ):
            current = target
        self._ranges[key] = current
        return current

    def _compute_prior_mass(self, posterior: Posterior, key: str, edges: Floats) -> Floats | None:
        if key == "t":
            return self._interpolate_prior_of_t(posterior, edges)
        # With known noise per row, the draws are not on the prior's scale.
        return (
            posterior.compute_prior_noise_masses(edges)
            if posterior.table.noise_sd is None
            else None
        )

    def _interpolate_prior_of_t(self, posterior: Posterior, edges: Floats) -> Floats:
        """Return the prior mass of each bin, from weighted draws that are smoothed once."""
        if (key := posterior.has_joint_gp) not in self._priors_of_t:
            wide = edges.mean() + np.arange(-30, 30, _PRIOR_STEP)
            mass = posterior.compute_prior_t_masses(wide)
            centres = wide[1:] - _PRIOR_STEP / 2
            lower, upper = np.interp(mass.sum() * np.array([0.25, 0.75]), mass.cumsum(), centres)
            width = max(0.25 * (upper - lower) / _PRIOR_STEP, 1)
            self._priors_of_t[key] = centres, gaussian_filter1d(mass, width) / _PRIOR_STEP
        return np.diff(edges) * np.interp((edges[1:] + edges[:-1]) / 2, *self._priors_of_t[key])
