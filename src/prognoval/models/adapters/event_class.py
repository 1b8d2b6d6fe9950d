"""Identifies which of a classifier's classes is the event."""

from collections.abc import Sequence

from prognoval.cohort.columns.levels import Level
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.option_types import ClassLabel


def find_event_index(classes: Sequence[object], event: ClassLabel | None, model: str) -> int:
    """Return the index of `event` in `classes`, or of the class 1 if `event` is None."""
    levels = [Level.from_value(label) for label in classes]
    keys = [level.key for level in levels]
    class_list = format_truncated_list([level.quoted_text for level in levels])
    prefix = f"The model {quote_text(model)} has the classes {class_list}"
    if len(keys) != 2 or keys[0] == keys[1]:
        raise InputError(f"{prefix}, but a risk needs two. Pass a function that gives the risk.")
    if event is None:
        if set(keys) != {0, 1}:
            raise InputError(f"{prefix}, so it is unclear which is the event. Pass positive=.")
        return keys.index(1)
    event_level = Level.from_value(event)
    if event_level.key not in keys:
        raise InputError(
            f"{prefix}, but the event is {event_level.quoted_text}, so it is unclear which class "
            "is the event. Code the outcome as it was for fitting, or pass a function that gives "
            "the risk."
        )
    return keys.index(event_level.key)
