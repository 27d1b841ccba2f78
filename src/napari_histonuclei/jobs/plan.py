"""What a batch is to do to each image."""

from __future__ import annotations

import hashlib
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.fingerprint import checksum, fingerprint
from napari_histonuclei.files.inputs import Partners, is_folder
from napari_histonuclei.files.labels import LABEL_SUFFIXES
from napari_histonuclei.files.slide_parts import stamps_of
from napari_histonuclei.network.runner import MODEL_PATH
from napari_histonuclei.segmentation.settings import Settings

if TYPE_CHECKING:
    from napari_histonuclei.classification.model import Model


@dataclass(frozen=True)
class Plan:
    """`regions` and `labels` are each one file, or a folder of files named after the images.

    `within` names the classes of the pixel model to which outlining is restricted. With
    `always_outline` off, nuclei are outlined only if a model needs them.
    """

    settings: Settings = field(default_factory=Settings)
    pixel_size: float | None = None
    regions: Path | None = None
    labels: Path | None = None
    model_paths: tuple[Path, ...] = ()
    within: tuple[str, ...] = ()
    always_outline: bool = True
    geojson: bool = False
    save_stages: bool = False

    @cached_property
    def models(self) -> dict[str, Model]:
        """By kind."""
        models: dict[str, Model] = {}
        for path in self.model_paths:
            from napari_histonuclei.classification.model import open_model

            model = open_model(path)
            if models.setdefault(model.about.kind, model) is not model:
                raise HistonucleiError(f"{path}: a run takes only one model of {model.about.kind}.")
        return models

    @property
    def outlines(self) -> bool:
        return self.always_outline or "nuclei" in self.models

    def check(self) -> None:
        """Raise for what would make every image fail."""
        known = self.models["pixels"].about.classes if "pixels" in self.models else []
        for name in set(self.within) - set(known):
            choice = (
                f"The pixel model's are {', '.join(known)}."
                if known
                else "No pixel model is given."
            )
            raise HistonucleiError(f"There is no tissue class '{name}'. {choice}")
        for path in (self.regions, self.labels):
            if path is not None and not path.exists():
                raise HistonucleiError(f"{path}: no such file or folder.")
        if not self.outlines and (self.regions or self.labels):
            raise HistonucleiError(
                "Regions and labels are for nuclei, and this run outlines none. "
                "Models of images and of pixels judge the whole image."
            )

    @cached_property
    def tools(self) -> dict[str, str]:
        """For each kind of result, a mark of what makes it, and then any pixel size given.

        Figures compare only where these agree.
        """
        tools = dict(zip(self.models, map(fingerprint, self.model_paths), strict=True))
        if self.outlines:
            outlining = (
                (version("napari-histonuclei"), self.settings.model_dump_json()),
                (self.within, bool(self.regions), bool(self.labels)),
            )
            tools["outlines"] = hashlib.sha256(repr(outlining).encode()).hexdigest()
        size = f" {self.pixel_size}" if self.pixel_size else ""
        return {kind: mark + size for kind, mark in tools.items()}

    def companions(self, image: Path, name: str) -> tuple[Path | None, Path | None]:
        """The image's file of regions and its file of labels."""
        if self.regions is None and self.labels is None:
            return None, None  # and a plain run starts without the annotations' libraries
        regions, labels = (_companion(given, image, name) for given in self._given)
        return regions, labels

    @cached_property
    def _given(self) -> list[Partners | Path | None]:
        from napari_histonuclei.files.annotations import ANNOTATION_SUFFIXES

        kinds = (self.regions, ()), (self.labels, LABEL_SUFFIXES)
        return [
            Partners(path, suffixes + ANNOTATION_SUFFIXES) if path and is_folder(path) else path
            for path, suffixes in kinds
        ]

    def signature(self, image: Path, name: str) -> str:
        """Changes whenever anything that decides the image's results does, corrections aside."""
        files = [MODEL_PATH, *self.model_paths, *self.companions(image, name)]
        parts = (
            [checksum(path) for path in files if path and path.exists()],
            [(path.name, size, changed) for path, size, changed in stamps_of(image)],
            (version("napari-histonuclei"), self.settings.model_dump_json()),
            (self.pixel_size, self.within, self.always_outline, self.geojson, self.save_stages),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def command_line(self, inputs: Sequence[Path], out: Path) -> str:
        """The command that does the same, once `out` holds the settings."""
        models = list(self.model_paths)
        command = ["segment"] if self.always_outline else ["predict", models.pop(0)]
        options: list[tuple[str, object]] = [
            ("--out", out),
            ("--settings", self.settings != Settings() and out / "settings.json"),
            ("--pixel-size", self.pixel_size),
            ("--regions", self.regions),
            *(("--model", path) for path in models),
            *(("--within", name) for name in self.within),
        ]
        words = ["histonuclei", *map(str, [*command, *inputs])]
        words += [str(word) for option in options if option[1] for word in option]
        words += ["--geojson"] * self.geojson + ["--save-stages"] * self.save_stages
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _companion(given: Partners | Path | None, image: Path, name: str) -> Path | None:
    if not isinstance(given, Partners):
        return given
    if (found := given.of(image, name)) is None:
        raise HistonucleiError(f"{image}: {given.folder} holds no file named {name}.")
    return found
