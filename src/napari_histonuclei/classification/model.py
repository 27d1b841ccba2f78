"""A trained classifier, and its file: a zip of JSON, ONNX and plain arrays."""

import io
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from napari_histonuclei.classification.predictor import Predictor, softmax
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.settings import SettingsModel
from napari_histonuclei.files.archive import open_archive, write_archive
from napari_histonuclei.files.documents import format_document, parse_document
from napari_histonuclei.network.runner import Network, load_network

# Earlier versions read the same. Their pixel models name other maps of nuclei, or none.
VERSION = 4
MODEL_SUFFIX = ".hnmodel"
Kind = Literal["images", "nuclei", "pixels"]


class Description(SettingsModel):
    """What a model is. `scale_um` is the pixel size at which its features were computed."""

    kind: Kind
    recipe: Literal["default", "paper", "ga-pca-dt"]
    classifier: str
    classes: list[str] = Field(min_length=2)
    temperature: float = Field(default=1.0, gt=0)
    scale_um: float | None = Field(default=None, gt=0)
    scale_is_estimate: bool = False
    field_of_view_um: float | None = Field(
        default=None, gt=0
    )  # of an image model's training images
    columns: tuple[str, ...] = ()  # the measurements, filters or maps that it reads, in order
    class_values: tuple[int, ...] = ()  # what a pixel model writes for each class
    paper_preprocessing: bool = False
    score: dict[str, Any] | None = None
    colour_order: tuple[str, ...] = ()  # the classes as the dock listed them

    @property
    def classes_by_colour(self) -> list[str]:
        return list(dict.fromkeys([*self.colour_order, *self.classes]))


@dataclass(frozen=True, eq=False)
class Model:
    """`encoder` is a copy of the network that gave its features, so upgrades cannot change them."""

    about: Description
    graph: bytes = field(repr=False)
    encoder: bytes | None = field(default=None, repr=False)
    codebook: np.ndarray | None = field(default=None, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.about, self.graph, self.encoder, self.codebook)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.graph)

    @property
    def network(self) -> Network:
        if self.encoder is None:
            raise HistonucleiError("The model lacks the encoder that it needs.")
        return load_network(self.encoder)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self._predictor.scores(features) / self.about.temperature)

    def renamed(self, old: str, new: str) -> Model:
        """The same classifier, with another name for one class."""
        names = {
            part: [new if name == old else name for name in getattr(self.about, part)]
            for part in ("classes", "colour_order")
        }
        return replace(self, about=self.about.changed(**names))

    def is_like(self, other: Model) -> bool:
        """Whether they give the same answers."""
        return (self.graph, self.about.classes) == (other.graph, other.about.classes)

    def require(self, kind: Kind) -> None:
        if self.about.kind != kind:
            raise HistonucleiError(f"This model classifies {self.about.kind}, not {kind}.")

    def save(self, path: str | os.PathLike[str]) -> None:
        parts = {
            "model.json": format_document(self.about.model_dump(mode="json"), VERSION).encode(),
            "classifier.onnx": self.graph,
        }
        if self.encoder is not None:
            parts["encoder.onnx"] = self.encoder
        if self.codebook is not None:
            np.save(buffer := io.BytesIO(), self.codebook, allow_pickle=False)
            parts["codebook.npy"] = buffer.getvalue()
        write_archive(Path(path), parts.items())


def open_model(path: str | os.PathLike[str]) -> Model:
    with open_archive(Path(path), "a model", "model.json") as archive:
        about = Description.parse(parse_document(archive.read("model.json"), VERSION))
        encoder = None if about.recipe == "ga-pca-dt" else archive.read("encoder.onnx")
        codebook = None
        if about.recipe == "paper":
            codebook = np.load(io.BytesIO(archive.read("codebook.npy")), allow_pickle=False)
        model = Model(about, archive.read("classifier.onnx"), encoder, codebook)
        Predictor(model.graph)  # so that damage shows here, with the file's name
        if encoder is not None:
            load_network(encoder)
        return model


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, and its report. The report names the cases, and so stays out of the model's file."""

    model: Model
    report: dict[str, Any]


def unscored(classes: list[str], reason: str) -> dict[str, Any]:
    """The report of a model that could be trained but not fairly judged."""
    nothing = dict.fromkeys(("balanced_accuracy", "macro_f1", "confusion"))
    return {"split": f"Not scored: {reason}", "classes": classes, **nothing}


def score_of(report: dict[str, Any]) -> dict[str, Any] | None:
    """The part of a report that a model file carries."""
    kept = (
        "split",
        "samples",
        "balanced_accuracy",
        "balanced_accuracy_interval",
        "macro_f1",
        "auc",
        "confusion",
    )
    return None if report["confusion"] is None else {key: report[key] for key in kept}
