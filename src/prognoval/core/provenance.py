"""The record needed to reproduce an analysis. It holds no date and no directory path."""

import platform
from dataclasses import dataclass
from functools import cache
lazy from importlib import metadata

_PACKAGES = ("prognoval", "numpy", "scipy", "numba", "polars")


@dataclass(frozen=True)
class InputRecord:
    """The role, name and hash of one input."""

    role: str
    """`data`, or the option that supplied the input, such as `model`."""
    name: str
    """The file's base name, or a description such as `data frame` for an input in memory."""
    sha256: str | None = None
    """None for an input in memory."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The versions, seed, inputs and command of one run."""

    versions: dict[str, str]
    seed: int | None = None
    """None for a command that uses no random numbers."""
    inputs: tuple[InputRecord, ...] = ()
    command: str = ""
    """A shell command, or a Python call if a shell could not pass the same arguments."""
    advice: str = ""
    """Further instructions for running `command`."""


def get_versions(*extra_packages: str) -> dict[str, str]:
    """Return the versions of Python, of the numerical dependencies and of `extra_packages`."""
    versions = {name: _get_package_version(name) for name in (*_PACKAGES, *extra_packages)}
    return versions | {"python": platform.python_version()}


@cache
def _get_package_version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"
