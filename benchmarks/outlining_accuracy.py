"""The accuracy of both methods, of click-to-add, and of the stages with each step switched off."""

import cv2
import numpy as np

import napari_histonuclei as hn
from benchmarks import peers
from benchmarks.common import labelled, show
from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction import tools
from napari_histonuclei.correction.work import State, Work
from napari_histonuclei.measurement.scores import SCORE_TITLES, Comparison
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun

SWITCHED_OFF = {
    "nothing": {},
    "hue mixture (standard vectors)": {"stains": {"vectors": "standard"}},
    "contrast stretch": {"seeds": {"black": 0}},
    "enhanced grey's vote": {"seeds": {"use_grey": False}},
    "DoG's vote": {"seeds": {"use_dog": False}},
    "HLoG's vote": {"seeds": {"use_hlog": False}},
    "erosion": {"seeds": {"erosion_um": 0}},
    "splitting by radius": {"seeds": {"largest_radius_um": 15}},
    "normalised cut": {"regions": {"costliest_cut": 0}},
    "linking": {"regions": {"link_um": 0}},
    "CORF": {"boundaries": {"corf_weight": 0}},
    "gradient across gaps": {"boundaries": {"gradient_weight": 0}},
    "CORF and gradient": {"boundaries": {"corf_weight": 0, "gradient_weight": 0}},
    "dropping edges that face no centre": {"boundaries": {"facing_degrees": 180}},
}


def resized_labels(labels, shape):
    return cv2.resize(
        labels.astype(np.float32), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    ).astype(np.uint32)


def at_size(zoom):
    """Outline a resized image with no pixel size, and bring the labels back to be scored."""

    def outline(rgb):
        resized = cv2.resize(
            rgb,
            None,
            fx=zoom,
            fy=zoom,
            interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC,
        )
        return resized_labels(hn.segment(resized).labels, rgb.shape[:2])

    return outline


def regions_alone(rgb):
    calibration = Calibration(as_image(rgb), 0.25)
    window = Window.whole(rgb.shape).aligned(calibration.grid.step)
    regions = StageRun(calibration, calibration.grid.read(as_image(rgb), window), window).regions(
        hn.Settings().stages, StageEdits()
    )
    return resized_labels(regions, window.shape)[: rgb.shape[0], : rgb.shape[1]]


def report(title, pairs, outline):
    scores = [hn.score(truth, outline(rgb)) for rgb, truth in pairs]
    show(
        title,
        *(float(np.mean([s[key] for s in scores if s[key] is not None])) for key in SCORE_TITLES),
    )


def mean_aji(pairs, outline):
    return float(
        np.mean(
            [Comparison.of(truth, outline(rgb)).overlap_scores()["aji"] for rgb, truth in pairs]
        )
    )


def click_overlaps(pairs):
    """IoU after a click at the middle of each unmatched true nucleus whose middle is still free."""
    overlaps = []
    for rgb, truth in pairs:
        nuclei = hn.segment(rgb)
        work, comparison = Work(State.of(nuclei)), Comparison.of(truth, nuclei.labels)
        true = comparison.true_extents
        for index in np.delete(np.arange(len(true.ids)), comparison.true_index[comparison.matches]):
            place = tuple(np.rint(true.centroids[index]).astype(int))
            if truth[place] == true.ids[index] and not nuclei.labels[place]:
                edit = tools.add(work, as_image(rgb), nuclei.pixel_size.um, np.array(place))
                added = truth[edit.window.slices][edit.labels == edit.labels.max()]
                shared = (added == true.ids[index]).sum()
                overlaps.append(shared / (true.areas[index] + len(added) - shared))
    return overlaps


if __name__ == "__main__":
    test = labelled("nuclei/monuseg-test")
    show("monuseg-test", *SCORE_TITLES.values())
    report("network", test, hn.segment)
    report("network, thorough", test, lambda rgb: hn.segment(rgb, thorough=True))
    report("network, pixel size given", test, lambda rgb: hn.segment(rgb, pixel_size=0.25))
    for zoom in (0.25, 0.5, 2):
        report(f"network, resized by {zoom}", test, at_size(zoom))
    report("stages", test, lambda rgb: hn.segment(rgb, method="stages"))
    report("scikit-image recipe", test, peers.watershed)
    if histomicstk := peers.histomicstk():
        report("HistomicsTK", test, histomicstk)
    overlaps = click_overlaps(test)
    show(f"median IoU of {len(overlaps)} clicks", float(np.median(overlaps)))

    show("AJI", "stages", "scikit-image recipe")
    for name in ("tnbc", "consep-train"):
        pairs = labelled(f"nuclei/{name}")
        show(
            name,
            mean_aji(pairs, lambda rgb: hn.segment(rgb, method="stages").labels),
            mean_aji(pairs, lambda rgb: peers.watershed(rgb).astype(np.uint32)),
        )

    show("switched off", "AJI")
    for title, stages in SWITCHED_OFF.items():
        settings = hn.Settings.parse({"method": "stages", "stages": stages})
        show(
            title,
            mean_aji(
                test,
                lambda rgb, settings=settings: (
                    hn.segment(rgb, settings=settings, pixel_size=0.25).labels
                ),
            ),
        )
    show("the whole Boundaries stage", mean_aji(test, regions_alone))
