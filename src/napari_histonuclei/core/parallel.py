"""Runs independent tiles on this computer's threads, or as dask tasks on a cluster."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from napari_histonuclei.core.errors import Cancelled, HistonucleiError
from napari_histonuclei.core.progress import Progress, silent, tracked


@dataclass(frozen=True)
class Workers:
    """`client` is a dask.distributed client, or None for threads."""

    count: int = min(os.process_cpu_count() or 1, 6)  # more would take over 2 GB on a slide
    client: Any = None
    _warned: threading.Event = field(default_factory=threading.Event, compare=False)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], progress: Progress = silent
    ) -> Iterator[Result]:
        """Yield the results in order. Only a few are in flight, so memory stays level."""
        if self.client is not None:
            yield from self._map_on_cluster(function, items, progress)
        elif self.count == 1 or len(items) <= 1:
            yield from map(function, tracked(items, progress))
        else:
            pool = ThreadPoolExecutor(self.count)
            try:
                results = pool.map(function, items, buffersize=2 * self.count)
                for _ in tracked(items, progress):
                    yield next(results)
            finally:
                pool.shutdown(cancel_futures=True)

    def _map_on_cluster[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], progress: Progress
    ) -> Iterator[Result]:
        import dask

        size = 8 * self.count
        # Wrapped in partials, the arguments are not searched for tasks, nor hashed.
        shared = dask.delayed(partial(_identity, function), pure=False)()
        for start in tracked(range(0, len(items), size), progress):
            batch = items[start : start + size]
            tasks = [dask.delayed(partial(_call, item), pure=False)(shared) for item in batch]
            yield from self._on_cluster(tasks, partial(progress, start / len(items)))

    def _on_cluster(self, tasks: list[Any], notice_cancel: Callable[[], None]) -> list[Any]:
        try:
            futures = self.client.compute(tasks)
            for future in futures:
                while not future.done():
                    try:
                        future.exception(timeout=1)
                    except TimeoutError:
                        self._warn_if_deserted()
                        notice_cancel()
            return self.client.gather(futures)
        except HistonucleiError, Cancelled:
            raise
        except Exception as error:
            raise HistonucleiError(
                f"The cluster failed ({error!r}). Run again to go on from the finished tiles."
            ) from error

    def _warn_if_deserted(self) -> None:
        if self.client.nthreads():
            self._warned.clear()
        elif not self._warned.is_set():
            self._warned.set()
            logging.getLogger("napari_histonuclei").warning(
                "The cluster has no worker left. Start one, or stop with Ctrl+C and run again later."
            )


LOCAL = Workers()


def _identity[Item](value: Item) -> Item:
    return value


def _call[Item, Result](item: Item, function: Callable[[Item], Result]) -> Result:
    return function(item)


@contextmanager
def start_workers(count: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """Threads by default; with a scheduler's address, that cluster's workers."""
    if scheduler is None:
        yield Workers(count) if count else LOCAL
        return
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise HistonucleiError(
            "A cluster needs one more package: pip install distributed"
        ) from error
    # Models and small images travel in the graph, where they outlive a lost worker.
    unwarned = {"distributed.admin.large-graph-warning-threshold": "10GB"}
    try:
        with (
            dask.config.set(unwarned),
            Client(scheduler, timeout=15, set_as_default=False) as client,
        ):
            client.wait_for_workers(1, timeout=120)
            yield Workers(sum(client.nthreads().values()), client)
    except (OSError, ValueError) as error:
        raise HistonucleiError(f"No working cluster at {scheduler}: {error}") from error
