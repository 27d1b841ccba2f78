"""Rectangles of pixels."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Window(NamedTuple):
    """Rows from `top` up to `bottom` and columns from `left` up to `right`, the ends left out."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Window:
        return cls(0, 0, shape[0], shape[1])

    @classmethod
    def around(cls, rows: np.ndarray, columns: np.ndarray) -> Window:
        """The smallest window that holds these positions."""
        top, left, bottom, right = np.floor(
            [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
        )
        return cls(int(top), int(left), int(bottom), int(right))

    @classmethod
    def enclosing(cls, boxes: ArrayLike) -> Window:
        """The smallest window that holds these windows."""
        boxes = np.asarray(boxes)
        return cls(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def origin(self) -> tuple[int, int]:
        return self.top, self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> Window:
        return Window(
            self.top - margin, self.left - margin, self.bottom + margin, self.right + margin
        )

    def aligned(self, step: int) -> Window:
        """Grown until every edge is a multiple of `step`."""
        top, left, bottom, right = self
        return Window(
            top - top % step, left - left % step, bottom + -bottom % step, right + -right % step
        )

    def middle(self, side: int) -> Window:
        """The central part, no more than `side` high and wide."""
        height, width = (min(side, length) for length in self.shape)
        top, left = (self.top + self.bottom - height) // 2, (self.left + self.right - width) // 2
        return Window(top, left, top + height, left + width)

    def overlap(self, other: Window) -> Window:
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, left, max(top, bottom), max(left, right))

    def clipped(self, shape: tuple[int, ...]) -> Window:
        return self.overlap(Window.whole(shape))

    def moved(self, offset: tuple[int, int]) -> Window:
        down, across = offset
        return Window(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def within(self, outer: Window) -> Window:
        """The same pixels, counted from the corner of `outer`."""
        return self.moved((-outer.top, -outer.left))

    def holds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        inside_rows = (self.top <= rows) & (rows < self.bottom)
        return inside_rows & (self.left <= columns) & (columns < self.right)

    def tiles(self, side: int) -> list[Window]:
        """Cut into the fewest equal tiles that are no larger than `side`."""
        if not self.area:
            return []
        rows, columns = (
            np.linspace(start, end, -((start - end) // side) + 1).astype(int).tolist()
            for start, end in ((self.top, self.bottom), (self.left, self.right))
        )
        return [
            Window(top, left, bottom, right)
            for top, bottom in itertools.pairwise(rows)
            for left, right in itertools.pairwise(columns)
        ]
