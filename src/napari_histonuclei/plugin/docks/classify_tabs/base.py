"""What the three tabs share: a model to keep, save and load, and its report."""

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import QPoint, QSizeF, Qt, QUrl
from qtpy.QtWidgets import QCheckBox, QTextBrowser

from napari_histonuclei.classification.model import MODEL_SUFFIX, Kind, Model, Trained, open_model
from napari_histonuclei.classification.report import (
    model_summary,
    renamed_report,
    report_html,
    save_report,
)
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.images import open_image
from napari_histonuclei.plugin.layers import look_at, with_overview
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.class_list import ClassList
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import panel, row

REPORT_HEIGHT = 130
OUTDATED = "The model keeps its old classes until it is trained again."


class ModelTab(Dock):
    kind: Kind
    live: QCheckBox  # in the tabs that learn as the user labels
    classes: ClassList  # likewise
    needs_session = False
    advice = "The held-out scores appear here."  # in the report's place, until there is a model

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.report_view = QTextBrowser()
        self.report_view.setOpenLinks(False)
        self.report_view.setPlainText(self.advice)
        # The report is as tall as its text and scrolls with the dock, which has no room for both.
        self.report_view.setMinimumHeight(REPORT_HEIGHT)
        self.report_view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.report_view.document().documentLayout().documentSizeChanged.connect(self._fit_report)
        self._renames: set[tuple[str, str]] = set()
        self._is_outdated = False
        self._scroll_due = delay(self, self._scroll_to_report, 50)
        self._writing = Task(self)  # a page's chart is too slow for the window's thread
        self.training = Task(self)  # of its own, so that no other button cancels it
        self.live_task = Task(self)  # follows the user's labels
        for task in (self.training, self.live_task):
            self.watch(task)
        self.report_view.anchorClicked.connect(
            lambda url: self.attempt(lambda: self.open_case(url))
        )
        self.model_panel = panel(
            row(
                self.button("Save model…", self._ask_save),
                self.button("Load model…", self._ask_load),
                self.button("Save report…", self._ask_report),
            ),
            self.report_view,
        )
        self._show_model()

    @property
    def report(self) -> dict[str, Any] | None:
        return self.workspace.reports.get(self.kind, (None, ""))[0]

    @property
    def model(self) -> Model:
        if self.kind not in self.workspace.models:
            raise HistonucleiError("Train or load a model first.")
        return self.workspace.models[self.kind]

    def live_box(self, text: str, retrain: Callable[[], None]) -> QCheckBox:
        """Whether new labels replace the model. Loading, scoring or running one unticks it."""
        box, kept = QCheckBox(text), self.workspace.kept
        box.setToolTip("Each new label replaces the model with an unscored one.")

        def switch(is_live: bool) -> None:
            (kept.discard if is_live else kept.add)(self.kind)
            if is_live:
                self.say("")
                self.attempt(retrain)
            else:
                self.live_task.cancel()
                self.say_kept()

        box.setChecked(self.kind not in kept)
        box.toggled.connect(switch)
        self.workspace.models_changed.connect(self._follow_keeping)
        return box

    def say_kept(self) -> None:
        if self.live.isEnabled() and not self.live.isChecked() and not self.message.text():
            tick = f"Tick '{self.live.text()}' to let new labels replace"
            self.say(
                f"The model stays as it is. {tick} it."
                if self.kind in self.workspace.models
                else f"A model's classes stay as they are. {tick} them."
            )

    def _follow_keeping(self) -> None:
        self.live.setChecked(self.kind not in self.workspace.kept)

    def keep(self, model: Model, report: dict[str, Any] | None = None, page: str = "") -> None:
        self.workspace.keep_models(self.kind)
        self.take(model, report, page)

    def train_with(
        self, trainer: Callable[[Progress], Trained], then: Callable[[], None] | None = None
    ) -> None:
        def job(progress: Progress) -> tuple[Trained, str]:
            trained = trainer(progress)
            return trained, report_html(trained.report)

        self.training.start(
            "Training",
            job,
            lambda result: self.keep(result[0].model, result[0].report, result[1]),
            then,
        )

    def take(self, model: Model, report: dict[str, Any] | None = None, page: str = "") -> None:
        self.workspace.reports[self.kind] = report, page or escape(model_summary(model.about))
        self.workspace.use_model(model)
        self._is_outdated = False
        self._show_model()
        if self.message.text() == OUTDATED:
            self.say("")
        self._writing.cancel()
        if report and page:
            self._scroll_due.start()
        elif report:
            self._writing.start(
                "Writing", lambda _: report_html(report), partial(self._show_report, report)
            )

    def on_renamed(self, old: str, new: str) -> None:
        for task in (self.task, self.live_task):  # their results would bring the old name back
            task.cancel()
        classes = self.model.about.classes if self.kind in self.workspace.models else []
        if old in classes and new and new not in classes:
            self._renames |= {(old, new), (new, old)}
            self.follow_names()
        elif old in classes:
            self._is_outdated = True
            self.say_if_outdated()

    def follow_names(self) -> None:
        """The model's classes follow a rename, and its undoing, or applying it would split one."""
        if self.kind not in self.workspace.models:
            return
        works = map(self.classes.work_of, self.workspace.sessions)
        names = {name for work in works for name in work.state.class_names}
        for old, new in self._renames:
            known = self.model.about.classes
            if old in known and old not in names and new in names and new not in known:
                report = self.report and renamed_report(self.report, old, new)
                self.take(self.model.renamed(old, new), report)
        self._is_outdated &= not names.issuperset(self.model.about.classes)

    def say_if_outdated(self) -> None:
        if self._is_outdated:
            self.say(OUTDATED)

    def closed(self) -> None:
        super().closed()
        self.training.cancel()
        self.live_task.cancel()

    def load(self, path: Path) -> None:
        def job(_: Progress) -> Model:
            model = open_model(path)
            model.require(self.kind)
            return model

        self.task.start("Loading", job, self.keep)

    def open_case(self, url: QUrl) -> None:
        """Show a misclassified image or nucleus."""
        case = (self.report or {})["misclassified"][int(url.fragment())]

        def show(session: Session) -> None:
            self.present(session)
            if "x" in case:
                look_at(self.viewer, session.base, (case["y"], case["x"]), 70 / session.scale_um)
                session.marker.show((case["y"], case["x"]), 14 / session.scale_um)

        known = [s for s in self.workspace.sessions if s.image.title == case["image"]]
        if known:
            show(known[0])
        else:
            self.task.start(
                "Opening",
                lambda _: with_overview(self.open_case_image(case["image"])),
                lambda image: show(self.workspace.open_image(image)),
            )

    def open_case_image(self, title: str) -> Image:
        return open_image(title)

    def _show_report(self, report: dict[str, Any], page: str) -> None:
        self.workspace.reports[self.kind] = report, page
        self._show_model()

    def _show_model(self) -> None:
        if self.kind in self.workspace.reports:
            self.report_view.setHtml(self.workspace.reports[self.kind][1])

    def _fit_report(self, size: QSizeF) -> None:
        self.report_view.setMinimumHeight(max(REPORT_HEIGHT, round(size.height()) + 12))

    def _scroll_to_report(self) -> None:
        """Just far enough to show its first lines, which hold the scores."""
        top = self.report_view.mapTo(self.content, QPoint()).y()
        self.scroll_area.ensureVisible(0, top + REPORT_HEIGHT, 0, 0)

    def _ask_save(self) -> None:
        model = self.model
        if path := dialogs.ask_target(self, "Model", f"{self.kind}{MODEL_SUFFIX}", MODEL_SUFFIX):
            self.saving.start(
                "Saving",
                lambda _: model.save(path),
                on_done=lambda: self.say(f"Saved {path.name}."),
            )

    def _ask_load(self) -> None:
        if path := dialogs.ask_file(self, "Models", MODEL_SUFFIX):
            self.load(path)

    def _ask_report(self) -> None:
        if (report := self.report) is None:
            raise HistonucleiError("Train and score a model first.")
        if path := dialogs.ask_target(self, "Report", "report.json", ".json"):
            self.saving.start(
                "Saving",
                lambda _: save_report(path, report),
                on_done=lambda: self.say(f"Saved {path.name}, and a page beside it."),
            )
