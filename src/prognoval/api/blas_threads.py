"""Limits BLAS to one thread while any command runs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

lazy from threadpoolctl import threadpool_limits

_LOCK = threading.Lock()
_ACTIVE_LIMIT = ExitStack()
_command_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Set the limit for the first of several concurrent commands, and lift it after the last.

    Our products are long and thin. BLAS threads only slow them, and would make the last digits
    depend on the number of cores. The limit is global, so overlapping limits would never be lifted.
    """
    global _command_count
    with _LOCK:
        if _command_count == 0:
            _ACTIVE_LIMIT.enter_context(threadpool_limits(1, user_api="blas"))
        _command_count += 1
    try:
        yield
    finally:
        with _LOCK:
            _command_count -= 1
            if _command_count == 0:
                _ACTIVE_LIMIT.close()
