"""What the correcting tools do. Positions are (row, column); a tool that does nothing gives None."""

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.labels import find_runs, label_ids, largest_pieces, only, paint_runs
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Edit, Work
from napari_histonuclei.segmentation.click import outline_at, piece_at

SMALLEST_PIECE = 0.06  # of a nucleus: a stroke that only grazes one does not split it
SLIVER = 0.05  # of an added nucleus: a neighbour that overlaps it by less is left as it is


def nuclei_along(work: Work, stroke: np.ndarray) -> np.ndarray:
    """The ids under a stroke of one or more points."""
    window = Window.around(*np.rint(stroke).T).clipped(work.labels.shape)
    if not window.area:
        return np.zeros(0, np.uint32)
    return label_ids(work.labels[window.slices] * _draw(stroke, window))


def add(work: Work, image: Image, pixel_size_um: float, point: np.ndarray) -> Edit | None:
    """Automatic outlines give way to the new one, since a missed nucleus is often partly in them.

    One that lies mostly inside it was a fragment, and becomes part of it.
    """
    if not Window.whole(image.shape).holds(*np.rint(point)) or len(nuclei_along(work, point[None])):
        return None
    near, mask = outline_at(image, pixel_size_um, point)
    ids, shared = np.unique(work.labels[near.slices][mask], return_counts=True)
    state = work.state
    is_automatic = [
        label in state.confidence and label not in state.corrected and label not in state.classes
        for label in ids.tolist()
    ]
    met, shared = work.labels.extents(ids[is_automatic]), shared[is_automatic]
    fragments = met.ids[2 * shared > met.areas]
    yielding = met.ids[shared >= SLIVER * mask.sum()]

    window = Window.enclosing([near, *met.boxes])
    labels, new = work.labels[window.slices], np.zeros(window.shape, bool)
    new[near.within(window).slices] = mask
    new &= np.isin(labels, [0, *yielding])
    new = piece_at(new | np.isin(labels, fragments), np.rint(point) - window.origin)
    left = only(labels, yielding) * ~new
    new |= left != paint_runs(largest_pieces(find_runs(left)), left.shape)  # crumbs that it cut off
    labels[new] = work.new_ids(1)[0]
    return Edit(window, labels)


def brushed(work: Work, stroke: Edit) -> Edit:
    """Paint far from the nucleus whose id is on the brush is another nucleus."""
    window, labels = stroke.window, stroke.labels.copy()
    gained = labels * (labels != work.labels[window.slices])
    known = work.labels.extents(label_ids(gained))
    for label, box in zip(known.ids, known.boxes.tolist(), strict=True):
        reach, painted = Window(*box).grown(max(Window(*box).shape)), gained == label
        if not reach.holds(*(np.argwhere(painted) + window.origin).T).any():
            labels[painted] = work.new_ids(1)[0]
    return Edit(window, labels)


def swallowed(work: Work, added: Edit) -> np.ndarray:
    """The ids of the nuclei that an added one takes whole."""
    return np.setdiff1d(label_ids(work.labels[added.window.slices]), added.labels)


def delete(work: Work, stroke: np.ndarray) -> Edit | None:
    ids = nuclei_along(work, stroke)
    if not len(ids):
        return None
    window, labels = _surroundings(work, ids)
    labels[np.isin(labels, ids)] = 0
    return Edit(window, labels)


def merge(work: Work, stroke: np.ndarray) -> Edit | None:
    """The nuclei under the stroke become the largest of them, and the gaps between them close."""
    extents = work.labels.extents(nuclei_along(work, stroke))
    if len(extents.ids) < 2:
        return None
    by_size = extents.ids[np.argsort(-extents.areas, kind="stable")].tolist()
    reach = int(np.clip(np.sqrt(extents.areas.min()) / 3, 2, 30))
    window, labels = _surroundings(work, extents.ids)
    union = np.isin(labels, extents.ids)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    closed = cv2.morphologyEx(np.pad(union, 2 * reach).view(np.uint8), cv2.MORPH_CLOSE, disc)
    labels[union | (closed[(slice(2 * reach, -2 * reach),) * 2] > 0) & (labels == 0)] = by_size[0]
    parent = next((label for label in by_size if label in work.state.classes), by_size[0])
    return Edit(window, labels, {by_size[0]: parent})


def split(work: Work, stroke: np.ndarray) -> Edit | None:
    """Cut each nucleus that the stroke passes through. No pixel is lost to the cut."""
    ids = nuclei_along(work, stroke)
    if not len(ids):
        return None
    window, labels = _surroundings(work, ids)
    parents: dict[int, int] = {}

    def cut(label: int, line: np.ndarray) -> None:
        for piece in _pieces(labels == label, line)[1:]:
            labels[piece] = new = int(work.new_ids(1)[0])
            parents[new] = label

    line = _draw(stroke, window)
    for label in ids.tolist():
        cut(label, line)
    direction = stroke[-1] - stroke[0]
    if not parents and np.hypot(*direction) >= 3:  # it stopped short of the edge: carry it on
        onward = direction / np.hypot(*direction) * max(window.shape)
        crossed, lengths = np.unique(labels[line & (labels > 0)], return_counts=True)
        longer = np.vstack([stroke[0] - onward, stroke, stroke[-1] + onward])
        cut(int(crossed[lengths.argmax()]), _draw(longer, window))
    return Edit(window, labels, parents) if parents else None


def _pieces(mask: np.ndarray, line: np.ndarray) -> list[np.ndarray]:
    """The mask's parts on each side of the line, largest first."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(
        (mask & ~line).view(np.uint8), connectivity=4
    )
    areas = stats[1:, cv2.CC_STAT_AREA]
    large = [
        n + 1 for n in np.argsort(-areas, kind="stable") if areas[n] >= SMALLEST_PIECE * mask.sum()
    ]
    if len(large) < 2:
        return [mask]
    distances = [cv2.distanceTransform((parts != n).view(np.uint8), cv2.DIST_L2, 3) for n in large]
    nearest = np.argmin(distances, axis=0)
    return [mask & (nearest == number) for number in range(len(large))]


def _surroundings(work: Work, ids: np.ndarray) -> tuple[Window, np.ndarray]:
    window = Window.enclosing(work.labels.extents(ids).boxes)
    return window, work.labels[window.slices]


def _draw(stroke: np.ndarray, window: Window) -> np.ndarray:
    line = np.zeros(window.shape, np.uint8)
    points = np.rint(np.vstack([stroke[:1], stroke]) - window.origin)[:, ::-1].astype(np.int32)
    return cv2.polylines(line, [points], isClosed=False, color=1).view(bool)
