"""Outline, correct and measure the nuclei of H&E histology."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that napari's start and `histonuclei --help` stay quick.
_HOMES = {
    "HistonucleiError": "core.errors",
    "Image": "core.image",
    "Nuclei": "core.nuclei",
    "Settings": "segmentation.settings",
    "measure": "measurement.table",
    "open_image": "files.images",
    "open_model": "classification.model",
    "open_project": "project.project",
    "predict": "jobs.predict",
    "read_nuclei": "files.annotations",
    "read_regions": "files.annotations",
    "read_settings": "jobs.settings_file",
    "train_images": "classification.images.train",
    "train_nuclei": "jobs.train_nuclei",
    "train_pixels": "jobs.train_pixels",
    "score": "measurement.scores",
    "segment": "segmentation.outline",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
