"""Shows one image at a time, since napari lays all that are open on top of one another."""

from typing import Any

import numpy as np

from napari_histonuclei.plugin.layers import PUT_ASIDE, SOURCE, is_image, is_put_aside
from napari_histonuclei.plugin.session import NUCLEI
from napari_histonuclei.plugin.workspace import Workspace


def spotlight(workspace: Workspace, image: Any) -> None:
    """Hide the images that overlap this one, with all their layers, and fit the view to it."""
    viewer = workspace.viewer
    for other in filter(is_image, viewer.layers):
        sessions = [s for s in workspace.sessions if s.image_layer is other]
        for layer in {other, *(x for s in sessions for x in s.derived.layers().values())}:
            if other is image and layer in PUT_ASIDE:
                PUT_ASIDE.remove(layer)
                layer.visible = True
            elif other is not image and layer.visible and _overlap(image, other):
                PUT_ASIDE.add(layer)
                layer.visible = False
    _move_selection(workspace, image)
    viewer.fit_to_view(layers=[image])


def _move_selection(workspace: Workspace, image: Any) -> None:
    """Keys and the brush act on the selected layer, so it must not stay with a hidden image."""
    selection = workspace.viewer.layers.selection
    layers = [
        (s.image_layer, *item) for s in workspace.sessions for item in s.derived.layers().items()
    ]
    owner, role = next(
        ((o, r) for o, r, x in layers if x is selection.active), (selection.active, "")
    )
    if is_put_aside(owner):
        own = {role: layer for o, role, layer in layers if o is image and layer.visible}
        selection.active = next((own[r] for r in (role, NUCLEI) if r in own), image)


def is_out_of_sight(viewer: Any, image: Any) -> bool:
    """Put aside, or under another file's image, as napari's own Open leaves it."""
    images = list(filter(is_image, viewer.layers))
    can_be_covered = image in images and image.visible and not viewer.canvas.grid.enabled
    above = images[images.index(image) + 1 :] if can_be_covered else []
    return is_put_aside(image) or any(
        other.visible
        and other.opacity == 1
        and other.blending != "additive"
        and (other.source.path or SOURCE in other.metadata)
        and _overlap(image, other)
        for other in above
    )


def is_left_hidden(viewer: Any, image: Any) -> bool:
    """It made way for an image that has since been closed."""
    images = list(filter(is_image, viewer.layers))
    return image in images and is_put_aside(image) and not any(layer.visible for layer in images)


def _overlap(first: Any, second: Any) -> bool:
    corners = np.array([layer.extent.world[:, -2:] for layer in (first, second)])
    return bool((corners[:, 0].max(0) <= corners[:, 1].min(0)).all())
