"""Missing-value codes: applies those that the user declares, and detects undeclared ones."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.numbers import NumericColumn, to_floats
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import (
    format_argument,
    format_count,
    format_exact,
    format_list,
    quote_text,
)
from prognoval.core.schema import ColumnSchema
from prognoval.io.column_selection import fold_text
from prognoval.io.table import SourceColumn, find_first_true
from prognoval.io.text import is_text_column

_MISSING_LABEL = re.compile(
    r"[?*-]+|n/?[kd]|unk\w*|missing(?: data| value)?|(?:sys|user)[- ]?missing"
    r"|refused|declined|discrepancy"
    r"|\(?blank\)?|no (?:data|answer|response|information)|do(?:n.?t| not) know"
    r"|not[ _](?:available|known|recorded|reported|stated|specified|evaluated|assessed|done"
    r"|documented|measured|collected|answered|given|applicable)|unspecified|unrecorded"
    r"|unbekannt|fehlend|keine angabe|k\. ?a\.|inconnue?|manquante?|non renseignée?"
    r"|desconocid[oa]|desconhecid[oa]|sconosciut[oa]|onbekend|okänd|ukjent|ukendt"
)
_CODE_IN_LABEL = re.compile(r"^[0-9]+ ?[-=:.] (?=\D)| ?\([0-9]+\)$")
_ENDS_IN_UNKNOWN = re.compile(r"(?!cause|other)\w+,? \(?(?:unknown|missing|not (?:known|recorded))")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# 99, 888, 997, 99.9 and the limits of integer types, with either sign.
_SENTINEL_PATTERN = re.compile(
    r"-?(?:9+[5-9]|[7-9]|([1-9])\1{2,}|77|88|9+\.9+|3276[78]|65535|214748364[78])"
)
_NEGATIVE_SENTINEL_PATTERN = re.compile(r"-[1-9]|-10+")
_SPIKE_CODES = (-9999.0, -999.0, -99.0, 888.0, 999.0, 8888.0, 9999.0, 99999.0)
_MIN_ROWS = 10
_MIN_ROWS_FOR_ONE_DIGIT = 30
_MIN_SPIKE_COUNT = 5
_MAX_CODES_AT_ONE_END = 4


def is_missing_label(text: str) -> bool:
    """Return whether a label such as `[Not Available]` says that the value is unknown."""
    label = _CODE_IN_LABEL.sub("", fold_text(text)).strip("[]<>() ")
    if _MISSING_LABEL.fullmatch(label) or _ENDS_IN_UNKNOWN.fullmatch(label):
        return True
    parts = re.split(r" ?[/,;] ?| or ", label)
    return len(parts) > 1 and all(_MISSING_LABEL.fullmatch(part) for part in parts)


def apply_missing_codes(
    column: SourceColumn, codes: Sequence[str], real_values: Sequence[str]
) -> SourceColumn:
    """Return `column` with nulls in place of `codes`, and with both lists in its schema."""
    cells, applied_codes = column.cells, []
    real_keys = {Level.from_value(value).key for value in real_values}
    for code in dict.fromkeys(codes):
        if (
            Level.from_value(code).key not in real_keys
            and (rows := _get_code_mask(column, code)).any()
        ):
            cells = pl.select(pl.when(~pl.Series(rows)).then(cells)).to_series()
            applied_codes.append(code)
    schema = ColumnSchema(
        column.name.strip(),
        "float",
        missing_codes=tuple(applied_codes),
        real_values=tuple(real_values),
    )
    return replace(column, cells=cells, schema=schema)


def _get_code_mask(column: SourceColumn, code: str) -> BoolArray:
    cells, level = column.cells, Level.from_value(code)
    labelled = [
        key for key, label in column.value_labels.items() if fold_text(label) == fold_text(code)
    ]
    if cells.dtype.is_numeric():
        numbers = [key for key in (level.key, *labelled) if not isinstance(key, str)]
        return np.isin(to_floats(column), numbers if level.is_number or labelled else [])
    if not (is_text_column(column) or cells.dtype.is_temporal()):
        return np.zeros(len(cells), np.bool_)
    text = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    matches = text.is_in([str(spelling).lower() for spelling in (code, *labelled)])
    if level.is_number:
        matches |= (
            text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) == level.key
        )
    elif _ISO_DATE.fullmatch(code):
        matches |= text.str.starts_with(code)
    return np.asarray(matches.fill_null(False).to_numpy())


def format_code_option(option: str, column: SourceColumn, *codes: object) -> str:
    """Return `option` as it would be typed for each of `codes`, such as `--na nodes=999`."""
    return " ".join(
        f"{option} {format_argument(f'{column.name.strip()}={code}')}" for code in codes
    )


def format_code_hint(column: SourceColumn, *codes: str) -> str:
    """Return the sentence that names the two options which settle suspected codes."""
    na, not_na = (format_code_option(option, column, *codes) for option in ("--na", "--not-na"))
    other_codes_sentence = (
        f"It also holds {format_list([quote_text(code) for code in codes[1:]])}. "
        if codes[1:]
        else ""
    )
    return f"{other_codes_sentence}Pass {na} for missing values, or {not_na} for real ones."


def is_declared_real(column: SourceColumn, *spellings: str | None) -> bool:
    """Return whether --not-na names any of these spellings of one value."""
    real_keys = (
        {Level.from_value(value).key for value in column.schema.real_values}
        if column.schema
        else ()
    )
    return any(text is not None and Level.from_value(text).key in real_keys for text in spellings)


def check_numeric_codes(numbers: NumericColumn, allowed: Collection[float] = ()) -> None:
    """Raise for a value that is probably a code for missing, unless it is in `allowed`."""
    column = numbers.column
    suspects = {
        code: reason
        for code, reason in _find_suspected_codes(numbers)
        if code not in allowed
        and not is_declared_real(column, format_exact(code), column.value_labels.get(code))
    }
    for code, reason in suspects.items():
        description = _describe_code(column, numbers.values == code, format_exact(code), reason)
        raise InputError(f"{description} {format_code_hint(column, *map(format_exact, suspects))}")


def check_label_codes(labels: LabelColumn, allowed: Collection[object] = ()) -> None:
    """Raise for a label that is probably a code for missing, such as Unknown, or 9 beside 0/1."""
    column, allowed_levels = labels.column, [Level.from_value(label) for label in allowed]
    codes = np.array([level.key for level in labels.levels if level.is_number], float)
    suspects: dict[Level, str] = {}
    for level in labels.levels:
        if any(map(level.is_named_by, allowed_levels)) or is_declared_real(
            column, level.text, level.value_label
        ):
            continue
        if is_missing_label(level.value_label or level.text):
            suspects[level] = "which usually means that the value is unknown"
        elif (
            level.is_number and not level.value_label and _is_outlying_code(float(level.key), codes)
        ):
            suspects[level] = "far from its other codes"
    for level, reason in suspects.items():
        description = _describe_code(
            column, labels.get_level_mask(level), level.quoted_text, reason
        )
        raise InputError(
            f"{description} {format_code_hint(column, *(suspect.text for suspect in suspects))}"
        )


def _describe_code(column: SourceColumn, rows: BoolArray, code: str, reason: str) -> str:
    return (
        f"{column.title} holds {code} in {format_count(int(rows.sum()), 'row')}, starting at "
        f"{column.format_location(find_first_true(rows))}, {reason}."
    )


def _is_outlying_code(code: float, codes: FloatArray) -> bool:
    """Return whether `code` is an outlier among category `codes`, such as a single 9 beside 0 and
    1.
    """
    if not _is_sentinel_value(code):
        return False
    regular_codes = codes[[not _is_sentinel_value(value) for value in codes.tolist()]]
    if regular_codes.size < 2:
        return False
    if code < 0:
        return bool(regular_codes.min() >= 0 and (code < -1 or regular_codes.min() > 0))
    return bool(code - regular_codes.max() > max(np.ptp(regular_codes), 2))


def _is_sentinel_value(value: float) -> bool:
    text = format_exact(value)
    return bool(_SENTINEL_PATTERN.fullmatch(text) or _NEGATIVE_SENTINEL_PATTERN.fullmatch(text))


def _find_suspected_codes(numbers: NumericColumn) -> Iterator[tuple[float, str]]:
    values, minimum, maximum = numbers.values, numbers.minimum, numbers.maximum
    for code, label in numbers.column.value_labels.items():
        if not isinstance(code, str) and is_missing_label(label) and (values == code).any():
            yield code, f"which the file labels {quote_text(label)}"
    if values.size < _MIN_ROWS or numbers.has_percent_signs:
        return
    for sign, extreme in ((1, maximum), (-1, minimum)):
        if sign * extreme > 0 and _is_sentinel_value(extreme):
            yield from (
                (code, "far from all its other values")
                for code in _find_isolated_codes(values, sign)
            )
    for code in _SPIKE_CODES:
        if minimum <= code <= maximum and _is_spike(values, code):
            yield code, "much more often than any value near it"


def _find_isolated_codes(values: FloatArray, sign: int) -> list[float]:
    """Return the sentinel values isolated at the high end (`sign` 1) or the low end (-1)."""
    distinct, counts = np.unique(sign * values[~np.isnan(values)], return_counts=True)
    for end in range(distinct.size - 1, max(1, distinct.size - 1 - _MAX_CODES_AT_ONE_END), -1):
        if distinct[end] <= 0 or not _is_sentinel_value(sign * distinct[end]):
            break
        codes, count = distinct[end:], int(counts[end:].sum())
        if _is_isolated(codes, count, distinct[:end], sign, values.size):
            return [sign * float(magnitude) for magnitude in codes[::-1]]
    return []


def _is_isolated(
    codes: FloatArray, count: int, regular_values: FloatArray, sign: int, row_count: int
) -> bool:
    """Return whether `codes`, in `count` rows, lie far from `regular_values`.

    Both hold ascending distinct values, which are negated if `sign` is -1.
    """
    magnitude, distance, value_range = (
        codes[0],
        codes[0] - regular_values[-1],
        regular_values[-1] - regular_values[0],
    )
    is_nines = set(format_exact(magnitude)) <= set("9.")
    are_integers = bool((regular_values % 1 == 0).all())
    if count == 1:
        return bool(magnitude >= 99 and is_nines and distance > value_range)
    if sign < 0 and regular_values[-1] <= 0:
        # A points score may continue from 0 to -1, but a count or a measurement does not.
        is_rare_beside_boolean = value_range == 1 and count < row_count / 6
        is_score = (
            distance == 1 and value_range <= 25 and are_integers and not is_rare_beside_boolean
        )
        is_frequent = codes.size == 1 and count >= _MIN_SPIKE_COUNT and row_count >= 50
        return bool(
            (distance >= 5 and (magnitude >= 7 or distance > value_range / 4))
            or (is_frequent and not is_score)
        )
    if magnitude < 10:
        is_coded = (
            magnitude >= 7 and row_count >= _MIN_ROWS_FOR_ONE_DIGIT and (sign < 0 or are_integers)
        )
        return bool(is_coded and distance >= max(value_range / (1 if sign > 0 else 2), 3))
    if (
        distance > (value_range / 2 if is_nines or magnitude > 100 else value_range)
        and distance > 3
    ):
        return True
    is_frequent = count >= _MIN_SPIKE_COUNT and regular_values.size > 4
    return bool(is_frequent and distance > 3 * (regular_values[-1] - regular_values[-4]))


def _is_spike(values: FloatArray, code: float) -> bool:
    count = np.count_nonzero(values == code)
    if count < _MIN_SPIKE_COUNT or 5 * np.count_nonzero(values == code - 1) >= count:
        return False
    nearby = values[(np.abs(values - code) <= abs(code) / 10) & (values != code)]
    return bool(count >= 5 * np.unique(nearby, return_counts=True)[1].max(initial=0))
