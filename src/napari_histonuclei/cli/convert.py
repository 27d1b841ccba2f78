"""histonuclei convert"""

from pathlib import Path
from typing import Annotated

import typer


def convert(
    source: Annotated[Path, typer.Argument(help="A label image, GeoJSON, XML or BreCaHAD's dots.")],
    target: Annotated[Path, typer.Argument(help="Ends in .tif, .zarr or .geojson.")],
    image: Annotated[
        Path | None, typer.Option(help="Gives labels their size, and GeoJSON its measurements.")
    ] = None,
) -> None:
    """Convert between label images and annotations."""
    from napari_histonuclei.files.images import open_image
    from napari_histonuclei.jobs import exchange

    if target.suffix.lower() not in exchange.TARGET_SUFFIXES:
        raise typer.BadParameter("TARGET must end in .tif, .zarr or .geojson.")
    if image and image.resolve() == target.resolve():
        raise typer.BadParameter("TARGET is the image itself.")
    exchange.convert(source, target, open_image(image) if image else None)
