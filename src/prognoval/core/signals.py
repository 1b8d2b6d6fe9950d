"""Turns a request to terminate into an exception, so that cleanup runs as it does after Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# SIGHUP exists only on Unix, and SIGBREAK (Ctrl-Break) only on Windows.
_TERMINATION_SIGNALS = [
    signal_number
    for signal_number in signal.Signals
    if signal_number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")
]


class Terminated(SystemExit):
    """A termination signal arrived. The exit status is 128 plus the signal's number."""


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise `Terminated` for the first termination signal, and ignore later ones during cleanup.

    A signal that the program handles or ignores, as under nohup, is left alone. Python can set
    handlers only in the main thread, so this has no effect in another.
    """
    is_terminating = False

    def raise_once(signal_number: int, _frame: object) -> None:
        nonlocal is_terminating
        if not is_terminating:
            is_terminating = True
            raise Terminated(128 + signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [
        signal_number
        for signal_number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL
    ]
    try:
        for signal_number in unhandled:
            signal.signal(signal_number, raise_once)
        yield
    finally:
        for signal_number in unhandled:
            signal.signal(signal_number, signal.SIG_DFL)
