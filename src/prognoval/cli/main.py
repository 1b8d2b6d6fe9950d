"""The entry point: exit status 0 when done, 2 for bad input and 3 for a verdict not met."""

import gc
import sys
from collections.abc import Sequence
from typing import cast

from cyclopts import CycloptsError

from prognoval.cli.app import build_app
from prognoval.cli.streams import guard_standard_streams
from prognoval.core.errors import InputError, NotMetError
from prognoval.core.signals import Terminated, exit_on_termination
from prognoval.core.urls import redact_urls

BAD_INPUT, NOT_MET, INTERRUPTED = 2, 3, 130


def run(arguments: Sequence[str]) -> int:
    """Run the command line `arguments`, and return the exit status."""
    with guard_standard_streams():
        try:
            with exit_on_termination():
                _run_command(arguments)
        except (InputError, CycloptsError) as error:
            print(f"Error: {redact_urls(str(error))}", file=sys.stderr)
            return BAD_INPUT
        except NotMetError as error:
            print(f"--require-met: {error}", file=sys.stderr)
            return NOT_MET
        except (KeyboardInterrupt, Terminated) as signal:
            print("Interrupted. No file was left half written.", file=sys.stderr)
            return cast(int, signal.code) if isinstance(signal, Terminated) else INTERRUPTED
    return 0


def _run_command(arguments: Sequence[str]) -> None:
    try:
        build_app()(list(arguments), exit_on_error=False, print_error=False)
    finally:
        sys.stdout.flush()


def main() -> None:
    status = run(sys.argv[1:])
    gc.freeze()  # Collecting Numba's objects on the way out takes a quarter of a small run.
    sys.exit(status)
