"""The Correct dock."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from napari_histonuclei.core.progress import Progress
from napari_histonuclei.correction import tools
from napari_histonuclei.correction.doubt import doubt
from napari_histonuclei.measurement.live_table import LiveTable
from napari_histonuclei.network.click import click_session
from napari_histonuclei.plugin.layers import is_put_aside
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import delay
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.gestures import Gesture
from napari_histonuclei.plugin.widgets.layout import fill, heading, note, row
from napari_histonuclei.plugin.widgets.project_bar import ProjectBar


class Tool(NamedTuple):
    key: str
    strokes: bool
    advice: str
    if_nothing: str


TOOLS = {
    "Add": Tool("A", False, "Click inside a missed nucleus.", "There is a nucleus there already."),
    "Delete": Tool("D", False, "Click a nucleus to delete it.", "There is no nucleus there."),
    "Merge": Tool(
        "W",
        True,
        "Drag across the parts of one nucleus. Shift-drag pans.",
        "The stroke must touch two nuclei.",
    ),
    "Split": Tool(
        "S",
        True,
        "Drag through a nucleus to cut it. Shift-drag pans.",
        "The stroke must pass through a nucleus.",
    ),
}
NO_TOOL = "Pick a tool, or use napari's brush, eraser and polygon. Ctrl+Z undoes any of them."


class CorrectDock(Dock):
    works_on = "Nuclei"
    first_step = "Outline nuclei in the Segment dock first, or open a Labels layer."

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.project_bar = ProjectBar(self)
        self.advice, self.tally = note(NO_TOOL), note()
        self._gesture: Gesture | None = None
        self._keyed_layer: Any = None
        self._seen: set[int] = set()
        self.tool_buttons = {
            name: self.button(f"{name} ({tool.key})", partial(self.pick_tool, name), tool.advice)
            for name, tool in TOOLS.items()
        }
        for button in self.tool_buttons.values():
            button.setCheckable(True)
        fill(self.top.layout(), self.project_bar)
        fill(
            self.body.layout(),
            heading("Tools"),
            row(*self.tool_buttons.values()),
            self.advice,
            row(
                self.button("Undo", lambda: self.require_session().view.undo(), "Ctrl+Z"),
                self.button("Redo", lambda: self.require_session().view.redo(), "Ctrl+Shift+Z"),
            ),
            heading("Review"),
            self.button(
                "Next doubtful (N)",
                self.next_doubtful,
                "Go to the nucleus most likely to be wrong.",
            ),
            self.tally,
        ).addStretch()
        self._selection_settled, self._was_removal = delay(self, self._follow_selection), False
        for event in self._selection_events():
            event.connect(self._on_selection)
        self.refresh_layers()

    def on_session(self, session: Session | None) -> None:
        self._let_go()
        self._seen = set()
        self._show_tally()
        if session:
            self.watch(session.measuring.task)
            self.follow(session.changed, self._show_tally)
            self._keyed_layer = session.view.layer
            for key, action in self._keys().items():
                self._keyed_layer.bind_key(
                    key, lambda _, action=action: self.attempt(action), overwrite=True
                )

    def on_sight(self, is_in_sight: bool) -> None:
        """A click meant for another dock must not delete a nucleus."""
        if self._gesture and not is_in_sight:
            self._gesture.disarm()

    def closed(self) -> None:
        super().closed()
        for event in self._selection_events():
            event.disconnect(self._on_selection)
        self._let_go()

    def pick_tool(self, name: str) -> None:
        """Picking the present tool again puts it down."""
        session, was_on = (
            self.require_session(),
            self._gesture and self.advice.text() == TOOLS[name].advice,
        )
        if self._gesture:
            self._gesture.disarm()
        self._on_disarm()
        if not was_on:
            self._gesture = Gesture(
                session,
                lambda points: self.attempt(partial(self.use, name, points)),
                TOOLS[name].strokes,
                self._on_disarm,
            )
            self.tool_buttons[name].setChecked(True)
            self.advice.setText(TOOLS[name].advice)
            if name == "Add":  # so that the first click need not wait for these to start
                self.task.start(
                    "Preparing",
                    lambda _: (
                        click_session(),
                        import_module("scipy.sparse.csgraph"),
                        session.scale_um,
                    ),
                )

    def use(self, name: str, points: np.ndarray) -> None:
        session = self.require_session()
        if name == "Add":
            edit = tools.add(session.work, session.require_image(), session.scale_um, points[0])
        else:
            edit = {"Delete": tools.delete, "Merge": tools.merge, "Split": tools.split}[name](
                session.work, points
            )
        self.say("" if edit else TOOLS[name].if_nothing)
        if edit:
            if name == "Add" and (count := len(tools.swallowed(session.work, edit))):
                self.say(
                    f"It replaced {count} automatic outline{'s' * (count > 1)}. Ctrl+Z undoes that."
                )
            session.marker.hide()
            session.work.correct(edit)

    def next_doubtful(self) -> None:
        session = self.require_session()

        def find(table: LiveTable) -> None:
            columns, seen = table.lend(), list(self._seen)

            def job(_: Progress) -> int:
                scores = doubt(columns, session.work.state) * ~np.isin(columns["label"], seen)
                return int(columns["label"][scores.argmax()]) if scores.any() else 0

            self.task.start("Searching", job, go)

        def go(label: int) -> None:
            if not label:
                self._seen.clear()
                self.say("That was the last. Press again to start over.")
            elif session is self.session:
                self._seen.add(label)
                session.point_out(label)
                self.say(f"Nucleus {label}: number {len(self._seen)} in order of doubt.")

        session.measuring.request(find)

    def _selection_events(self) -> tuple[Any, Any]:
        return self.viewer.layers.selection.events.active, self.viewer.layers.events.removed

    def _on_selection(self, event: Any) -> None:
        self._was_removal |= event.type == "removed"  # after which napari selects any neighbour
        self._selection_settled.start()

    def _follow_selection(self) -> None:
        """The brush acts on the selected layer, so the tools and their keys must too."""
        layer = self.viewer.layers.selection.active
        if not (self._was_removal or is_put_aside(layer)):
            self.choose(layer)
        self._was_removal = False

    def _keys(self) -> dict[str, Callable[[], None]]:
        return {tool.key: partial(self.pick_tool, name) for name, tool in TOOLS.items()} | {
            "N": self.next_doubtful
        }

    def _let_go(self) -> None:
        if self._gesture:
            self._gesture.disarm()
        if self._keyed_layer is not None:
            for key in self._keys():
                self._keyed_layer.bind_key(key, None, overwrite=True)
        self._keyed_layer = None

    def _on_disarm(self) -> None:
        self._gesture = None
        self.advice.setText(NO_TOOL)
        for button in self.tool_buttons.values():
            button.setChecked(False)

    def _show_tally(self) -> None:
        count = len(self.session.work.state.corrected) if self.session else 0
        self.tally.setText(
            f"Nuclei that you made or changed: {count:,}. "
            "They survive a re-run, and deleted ones stay deleted."
        )
