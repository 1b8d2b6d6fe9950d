"""A zip archive that holds one table."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile, ZipInfo

from prognoval.core.errors import InputError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.io import limits

_DOCUMENTATION = re.compile(r"(?i)(?:read_?me|licen[cs]e|sha\d*sums|manifest)\b.*\.txt")
_ENCRYPTED_FLAG = 1
_RESERVED_ON_WINDOWS = re.compile(r'[<>:"|?*]')


@contextmanager
def extract_table(path: Path, extensions: tuple[str, ...]) -> Iterator[Path]:
    """Yield a private temporary copy of the one member of `path` that has one of `extensions`.

    Raises InputError if there is none or several, or if it is encrypted or too large.
    """
    with ZipFile(path) as archive, TemporaryDirectory(prefix="prognoval-") as directory:
        member = _choose_member(archive, extensions, path.name)
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise InputError(f"{path.name} has a password. Extract the table, and name that file.")
        # ZipFile reads no more than the declared size.
        limits.check_byte_count(member.file_size, limits.MAX_UNPACKED_BYTES, path.name)
        copy = Path(directory, _RESERVED_ON_WINDOWS.sub("_", _split_name(member)[-1]))
        with archive.open(member) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


def _choose_member(archive: ZipFile, extensions: tuple[str, ...], archive_name: str) -> ZipInfo:
    members = [member for member in archive.infolist() if _is_table(member, extensions)]
    if not members:
        raise InputError(
            f"{archive_name} holds no table. It needs one file that ends in one of "
            f"{', '.join(extensions)}."
        )
    if len(members) > 1:
        names = format_truncated_list([quote_text(member.filename) for member in members])
        raise InputError(
            f"{archive_name} holds several tables: {names}. Extract them, and name one file or a "
            "directory of Parquet files."
        )
    return members[0]


def _is_table(member: ZipInfo, extensions: tuple[str, ...]) -> bool:
    if not member.filename.lower().endswith(extensions):
        return False
    *directories, name = _split_name(member)
    is_metadata = "__MACOSX" in directories or name.startswith((".", "~$"))
    return not is_metadata and not _DOCUMENTATION.fullmatch(name)


def _split_name(member: ZipInfo) -> tuple[str, ...]:
    return PurePosixPath(member.filename.replace("\\", "/")).parts
