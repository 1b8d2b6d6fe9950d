"""Gives the verdict on a model whose marker has drifted, through the usual verdict pipeline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.horizon_result import analyze_horizon
from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.core.cohort import Cohort
from prognoval.core.verdicts import Verdict
from prognoval.metrics.registry import select_metrics
from prognoval.reporting.sections.builder import ReportBuilder
from prognoval.reporting.sections.evaluation import build_evaluation_sections
from prognoval.reporting.verdicts.build import add_verdicts
from prognoval.reporting.verdicts.conventions import CONVENTIONAL_METRICS
from prognoval.reporting.verdicts.decision_rule import CriterionBounds
from prognoval.reporting.verdicts.protocol import StudyProtocol


@dataclass(frozen=True)
class DriftCriteria:
    """The criteria that a model must still meet under drift."""

    protocol: StudyProtocol | None
    """If None, the conventions on calibration apply."""
    recorded_options: Mapping[str, object]
    """The options as a report stores them. Verdicts depend on some, such as the setting."""

    def restrict_metrics(self, spec: EvaluationSpec) -> EvaluationSpec:
        """Return `spec` with no bootstrap, and only the metrics on which the verdict depends."""
        criteria = self.protocol and (self.protocol.criteria or self.protocol.statistical_criteria)
        names = [item.measure if item.group is None else "p_worst" for item in criteria or ()]
        if not self._is_clinical:
            names = [*CONVENTIONAL_METRICS, "observed_risk", *names]
        selection = MetricSelection(select_metrics(names), (), is_full_report=False)
        return replace(spec.with_selection(selection), bootstrap=None)

    def evaluate(self, cohort: Cohort, spec: EvaluationSpec) -> Verdict:
        """Return the clinical verdict if there are clinical criteria, or else the statistical."""
        cohort, builder = spec.models.add_predictions(cohort), ReportBuilder()
        for horizon in spec.horizons:
            evaluation = CohortEvaluation.from_cohort(spec, cohort, horizon)
            if spec.selection.has_groups:  # Criteria on a risk group are read from its table.
                builder.add(build_evaluation_sections(analyze_horizon(evaluation)))
            else:
                builder.add(evaluation.performances[0].estimates.values())
        report = builder.build("", "", (), settings=spec.interval_settings, source=None)
        report = replace(report, options=dict(self.recorded_options))
        verdicts = add_verdicts(report, self.protocol).verdicts
        assert verdicts
        return verdicts.clinical if self._is_clinical else verdicts.statistical

    @property
    def _is_clinical(self) -> bool:
        return bool(self.protocol and self.protocol.criteria)


def list_violated_criteria(verdict: Verdict) -> list[str]:
    """Return the criteria whose point estimates are missing or out of bounds."""
    return [
        result.criterion
        for result in verdict.criteria
        if result.estimate is None
        or not CriterionBounds(
            -math.inf if result.at_least is None else result.at_least,
            math.inf if result.at_most is None else result.at_most,
        ).contains(result.estimate)
    ]
