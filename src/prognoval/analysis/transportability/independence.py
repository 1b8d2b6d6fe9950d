"""Checks whether the validation patients are independent of those that the models were built on."""

from dataclasses import dataclass

from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.analysis.transportability.joined_inputs import take_first_imputation
from prognoval.analysis.transportability.overlap import CohortOverlap, estimate_overlap
from prognoval.core.cohort import Cohort
from prognoval.core.verdicts import ValidationSetting
from prognoval.models.fingerprint import is_development_cohort
from prognoval.models.predictor import Predictor

MIN_APPARENT_OVERLAP = 0.1
"""The proportion of shared patients from which a validation is apparent, and meets no verdict."""


@dataclass(frozen=True)
class CohortIndependence:
    """The evidence, from fingerprints and matching rows, that the cohorts share patients."""

    models_built_on_validation: tuple[str, ...]
    """The models whose fingerprint matches the validation cohort."""
    models_built_elsewhere: tuple[str, ...] = ()
    """The models whose fingerprint does not match the development cohort that was supplied."""
    overlap: CohortOverlap | None = None
    """None without a development cohort."""

    @property
    def setting(self) -> ValidationSetting | None:
        """The strongest setting that the study can claim, or None if the data set no limit."""
        if self.models_built_on_validation:
            return "apparent"
        if self.overlap is None or not self.overlap.shared_count:
            return None
        proportion = self.overlap.shared_count / self.overlap.patient_count
        return "apparent" if proportion >= MIN_APPARENT_OVERLAP else "internal"


def assess_independence(
    models: ModelSet, validation: Cohort, development: Cohort | None
) -> CohortIndependence:
    """Compare `validation` with the fingerprints of `models`, and with `development` if set."""
    built_on_validation = tuple(
        model.name for model in models.predictors if _is_built_on(model, validation)
    )
    if development is None:
        return CohortIndependence(built_on_validation)
    built_elsewhere = tuple(
        model.name
        for model in models.predictors
        if _has_fingerprint(model) and not _is_built_on(model, development)
    )
    overlap = estimate_overlap(
        take_first_imputation(development), take_first_imputation(validation), models.input_requests
    )
    return CohortIndependence(built_on_validation, built_elsewhere, overlap)


def _has_fingerprint(model: Predictor) -> bool:
    record = model.model_file.development if model.model_file else None
    return bool(record and record.fingerprint)


def _is_built_on(model: Predictor, cohort: Cohort) -> bool:
    model_file = model.model_file
    return model_file is not None and is_development_cohort(model_file, cohort, model.name)
