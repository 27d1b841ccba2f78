"""histonuclei measure"""

from pathlib import Path
from typing import Annotated

import typer

from napari_histonuclei.cli import options
from napari_histonuclei.cli.terminal import progress_bar, say


def measure(
    image: Annotated[Path, typer.Argument(help="The image or slide.")],
    labels: Annotated[Path, typer.Argument(help="Its nuclei: a label image, GeoJSON or XML.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    pixel_size: options.PixelSizeUm = None,
) -> None:
    """Measure nuclei that are already outlined."""
    import napari_histonuclei as hn
    from napari_histonuclei.files.tables import write_table

    if out.resolve() in (image.resolve(), labels.resolve()):
        raise typer.BadParameter("--out is one of the inputs.")
    opened = hn.open_image(image, pixel_size)
    with progress_bar("Measuring") as progress:
        table = hn.measure(opened, hn.read_nuclei(labels, opened.shape), progress=progress)
    write_table(out, table)
    say(f"{out}: {len(table):,} nuclei")
