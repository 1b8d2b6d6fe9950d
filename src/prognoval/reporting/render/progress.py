"""A progress bar that appears only on a terminal, and only after a delay."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

lazy import rich.console
lazy import rich.progress

from prognoval.core.progress import ProgressCallback, ignore_progress
from prognoval.reporting.render.sanitize import make_encodable

_DISPLAY_DELAY = 0.5
"""Seconds of work before the bar appears."""


@contextmanager
def open_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback, for one thread, that draws a bar if stderr is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield ignore_progress
        return
    bar = _DelayedProgressBar()
    try:
        yield bar.update
    finally:
        bar.close()


class _DelayedProgressBar:
    def __init__(self) -> None:
        self.display_time = monotonic() + _DISPLAY_DELAY
        self.display: rich.progress.Progress | None = None
        self.task: str | None = None

    def update(self, task: str, done: int, total: int) -> None:
        if monotonic() < self.display_time:
            return
        if self.display is None:
            self.display = _create_display()
            self.display.start()
        (row,) = self.display.task_ids
        if task != self.task:
            # A new task's time remaining must not come from the last one's speed.
            self.task = task
            description = make_encodable(task, self.display.console.encoding)
            self.display.reset(row, description=description, completed=done, total=total)
        self.display.update(row, completed=done, total=total)

    def close(self) -> None:
        if self.display is not None:
            self.display.stop()


def _create_display() -> rich.progress.Progress:
    display = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    display.add_task("", total=None)
    return display
