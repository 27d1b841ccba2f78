"""Runs a batch in the terminal."""

from pathlib import Path
from typing import Any

import typer

from napari_histonuclei.cli.terminal import complain, progress_bar, say, wrong_call


def run_plan(
    inputs: list[Path],
    out: Path,
    settings_file: Path | None,
    overrides: dict[str, Any],
    workers: int | None,
    scheduler: str | None,
    **plan_options: Any,
) -> None:
    from napari_histonuclei.core.parallel import start_workers
    from napari_histonuclei.files.inputs import passed_over
    from napari_histonuclei.jobs.batch import run_batch
    from napari_histonuclei.jobs.plan import Plan
    from napari_histonuclei.jobs.settings_file import read_settings
    from napari_histonuclei.segmentation.settings import Settings

    if workers and scheduler:
        raise typer.BadParameter("Give --workers or --scheduler, not both.")
    with wrong_call():
        settings = read_settings(settings_file) if settings_file else Settings()
        plan = Plan(settings.overridden(**overrides), **plan_options)
    plan.models  # noqa: B018  (a damaged model is a failed input, not a wrong call)
    with wrong_call():
        plan.check()
    failed = False
    with start_workers(workers, scheduler) as pool, progress_bar("Working") as progress:
        for outcome in run_batch(inputs, out, plan, pool, progress):
            if outcome.status == "failed":
                failed = True
                complain(outcome.message)
            else:
                note = " (already done)" if outcome.status == "skipped" else ""
                say(f"{outcome.name}: {outcome.message or 'done'}{note}")
    for remark in passed_over(inputs).values():
        say(remark)
    raise typer.Exit(int(failed))
