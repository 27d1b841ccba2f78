"""Runs a method for a session, putting each tile's nuclei in as it finishes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.parallel import LOCAL
from napari_histonuclei.core.progress import Progress, tracked
from napari_histonuclei.core.regions import Regions
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.rerun import rerun_tile
from napari_histonuclei.plugin.layers import visible_window
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.segmentation.outline import Outliner
from napari_histonuclei.segmentation.tiles import Candidates

if TYPE_CHECKING:
    from napari_histonuclei.plugin.session import Session

Scope = Literal["whole", "view", "regions"]


@dataclass(frozen=True, eq=False)
class _Found:
    tile: Candidates
    regions: Regions | None


class Outlining(QObject):
    """It keeps the candidates, so a new sensitivity, or a stopped run, needs no second look."""

    finished = Signal()

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self.task = Task(self)
        self._found: dict[Window, _Found] = {}
        self._found_with: object = None
        self._selected_with: object = None
        self._is_selecting = False

    def run(self, scope: Scope) -> None:
        session = self._session
        image, settings, edits = (
            session.require_image(),
            session.workspace.settings,
            session.stage_edits,
        )
        regions, window = session.regions.current, Window.whole(image.shape)
        if scope == "regions" and not (regions and regions.named):
            raise HistonucleiError("Draw or import a region first.")
        if scope != "regions" and regions:
            regions = regions.only_exclusions()
        if scope == "view":
            window = visible_window(session.viewer, session.base, image.shape)
            if not window.area:
                raise HistonucleiError("The image is out of sight. Bring it into view first.")
        inputs = image.pixel_size, settings.method, settings.thorough, settings.stages, edits
        known = dict(self._found) if inputs == self._found_with else {}
        self._found = dict(known)
        self._found_with = inputs

        def tiles(progress: Progress) -> Iterator[_Found]:
            outliner = Outliner.prepare(image, settings, edits)
            session.estimate = outliner.pixel_size if image.pixel_size is None else session.estimate
            # Tiles that only an exclusion covers still need clearing, so none is left out for it.
            cores = outliner.tiles(window, regions if scope == "regions" else None)
            found = LOCAL.map(
                lambda core: known[core].tile if core in known else outliner(core), cores, progress
            )
            yield from (_Found(tile, regions) for tile in found)

        self._is_selecting = False
        self._apply("Outlining", tiles, gesture=object())

    def select_again(self) -> None:
        """Apply the present sensitivity and size range to all that was found."""
        is_free = self._is_selecting or not self.task.is_running
        if (
            self._found
            and is_free
            and self._selected_with != self._session.workspace.settings.selection
        ):
            self._is_selecting = True
            found = list(self._found.values())
            self._apply("Selecting", lambda progress: tracked(found, progress), gesture="selection")

    def _apply(
        self, title: str, tiles: Callable[[Progress], Iterator[_Found]], gesture: object
    ) -> None:
        session = self._session
        work, self._selected_with = session.work, session.workspace.settings.selection

        def take(found: _Found) -> None:
            if not self._is_selecting:
                covered = [core for core in self._found if found.tile.core.overlap(core) == core]
                for core in covered:
                    del self._found[core]
                self._found[found.tile.core] = found
            session.view.ensure_layer()
            session.view.take_strokes()
            rerun_tile(work, found.tile, session.workspace.settings, found.regions, gesture)

        def finish() -> None:
            session.view.offer_new_id()
            self.finished.emit()
            self.select_again()  # in case the settings moved meanwhile

        self.task.start(title, tiles, take, finish)
