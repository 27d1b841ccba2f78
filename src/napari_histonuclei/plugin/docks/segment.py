"""The Segment dock."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QLineEdit

from napari_histonuclei.files.annotations import ANNOTATION_SUFFIXES, read_regions
from napari_histonuclei.plugin.outlining import Scope
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.forms import SettingsForm, parse_pixel_size
from napari_histonuclei.plugin.widgets.layout import (
    choice,
    fill,
    form_layout,
    heading,
    note,
    panel,
    row,
)
from napari_histonuclei.plugin.widgets.project_bar import ProjectBar
from napari_histonuclei.plugin.widgets.settings_files import settings_buttons
from napari_histonuclei.segmentation.settings import Settings

SCOPES: dict[str, Scope] = {
    "the whole image": "whole",
    "the view": "view",
    "the regions": "regions",
}


class SegmentDock(Dock):
    first_step = "Open an image, or pick one under File > Open Sample > HistoNuclei."

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.project_bar = ProjectBar(self)
        self.pixel_size, self.pixel_source = QLineEdit(), note()
        self.pixel_size.setPlaceholderText("unknown")
        self.pixel_size.setToolTip(
            "40x is about 0.25, and 20x about 0.5. Clear it to go back to the file's."
        )
        self.form = SettingsForm(
            self.workspace.settings, [name for name in Settings.model_fields if name != "stages"]
        )
        self.scope, self.count = choice(*SCOPES), note()
        self.outdated = note(
            "Some nuclei were outlined with other settings. Run again to apply these."
        )
        self._selection = self.workspace.settings.selection
        self._count_due = delay(self, self._show_count, 200)
        self.region_name = QLineEdit("Region 1")
        self.region_name.setToolTip("Names the regions that you draw next.")
        self._counting, self.tissue = Task(self), note()
        forget = self.button("Forget", lambda: self.require_session().regions.replace_predicted([]))
        self.tissue_row = panel(self.tissue, forget)
        rename = self.button("Rename", self._rename, "Give this name to the selected regions.")
        run = self.button("Run", self.run, "Outline the nuclei. Your corrections stay.")
        run.setStyleSheet("font-weight: bold; padding: 6px 24px")

        fill(self.top.layout(), self.project_bar)
        fill(
            self.body.layout(),
            form_layout(Pixel_size=row(self.pixel_size, "µm")),
            self.pixel_source,
            heading("Nuclei"),
            self.form,
            row(run, "on", self.scope),
            self.count,
            self.outdated,
            heading("Regions"),
            row("Name", self.region_name, rename),
            row(
                self.button("Draw", lambda: self._draw(False), "Drag round an area to outline."),
                self.button(
                    "Exclude", lambda: self._draw(True), "Drag round a fold or ink to leave out."
                ),
                self.button("Import…", self._ask_regions, "From QuPath, ImageScope or ASAP"),
            ),
            self.tissue_row,
            heading("Settings"),
            settings_buttons(self),
        ).addStretch()
        self.pixel_size.editingFinished.connect(lambda: self.attempt(self._take_pixel_size))
        self.form.changed.connect(self.workspace.change_settings)
        self.form.refused.connect(self.complain)
        self.workspace.settings_changed.connect(self._on_settings)
        self._on_settings()
        self.refresh_layers()

    def on_session(self, session: Session | None) -> None:
        self._show_state()
        if session:
            self.watch(session.outlining.task)
            self.follow(session.outlining.finished, self._show_state)
            self.follow(session.outlining.task.abandoned, self._on_cancelled)
            self.follow(session.regions.predicted, self._suggest_scope)
            self.follow(session.image_changed, self._show_state)
            for signal in (session.changed, session.regions.changed):
                self.follow(signal, self._count_due.start)
            self._suggest_scope()

    def on_sight(self, is_in_sight: bool) -> None:
        if self.session in self.workspace.sessions and self.session and not is_in_sight:
            self.session.regions.stop_drawing(self.session.view.layer)

    def run(self) -> None:
        session = self.require_session()
        session.stages.hide()
        session.outlining.run(SCOPES[self.scope.currentText()])

    def import_regions(self, path: Path) -> None:
        session = self.require_session()

        def add(regions: Any) -> None:
            session.regions.add(list(regions.members))
            if regions.named:
                self.scope.setCurrentText("the regions")

        self.task.start("Importing", lambda _: read_regions(path, session.image.shape), add)

    def _on_cancelled(self) -> None:
        self.say("Stopped part way, so the count is not whole. Run goes on from there.")

    def _suggest_scope(self) -> None:
        if session := self.session:
            regions, rest = (
                session.regions.current,
                "view" if session.image.is_slide else "whole image",
            )
            self.scope.setCurrentText("the regions" if regions and regions.named else f"the {rest}")

    def _on_settings(self) -> None:
        settings = self.workspace.settings
        self.form.show_settings(settings)
        self.form.set_row_visible("thorough", settings.method == "network")
        if self.session and settings.selection != self._selection:
            self.session.outlining.select_again()
        self._selection = settings.selection
        self._count_due.start()

    def _show_state(self) -> None:
        session = self.session
        size = session and (session.image.pixel_size or session.estimate)
        self.pixel_size.setText(f"{size.um:.6g}" if size and size.known_um else "")
        if size is None:
            self.pixel_source.setText(
                "Not in the file. The scale will be estimated from the nuclei."
            )
        elif size.known_um:
            self.pixel_source.setText(f"{size}: about {size.magnification:.0f}x.")
        else:
            self.pixel_source.setText(f"Outlined at {size}. Measurements stay in pixels.")
        self._show_count()

    def _show_count(self) -> None:
        session = self.session
        regions = session.regions.current if session else None
        names = [region.name for region in regions.members if region.predicted] if regions else []
        self.tissue.setText(f"From the pixel model: {', '.join(names)}.")
        self.tissue_row.setVisible(bool(names))
        self.outdated.setVisible(bool(session and session.outlining.is_outdated))
        self._counting.cancel()
        if session is None or session.view.layer is None:
            self.count.clear()
            return
        labels = session.work.labels.copy()
        self.count.setText(text := f"{labels.count():,} nuclei")
        if regions:
            self._counting.start(
                "Counting",
                lambda _: (
                    f"{text}, {regions.allow(labels.extents().centroids).sum():,} in the regions"
                ),
                self.count.setText,
            )

    def _take_pixel_size(self) -> None:
        if not self.session or not self.pixel_size.isModified():
            return
        self.pixel_size.setModified(False)
        try:
            typed = parse_pixel_size(self.pixel_size.text())
            self.session.set_pixel_size(typed or self.session.own_pixel_size)
            self.say("")
        finally:
            self._show_state()

    def _draw(self, excluded: bool) -> None:
        name = "excluded" if excluded else self._typed_name()
        self.require_session().regions.draw(name, excluded)
        self.say("Drag round the area. The shape tools on the left work too.")
        if not excluded:
            self.scope.setCurrentText("the regions")

    def _rename(self) -> None:
        self.require_session().regions.rename_selected(self._typed_name())

    def _typed_name(self) -> str:
        return self.region_name.text().strip() or "Region"

    def _ask_regions(self) -> None:
        if path := dialogs.ask_file(self, "Annotations", *ANNOTATION_SUFFIXES):
            self.import_regions(path)
