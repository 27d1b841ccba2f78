"""A colour for each class, the same in the viewer and in exports."""

from collections.abc import Iterable
from itertools import cycle

# Far from one another and from the pinks and purples of H&E.
COLOURS = (
    (255, 214, 0),
    (0, 200, 83),
    (0, 176, 255),
    (255, 87, 34),
    (24, 255, 255),
    (198, 255, 0),
    (48, 79, 254),
    (121, 85, 72),
    (213, 0, 0),
    (0, 105, 92),
)


def class_colours(names: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    """In order of first appearance."""
    return dict(zip(dict.fromkeys(names), cycle(COLOURS)))
