"""Runs an analysis in the cohort of each landmark."""

from collections.abc import Callable, Sequence

from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact


def analyze_landmarks[Result](
    cohorts: Sequence[Cohort], analyze_cohort: Callable[[Cohort], Result]
) -> dict[float | None, Result]:
    """Return the result of each of `cohorts` by its landmark, which is None if it has none.

    Raises:
        InputError: From `analyze_cohort`. With several cohorts, its message names the landmark.
    """
    results = {}
    for cohort in cohorts:
        try:
            results[cohort.landmark] = analyze_cohort(cohort)
        except InputError as error:
            if cohort.landmark is None or len(cohorts) == 1:
                raise
            raise InputError(f"At the landmark {format_exact(cohort.landmark)}: {error}") from None
    return results
