"""Opening images and projects, saving projects, and the offer of work that was never saved."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.images import IMAGE_SUFFIXES, open_image
from napari_histonuclei.files.inputs import PROJECT_SUFFIX
from napari_histonuclei.plugin.autosaver import abandoned_autosaves
from napari_histonuclei.plugin.layers import with_overview
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import note, panel, row
from napari_histonuclei.project.project import (
    ImageLost,
    Project,
    image_name,
    open_project,
    save_project,
)


class ProjectBar(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock = dock
        self._lost: Path | None = None
        self._offered: Path | None = None
        self._offer_text, self._naming = note(), Task(self)
        self._naming.failed.connect(self._offer_text.setText)
        self.offer = panel(
            self._offer_text,
            row(dock.button("Restore", self._restore), dock.button("Discard", self._discard)),
        )
        self._locate = dock.button("Point to the image…", self._locate_image)
        self._locate.hide()
        buttons = row(
            dock.button("Open…", self._ask_open, "An image, a slide or a project"),
            dock.button(
                "Save project…",
                self._ask_save,
                "Nuclei, corrections, classes, regions and settings",
            ),
        )
        self.displaced = panel(
            note("The project brought its own settings."),
            dock.button("Put back my settings", self._put_back),
        )
        self.setLayout(row(panel(buttons, self._locate, self.offer, self.displaced)))
        dock.workspace.settings_changed.connect(self._offer_settings)
        self._offer_settings()
        dock.workspace.layers_changed.connect(self.refresh_offer)
        self.refresh_offer()

    def open(self, path: Path, image_path: Path | None = None) -> None:
        """`image_path` stands in for a project's own image."""
        dock = self._dock
        self._locate.hide()
        if path.suffix.lower() != PROJECT_SUFFIX:
            dock.task.start(
                "Opening",
                lambda _: with_overview(open_image(path)),
                lambda image: dock.present(dock.workspace.open_image(image)),
            )
            return

        def job(_: Progress) -> Project | ImageLost:
            try:
                project = open_project(path, open_image(image_path) if image_path else None)
            except ImageLost as lost:
                return lost
            return replace(project, image=with_overview(project.image))

        def show(project: Project | ImageLost) -> None:
            if isinstance(project, ImageLost):
                self._lost = path
                self._locate.show()
                raise project
            is_autosave = path == self._offered
            session = dock.workspace.open_project(project)
            if is_autosave:
                session.autosaver.take_over(path)
            else:
                session.project_path = path
            dock.workspace.layers_changed.emit()
            dock.present(session)
            if is_autosave and project.home:
                self._point_home(session, Path(project.home), path)

        dock.task.start("Opening", job, show)

    def save(self, path: Path) -> None:
        """A project holds one layer of nuclei, so any other of the image is named as left out."""
        own = self._dock.require_session()
        session, *left_out = own.with_nuclei() or [own]
        session.view.take_strokes(everywhere=True)
        project = session.to_project()
        revisions = {s: s.autosaver.revision for s in (session, session.host) if s not in left_out}
        names = " or ".join(f"'{other.view.layer.name}'" for other in left_out)

        def done() -> None:
            session.project_path = path
            for saved, revision in revisions.items():
                saved.autosaver.mark_saved(revision)
            if not left_out:
                self._dock.say(f"Saved {path.name}.")
                return
            is_risky = any(other.work.state.has_corrections for other in left_out)
            (self._dock.complain if is_risky else self._dock.say)(
                f"Saved {path.name}, without the nuclei of {names}. To save those, choose them "
                "in Correct and save another project."
            )

        self._dock.saving.start("Saving", lambda _: save_project(path, project), on_done=done)

    def refresh_offer(self) -> None:
        before, self._offered = self._offered, next(iter(abandoned_autosaves()), None)
        self.offer.setVisible(self._offered is not None)
        if (path := self._offered) and path != before:
            when = datetime.fromtimestamp(path.stat().st_mtime).strftime("%d %b, %H:%M")
            self._naming.start(  # a slide's project takes a second to check
                "Reading",
                lambda _: f"Work on {image_name(path)} from {when} was never saved.",
                self._offer_text.setText,
            )

    def _point_home(self, session: Session, home: Path, autosave: Path) -> None:
        if home.exists() and home.stat().st_mtime > autosave.stat().st_mtime:
            self._dock.say(f"Restored. {home} holds later work, so save this under another name.")
        else:
            session.project_path = home
            self._dock.say(f"Restored. Save it as {home} to put it back where it belongs.")

    def _offer_settings(self) -> None:
        self.displaced.setVisible(self._dock.workspace.displaced_settings is not None)

    def _put_back(self) -> None:
        workspace = self._dock.workspace
        workspace.change_settings(workspace.displaced_settings or workspace.settings)

    def _ask_open(self) -> None:
        if path := dialogs.ask_file(
            self, "Images and projects", *IMAGE_SUFFIXES, PROJECT_SUFFIX, ".json"
        ):
            self.open(path)

    def _ask_save(self) -> None:
        session = self._dock.require_session()
        suggestion = session.project_path or f"{session.image.name}{PROJECT_SUFFIX}"
        if path := dialogs.ask_target(self, "Project", suggestion, PROJECT_SUFFIX):
            self.save(path)

    def _locate_image(self) -> None:
        if self._lost and (path := dialogs.ask_file(self, "The project's image", *IMAGE_SUFFIXES)):
            self.open(self._lost, path)

    def _restore(self) -> None:
        if self._offered:
            self.open(self._offered)

    def _discard(self) -> None:
        if self._offered in abandoned_autosaves() and self._offered:
            self._offered.unlink()
        self._dock.workspace.layers_changed.emit()
