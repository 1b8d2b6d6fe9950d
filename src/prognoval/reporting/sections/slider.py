"""The threshold slider: the consequences of flagging patients at each of a grid of thresholds."""

from collections.abc import Iterator

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.threshold_grid import (
    ThresholdGrid,
    ThresholdOutcome,
)
from prognoval.core.elements import SliderStop, ThresholdSlider

_CENSORING_NOTE = (
    "Not every patient was followed that long, so events are estimated, among the flagged and "
    "among the rest."
)


def build_threshold_slider(grid: ThresholdGrid | None) -> Iterator[ThresholdSlider]:
    """Yield the slider of `grid`, if there is one."""
    if grid:
        target = grid.target
        yield ThresholdSlider(
            title=target.threshold_heading,
            per=grid.denominator,
            stops=tuple(_build_stop(target, outcome) for outcome in grid.outcomes),
            note=_CENSORING_NOTE if target.sample.time_grid.has_censoring else "",
            **target.scope,
        )


def _build_stop(target: EvaluationTarget, outcome: ThresholdOutcome) -> SliderStop:
    threshold = target.to_original_threshold(outcome.threshold)
    assert threshold is not None
    return SliderStop(
        threshold=threshold,
        label=target.format_threshold(outcome.threshold),
        net_benefit=outcome.net_benefit,
        treat_all=outcome.treat_all_benefit,
        cut=outcome.cut_counts,
        **outcome.counts,
    )
