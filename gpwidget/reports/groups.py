"""The summary's table of group effects, and its hints on columns that look like ids."""

import re
from collections.abc import Iterator

import numpy as np

from gpwidget.data.messages import format_quoted
from gpwidget.data.table import Table
from gpwidget.posterior.groups.standard_deviations import compute_group_sds
from gpwidget.posterior.posterior import Posterior
from gpwidget.reports.rendering import Listing, format_estimate

_ID_NAME = re.compile(
    r"(^|[\W_])(id|subj|subject|patient|participant|person|animal|mouse|rat|chick|herd|litter"
    r"|cluster|school|family|household)([\W_]?(id|no|number|code))?$|(?-i:[a-z]I[Dd])$",
    re.IGNORECASE,
)
# A factor with at least this many levels gets an id hint, even if _ID_NAME does not match it.
_MIN_UNNAMED_ID_LEVELS = 15
_MIN_NAMED_ID_LEVELS = 4


def build_group_listing(posterior: Posterior) -> tuple[Listing, ...]:
    schema, group_sds = posterior.table.schema, compute_group_sds(posterior)
    if not group_sds:
        return ()
    rows = [("Groups", "Count", "Effect", "Sd", "", "Correlation")]
    for id, input, sd, correlation in group_sds:
        is_slope = input not in schema.levels or input in schema.ordered
        effect = (
            "level"
            if input is None
            else f"{'slope of' if is_slope else 'each'} {schema.names[input]}"
        )
        correlation_text = "" if correlation is None else f"{np.median(correlation):.2f}"
        rows.append(
            (
                schema.names[id],
                f"{len(schema.levels[id]):,}",
                effect,
                *format_estimate(sd),
                correlation_text,
            )
        )
    correlated = any(row[-1] for row in rows[1:])
    caption = "Sds between the groups. All other figures of f are for the population." + (
        " The correlation is a slope's with the level, which is taken at its input's mean."
        * correlated
    )
    return (Listing(tuple(row if correlated else row[:-1] for row in rows), caption),)


def generate_group_hints(table: Table) -> Iterator[str]:
    """Yield a hint for each input with repeated values and an id-like name or many levels."""
    schema = table.schema
    if schema.ids or schema.target.kind == "none":
        return
    for input, name in enumerate(schema.names):
        is_factor, has_id_name = input in schema.levels, _ID_NAME.search(name)
        if not (has_id_name or (is_factor and input not in schema.ordered)):
            continue
        values = np.unique(table.values[:, input])
        has_enough_levels = len(values) >= (
            _MIN_NAMED_ID_LEVELS if has_id_name else _MIN_UNNAMED_ID_LEVELS
        )
        if has_enough_levels and 2 * len(values) <= len(table.y) and not (values % 1).any():
            term = name if name.isidentifier() or schema.recipe else f"`{name}`"
            yield (
                f"{format_quoted(name)} looks like an id, with {len(table.y) / len(values):.0f} "
                f"rows for each of its {len(values):,} values. The intervals hold for these ones "
                f"only. To speak of the population that they come from, write (1 | {term}) in a "
                f"formula, or (1 + x | {term}) if the effect of x differs among them."
            )
