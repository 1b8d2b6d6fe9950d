"""The search for a minimum sample size, and the number of events to expect at a size."""

import bisect
import math
from collections.abc import Callable


def find_min_size(is_sufficient: Callable[[int], bool], sizes: range) -> int | None:
    """Return the first of `sizes` for which the monotone `is_sufficient` holds, or None."""
    index = bisect.bisect_left(sizes, True, key=is_sufficient)
    return sizes[index] if index < len(sizes) else None


def compute_expected_events(patient_count: int, events_per_patient: float) -> int:
    """Return the expected number of events, rounded up from one decimal place."""
    return math.ceil(round(patient_count * events_per_patient, 1))
