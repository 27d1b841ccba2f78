"""The demo for a computer with no display."""

from pathlib import Path

import numpy as np

from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.files.overlay import draw_outlines
from napari_histonuclei.files.tables import write_table
from napari_histonuclei.measurement.table import measure
from napari_histonuclei.samples.synthetic import synthetic_tissue
from napari_histonuclei.segmentation.outline import segment


def write_demo(out: Path) -> int:
    """Write the synthetic sample with its labels, table and overlay. Returns the count of nuclei."""
    image = synthetic_tissue().image
    nuclei = segment(image)
    write_picture(out / "synthetic.png", image.read())
    write_labels(out / "synthetic.labels.tif", nuclei.labels, image.known_um)
    write_table(out / "synthetic.nuclei.csv", measure(image, nuclei))
    write_picture(
        out / "synthetic.overlay.png", draw_outlines(image.read(), np.asarray(nuclei.labels))
    )
    return len(nuclei)
