"""Runs a method for a session, putting each tile's nuclei in as it finishes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import shapely
from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.parallel import LOCAL
from napari_histonuclei.core.progress import Progress, tracked
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.rerun import rerun_tile
from napari_histonuclei.plugin.layers import visible_window
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.project.project import Project
from napari_histonuclei.segmentation.outline import Outliner
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.tiles import Candidates

if TYPE_CHECKING:
    from napari_histonuclei.plugin.session import Session

Scope = Literal["whole", "view", "regions"]


@dataclass(frozen=True, eq=False)
class _Found:
    """`scopes` are the regions of each run that found this tile, in turn."""

    tile: Candidates
    scopes: tuple[Regions | None, ...]


@dataclass(frozen=True, eq=False)
class _Runs:
    """It is kept in the work's notes, so that undoing a run undoes this too."""

    # What each area was last outlined with: the candidates' inputs, and the settings.
    areas: dict[object, tuple[object, Settings]]
    gaps: shapely.Geometry  # what no run has reached, or an exclusion has cleared
    finished: tuple[Regions, ...] = ()
    latest: object = None  # the run that the kept candidates are from


class Outlining(QObject):
    """It keeps the candidates, so a new sensitivity, or a stopped run, repeats no work."""

    finished = Signal()

    def __init__(self, session: Session, project: Project) -> None:
        super().__init__(session)
        self._session = session
        self.task = Task(self)
        self._found: dict[Window, _Found] = {}
        self._found_with: object = None
        self._found_in: set[object] = set()  # the areas whose candidates are kept
        self._is_selecting = False
        self._latest: object = None
        self._came_outlined = bool(project.state.labels.chunks)
        nowhere, everywhere = shapely.Polygon(), shapely.box(0, 0, *project.image.shape[::-1])
        assumed = nowhere if self._came_outlined else everywhere
        session.work.notes["runs"] = _Runs({}, assumed if project.gaps is None else project.gaps)
        if self._came_outlined and session.is_host:
            self._note(areas={"whole": (self._inputs(project.settings), project.settings)})

    @property
    def _runs(self) -> _Runs:
        return self._session.work.notes["runs"]

    def _note(self, **changes: Any) -> None:
        self._session.work.notes["runs"] = replace(self._runs, **changes)

    @property
    def is_outdated(self) -> bool:
        """Whether some nuclei were outlined with other settings than the present ones."""
        now = self._session.workspace.settings
        return any(
            (inputs, then.selection) != (self._inputs(now), now.selection)
            for inputs, then in self._runs.areas.values()
        )

    @property
    def gaps(self) -> shapely.Geometry:
        return self._runs.gaps

    def missed(self, regions: Regions, with_nuclei: Container[str]) -> list[str]:
        """The regions that runs may not have covered. A file may not say where its runs went."""
        if not self._session.is_host:
            return []
        unrun = regions.beyond(self._runs.finished)
        unrun = [name for name in unrun if not (self._came_outlined and name in with_nuclei)]
        off_gaps = Regions([Region("", self.gaps, excluded=True)], regions.image_shape)
        return list(dict.fromkeys([*unrun, *regions.beyond([off_gaps])]))

    def settings_for_project(self) -> Settings:
        """The present ones, with the method and the selection that gave the latest nuclei."""
        now = self._session.workspace.settings
        _, then = next(reversed(self._runs.areas.values()), (None, now))
        return then.model_copy(update={"stages": now.stages})

    def _inputs(self, settings: Settings) -> object:
        """All that decides the candidates. Typing the size that was estimated changes nothing."""
        session = self._session
        size, estimate = (s and s.um for s in (session.image.pixel_size, session.estimate))
        stages = settings.stages.model_dump(exclude={"chromatin"}), session.stage_edits
        method = stages if settings.method == "stages" else settings.thorough
        return None if size == estimate else size, method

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
        inputs = self._inputs(settings)
        known = dict(self._found) if self._are_candidates_for(inputs) else {}
        self._found = dict(known)
        shapes = tuple(region.geometry for region in session.regions.members)
        area = {"whole": "whole", "view": window, "regions": shapes}[scope]
        self._found_with, self._found_in = inputs, {area, *(self._found_in if known else ())}
        areas = {key: v for key, v in self._runs.areas.items() if area not in ("whole", key)}

        def tiles(progress: Progress) -> Iterator[_Found]:
            outliner = Outliner.prepare(image, settings, edits)
            session.estimate = outliner.pixel_size if image.pixel_size is None else session.estimate
            # Tiles that only an exclusion covers still need clearing, so none is left out for it.
            cores = outliner.tiles(window, regions if scope == "regions" else None)
            found = LOCAL.map(
                lambda core: known[core].tile if core in known else outliner(core), cores, progress
            )
            for tile in found:
                is_part = scope == "regions" and tile.core in known
                earlier = known[tile.core].scopes if is_part else ()
                yield _Found(tile, (*(r for r in earlier if r is not regions), regions))

        self._is_selecting = False
        box = shapely.box(window.left, window.top, window.right, window.bottom)
        in_box = Regions([Region("", box), *(regions.members if regions else ())], image.shape)
        reach = regions if regions and scope == "regions" else in_box
        self._latest = object()
        self._apply("Outlining", tiles, self._latest, areas | {area: (inputs, settings)}, reach)

    def _are_candidates_for(self, inputs: object) -> bool:
        """Those of a run that was undone would bring its regions back."""
        return inputs == self._found_with and self._runs.latest is self._latest

    def select_again(self) -> None:
        """Apply the present sensitivity and size range to all that was found."""
        is_free = self._is_selecting or not self.task.is_running
        now, areas = self._session.workspace.settings, self._runs.areas
        kept = self._found_in & areas.keys()
        has_moved = any(areas[area][1].selection != now.selection for area in kept)
        if is_free and has_moved and self._are_candidates_for(self._inputs(now)):
            areas = areas | dict.fromkeys(kept, (self._found_with, now))
            self._is_selecting = True
            found = list(self._found.values())
            self._apply("Selecting", lambda progress: tracked(found, progress), "selection", areas)

    def _apply(
        self,
        title: str,
        tiles: Callable[[Progress], Iterator[_Found]],
        gesture: object,
        areas: dict[object, tuple[object, Settings]],
        reach: Regions | None = None,
    ) -> None:
        session = self._session
        work, earlier = session.work, dict(session.work.notes)
        self._note(areas=areas, latest=self._latest)
        if reach:  # until it has finished, only its clearing can be counted on
            self._note(gaps=reach.with_exclusions(self.gaps))
        started = self._runs

        def take(found: _Found) -> None:
            if not self._is_selecting:
                covered = [core for core in self._found if found.tile.core.overlap(core) == core]
                for core in covered:
                    del self._found[core]
                self._found[found.tile.core] = found
            session.view.ensure_layer()
            session.view.take_strokes()
            for regions in found.scopes[0 if self._is_selecting else -1 :]:
                rerun_tile(work, found.tile, session.workspace.settings, regions, gesture)
            work.tie_notes(earlier, gesture)

        def finish() -> None:
            if reach and self._runs is started:  # and so no part of it was undone
                self._note(finished=(*started.finished, reach), gaps=reach.gaps_after(self.gaps))
            self._note(areas=areas, latest=self._latest)
            session.view.offer_new_id()
            self.finished.emit()
            self.select_again()  # in case the settings moved meanwhile

        self.task.start(title, tiles, take, finish)
