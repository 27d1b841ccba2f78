"""npe2 sample data."""

from napari_histonuclei.files.images import open_image
from napari_histonuclei.plugin.layers import (
    LayerData,
    class_features,
    image_layer_data,
    physical_scale,
)
from napari_histonuclei.samples import real
from napari_histonuclei.samples.synthetic import synthetic_tissue


def synthetic() -> list[LayerData]:
    return [image_layer_data(synthetic_tissue().image)]


def synthetic_with_truth() -> list[LayerData]:
    tissue = synthetic_tissue()
    features = class_features(tissue.nuclei.classes, tissue.nuclei.guessed)
    options = {
        "name": "true nuclei",
        "features": features,
        "visible": False,
        **physical_scale(tissue.image),
    }
    return [image_layer_data(tissue.image), (tissue.nuclei.labels, options, "labels")]


def ihc() -> list[LayerData]:
    return [image_layer_data(real.ihc())]


def skin() -> list[LayerData]:
    return [image_layer_data(real.skin())]


def slide() -> list[LayerData]:
    return [image_layer_data(open_image(real.download_slide()))]
