"""How quickly the docks answer, in a real window. On Linux, run it under xvfb-run.

python -m benchmarks.docks [FOLDER]

FOLDER is one that benchmarks.slides has filled; its largest slide is then timed instead.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qtpy.QtCore import QEventLoop, QTimer

import napari_histonuclei as hn
from benchmarks.common import labelled, mosaic, seconds, show
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Edit, State
from napari_histonuclei.files.labels import read_labels
from napari_histonuclei.plugin.layers import look_at
from napari_histonuclei.plugin.task import Turns
from napari_histonuclei.plugin.window import open_window
from napari_histonuclei.project.project import Project


class Bench:
    def __init__(self):
        self.docks = open_window()
        self.viewer, self.workspace = self.docks["Segment"].viewer, self.docks["Segment"].workspace
        self.viewer.window.resize(1366, 768)

    def front(self, name):
        self.viewer.window.add_plugin_dock_widget("napari-histonuclei", name)[0].raise_()
        self.until_idle(lambda: None)
        return self.docks[name]

    def is_busy(self, patience_ms):
        owners = (self.workspace, *self.docks.values())
        timers = (timer for owner in owners for timer in owner.findChildren(QTimer))
        return any(
            type(t) is Turns or (t.isSingleShot() and t.interval() <= patience_ms)
            for t in timers
            if t.isActive()
        )

    def until_idle(self, action, shown=None):
        """The seconds until the result is drawn, and the longest that the window was held.

        `shown` is a signal that all in sight is up to date, where hidden layers follow later.
        """
        start, drawn = time.perf_counter(), []

        def draw():
            self.viewer.window._qt_viewer.canvas.native.repaint()
            drawn.append(time.perf_counter() - start)
            shown.disconnect(draw)

        if shown is not None:
            shown.connect(draw)
        held = [seconds(action)]
        for patience_ms in (60, 5000):  # later timers only tidy up, such as redrawing a histogram
            while True:
                loop = QEventLoop()
                QTimer.singleShot(2, loop.quit)
                held.append(seconds(loop.exec))
                if not self.is_busy(patience_ms):
                    break
            if patience_ms == 60:
                elapsed = time.perf_counter() - start
        return (drawn[0] if drawn else elapsed), max(held)

    def report(self, title, *actions, shown=None):
        elapsed, held = np.transpose([self.until_idle(action, shown) for action in actions])
        show(title, round(1e3 * np.median(elapsed)), round(1e3 * held.max()))

    def open(self, image, labels):
        self.viewer.layers.clear()
        session = self.workspace.open_project(Project(image, State.of(hn.Nuclei(labels))))
        self.until_idle(lambda: None)
        return session

    def redraw(self, title):
        camera = self.viewer.scene.camera
        self.report(
            f"{title}: a bare redraw", *[lambda: setattr(camera, "zoom", camera.zoom * 1.0001)] * 5
        )

    def edits(self, title, session):
        self.front("Measure")
        tools, centroids = self.docks["Correct"], session.work.labels.extents().centroids
        middle = centroids[len(centroids) // 2]
        near = centroids[np.argsort(np.hypot(*(centroids - middle).T))[:21]]
        self.until_idle(lambda: look_at(self.viewer, session.base, middle, 300))
        self.report(
            f"{title}: delete", *(lambda p=p: tools.use("Delete", p[None]) for p in near[:7])
        )
        self.report(f"{title}: add", *(lambda p=p: tools.use("Add", p) for p in near[:7, None]))
        for tool, across in (("Split", [[-9, 0], [9, 0]]), ("Merge", [[0, -5], [0, 5]])):
            self.report(
                f"{title}: {tool.lower()}",
                *(lambda p=p, t=tool, a=across: tools.use(t, p + a) for p in near[7:14]),
            )
        self.report(f"{title}: undo", *[session.view.undo] * 9)
        camera = self.viewer.scene.camera
        self.report(
            f"{title}: pan to fresh tissue",
            *[lambda: setattr(camera, "center", np.add(camera.center, 150))] * 5,
        )
        table = self.docks["Measure"].table
        self.report(
            f"{title}: sort the table", *(lambda n=n: table.rows.sort(n) for n in (3, 4, 0))
        )
        self.report(
            f"{title}: scroll the table",
            *(lambda n=n: table.verticalScrollBar().setValue(9000 * n) for n in range(1, 6)),
        )
        self.report(f"{title}: next doubtful", *[tools.next_doubtful] * 3)
        ids = session.work.labels.extents().ids.tolist()
        classes = {label: "abc"[label % 3] for label in ids}
        self.report(f"{title}: give each a class", lambda: session.work.predict(classes))
        self.report(f"{title}: sort by class", *[lambda: table.rows.sort(1)] * 3)
        self.report(f"{title}: summary", lambda: self.docks["Measure"].tabs.setCurrentIndex(1))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "a.histonuclei")
            self.report(f"{title}: save", lambda: tools.project_bar.save(path))
            self.front("Correct")
            self.until_idle(self.viewer.layers.clear)
            self.report(f"{title}: open that project", lambda: tools.project_bar.open(path))


def small_image(bench):
    rgb = labelled("nuclei/monuseg-test")[0][0]
    segment, title = bench.docks["Segment"], "1 megapixel"
    bench.report(f"{title}: open", lambda: bench.workspace.open_image(hn.Image([rgb], "image")))
    session = segment.session
    bench.redraw(title)
    bench.report(f"{title}: first run", segment.run)
    bench.report(
        f"{title}: sensitivity",
        *(lambda v=v: segment.form.editors["sensitivity"].box.setValue(v) for v in (0.3, 0.7, 0.5)),
    )
    stages = bench.front("Stages")
    for number, (stage, name) in enumerate(
        (
            ("stains", "eosin_share"),
            ("seeds", "erosion_um"),
            ("regions", "contrast"),
            ("boundaries", "growth_um"),
        )
    ):
        bench.report(
            f"{title}: first preview of {stage}",
            lambda n=number: (stages.sections.setCurrentIndex(n), stages.preview()),
        )
        box = stages.forms[stage].editors[name].box
        bench.report(
            f"{title}: a setting of {stage}",
            *[lambda box=box: box.setValue(box.value() + 0.02)] * 5,
            shown=session.stages.shown,
        )
        if stage == "seeds":  # the outlines that follow from them come later
            bench.report(
                f"{title}: a setting of seeds, until the mask and seeds show",
                *[lambda box=box: box.setValue(box.value() + 0.02)] * 5,
                shown=bench.viewer.layers["seeds"].events.set_data,
            )
    bench.report(f"{title}: remove the stages' layers", session.stages.hide)
    classify = bench.front("Classify")
    classify.setCurrentWidget(tab := classify.pixels)
    for name in ("a", "b"):
        session.scribbles.number_of(name)
    tab.classes.refresh()
    bench.report(f"{title}: prepare to paint", tab.paint)
    strokes = [
        Edit(Window(90 * n, 100, 90 * n + 10, 300), np.full((10, 200), 1 + n % 2, np.uint32))
        for n in range(10)
    ]
    bench.report(
        f"{title}: a stroke",
        *(lambda edit=edit: session.scribbles.correct(edit) for edit in strokes),
    )


def live_nuclei(bench):
    rgb, labels = mosaic("nuclei/monuseg-test", 7, 3)
    session = bench.open(hn.Image([rgb], "image").with_pixel_size(0.25), labels)
    classify = bench.front("Classify")
    classify.setCurrentWidget(tab := classify.nuclei)
    ids = session.work.labels.extents().ids
    title = f"{len(ids):,} nuclei"
    bench.report(f"{title}: prepare to label", tab.arm)
    bench.report(
        f"{title}: a label, reclassified",
        *(lambda n=n: session.work.classify([int(ids[97 * n])], "ab"[n % 2]) for n in range(14)),
    )


def many_nuclei(bench):
    rgb, labels = mosaic("nuclei/monuseg-test", 15, 14)
    rgb, labels = rgb[::2, ::2].copy(), labels[::2, ::2].copy()
    session = bench.open(hn.Image([rgb], "image").with_pixel_size(0.5), labels)
    bench.edits(f"{session.work.labels.count():,} nuclei", session)


def slide(bench, folder):
    path = max(folder.glob("slide-*.tif"), key=lambda path: path.stat().st_size)
    bench.viewer.layers.clear()
    bench.report("slide: open and show", lambda: bench.docks["Segment"].project_bar.open(path))
    labels = read_labels(next((folder / path.stem.replace("slide", "out")).glob("*.labels.zarr")))
    session = bench.open(hn.open_image(path), labels)
    bench.edits(f"slide, {labels.count():,} nuclei", session)


if __name__ == "__main__":
    os.environ["HISTONUCLEI_HOME"] = tempfile.mkdtemp()  # not among the user's own autosaves
    bench = Bench()
    show("action", "ms until shown", "longest hold of the window, ms")
    if sys.argv[1:]:
        slide(bench, Path(sys.argv[1]))
    else:
        for part in (small_image, live_nuclei, many_nuclei):
            part(bench)
    bench.viewer.close()
