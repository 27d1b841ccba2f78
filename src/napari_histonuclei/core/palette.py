"""A colour for each class, the same in the viewer and in exports."""

from collections.abc import Iterable
from itertools import cycle

# Far from one another from the green outlines, and from the pinks and purples of H&E.
COLOURS = (
    (255, 214, 0),
    (0, 176, 255),
    (255, 87, 34),
    (255, 255, 255),
    (48, 79, 254),
    (0, 200, 83),
    (121, 85, 72),
    (24, 255, 255),
    (213, 0, 0),
    (0, 105, 92),
)


def class_colours(names: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    """In order of first appearance."""
    return dict(zip(dict.fromkeys(names), cycle(COLOURS)))
