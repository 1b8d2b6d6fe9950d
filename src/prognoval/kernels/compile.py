"""The decorator that compiles every kernel.

Numba's cache detects changes only in a kernel's own file, so a kernel calls no kernel of another
file. Kernels release the GIL and never start threads: callers run them concurrently.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Any, cast

from numba import njit
from numba.core.caching import FunctionCache

# Reordering sums lets them use vector instructions. Infinities and NaN keep their meaning.
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz"}
_CACHE_ERRORS = (OSError, EOFError, UnpicklingError)


class _OptionalCache(FunctionCache):
    """Treats a full disk, a lost permission or a truncated file as a cache miss."""

    def load_overload(self, sig: object, target_context: object) -> object:
        with suppress(*_CACHE_ERRORS):
            return super().load_overload(sig, target_context)
        with suppress(OSError):
            self.flush()  # Replaces the damaged index, so that the next save succeeds.
        return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(*_CACHE_ERRORS):
            super().save_overload(sig, data)


def kernel[F: Callable[..., object]](loop: F) -> F:
    """Return `loop`, compiled on its first call and cached on disk if that is possible."""
    dispatcher: Any = njit(nogil=True, error_model="numpy", fastmath=_FASTMATH_FLAGS)(loop)
    with suppress(RuntimeError):  # Neither the install nor the home directory is writable.
        dispatcher._cache = _OptionalCache(loop)  # What cache=True does, with our subclass.
    return cast(F, dispatcher)
