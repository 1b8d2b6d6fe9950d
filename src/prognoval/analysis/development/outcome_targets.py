"""The evaluation targets of a model of a multinomial, ordinal or continuous outcome.

The first is the outcome as a whole. Each class, ordinal split or pair of classes is a binary target
after it, which resampling treats as it does a further horizon.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.evaluation.cohort_evaluation import build_samples
from prognoval.analysis.evaluation.metric_selection import DependentOption, MetricSelection
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.analysis.outcome_types.views import CLASS_METRICS
from prognoval.core.cohort import Cohort, Prediction
from prognoval.core.errors import InputError
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome, EventOutcome
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.multiclass import PAIRWISE_AUC
from prognoval.metrics.registry import list_joint_metrics
from prognoval.resampling.class_projections import ClassProjection, PairProjection
from prognoval.samples.class_views import list_class_pairs, list_class_views
from prognoval.samples.joint_sample import build_joint_sample
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.sampling import SamplingDesign

type JointOutcome = ClassOutcome | ContinuousOutcome


@dataclass(frozen=True, eq=False)
class DevelopmentTarget:
    """A target of the final model, with the means to evaluate another model in the same way."""

    target: EvaluationTarget
    projection: ClassProjection | None = None
    joint_outcome: JointOutcome | None = None


def list_outcome_targets(
    cohort: Cohort[JointOutcome],
    prediction: Prediction,
    factory: TargetFactory,
    options: Sequence[DependentOption],
    supported_names: Sequence[str] | None,
) -> list[DevelopmentTarget]:
    """Return the targets of `prediction`, with only the `supported_names` of metrics, if given.

    Raises:
        InputError: If an explicit metric, or one of `options`, applies to no target.
    """
    outcome, selection, model = cohort.outcome, factory.selection, prediction.model
    names = () if selection.is_full_report else selection.explicit_names
    metrics = tuple(
        metric
        for metric in list_joint_metrics(outcome.kind, names)
        if supported_names is None or metric.name in supported_names
    )
    sampling = SamplingDesign.from_design(cohort.design, outcome.row_count, None)
    sample = build_joint_sample(outcome, prediction).with_sampling(sampling)
    joint = EvaluationTarget(sample=sample, metrics=metrics, model=model, title=model)
    targets = [DevelopmentTarget(joint, joint_outcome=outcome)]
    if isinstance(outcome, ClassOutcome):
        has_thresholds = bool(factory.thresholds.by_model or factory.protocol_thresholds)
        has_groups = any(option.metric_names is None for option in options)
        metrics = _select_class_metrics(selection, has_thresholds, has_groups)
        factory = replace(factory, selection=replace(selection, metrics=metrics))
        targets += _iterate_class_targets(cohort, outcome, prediction, factory)
    estimated = tuple(metric for each in targets for metric in each.target.metrics)
    for name in selection.explicit_names:
        if all(metric.reported_name != name for metric in estimated):
            raise InputError(
                f"--measures {name} cannot be given: it is not for --outcome-type {outcome.kind}."
            )
    MetricSelection(estimated, (), False).check_applicable([t.target for t in targets], options)
    return targets


def _includes_all(selection: MetricSelection) -> bool:
    return any(
        not (metric.is_default or metric.name in selection.explicit_names)
        for metric in selection.metrics
    )


def _select_class_metrics(
    selection: MetricSelection, has_thresholds: bool, has_groups: bool
) -> tuple[AnyMetric, ...]:
    """Leave out what no option asks for, since the report repeats each metric for every class."""
    includes_all = _includes_all(selection)
    return tuple(
        metric
        for metric in selection.metrics
        if includes_all
        or metric.name in (*selection.explicit_names, *CLASS_METRICS)
        or (has_thresholds and metric.is_per_threshold)
        or (has_groups and metric.section == "groups")
    )


def _iterate_class_targets(
    cohort: Cohort[JointOutcome],
    outcome: ClassOutcome,
    prediction: Prediction,
    factory: TargetFactory,
) -> Iterator[DevelopmentTarget]:
    def build_sample(binary_outcome: EventOutcome, binary_prediction: Prediction) -> RankedSample:
        binary_cohort = Cohort(
            binary_outcome, (binary_prediction,), cohort.source, design=cohort.design
        )
        return build_samples(binary_cohort, None)[0]

    for view in list_class_views(outcome):
        sample = build_sample(
            view.to_binary_outcome(outcome), view.to_binary_prediction(prediction)
        )
        if (target := factory.build_target(sample, "")).metrics:
            yield DevelopmentTarget(target, view)
    selection, model = factory.selection, prediction.model
    is_requested = PAIRWISE_AUC.name in selection.explicit_names or _includes_all(selection)
    for pair in list_class_pairs(outcome) if is_requested and not outcome.is_ordered else ():
        projection = PairProjection(pair, np.isin(outcome.codes, (pair.first, pair.second)))
        scores = Prediction(model, "score", projection.compute_risks(prediction.values))
        sample = projection.restrict_sample(build_sample(pair.to_binary_outcome(outcome), scores))
        target = EvaluationTarget(sample=sample, metrics=(PAIRWISE_AUC,), model=model, title=model)
        yield DevelopmentTarget(target, projection)
