"""histonuclei segment"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_histonuclei.cli import options
from napari_histonuclei.cli.batch import run_plan


def segment(
    inputs: options.Inputs,
    out: options.OutFolder,
    method: Annotated[
        Literal["network", "stages"] | None, typer.Option(help="By default, the network.")
    ] = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Use a larger, slower, more accurate network.")
    ] = False,
    pixel_size: options.PixelSizeUm = None,
    settings: options.SettingsFile = None,
    regions: options.RegionsPath = None,
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Also apply this model; one of each kind."),
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Outline only in this class of the pixel model."),
    ] = None,
    geojson: options.GeoJson = False,
    save_stages: Annotated[
        bool, typer.Option("--save-stages", help="Write each stage's picture to NAME.stages.")
    ] = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Outline and measure the nuclei of images and slides."""
    run_plan(
        inputs,
        out,
        settings,
        {"method": method, "thorough": thorough or None},
        workers,
        scheduler,
        pixel_size=pixel_size,
        regions=regions,
        model_paths=tuple(model or ()),
        within=tuple(within or ()),
        geojson=geojson,
        save_stages=save_stages,
    )
