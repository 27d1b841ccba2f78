"""Between napari's layers and our images and positions."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels as LabelsLayer
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.pixel_size import PixelSize, pixel_size_from_file
from napari_histonuclei.core.window import Window

# Keys of a layer's metadata. Their values are plain, since napari copies and shows them.
SOURCE = "histonuclei source"
DERIVED = "histonuclei derived"  # a layer that only shows something, and is no input
PROJECT = "histonuclei project"  # set by the reader, and taken out by the workspace
WIDEST_TEXTURE = 8192  # a graphics card may take no more
WHOLE_PIXELS = 10_000_000  # up to this, a layer is one texture; a larger one holds the window
# Hidden so that another image can show, and to be shown again. The user's own choices hold.
PUT_ASIDE: WeakSet[Layer] = WeakSet()
type LayerData = tuple[Any, dict[str, Any], str]


def image_layer_data(image: Image) -> LayerData:
    levels = list(image.levels)
    while not _fits(levels[-1], is_alone=len(levels) == 1):
        levels.append(thinned(levels[-1]))
    source = {
        "path": image.path and str(image.path.resolve()),
        "pixel_size": image.pixel_size and asdict(image.pixel_size),
        "levels": len(image.levels),  # the others are only for show
    }
    options = {
        "name": image.name,
        "rgb": levels[0].ndim == 3,
        "multiscale": len(levels) > 1,
        "contrast_limits": (0, image.white),
        "metadata": {SOURCE: source},
        **physical_scale(image),
    }
    return (levels if len(levels) > 1 else levels[0]), options, "image"


def _fits(level: Any, is_alone: bool) -> bool:
    """Whether it can be a layer's coarsest level. Thinning one in a file would save no reading."""
    height, width = level.shape[:2]
    most = WHOLE_PIXELS if is_alone else WHOLE_PIXELS / 4
    is_light = height * width <= most or not isinstance(level, np.ndarray)
    return is_light and max(height, width) <= WIDEST_TEXTURE


def with_overview(image: Image) -> Image:
    """With a slide's coarsest level in memory, or napari would read it in the window's thread."""
    *finer, coarsest = image.levels
    if not finer or max(coarsest.shape[:2]) > WIDEST_TEXTURE:
        return image
    return replace(image, levels=[*finer, np.asarray(coarsest)])


def thinned(level: Any) -> Any:
    """Every second pixel, without reading any."""
    if isinstance(level, np.ndarray):
        return level[::2, ::2]
    import dask.array

    return dask.array.from_array(
        level,
        (2048, 2048, *level.shape[2:]),
        name=False,
        meta=np.empty((0,) * level.ndim, level.dtype),
    )[::2, ::2]


def physical_scale(image: Image) -> dict[str, Any]:
    return {"scale": (image.known_um,) * 2, "units": ("um", "um")} if image.known_um else {}


def image_of(layer: Layer) -> Image:
    """Any image layer, whichever plugin made it."""
    source = layer.metadata.get(SOURCE, {})
    levels = list(layer.data)[: source.get("levels")] if layer.multiscale else [layer.data]
    if (
        layer.ndim == 3 and levels[0].shape[0] == 3
    ):  # a planar TIFF, as napari's own reader gives it
        levels = [level.transpose(1, 2, 0) for level in levels]
    image = Image.from_levels(levels, layer.name)
    if source:
        size = source["pixel_size"] and PixelSize(**source["pixel_size"])
        return replace(image, pixel_size=size, path=source["path"] and Path(source["path"]))
    path = Path(layer.source.path or "")
    if path.is_file():
        from napari_histonuclei.files.images import stated_pixel_size

        image = replace(image, path=path, pixel_size=stated_pixel_size(path))
    if layer.units[-1].is_compatible_with("um"):
        sizes = [
            (size * unit).to("um").magnitude
            for size, unit in zip(layer.scale, layer.units, strict=True)
        ]
        image = replace(image, pixel_size=pixel_size_from_file(*sizes[:-3:-1]) or image.pixel_size)
    return image


def class_features(classes: dict[int, str], guessed: frozenset[int]) -> dict[str, list[Any]]:
    """For a Labels layer, whose hover text finds a nucleus by the column `index`."""
    is_guessed = [label in guessed for label in classes]
    return {"index": list(classes), "class": list(classes.values()), "guessed": is_guessed}


def nuclei_of(layer: Layer) -> Nuclei:
    """A Labels layer's nuclei, with the classes in its features, if it has any."""
    has_classes = {"index", "class"} <= set(layer.features)
    rows = layer.features.dropna(subset="class").to_dict("records") if has_classes else []
    classes = {int(row["index"]): str(row["class"]) for row in rows}
    guessed = frozenset(int(row["index"]) for row in rows if row.get("guessed"))
    return Nuclei(ChunkedLabels.of(layer.data), classes=classes, guessed=guessed)


def is_image(layer: Layer) -> bool:
    return isinstance(layer, ImageLayer) and DERIVED not in layer.metadata


def images_in_sight(viewer: Any) -> list[Layer]:
    """The topmost first. If all are hidden, then those."""
    images = [layer for layer in reversed(viewer.layers) if is_image(layer)]
    return [layer for layer in images if layer.visible] or images


def is_put_aside(layer: Layer | None) -> bool:
    return layer is not None and layer in PUT_ASIDE and not layer.visible


def is_labels(layer: Layer) -> bool:
    is_plane = layer.ndim == 2 and not layer.multiscale
    return isinstance(layer, LabelsLayer) and is_plane and DERIVED not in layer.metadata


def placement(base: Layer, origin: tuple[float, float] = (0, 0), step: float = 1) -> dict[str, Any]:
    """Options that lay a layer over `base`, its pixels `step` wide and starting at `origin`."""
    own = {"rotate": base.rotate[-2:, -2:], "shear": base.shear[-1:]}
    scale, translate = base.scale[-2:], base.translate[-2:]
    first_pixel = CompositeAffine(scale, translate, **own)(np.add(origin, (step - 1) / 2))
    affine = base.affine.affine_matrix[-3:, -3:]
    return {
        "scale": scale * step,
        "translate": first_pixel,
        "affine": affine,
        "units": base.units[-2:],
        **own,
    }


def place(layer: Layer, options: dict[str, Any]) -> None:
    for name, value in options.items():
        current = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not np.array_equal(current, value):
            setattr(layer, name, value)


def remove_layers(viewer: Any, layers: Iterable[Layer]) -> None:
    """In one go, since napari collects all garbage after each single removal."""
    if present := [layer for layer in dict.fromkeys(layers) if layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


def to_pixels(base: Layer, world: Any) -> np.ndarray:
    """A position in the viewer as (row, column) of the layer."""
    return np.array(base.world_to_data((0,) * base.ndim + tuple(world))[-2:], float)


def to_world(base: Layer, pixel: Any) -> np.ndarray:
    return np.array(base.data_to_world((0,) * (base.ndim - 2) + tuple(pixel))[-2:])


def visible_window(viewer: Any, base: Layer, shape: tuple[int, int]) -> Window:
    camera = viewer.scene.camera
    half = (
        np.array(viewer.canvas.size)[np.argsort(viewer.dims.displayed)[-2:] % 2] / camera.zoom / 2
    )
    centre = np.array(camera.center[-2:])[np.argsort(viewer.dims.displayed)[-2:] % 2]
    signs = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    corners = np.array([to_pixels(base, corner) for corner in centre + signs * half])
    return Window.around(*(corners + 0.5).T).clipped(shape)


def look_at(viewer: Any, base: Layer, pixel: Any, width: float) -> None:
    """Centre the view on a pixel, zooming in if more than twice `width` pixels are in sight."""
    camera, centre = viewer.scene.camera, to_world(base, pixel)
    camera.center = tuple(centre[np.argsort(np.argsort(viewer.dims.displayed))[-2:] % 2])
    zoom = min(viewer.canvas.size) / np.linalg.norm(
        to_world(base, np.add(pixel, (0, width))) - centre
    )
    if camera.zoom < zoom / 2:
        camera.zoom = zoom
