"""Shows a pixel classifier's prediction: a layer of classes, and one of each probability."""

import numpy as np

from napari_histonuclei.classification.pixels.predict import PixelPrediction
from napari_histonuclei.core.palette import class_colours
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.units import column_in_units
from napari_histonuclei.plugin.colouring import label_colormap
from napari_histonuclei.plugin.session import Session

TISSUE, PROBABILITY = "tissue classes", "probability of "


def show_tissue(session: Session, result: PixelPrediction) -> None:
    """Each class takes the colour of its strokes."""
    names, where = result.model.about.classes, (result.window.origin, result.step)
    for name in names:
        session.scribbles.number_of(name)
    shown = [role for role in session.derived.layers() if role.startswith(PROBABILITY)]
    session.derived.remove(*(role for role in shown if role.removeprefix(PROBABILITY) not in names))
    for number, name in enumerate(names):
        odds = result.probabilities[..., number]
        session.derived.show(
            PROBABILITY + name,
            "image",
            odds,
            *where,
            colormap="inferno",
            visible=False,
            contrast_limits=(0, 255),
        )
    classes = result.classes[:: result.step, :: result.step]
    layer = session.derived.show(TISSUE, "labels", classes, *where, opacity=0.3)
    colours = [(*class_colours(session.scribbles.state.class_names)[name], 255) for name in names]
    if layer.metadata.get("colours") != colours:  # setting a colormap redraws the layer again
        layer.colormap, layer.editable = label_colormap(np.divide(colours, 255)), False
        layer.metadata["colours"] = colours


def describe_areas(session: Session, result: PixelPrediction) -> dict[str, str]:
    title, factor = column_in_units("_mpx", session.image.known_um)
    unit = {"_mm2": "mm²", "_mpx": "megapixels"}[title]
    part = "" if result.window == Window.whole(session.image.shape) else " of the view"
    return {
        name: f"{area * factor / 1e6:.3g} {unit}, {area / result.window.area:.0%}{part}"
        for name, area in result.areas_px2.items()
    }
