"""Turns drawings into the bytes of their files. It is most of a report's time.

Other processes help with it. To start quickly, the modules that draw import neither pandas nor Numba.
"""

import gc
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from samplerbench.reports.style import ReportFigure, house_style, rows_of_methods

_ROWS_FOR_A_PROCESS = 7  # fewer rows of panels are drawn in about the time that one takes to start
_MOST_PROCESSES = 8
_QUEUED_FOR_A_PROCESS = 2


class Drawing(NamedTuple):
    """A figure that has not been drawn yet."""

    name: str  # of its files
    caption: str
    function: Callable[..., ReportFigure]
    arguments: tuple[Any, ...]
    suffix: str = "svg"  # of the image in the page

    @property
    def rows(self) -> int:
        """Of panels, roughly. A figure of methods takes their styles last."""
        styles = self.arguments[-1]
        return len(rows_of_methods(styles)) if isinstance(styles, dict) else 1

    def figure(self) -> ReportFigure:
        with house_style():
            return self.function(*self.arguments)

    def files(self, figure: ReportFigure | None = None) -> dict[str, bytes]:
        """By suffix. `figure` is one that has been drawn already."""
        figure = figure or self.figure()
        return {suffix: figure.as_bytes(suffix) for suffix in (self.suffix, "pdf")}


@contextmanager
def _old_objects_spared() -> Iterator[None]:
    """Figures leave so many cycles that the collector would keep walking all that the libraries hold."""
    if gc.get_freeze_count():  # by the user, who may want it so
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _files(drawing: Drawing) -> dict[str, bytes]:
    with _old_objects_spared():
        return drawing.files()


def render(drawings: Sequence[Drawing], cores: int) -> list[dict[str, bytes]]:
    """The files of each drawing, by suffix."""
    processes = min(cores, _MOST_PROCESSES, sum(drawing.rows for drawing in drawings) // _ROWS_FOR_A_PROCESS)
    if processes < 2 or multiprocessing.current_process().daemon:  # a daemon may have no children
        return list(map(_files, drawings))
    from joblib.externals import loky

    # A file of the user's, such as random.py, must not stand in for a library there.
    pool = loky.ProcessPoolExecutor(processes - 1, env={"PYTHONSAFEPATH": "1"})
    waiting, futures, files = deque(range(len(drawings))), dict[int, Future[dict[str, bytes]]](), {}
    try:
        while waiting:
            # Handed out a few at a time, so that no process ends with a backlog.
            pending = sum(not future.done() for future in futures.values())
            if pending < min(_QUEUED_FOR_A_PROCESS * (processes - 1), len(waiting)):
                k = waiting.popleft()
                with suppress(loky.BrokenProcessPool):
                    futures[k] = pool.submit(_files, drawings[k])
            else:
                k = waiting.pop()
                files[k] = _files(drawings[k])
        files |= {k: future.result() for k, future in futures.items() if future.exception() is None}
    finally:
        pool.shutdown(kill_workers=True)
    return [files.get(k) or _files(drawing) for k, drawing in enumerate(drawings)]  # what another failed at
