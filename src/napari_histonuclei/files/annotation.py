"""One drawn object, whichever program's file it came from."""

from dataclasses import dataclass

import shapely


@dataclass(frozen=True)
class Annotation:
    """`geometry` is an area, a line or points, in (x, y) pixels from the image's corner."""

    geometry: shapely.Geometry
    name: str = ""
    class_name: str = ""
    label: int | None = None  # its id as a nucleus
    is_detection: bool = False
    excluded: bool = False
    is_guess: bool = False  # its class came from a model

    @property
    def is_area(self) -> bool:
        return shapely.get_dimensions(self.geometry) == 2

    @property
    def is_frame(self) -> bool:
        """QuPath's class for the box that shows where annotating was done."""
        return self.class_name.casefold() == "region*"
