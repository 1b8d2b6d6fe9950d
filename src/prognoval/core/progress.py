"""The callback through which a long computation reports its progress."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int], None]
"""Called with the task's name, the number of completed steps and the total number of steps."""


def ignore_progress(task: str, done: int, total: int) -> None:
    """A progress callback that does nothing."""
