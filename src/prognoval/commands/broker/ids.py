"""Patient ids, which are text and the only key on which rows are joined."""

import polars as pl

from prognoval.cohort.missing import read_complete_text
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count, format_truncated_list, quote_text
from prognoval.io.table import SourceColumn


def read_ids(column: SourceColumn) -> pl.Series:
    """Return `column` as text. Raises InputError if an id is missing or repeated."""
    ids = read_complete_text(column, "Every row needs an id.").alias("id")
    column.reject_cells(
        ~ids.is_first_distinct(), "which an earlier row has too. Give each patient one row."
    )
    return ids


def match_ids(sealed_ids: pl.Series, ids: pl.Series) -> pl.Series:
    """Return the index of each of `ids` in `sealed_ids`. Raises InputError if the sets differ."""
    # A program that holds numeric ids as doubles writes 1001 as 1001.0.
    ids = ids.zip_with(ids.is_in(sealed_ids.implode()), ids.str.replace(r"^(\d+)\.0$", "$1"))
    index = sealed_ids.alias("id").to_frame().with_row_index()
    indices = ids.to_frame().join(index, on="id", how="left", maintain_order="left")["index"]
    if indices.is_duplicated().any() and not indices.has_nulls():
        raise InputError("The predictions have an id both with and without .0. Give each one row.")
    if indices.has_nulls() or len(indices) != len(sealed_ids):
        raise _build_mismatch_error(
            sealed_ids.filter(~sealed_ids.is_in(ids.implode())), ids.filter(indices.is_null())
        )
    return indices


def _build_mismatch_error(missing: pl.Series, extra: pl.Series) -> InputError:
    def format_ids(ids: pl.Series) -> str:
        return format_truncated_list([quote_text(text) for text in ids.head(3)]) + (
            ", among others" * (len(ids) > 3)
        )

    problems = [
        f"{prefix} {format_count(len(ids), 'id')}{suffix}: {format_ids(ids)}."
        for ids, prefix, suffix in (
            (missing, "The predictions lack", " that the vault has"),
            (extra, "The predictions have", " that the vault lacks"),
        )
        if len(ids)
    ]
    unpadded = extra.str.strip_chars_start("0").implode()
    hint = "Give one row for each sealed patient."
    if missing.str.strip_chars_start("0").is_in(unpadded).any():
        hint = "Leading zeros differ: keep the ids as text."
    return InputError(" ".join([*problems, hint]))
