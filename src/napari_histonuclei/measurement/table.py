"""The table of an image's nuclei, and its summary."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_histonuclei.core.chunked import Labels, extents_of
from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.nuclei import Nuclei, as_nuclei
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.measurement.measurer import Columns, Measurer
from napari_histonuclei.measurement.neighbourhood import measure_neighbourhood
from napari_histonuclei.measurement.units import in_units
from napari_histonuclei.stains.chromatin import ChromatinSettings

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions


def measure(
    image: Image | np.ndarray,
    nuclei: Nuclei | np.ndarray,
    *,
    pixel_size: float | None = None,
    regions: Regions | None = None,
    chromatin: ChromatinSettings | None = None,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A row for each nucleus, starting with `label`, `x` and `y`. Units end the columns' names.

    `nuclei` may be a plain label image. `pixel_size`, in µm, overrides the image's and the nuclei's.
    """
    nuclei = as_nuclei(nuclei)
    image = as_image(image, pixel_size or nuclei.known_um)
    _, columns = measure_all(image, nuclei.labels, chromatin, workers, progress)
    return to_table(columns, image.known_um, nuclei.classes, regions)


def measure_all(
    image: Image,
    labels: Labels,
    chromatin: ChromatinSettings | None = None,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> tuple[Measurer, Columns]:
    """Every column in pixels, with the measurer that can bring them up to date after an edit."""
    extents = extents_of(labels)
    measurer = Measurer.of(image, labels, chromatin or ChromatinSettings())
    columns = measurer.measure(labels, extents, workers, progress)
    return measurer, columns | measure_neighbourhood(columns, measurer.scale_um)


def to_table(
    columns: Columns,
    pixel_size_um: float | None,
    classes: Mapping[int, str],
    regions: Regions | None,
    always_class: bool = False,
) -> pd.DataFrame:
    """The columns in the user's units, with `class`, `region` and `excluded` if there are any."""
    table: dict[str, Any] = {name: columns[name] for name in ("label", "x", "y")}
    if classes or always_class:
        table["class"] = [classes.get(label, "") for label in columns["label"].tolist()]
    centroids = np.column_stack([columns["y"], columns["x"]])
    if regions is not None and regions.named:
        table["region"] = regions.names_at(centroids)
    if regions is not None and regions.only_exclusions().members:
        table["excluded"] = regions.exclude(centroids)
    return pd.DataFrame(table | in_units(columns, pixel_size_um))
