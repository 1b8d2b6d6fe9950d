"""Divides an evaluation into views: the whole, each class or split, and each pair."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from prognoval.analysis.evaluation.cohort_evaluation import renumber_clusters
from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.evaluation.target_factory import CutPoints
from prognoval.cohort.columns.levels import Level
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument, format_list, quote_text
from prognoval.core.outcome import ClassOutcome
from prognoval.samples.class_views import ClassView, list_class_pairs, list_class_views

type ViewRole = Literal["joint", "class", "chosen_class", "pair"]

CLASS_METRICS = (
    *("auc", "observed_risk", "mean_risk", "oe_ratio"),
    *("calibration_intercept", "calibration_slope", "ici", "brier"),
)
"""The default metrics of each class or split."""


@dataclass(frozen=True)
class OutcomeTypeSpec:
    """The evaluation of a multinomial, ordinal or continuous outcome."""

    evaluation: EvaluationSpec
    """The columns, models and settings. Its metrics are those of a class that gets thresholds."""
    joint_selection: MetricSelection
    pair_selection: MetricSelection
    chosen_class: str | None = None
    """The value of --outcome-class. If it is set, the other classes get `other_selection`."""
    other_selection: MetricSelection | None = None


@dataclass(frozen=True, eq=False)
class OutcomeView:
    """A cohort and the evaluation to run in it. Only the joint view keeps the original outcome."""

    role: ViewRole
    label: str | None
    """The `outcome_class` of its results."""
    cohort: Cohort[Any]
    spec: EvaluationSpec


def iterate_views(cohort: Cohort[Any], spec: OutcomeTypeSpec) -> Iterator[OutcomeView]:
    """Yield each view that has a metric. Raises InputError if `spec` chooses an unknown class."""
    outcome, evaluation = cohort.outcome, spec.evaluation
    class_views = list_class_views(outcome) if isinstance(outcome, ClassOutcome) else []
    chosen = None if spec.chosen_class is None else _find_view(outcome, spec.chosen_class)
    if spec.joint_selection.metrics:
        joint_spec = _remove_thresholds(evaluation, spec.joint_selection)
        yield OutcomeView("joint", None, cohort, joint_spec)
    for view in class_views:
        view_spec = evaluation
        if spec.other_selection and view != chosen:
            view_spec = _remove_thresholds(evaluation, spec.other_selection)
        if view_spec.selection.metrics:
            factory = replace(view_spec.target_factory, event_phrase="were in it")
            yield OutcomeView(
                "chosen_class" if view == chosen else "class",
                view.label,
                replace(
                    cohort,
                    outcome=view.to_binary_outcome(outcome),
                    predictions=tuple(map(view.to_binary_prediction, cohort.predictions)),
                ),
                replace(view_spec, target_factory=factory, cohort_count=len(class_views)),
            )
    for pair in list_class_pairs(outcome) if spec.pair_selection.metrics else ():
        rows = pair.find_rows(outcome)
        members = renumber_clusters(replace(cohort, inputs={}).take(rows))
        pair_cohort = replace(
            members,
            outcome=pair.to_binary_outcome(outcome.take(rows)),
            predictions=tuple(map(pair.to_binary_prediction, members.predictions)),
        )
        pair_spec = _remove_thresholds(evaluation, spec.pair_selection)
        yield OutcomeView("pair", pair.label, pair_cohort, pair_spec)


def _remove_thresholds(spec: EvaluationSpec, selection: MetricSelection) -> EvaluationSpec:
    """Return `spec` with the metrics of `selection`, and no thresholds."""
    factory = replace(
        spec.target_factory,
        selection=selection,
        thresholds=CutPoints("threshold", {}),
        protocol_thresholds=(),
    )
    return replace(spec, target_factory=factory, dependent_options=())


def _find_view(outcome: ClassOutcome, name: str) -> ClassView:
    """Return the class called `name`, or the split that begins with it."""
    views = list_class_views(outcome)
    label = name.strip().removeprefix(">=").strip() if outcome.is_ordered else name
    key = Level.from_value(label).key
    indices = [index for index, text in enumerate(outcome.classes) if text == label]
    indices += [
        index
        for text, index in (
            *((text, index) for index, text in enumerate(outcome.classes)),
            *outcome.predicted_indices.items(),
        )
        if Level.from_value(text).key == key
    ]
    for view in views:
        if indices and view.start == indices[0]:
            return view
    choices = format_list([format_argument(view.label) for view in views], "or")
    noun = "split" if outcome.is_ordered else "class"
    raise InputError(f"--outcome-class {quote_text(name)} is not a {noun}. Choose {choices}.")
