"""The results of the transportability analysis of one validation cohort."""

from dataclasses import dataclass

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.transportability.case_mix import CaseMixComparison
from prognoval.analysis.transportability.changes import MetricChange
from prognoval.analysis.transportability.development import DevelopmentCohort
from prognoval.analysis.transportability.discrimination import DiscriminationAnalysis
from prognoval.analysis.transportability.independence import CohortIndependence
from prognoval.analysis.transportability.index_distribution import IndexComparison
from prognoval.analysis.transportability.questions import QuestionResults
from prognoval.analysis.transportability.suitability import LandmarkMismatch
from prognoval.core.verdicts import ValidationSetting
from prognoval.models.metadata import PerformanceClaim


@dataclass(frozen=True, eq=False)
class ModelTransportability:
    """The results of one model at one horizon. Only a full report has more than `changes`."""

    target: EvaluationTarget
    changes: tuple[MetricChange, ...]
    index: IndexComparison | None = None
    """Set only at the first horizon."""
    discrimination: DiscriminationAnalysis | None = None
    questions: QuestionResults | None = None
    """Set only for a model file."""


@dataclass(frozen=True, eq=False, kw_only=True)
class HorizonTransportability:
    """The results of every model at one horizon."""

    models: tuple[ModelTransportability, ...]
    case_mix: CaseMixComparison | None
    """Set only at the first horizon of a full report."""
    is_full_report: bool
    has_stacked_imputations: bool


@dataclass(frozen=True, kw_only=True)
class ModelSuitability:
    """The respects in which a validation does not match a model file."""

    model_name: str
    time_unit: str | None
    """The time unit of the model file, and so of the horizons of its claims."""
    has_unmodelled_competing_events: bool
    landmark_mismatch: LandmarkMismatch | None
    unmatched_claims: tuple[PerformanceClaim, ...]


@dataclass(frozen=True, eq=False)
class TransportabilitySummary:
    """The results that do not belong to one horizon."""

    independence: CohortIndependence
    development: DevelopmentCohort | None
    suitability: tuple[ModelSuitability, ...]

    @property
    def setting(self) -> ValidationSetting | None:
        """The strongest setting that the study can claim, or None if the data set no limit."""
        return self.independence.setting
