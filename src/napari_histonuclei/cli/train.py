"""histonuclei train"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from napari_histonuclei.cli import options
from napari_histonuclei.cli.terminal import progress_bar, say, wrong_call

DATA_HELP = (
    "For images, a CSV or a folder per class. For nuclei, a folder with images/, labels/ and "
    "types/, or projects. For pixels, a folder with images/ and masks/ or scribbles/."
)


def train(
    kind: Annotated[
        Literal["images", "nuclei", "pixels"], typer.Argument(help="What to classify.")
    ],
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    out: Annotated[
        Path, typer.Option(metavar="MODEL", dir_okay=False, help="The model file to write.")
    ],
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="default; paper (images); ga-pca-dt (pixels)."),
    ] = None,
    classifier: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="svm, mlp, linear, tree, forest or extra-trees."),
    ] = None,
    pixel_size: options.PixelSizeUm = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.json", dir_okay=False, help="Write the scores, and a page beside them."
        ),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Any other training setting, such as tune=true."
        ),
    ] = None,
) -> None:
    """Train a classifier, and score it on held-out data."""
    import napari_histonuclei as hn
    from napari_histonuclei.classification.report import report_files, report_lines, save_report
    from napari_histonuclei.classification.settings import TRAINING_SETTINGS
    from napari_histonuclei.files.annotations import ANNOTATION_SUFFIXES
    from napari_histonuclei.files.images import IMAGE_SUFFIXES
    from napari_histonuclei.files.inputs import PROJECT_SUFFIX

    files = [data, out, *(report_files(report) if report else ())]
    if len({path.resolve() for path in files}) < len(files):
        raise typer.BadParameter("DATA, --out and --report must be different files.")
    if out.suffix.lower() in (*IMAGE_SUFFIXES, *ANNOTATION_SUFFIXES, PROJECT_SUFFIX, ".csv"):
        raise typer.BadParameter("--out is written as a model, so it should end in .hnmodel.")
    values: dict[str, Any] = {
        name.replace("-", "_"): value for name, _, value in (o.partition("=") for o in option or ())
    }
    with wrong_call():
        given = {
            name: value for name, value in (("recipe", recipe), ("classifier", classifier)) if value
        }
        settings = TRAINING_SETTINGS[kind].parse(values | given)
    trainer = getattr(hn, f"train_{kind}")
    with progress_bar("Training") as progress:
        trained = trainer(data, pixel_size=pixel_size, progress=progress, **dict(settings))
    trained.model.save(out)
    if report:
        save_report(report, trained.report)
    say("\n".join(report_lines(trained.report)))
