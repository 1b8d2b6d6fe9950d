"""Limits on who may read a file that holds patients' rows."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from prognoval.core.paths import expand_path
from prognoval.io.databases.source import DatabaseSource
lazy from prognoval.io.parquet_files import list_parquet_files

_OWNER_BITS, _GROUP_BITS, _OTHER_BITS = 0o600, 0o060, 0o006


@dataclass(frozen=True)
class AccessLimit:
    """The widest permissions that a new file may have."""

    mode: int = 0o666
    group_ids: frozenset[int] = frozenset()
    """The groups to which the group bits of `mode` apply. Empty for any."""

    def restrict(self, mode: int, group_id: int) -> int:
        """Return `mode` without the bits that exceed this limit, for a file of `group_id`."""
        allowed = self.mode
        if self.group_ids - {group_id}:
            # Another group has other members, so it gets only what everybody had.
            common = (allowed & _GROUP_BITS) >> 3 & allowed & _OTHER_BITS
            allowed = allowed & _OWNER_BITS | common << 3 | common
        return mode & allowed


UNLIMITED = AccessLimit()
OWNER_ONLY = AccessLimit(_OWNER_BITS)


def read_access_limit(data: object) -> AccessLimit:
    """Return the limit for rows that were read from `data`. A frame in memory sets none."""
    if isinstance(data, DatabaseSource):
        return read_access_limit(data.database.path) if data.database.path else OWNER_ONLY
    if not isinstance(data, str | os.PathLike):
        return UNLIMITED
    path = expand_path(data)
    paths: list[Path] = [path, *(list_parquet_files(path) if path.is_dir() else ())]
    statuses = [file.stat() for file in paths]
    mode = UNLIMITED.mode
    for status in statuses:
        mode &= stat.S_IMODE(status.st_mode)
    return AccessLimit(mode | _OWNER_BITS, frozenset(status.st_gid for status in statuses))
