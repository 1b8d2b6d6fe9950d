"""Finds an estimate, table or plot by name, or raises an error that lists the valid choices."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from prognoval.core.elements import SectionElement
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.estimate import Estimate
from prognoval.core.threshold_rules import parse_threshold_rule

type Filters = Mapping[str, str | float | None]
"""A value for each field to match. None matches anything."""

_MAX_CHOICES = 12


class NotFoundError(InputError, KeyError):
    """A query matches no element of the result, or more than one."""

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return str(self.args[0])


def build_scope_filters(
    model: str | None, cohort: str | None, horizon: float | None, outcome_class: str | int | None
) -> Filters:
    """Return the filters that estimates, tables and plots share. A class may be an integer."""
    label = None if outcome_class is None else str(outcome_class)
    return {"model": model, "cohort": cohort, "horizon": horizon, "outcome_class": label}


def find_estimate(estimates: Sequence[Estimate], name: str, filters: Filters) -> Estimate:
    """Return the one row of the metric `name` that matches `filters`, corrected if any is."""
    rows = [row for row in estimates if row.measure == name]
    if not rows:
        raise _make_unknown_name_error("measure", name, (row.measure for row in estimates))
    eligible = [row for row in rows if row.versus is None or filters["versus"] is not None]
    if not eligible:
        raise NotFoundError(f'"{name}" is only a difference. {_format_choices(rows, filters)}')
    for field in ("centre", "subgroup", "outcome_class"):
        if filters.get(field) is None:
            overall = [row for row in eligible if getattr(row, field) is None]
            if not overall:
                raise NotFoundError(
                    f'"{name}" is only by {field}. {_format_choices(eligible, filters)}'
                )
            eligible = overall
    matches = select_matching(eligible, name, filters)
    return get_single_match(
        [row for row in matches if row.stage == "corrected"] or matches, name, filters
    )


def select_by_name[P: SectionElement](parts: Sequence[P], kind: str, name: str) -> list[P]:
    """Return the `parts` called `name`, or raise NotFoundError, which calls them a `kind`."""
    matches = [part for part in parts if part.name == name]
    if not matches:
        raise _make_unknown_name_error(kind, name, (part.name for part in parts))
    return matches


def select_matching[T](items: Sequence[T], name: str, filters: Filters) -> list[T]:
    """Return the `items` that match `filters`, or raise `NotFoundError`."""
    requested = {field: value for field, value in filters.items() if value is not None}
    matches = [
        item
        for item in items
        if all(_matches_field(item, field, value) for field, value in requested.items())
    ]
    if not matches:
        raise NotFoundError(
            f'There is no "{name}" with {_format_arguments(requested)}. '
            f"{_format_choices(items, filters)}"
        )
    return matches


def get_single_match[T](items: Sequence[T], name: str, filters: Filters) -> T:
    """Return the only one of `items`, or raise NotFoundError with the filters that differ."""
    if len(items) > 1:
        differing = [f for f in filters if len({getattr(item, f) for item in items}) > 1]
        raise NotFoundError(
            f'"{name}" has {len(items)} matches. {_format_choices(items, differing)}'
        )
    return items[0]


def _matches_field(item: object, field: str, requested: object) -> bool:
    if isinstance(item, Estimate) and field == "threshold" and isinstance(requested, str):
        return item.threshold_rule == str(parse_threshold_rule(requested))
    actual: object = getattr(item, field)
    if field == "outcome_class" and isinstance(actual, str):
        return _normalize_class_label(actual) == _normalize_class_label(str(requested))
    if isinstance(actual, int | float) and isinstance(requested, int | float):
        return math.isclose(actual, requested)
    return actual == requested


def _normalize_class_label(label: str) -> str:
    """Return `label` with 1.0 written as 1, and ">= 1" as ">=1"."""
    return re.sub(r"^(>=)? *(-?\d+)(?:\.0+)?$", r"\1\2", label)


def _make_unknown_name_error(kind: str, name: object, names: Iterable[str]) -> NotFoundError:
    available = list(dict.fromkeys(names))
    hint = format_suggestion(str(name), available) or f" It has: {', '.join(available) or 'none'}."
    return NotFoundError(f'This result has no {kind} "{name}".{hint}')


def _format_choices(items: Sequence[object], fields: Iterable[str]) -> str:
    calls = (_format_arguments({field: getattr(item, field) for field in fields}) for item in items)
    distinct = [call or "the name alone" for call in dict.fromkeys(calls)]
    omitted_count = len(distinct) - _MAX_CHOICES
    suffix = f"; and {omitted_count} more" if omitted_count > 0 else ""
    return f"Ask for one of: {'; '.join(distinct[:_MAX_CHOICES])}{suffix}."


def _format_arguments(arguments: Filters) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in arguments.items() if value is not None)
