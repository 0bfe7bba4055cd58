"""The serialised state of a model: versioned, and containing only builtins and arrays."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from gpwidget.posterior.posterior import Posterior
from gpwidget.storage import format1, format2, tuning
from gpwidget.storage.records import decode_records, encode_records

FORMAT = 3
# Keyed by format version: the function that migrates its encoded content to the next version.
_MIGRATIONS = {1: format1.migrate_content, 2: format2.migrate_content}


class NewerFormatError(ValueError):
    """The saved model is valid, but its format is newer than this version supports."""


def serialize_state(content: dict[str, Any]) -> dict[str, Any]:
    """Return the encoded `content` with its format version and checksum.

    `content` holds an estimator's `attributes`, its `run` or None, and whether it is `done`.
    """
    run, packed = content["run"], None
    if run:
        packed = tuning.pack_sampler(run) if run.sampler else None
        representatives = Posterior(run).representatives
        run = replace(run, representatives=representatives, sampler=None, chains=())
    plain = encode_records({**content, "run": run, "tuning": packed})
    return {"format": FORMAT, "content": plain, "checksum": _compute_checksum(plain, 0)}


def restore_state(state: dict[str, Any]) -> dict[str, Any]:
    version, plain = state.get("format"), state.get("content", {})
    if isinstance(version, int) and version > FORMAT:
        raise NewerFormatError(
            f"This model was saved in format {version}, by a newer gpwidget; this one reads up to "
            f"format {FORMAT}. Upgrade gpwidget to open it."
        )
    if version not in (*_MIGRATIONS, FORMAT) or _compute_checksum(plain, 0) != state.get(
        "checksum"
    ):
        raise ValueError("This saved model is damaged: its contents do not match its checksum.")
    for earlier in range(version, FORMAT):
        plain = _MIGRATIONS[earlier](plain)
    content = decode_records(plain)
    if (packed := content.pop("tuning")) is not None:
        content["run"] = tuning.attach_sampler(content["run"], packed)
    return content


def _compute_checksum(value: Any, total: int) -> int:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return zlib.crc32(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data, total)
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (tuple, list):
        for item in value:
            total = _compute_checksum(item, total)
    elif type(value) in (bool, int, float, str):
        total = zlib.crc32(ascii(value).encode(), total)
    return total
