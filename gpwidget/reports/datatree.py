"""Conversion of the draws to an `xarray.DataTree` in ArviZ's layout."""

from typing import Any

import numpy as np

from gpwidget.posterior.pointwise import compute_log_likelihood, select_draw_indices
from gpwidget.posterior.posterior import Posterior


def to_datatree(posterior: Posterior, log_likelihood: bool) -> Any:
    """Return an `xarray.DataTree` with the groups posterior, sample_stats, observed_data and, if
    `log_likelihood` is True, log_likelihood."""
    try:
        import xarray
    except ImportError:
        raise ImportError("to_arviz needs xarray: pip install xarray") from None

    arrays, table = dict(posterior.arrays), posterior.table
    shape = arrays["t"].shape
    # ArviZ's statistics need numeric arrays, so encode `kernel` and `included` as integers.
    kernels, codes = np.unique(arrays["kernel"], return_inverse=True)
    arrays["kernel"], arrays["included"] = codes.reshape(shape), arrays["included"].view(np.int8)
    steps = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    draws = xarray.Dataset(
        {name: (("chain", "draw", "input")[: array.ndim], array) for name, array in arrays.items()},
        coords={**steps, "input": list(table.schema.names)},
        attrs={"inference_library": "gpwidget"},
    )
    draws["kernel"].attrs["labels"] = kernels.tolist()
    log_posterior = posterior.result.draws.log_posterior.copy()
    groups = {
        "posterior": draws,
        "sample_stats": xarray.Dataset({"lp": (tuple(steps), log_posterior)}, coords=steps),
        "observed_data": xarray.Dataset(
            {"y": ("row", table.y.copy(), {"long_name": table.schema.response})}
        ),
    }
    if log_likelihood:
        indices = select_draw_indices(posterior)
        groups["log_likelihood"] = xarray.Dataset(
            {"y": ((*steps, "row"), compute_log_likelihood(posterior, indices))},
            coords={**steps, "draw": indices},
        )
    return xarray.DataTree.from_dict(groups)
