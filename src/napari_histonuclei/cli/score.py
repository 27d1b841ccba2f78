"""histonuclei score"""

import json
from pathlib import Path
from typing import Annotated

import typer

from napari_histonuclei.cli.terminal import complain, progress_bar, say
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import tracked


def score(
    truth: Annotated[Path, typer.Argument(help="True labels or annotations, or a folder of them.")],
    predicted: Annotated[Path, typer.Argument(help="The same for the prediction, paired by name.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Score outlines against the truth.

    The scores are Dice, Jaccard, object F1, AJI, PQ and Hausdorff distance.
    """
    from napari_histonuclei.jobs.exchange import mean_scores, pair_files, score_files
    from napari_histonuclei.measurement.scores import SCORE_TITLES

    pairs, scores = pair_files(truth, predicted), {}
    with progress_bar("Scoring") as progress:
        for true_file, predicted_file in tracked(pairs, progress):
            try:
                scores[true_file.name] = score_files(true_file, predicted_file)
            except HistonucleiError as error:
                complain(str(error))
    means = mean_scores(list(scores.values()))
    if as_json:
        say(json.dumps({"images": len(scores), **means, "per_image": scores}))
    elif scores:
        rows = {"image": list(SCORE_TITLES.values())}
        for name, row in (*scores.items(), ("mean", means)):
            rows[name] = ["-" if value is None else f"{value:.4f}" for value in row.values()]
        for name, cells in rows.items():
            widths = (max(len(title), 7) + 2 for title in SCORE_TITLES.values())
            line = "".join(map(str.rjust, cells, widths, strict=True))
            say(name.ljust(max(map(len, rows))) + line)
    raise typer.Exit(int(len(scores) < len(pairs)))
