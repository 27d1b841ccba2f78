"""histonuclei predict"""

from pathlib import Path
from typing import Annotated

import typer

from napari_histonuclei.cli import options
from napari_histonuclei.cli.batch import run_plan


def predict(
    model: Annotated[Path, typer.Argument(help="A model of images, nuclei or pixels.")],
    inputs: options.Inputs,
    out: options.OutFolder,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For a nucleus model: outlines named after the images."),
    ] = None,
    pixel_size: options.PixelSizeUm = None,
    settings: options.SettingsFile = None,
    regions: options.RegionsPath = None,
    geojson: options.GeoJson = False,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Apply a trained model to images and slides."""
    plan = {"model_paths": (model,), "always_outline": False, "labels": labels, "regions": regions}
    run_plan(
        inputs,
        out,
        settings,
        {},
        workers,
        scheduler,
        pixel_size=pixel_size,
        geojson=geojson,
        **plan,
    )
