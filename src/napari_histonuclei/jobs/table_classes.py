"""Applies a model of nuclei to a streamed table, part by part."""

from collections.abc import Iterator
from pathlib import Path

from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.nuclei.predict import classify_nuclei, name_classes
from napari_histonuclei.classification.scale import scale_for_model
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.files.shelf import Arrays, Shelf
from napari_histonuclei.jobs.streamed_table import StreamedTable


class TableClasses:
    """Gives the classes of each part in turn, by id."""

    def __init__(
        self,
        model: Model,
        image: Image,
        table: StreamedTable,
        folder: Path | None,
        workers: Workers,
        progress: Progress,
    ) -> None:
        um, count = scale_for_model(image, model), len(table)

        def classify(number: int) -> Arrays:
            part, step = table.part(number), portion(progress, number / count, (number + 1) / count)
            places = classify_nuclei(model, image, um, part, workers, step)
            return {"label": part["label"], "class": places}

        # One part at a time, since it is each part's tiles that go to the workers.
        self._model, self._shelf = model, Shelf(folder, classify, range(count), Workers(1), silent)

    def __iter__(self) -> Iterator[dict[int, str]]:
        return (name_classes(self._model, part, part["class"]) for part in self._shelf)
