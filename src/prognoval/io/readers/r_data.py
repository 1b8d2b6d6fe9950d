"""R's .rds and .RData files. They are parsed as data, and no R code in them is run."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Callable
from compression import zstd
from pathlib import Path
from typing import Any

import numpy as np
lazy import rdata

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.frames import build_table
from prognoval.io.readers.r_vectors import RConverter, get_type, parse_pairlist
from prognoval.io.readers.table_selection import (
    check_single_match,
    describe_tables,
    filter_table_names,
)
from prognoval.io.table import RowLocator, SourceTable

_TABLE_NOUN = "data frame"
_BLOCK_BYTES = 2**22
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}


def read_r_data(path: Path, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the data frame that has the columns in `selection`, or that `read_options.sheet` names.

    Raises InputError if the file at `path` has no such data frame, or several.
    """
    parsed = _parse_file(path)
    converter = RConverter(read_options.encoding or parsed.extra.encoding or "utf-8", path.name)
    frames = _find_data_frames(parsed.object, converter, path)
    names = filter_table_names(list(frames), read_options.sheet, _TABLE_NOUN, path.name)
    headers = {name: converter.get_strings(frames[name], "names") for name in names}
    matches = [name for name in names if not selection.find_absent(headers[name])]
    if not matches:
        source = describe_tables(names, _TABLE_NOUN, path.name) if len(frames) > 1 else path.name
        raise selection.build_not_found_error(headers.values(), source)
    check_single_match(matches, _TABLE_NOUN, path.name)
    frame, header = frames[matches[0]], headers[matches[0]]
    vectors = list(frame.value)
    row_names = parse_pairlist(frame.attributes)["row.names"]
    if get_type(row_names) == "STR":  # An unnamed first column, as write.csv gives it.
        header, vectors = ("", *header), [row_names, *vectors]
    row_count = _count_rows(row_names)
    return build_table(
        header,
        lambda position: converter.convert_column(header[position], vectors[position], row_count),
        selection,
        path.name,
        RowLocator(),
    )


def _find_data_frames(root: Any, converter: RConverter, path: Path) -> dict[str, Any]:
    """Return the data frames of a workspace or a named list by name, or the only object."""
    if get_type(root) == "LIST":
        objects = parse_pairlist(root)
    elif get_type(root) == "VEC" and not converter.get_strings(root, "class"):
        objects = dict(zip(converter.get_strings(root, "names"), root.value, strict=False))
    else:
        objects = {path.stem: root}
    frames = {
        name: value
        for name, value in objects.items()
        if get_type(value) == "VEC" and "data.frame" in converter.get_strings(value, "class")
    }
    if not frames:
        raise InputError(
            f"{path.name} holds no data frame. In R, save one with "
            'saveRDS(as.data.frame(x), "cohort.rds").'
        )
    return frames


def _count_rows(row_names: Any) -> int:
    """R stores the row names 1 to n as the pair (NA, -n) or (NA, n)."""
    values = row_names.value
    is_compact = get_type(row_names) == "INT" and len(values) == 2 and np.ma.is_masked(values[0])
    return abs(int(values[1])) if is_compact else len(values)


def _parse_file(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((o for magic, o in _OPENERS.items() if start.startswith(magic)), open)
    content = bytearray()
    with opener(path, "rb") as file:
        while block := file.read(_BLOCK_BYTES):
            content += block
            limits.check_byte_count(len(content), limits.MAX_UNPACKED_BYTES, path.name)
    if content.startswith(tuple(_OPENERS)):
        raise InputError(f"{path.name} is compressed twice. Decompress it, or save it again in R.")
    constructors = dict(rdata.parser.DEFAULT_ALTREP_MAP)
    constructors[b"wrap_list"] = constructors[b"wrap_real"]
    constructors[b"compact_intseq"] = _expand_integer_sequence
    constructors[b"deferred_string"] = _expand_deferred_strings
    with warnings.catch_warnings(action="ignore"):  # About extensions, and tags on other objects.
        return rdata.parser.parse_data(bytes(content), altrep_constructor_dict=constructors)


def _expand_integer_sequence(state: Any) -> tuple[Any, Any]:
    """Expand a:b. The constructor of rdata 1.1 loses two elements when b < a."""
    count, start, step = map(int, state.value)
    limits.check_row_count(count, "an R vector")
    return _build_info("INT"), (start + step * np.arange(count)).astype(np.int32)


def _expand_deferred_strings(state: Any) -> tuple[Any, Any]:
    """Expand as.character(numbers). The constructor of rdata 1.1 turns NA into text."""
    numbers = np.ma.filled(np.ma.asarray(state.value[0].value, np.float64), np.nan).tolist()
    texts = (None if np.isnan(number) else b"%.15g" % number for number in numbers)
    info = _build_info("CHAR")
    return _build_info("STR"), [rdata.parser.RObject(info, text, None) for text in texts]


def _build_info(type_name: str) -> Any:
    return rdata.parser.RObjectInfo(rdata.parser.RObjectType[type_name], False, False, False, 0, 0)
