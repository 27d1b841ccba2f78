"""Messages and progress bars."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress, silent


def say(text: str) -> None:
    # A file's name may hold what the terminal's encoding cannot.
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def complain(text: str) -> None:
    print(f"Error: {text}", file=sys.stderr, flush=True)


@contextmanager
def wrong_call() -> Iterator[None]:
    """An error inside is the call's fault and not an input's, so the exit status is 2."""
    try:
        yield
    except HistonucleiError as error:
        complain(str(error))
        raise typer.Exit(2) from error


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)
