"""A text file's bytes, decompressed and decoded within the limits."""

import gzip
from pathlib import Path

lazy import chardet

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io import limits
from prognoval.io.original_text import DecodedText

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_BLOCK_BYTES = 2**22
_INITIAL_READ_BYTES = 2**27


def read_text_file(path: Path, encoding: str | None) -> DecodedText:
    """Read the text file at `path`, in `encoding` or else in the detected encoding.

    Raises InputError if the file exceeds a limit or is not text in that encoding.
    """
    content = _read_bytes(path)
    if encoding is not None:
        text = _decode_as(content, encoding, path.name)
        return DecodedText(text.removeprefix("\ufeff"), encoding, text.startswith("\ufeff"))
    if (decoded := decode_bytes(content)) is None:
        raise InputError(
            f"{path.name} does not read as UTF-8, UTF-16 or Windows-1252 text. Name its encoding, "
            "such as --encoding cp1250, or correct its extension if it is another kind of file."
        )
    return decoded


def decode_bytes(content: bytes) -> DecodedText | None:
    """Return `content` as text, or None unless it is UTF-8, UTF-16 or Windows-1252."""
    match = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) or 1)
    if (encoding := match["encoding"]) is None:
        return None
    try:
        return DecodedText(content.decode(encoding), encoding, needs_bom=False)
    except UnicodeDecodeError:
        return None


def _read_bytes(path: Path) -> bytes:
    limits.check_byte_count(path.stat().st_size, limits.MAX_TEXT_BYTES, path.name)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        head = file.read(_INITIAL_READ_BYTES)
        size, line_count = len(head), 0
        # A large file is measured before it is kept, so that refusing it takes little memory.
        while block := file.read(_BLOCK_BYTES):
            size, line_count = size + len(block), line_count + block.count(b"\n")
            limits.check_byte_count(size, limits.MAX_TEXT_BYTES, path.name)
            limits.check_row_count(line_count - limits.HEADER_SEARCH_ROWS, path.name)
        if size == len(head):
            return head
        file.seek(0)
        return file.read(size)


def _decode_as(content: bytes, encoding: str, source: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError as error:
        raise InputError(
            f"--encoding {quote_text(encoding)} is not a known text encoding. "
            "Use a name such as utf-8, cp1250 or shift_jis."
        ) from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {source} is not {encoding} text. Correct --encoding, or leave it out."
        ) from error
