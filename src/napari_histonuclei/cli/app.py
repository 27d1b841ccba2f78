"""Gathers the subcommands, and shows users' errors without a traceback."""

import logging
import sys

import typer

from napari_histonuclei.cli import convert, measure, predict, score, segment, train, view
from napari_histonuclei.cli.terminal import complain
from napari_histonuclei.core.errors import HistonucleiError, describe

app = typer.Typer(
    help="Outline, measure and classify the nuclei of H&E histology.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # its tables show every flag as taking a value
)
for command in (
    view.demo,
    view.view,
    segment.segment,
    measure.measure,
    score.score,
    convert.convert,
    train.train,
    predict.predict,
):
    app.command()(command)


def main() -> None:
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # our own message says it once
    try:
        app()
    except (HistonucleiError, MemoryError, OSError) as error:
        complain(describe(error))
        sys.exit(1)
