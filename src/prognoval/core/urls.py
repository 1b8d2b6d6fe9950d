"""Recognises URLs, and removes what may be secret from them."""

import re

_SCHEME = r"[a-zA-Z][\w+.-]+://"
_CONNECTION_STRING = r"(?i)^jdbc:|^[\w+.-]{2,}:\S*@|(?:^|[\s;?&])(?:password|pwd)\s*="


def is_connection_string(source: object) -> bool:
    """Return whether `source` is JDBC, ODBC or libpq text, or a mistyped URL with credentials."""
    return isinstance(source, str) and re.search(_CONNECTION_STRING, source) is not None


def is_url(source: object) -> bool:
    """Return whether `source` is text that starts with a scheme, such as `postgresql://`."""
    return isinstance(source, str) and re.match(_SCHEME, source) is not None


def redact_url(url: str) -> str:
    """Return `url` without its user name, its password and its parameters."""
    scheme, _, rest = url.partition("://")
    credentials, _, location = rest.rpartition("@")
    if re.search("[?;]", credentials):  # The last @ may be inside a parameter's password.
        return f"{scheme}://HOST/DATABASE"
    return f"{scheme}://{re.split('[?;]', location)[0]}"


def redact_urls(message: str) -> str:
    """Return `message` with `redact_url` applied to each URL in it."""
    return re.sub(rf"{_SCHEME}\S*[^\s'\".,\]]", lambda match: redact_url(match[0]), message)
