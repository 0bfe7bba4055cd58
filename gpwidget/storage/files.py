"""Saving and loading of model files."""

import os
import pickle
import shutil
import uuid
from pathlib import Path
from typing import Any

from gpwidget.storage.state import NewerFormatError


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Pickle `model` to a temporary file and rename it, so a failure leaves `path` intact."""
    target = Path(path).expanduser().resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its directory does not exist.")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            pickle.dump(model, file, protocol=5)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model. A pickle can run any code: load only files that you trust."""
    with Path(path).expanduser().open("rb") as file:
        try:
            model = pickle.load(file)
        except NewerFormatError:
            raise
        except Exception as error:
            raise ValueError(
                f"{path} is damaged, or is no model that can be opened: {error}"
            ) from error
    if not hasattr(type(model), "diagnostics_"):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a gpwidget model.")
    return model
