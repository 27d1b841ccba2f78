"""Makes the manual's pictures, from the synthetic sample and the public-domain slide.

python docs/make_pictures.py [CMU-1-Small-Region.svs]

It opens a window; on Linux, run it under xvfb-run. Without a path, the slide is downloaded.
"""

import os
import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
from matplotlib.figure import Figure
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication

import napari_histonuclei as hn
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Edit
from napari_histonuclei.jobs.stage_pictures import stage_pictures
from napari_histonuclei.plugin.layers import look_at
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.window import open_docks
from napari_histonuclei.samples.real import download_slide
from napari_histonuclei.samples.synthetic import TISSUE_NAMES, synthetic_tissue

FOLDER = Path(__file__).with_name("pictures")
GLANDS = Window(960, 1060, 1200, 1300)


def draw_stages(slide):
    image = hn.Image([slide.read(GLANDS)], "glands", slide.pixel_size)
    settings = hn.Settings(method="stages")
    pictures = stage_pictures(
        image, image.pixel_size, settings, hn.segment(image, settings=settings).labels
    )
    figure = Figure((12, 7.6), dpi=100, layout="constrained")
    panels = figure.subplots(3, 5).ravel()
    for axes in panels:
        axes.axis("off")
    for axes, (name, picture) in zip(
        panels, {"image": image.read(), **pictures}.items(), strict=False
    ):
        axes.imshow(picture, cmap="gray")
        axes.set_title(name.replace("-", " "))
    figure.savefig(FOLDER / "stages.jpg", pil_kwargs={"quality": 85})


def take_screenshots(slide):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    docks = open_docks(viewer)
    workspace, classify = docks["Segment"].workspace, docks["Classify"]

    def settle():
        quiet = 0
        while quiet < 5:
            QTimer.singleShot(100, (loop := QEventLoop()).quit)
            loop.exec()
            tasks = (
                task for owner in (workspace, *docks.values()) for task in owner.findChildren(Task)
            )
            quiet = 0 if any(task.is_running for task in tasks) else quiet + 1

    def shoot(dock, name):
        viewer.window.add_plugin_dock_widget("napari-histonuclei", dock)[0].raise_()
        settle()
        window = docks[dock].window()
        QApplication.primaryScreen().grabWindow(window.winId()).save(
            str(FOLDER / f"{name}.jpg"), quality=85
        )

    session = workspace.open_image(slide)
    docks["Segment"].run()
    settle()
    look_at(viewer, session.base, np.add(GLANDS.origin, 120), 330)
    shoot("Segment", "segment")
    docks["Measure"].distribution.colour.setChecked(True)
    shoot("Measure", "measure")

    viewer.layers.clear()
    tissue = synthetic_tissue()
    session = workspace.open_image(tissue.image)
    docks["Segment"].run()
    settle()
    classify.setCurrentWidget(classify.nuclei)
    extents = session.work.labels.extents()
    truths = tissue.nuclei.labels[tuple(extents.centroids.round().astype(int).T)]
    for name in ("tumour", "immune", "stromal"):
        session.work.classify(
            [
                int(i)
                for i, t in zip(extents.ids, truths, strict=True)
                if tissue.nuclei.classes.get(t) == name
            ][::12],
            name,
        )
    shoot("Classify", "nuclei")

    viewer.layers.clear()
    session = workspace.open_image(tissue.image)
    classify.setCurrentWidget(classify.pixels)
    for name in TISSUE_NAMES.values():
        session.scribbles.number_of(name)
    classify.pixels.classes.refresh()
    classify.pixels.paint()
    for top in (150, 420, 800):
        stroke = Window(top, 60, top + 10, 760)
        session.scribbles.correct(Edit(stroke, tissue.tissue[stroke.slices].astype(np.uint32)))
    shoot("Classify", "pixels")

    classify.setCurrentWidget(classify.images)
    classify.images.use("samples")
    classify.images.train()
    settle()
    viewer.layers.clear()
    workspace.open_image(synthetic_tissue((1600, 1600), seed=1).image)
    classify.images.apply()
    shoot("Classify", "images")
    viewer.close()


if __name__ == "__main__":
    os.environ["HISTONUCLEI_HOME"] = tempfile.mkdtemp()  # not among the user's own autosaves
    slide = hn.open_image(sys.argv[1] if sys.argv[1:] else download_slide())
    draw_stages(slide)
    take_screenshots(slide)
