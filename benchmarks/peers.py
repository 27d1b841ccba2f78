"""Other ways to outline nuclei. StarDist and HistomicsTK are used only where they are installed."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from scipy import ndimage
from skimage import color, feature, filters, morphology, segmentation

type Outliner = Callable[[np.ndarray], np.ndarray]


def watershed(rgb: np.ndarray) -> np.ndarray:
    """The usual scikit-image recipe at 40x: haematoxylin, Otsu, and a watershed of the distance."""
    stain = filters.gaussian(color.rgb2hed(rgb)[..., 0], sigma=2)
    opened = morphology.opening(
        ndimage.binary_fill_holes(stain > filters.threshold_otsu(stain)), morphology.disk(2)
    )
    foreground = morphology.remove_small_objects(opened, max_size=50)
    distance = filters.gaussian(ndimage.distance_transform_edt(foreground), sigma=1.5)
    centres = feature.peak_local_max(
        distance, min_distance=7, labels=foreground.astype(int), exclude_border=False
    )
    seeds = np.zeros(rgb.shape[:2], int)
    seeds[centres[:, 0], centres[:, 1]] = 1 + np.arange(len(centres))
    return segmentation.watershed(-distance, seeds, mask=foreground)


def histomicstk() -> Outliner | None:
    if not find_spec("histomicstk"):
        return None
    from histomicstk.preprocessing import color_deconvolution, color_normalization
    from histomicstk.segmentation.nuclear import detect_nuclei_kofahi

    stains = np.array(
        [color_deconvolution.stain_color_map[name] for name in ("hematoxylin", "eosin", "null")]
    ).T

    def outline(rgb: np.ndarray) -> np.ndarray:
        normalised = color_normalization.reinhard(
            rgb, [8.63234435, -0.11501964, 0.03868433], [0.57506023, 0.10403329, 0.01364062]
        )
        haematoxylin = (
            color_deconvolution.color_deconvolution(normalised, stains).Stains[..., 0].astype(float)
        )
        return detect_nuclei_kofahi(haematoxylin, haematoxylin < 60, 6, 20, 80, 10)

    return outline


def stardist(pairs: list[tuple[np.ndarray, np.ndarray]]) -> Callable[[np.ndarray], object] | None:
    """For timing only: the architecture of `2D_versatile_he`, with untrained weights.

    Its post-processing is given ideal maps made from the truth, as a trained network's would be.
    """
    if not find_spec("stardist"):
        return None
    from stardist import edt_prob, non_maximum_suppression, polygons_to_label, star_dist
    from stardist.models import Config2D, StarDist2D

    model = StarDist2D(Config2D(n_channel_in=3, n_rays=32, grid=(2, 2)), basedir=None)
    ideal = {
        id(rgb): (
            edt_prob(truth.astype(np.int32))[::2, ::2],
            star_dist(truth.astype(np.uint16), 32, grid=(2, 2)),
        )
        for rgb, truth in pairs
    }

    def outline(rgb: np.ndarray) -> np.ndarray:
        model.predict(rgb.astype(np.float32) / 255, verbose=0)
        probability, distances = ideal[id(rgb)]
        points, scores, rays = non_maximum_suppression(
            distances, probability, (2, 2), prob_thresh=0.69, nms_thresh=0.3
        )
        return polygons_to_label(rays, points, rgb.shape[:2], scores)

    return outline
