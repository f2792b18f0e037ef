"""Turns drawings into the bytes of their files. It is most of a report's time."""

import gc
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import joblib

from samplerbench.core.resources import usable_cores
from samplerbench.reports.sections import Drawing

_ROWS_FOR_A_PROCESS = 20  # fewer rows of panels are drawn in about the time that one takes to start
_MOST_PROCESSES = 8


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


def _render(drawing: Drawing) -> dict[str, bytes]:
    figure = drawing.figure()
    return {suffix: figure.as_bytes(suffix) for suffix in drawing.suffixes}


@cache
def _settle_worker() -> None:
    gc.freeze()


def _render_in_worker(drawing: Drawing) -> dict[str, bytes]:
    _settle_worker()
    return _render(drawing)


def render(drawings: Sequence[Drawing]) -> list[dict[str, bytes]]:
    """The files of each drawing, by suffix."""
    rows = sum(drawing.rows for drawing in drawings)
    if (processes := min(usable_cores(), _MOST_PROCESSES, rows // _ROWS_FOR_A_PROCESS)) < 2:
        with _old_objects_spared():
            return list(map(_render, drawings))
    with warnings.catch_warnings():
        # joblib replaces a worker that has grown, which loses no work.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        return list(
            joblib.Parallel(processes, backend="loky")(map(joblib.delayed(_render_in_worker), drawings))
        )
