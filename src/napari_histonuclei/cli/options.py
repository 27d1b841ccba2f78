"""The options that several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

from napari_histonuclei.cli.terminal import wrong_call
from napari_histonuclei.core.pixel_size import PixelSize


def _check_pixel_size(um: float | None) -> float | None:
    with wrong_call():
        return None if um is None else PixelSize(um, "user").um


Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT", help="Images, slides or folders.")]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
PixelSizeUm = Annotated[
    float | None,
    typer.Option(
        metavar="UM",
        help="Micrometres per pixel; overrides the file's.",
        callback=_check_pixel_size,
    ),
]
SettingsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A settings file, as the docks save.")
]
RegionsPath = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE|DIR",
        help="Where to outline: annotations, or a folder of them named after the images.",
    ),
]
GeoJson = Annotated[bool, typer.Option("--geojson", help="Also write NAME.geojson, for QuPath.")]
WorkerCount = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="How many tiles to work on at once.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the tiles on this dask cluster.")
]
