"""How algorithms report progress and notice that they are cancelled."""

from collections.abc import Callable, Iterator, Sequence

# Called with the share of the work that is done. It raises Cancelled to stop the work.
type Progress = Callable[[float], None]


def silent(share: float) -> None:
    """The progress callback for work that nobody watches."""


def tracked[Item](items: Sequence[Item], progress: Progress) -> Iterator[Item]:
    """Yield the items, reporting before each and after the last."""
    for done, item in enumerate(items):
        progress(done / len(items))
        yield item
    progress(1)


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that fills only part of the bar."""
    return lambda share: progress(start + share * (end - start))
