"""The observed and expected events from which a published study's O/E is derived."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.io.table import SourceTable

_RISK_ROUNDING = 0.05
"""The relative error of a risk that is printed to two significant digits."""
_IMPLAUSIBLE_RATIO = 4.0
_NO_RISK_REASON = (
    "it gives no observed risk, and events over patients would understate that under censoring"
)


@dataclass(frozen=True)
class RatioSource:
    """The observed and expected events of one study."""

    observed: float
    """The events, or the observed risk times the patients."""
    expected: float
    log_se: float | None = None
    """From the standard error or interval of the observed risk, if the table has one."""


def derive_ratios(
    values: Mapping[str, FloatArray], row_count: int, *, has_horizons: bool
) -> list[RatioSource | str | None] | None:
    """Return each study's source of O/E, or the reason for not using its counts, or None.

    The result is None if the table's columns cannot give O/E. An observed risk takes precedence
    over the events, since it allows for censoring. `values` holds each role's column.
    """
    if not ({"events", "observed_risk"} & {*values} and {"expected", "predicted"} & {*values}):
        return None
    roles = ("patients", "events", "expected", "predicted", "observed_risk")
    patients, events, expected, predicted, risks = (
        values.get(role, np.full(row_count, np.nan)) for role in roles
    )
    is_inconsistent = np.abs(risks * patients - events) > 1 + _RISK_ROUNDING * events
    is_censored = "observed_risk" in values and (has_horizons or is_inconsistent.any())
    log_ses = _compute_log_ses(values, risks)
    sources: list[RatioSource | str | None] = []
    for row in range(row_count):
        has_counts = not np.isnan(events[row] + expected[row])
        expected_count = patients[row] * predicted[row]
        expected_count = expected[row] if np.isnan(expected_count) else expected_count
        log_se = float(log_ses[row]) if 0 < log_ses[row] < math.inf else None
        if has_counts and not is_inconsistent[row]:  # Counts are not rounded as risks are.
            sources.append(RatioSource(float(events[row]), float(expected[row])))
        elif not np.isnan(risks[row] * patients[row] + expected_count):
            observed = float(risks[row] * patients[row])
            sources.append(RatioSource(observed, float(expected_count), log_se))
        elif not np.isnan(risks[row] + predicted[row]):
            sources.append(
                _derive_without_patients(risks[row], predicted[row], events[row], log_se)
            )
        elif np.isnan(events[row] + expected_count):
            sources.append(None)
        else:
            counts = RatioSource(float(events[row]), float(expected_count))
            sources.append(_NO_RISK_REASON if is_censored else counts)
    return sources


def _derive_without_patients(
    risk: float, predicted: float, events: float, log_se: float | None
) -> RatioSource | str:
    if risk > 0 and events > 0:
        return RatioSource(float(events), float(events * predicted / risk), log_se)
    if log_se:
        return RatioSource(float(risk), float(predicted), log_se)
    return "it gives neither its patients nor its events"


def _compute_log_ses(values: Mapping[str, FloatArray], risks: FloatArray) -> FloatArray:
    se, lower, upper = (
        values.get(f"observed_risk_{suffix}", np.full(risks.size, np.nan))
        for suffix in ("se", "lower", "upper")
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.isnan(se), np.log(upper / lower) / (2 * 1.959964), se / risks)


def check_expected_counts(table: SourceTable, values: Mapping[str, FloatArray]) -> None:
    """Raise InputError if the expected events appear to be risks or percentages."""
    if not {"events", "expected"} <= values.keys():
        return
    is_known = values["events"] * values["expected"] > 0
    events, expected = values["events"][is_known], values["expected"][is_known]
    if not is_known.any() or expected.max() > 100:
        return
    ratio_if_counts = float(np.median(events / expected))
    are_risks = expected.max() < 1 and ratio_if_counts > _IMPLAUSIBLE_RATIO
    patients = values.get("patients", np.full(is_known.size, np.nan))[is_known]
    ratio_if_percentages = np.median(100 * events / (expected * patients))
    are_percentages = ratio_if_counts > _IMPLAUSIBLE_RATIO and 0.5 < ratio_if_percentages < 2
    if are_risks or are_percentages:
        hint = (
            "If they are mean predicted risks, pass --map predicted=COL."
            if are_risks
            else "If they are percentages, add a % to the column's name."
        )
        raise InputError(
            f"{table['expected'].title} is taken as expected events, but its values are so small "
            f"that O/E would be about {ratio_if_counts:,.0f}. {hint} If they are numbers of "
            "events, pass --map expected=COL."
        )
