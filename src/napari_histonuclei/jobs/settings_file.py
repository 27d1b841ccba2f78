"""The outlining settings of a file."""

from os import PathLike
from pathlib import Path

from napari_histonuclei.files.documents import read_settings_as
from napari_histonuclei.segmentation.settings import Settings


def read_settings(path: str | PathLike[str]) -> Settings:
    return read_settings_as(Path(path), Settings)
