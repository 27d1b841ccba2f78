"""histonuclei measure"""

from pathlib import Path
from typing import Annotated

import typer

from napari_histonuclei.cli import options
from napari_histonuclei.cli.terminal import progress_bar, say, wrong_call


def measure(
    image: Annotated[Path, typer.Argument(help="The image or slide.")],
    labels: Annotated[Path, typer.Argument(help="Its nuclei: a label image, GeoJSON or XML.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE.csv", dir_okay=False, help="The table to write.")
    ],
    pixel_size: options.PixelSizeUm = None,
    settings: options.SettingsFile = None,
) -> None:
    """Measure nuclei that are already outlined."""
    import napari_histonuclei as hn
    from napari_histonuclei.files.images import IMAGE_SUFFIXES
    from napari_histonuclei.files.tables import write_table

    if out.resolve() in (path.resolve() for path in (image, labels, settings) if path):
        raise typer.BadParameter("--out is one of the inputs.")
    if out.suffix.lower() in (".xlsx", ".xls", ".ods", *IMAGE_SUFFIXES):
        raise typer.BadParameter("--out is written as CSV, so it should end in .csv.")
    with wrong_call():
        chromatin = hn.read_settings(settings).stages.chromatin if settings else None
    opened = hn.open_image(image, pixel_size)
    with progress_bar("Measuring") as progress:
        nuclei = hn.read_nuclei(labels, opened.shape)
        table = hn.measure(opened, nuclei, chromatin=chromatin, progress=progress)
    write_table(out, table)
    say(f"{out}: {len(table):,} nuclei")
