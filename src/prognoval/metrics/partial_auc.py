"""The area under the ROC curve between two specificities."""

from dataclasses import replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import format_percent
from prognoval.metrics.curve_areas import sum_weights_by_prediction
from prognoval.metrics.definition import Metric, MetricRequirement
from prognoval.metrics.interval_rules import compute_proportion_interval
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings


def partial_auc(sample: RankedSample) -> LinearizedEstimate:
    """Return the uncorrected area over `sample.parameters.specificity_range`.

    Tied predictions form one straight segment of the curve.
    """
    sample.check_both_outcomes()
    cases, total_weights = sum_weights_by_prediction(sample)
    controls = np.maximum(total_weights - cases, 0)
    case_total, control_total = float(cases.sum()), float(controls.sum())
    rise, run = cases / case_total, controls / control_total
    segment_ends = np.cumsum(run)
    segment_starts = segment_ends - run
    high, low = (1 - specificity for specificity in sample.parameters.specificity_range)

    def locate_in_segments(false_positive_rate: float) -> FloatArray:
        distance = false_positive_rate - segment_starts
        fractions = (distance > 0).astype(np.float64)
        np.divide(distance.clip(0, run), run, out=fractions, where=run > 0)
        return fractions

    # Each segment is within the range from the fraction `first` of its length to `last`.
    first, last = locate_in_segments(low), locate_in_segments(high)
    length, moment = last - first, (last**2 - first**2) / 2
    case_areas = first * (high - low) + length * (high - segment_starts) - moment * run
    value = min(max(float(rise @ case_areas), 0.0), high - low)

    def compute_influence() -> FloatArray:
        end_gradient = -rise * moment
        end_gradient[:-1] -= (rise * (length - moment))[1:]
        control_influence = np.cumsum(end_gradient[::-1]) - end_gradient @ segment_ends
        tie_index = np.cumsum(sample.ranking.is_tie_end) - sample.ranking.is_tie_end
        return sample.compute_influence(
            np.where(
                sample.is_case,
                (case_areas[::-1][tie_index] - value) / case_total,
                control_influence[tie_index] / control_total,
            )
        )

    estimate = LinearizedEstimate.from_influence(value, sample, compute_influence)
    return estimate.apply_bessel_correction(sample.patient_count)


def _compute_interval(
    sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    """Treat the area over its maximum, which is a mean sensitivity, as a proportion."""
    low, high = sample.parameters.specificity_range
    table, width = sample.event_table, high - low
    interval = compute_proportion_interval(
        min(round(estimate.value / width, 14), 1.0),
        estimate.compute_se() / width,
        lambda: min(
            map(table.compute_effective_size, (table.case_indicator, 1 - table.case_indicator))
        ),
        False,
        settings,
    )
    note = f"Between specificities of {format_percent(low, 6)} and {format_percent(high, 6)}."
    return replace(interval.transform_linearly(width), note=note)


METRICS = (
    Metric[RankedSample](
        name="partial_auc",
        label="Partial AUC",
        long_name="the partial AUC",
        interpretation="The area between two specificities, by default 80% and 100%. At best, it "
        "is their difference.",
        section="discrimination",
        estimate=partial_auc,
        compute_interval=_compute_interval,
        bounds=UNIT_BOUNDS,
        requirements=(MetricRequirement.HORIZON,),
        is_default=False,
    ),
)
