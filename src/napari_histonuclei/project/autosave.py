"""Where unsaved work waits until the user saves or discards it."""

import uuid
from pathlib import Path

from napari_histonuclei.files.home import autosave_folder
from napari_histonuclei.files.inputs import PROJECT_SUFFIX

INTERVAL_S = 10


def new_autosave_path() -> Path:
    return autosave_folder() / f"{uuid.uuid4().hex}{PROJECT_SUFFIX}"


def list_autosaves() -> list[Path]:
    """The newest first."""
    found = autosave_folder().glob(f"*{PROJECT_SUFFIX}")
    return sorted(found, key=lambda path: path.stat().st_mtime, reverse=True)
