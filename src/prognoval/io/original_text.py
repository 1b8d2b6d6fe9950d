"""The content, encoding and layout of a delimited text file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DecodedText:
    """The text of a file, and the encoding in which to write it back."""

    text: str
    """The text without a byte-order mark."""
    encoding: str
    needs_bom: bool
    """A byte-order mark must be put back, beyond any that the encoding itself writes."""

    def to_utf8(self) -> bytes:
        """Return the text as UTF-8 with Unix line ends."""
        content = self.text.encode()
        if b"\r" not in content:
            return content
        stripped = content.translate(None, b"\r")
        if len(content) - len(stripped) == content.count(b"\r\n"):
            return stripped
        return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


@dataclass(frozen=True)
class TextLayout:
    """The separator, header and row width of delimited text."""

    separator: str
    header: tuple[str, ...]
    """A column of row names that the header line omits has the name ""."""
    header_end: int
    """The number of lines up to and including the header."""
    width: int
    """The number of cells that each row must have."""


@dataclass(frozen=True, eq=False)
class OriginalText:
    """The unmodified content of a text file, so that it can be written back with more columns."""

    content: DecodedText
    layout: TextLayout
