"""The input and the output of every resampling design."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from prognoval.core.errors import NotEstimableError
from prognoval.core.progress import ProgressCallback
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.procedures.protocols import Procedure
from prognoval.resampling.accumulators import CorrectedPerformance
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.fitting import RefitSummary, ResampleFitter
from prognoval.resampling.parallel import ParallelConfig
from prognoval.resampling.splits import SamplingUnits
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False)
class ApparentPerformance:
    """The performance of the final model in its training rows, at one horizon."""

    evaluator: HorizonEvaluator
    sample: RankedSample
    intervals: Mapping[MetricKey, Interval | str]

    def get_interval(self, key: MetricKey) -> Interval:
        """Return the interval of metric `key`. Raises NotEstimableError if it has none."""
        if isinstance(interval := self.intervals[key], str):
            raise NotEstimableError(interval)
        return interval


@dataclass(frozen=True, eq=False, kw_only=True)
class ResamplingJob:
    """A procedure to validate. Jobs with the same `units` and seed get the same resamples."""

    procedure: Procedure
    apparent: Sequence[ApparentPerformance]
    units: SamplingUnits
    settings: IntervalSettings
    parallel: ParallelConfig
    progress: ProgressCallback

    @property
    def evaluators(self) -> list[HorizonEvaluator]:
        return [apparent.evaluator for apparent in self.apparent]

    def build_fitter(self, excluded_metrics: tuple[str, ...] = ()) -> ResampleFitter:
        """Return a fitter whose evaluators omit `excluded_metrics`."""
        evaluators = [evaluator.drop_metrics(excluded_metrics) for evaluator in self.evaluators]
        return ResampleFitter(self.procedure, evaluators, self.settings.seed)


@dataclass(frozen=True, eq=False)
class ResamplingResult:
    """The corrected performance at each horizon, with summaries of the fits."""

    refits: RefitSummary
    horizons: Sequence[CorrectedPerformance]
    bootstrap_refits: RefitSummary
    """The fits to bootstrap samples, on which stability is estimated under every design."""


def correct_metrics(
    keys: Iterable[MetricKey], correct_metric: Callable[[MetricKey], Interval]
) -> dict[MetricKey, Interval | str]:
    """Return each corrected interval clipped to its metric's bounds, or why there is none."""
    intervals: dict[MetricKey, Interval | str] = {}
    for key in keys:
        try:
            intervals[key] = _clip_to_bounds(correct_metric(key), *METRIC_REGISTRY[key.name].bounds)
        except NotEstimableError as failure:
            intervals[key] = str(failure)
    return intervals


def _clip_to_bounds(interval: Interval, minimum: float, maximum: float) -> Interval:
    if shift := min(max(interval.estimate, minimum), maximum) - interval.estimate:
        note = "The correction passed the end of the measure's range, and is held there."
        interval = replace(interval.transform_linearly(1, shift), note=note)
    return interval.clip_to((minimum, maximum))
