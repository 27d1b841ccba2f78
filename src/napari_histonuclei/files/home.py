"""The folders in which the plugin keeps things of its own. HISTONUCLEI_HOME moves them both."""

import os
from pathlib import Path

import platformdirs

APPLICATION = "napari-histonuclei"


def autosave_folder() -> Path:
    return (
        Path(os.environ.get("HISTONUCLEI_HOME") or platformdirs.user_data_dir(APPLICATION))
        / "autosave"
    )


def cache_folder() -> Path:
    return (
        Path(os.environ.get("HISTONUCLEI_HOME") or platformdirs.user_cache_dir(APPLICATION))
        / "cache"
    )
