"""Migrates the encoded content of a format-2 file to format 3."""

from typing import Any

from gpwidget.storage.records import TAG, map_items

# Keyed by record name: the fields that only format 2's model search used.
_REMOVED_FIELDS = {"column_features": ("warpable", "evening"), "candidate": ("weight",)}
# Keyed by record name: a map from each renamed field's format-2 name to its format-3 name.
_RENAMED_FIELDS = {
    "bandwidths": {"own": "per_block"},
    "candidate": {"anchor": "reference_point"},
    "copula": {"rest": "residual_variance"},
    "gaps": {"missing": "mask"},
    "noise_curves": {"heights": "knot_values"},
    "own_effects_basis": {"reach": "extrapolation_range"},
    "schema": {"places": "spheres"},
    "structure": {"pattern": "log_variance_basis"},
    "table": {"gaps": "missing_values"},
    "tails": {
        "freedom": "degrees_of_freedom",
        "share": "outlier_fraction",
        "width": "outlier_scale",
    },
}


def migrate_content(content: dict[str, Any]) -> dict[str, Any]:
    return {**migrate_records(content), "tuning": None}


def migrate_records(value: Any) -> Any:
    value = map_items(migrate_records, value)
    if isinstance(value, dict):
        for name in _REMOVED_FIELDS.get(value.get(TAG, ""), ()):
            value.pop(name, None)
        if value.get(TAG) == "own_effects":
            value["label"] = "additive effects"
        new_names = _RENAMED_FIELDS.get(value.get(TAG, ""), {})
        return {new_names.get(name, name): item for name, item in value.items()}
    return value
