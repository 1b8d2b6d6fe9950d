"""The error rate of each aspect of a model that the transportability analysis tests."""

from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import IntervalSettings

_ASPECT_COUNT = 8
"""The inputs' effects, their functional forms, the linearity of the index, proportional hazards,
the coefficients, O/E, the calibration slope and the expected AUC. The risk groups of a correct
model are too far apart for their order to add false positives.
"""


def allocate_aspect_budget(settings: IntervalSettings) -> ErrorBudget:
    """Return the error rate of one aspect, such that all aspects together keep the level."""
    return ErrorBudget(settings).split(_ASPECT_COUNT)
