"""Loads a cohort with a marker. Its rows must be independent, with one for each patient."""

from dataclasses import replace

from prognoval.analysis.marker.marker import Marker, add_marker_input, create_marker
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.cohort.loader import load_cohorts
from prognoval.cohort.spec import CohortSpec
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count

PREDICTORS_KEY = "(predictors)"
"""The key of the marker's and the covariates' inputs in `Cohort.inputs`."""


def load_marker_cohort(data: object, spec: MarkerSpec) -> tuple[Cohort, Marker]:
    """Return the cohort and its marker, whose values are added to the predictors' inputs."""
    cohort = load_independent_cohort(data, spec.cohort, accepts_landmark=spec.accepts_landmark)
    spec.validation.check_horizons(cohort)
    inputs = cohort.inputs[PREDICTORS_KEY]
    marker = create_marker(spec.term, inputs, spec.category_references)
    all_inputs = {**cohort.inputs, PREDICTORS_KEY: add_marker_input(inputs, marker)}
    return replace(cohort, inputs=all_inputs), marker


def load_independent_cohort(
    data: object, spec: CohortSpec, *, accepts_landmark: bool = False
) -> Cohort:
    """Load the single cohort of `spec`. Raises InputError if a patient has several rows."""
    (cohort,) = load_cohorts(data, spec)
    if (cluster := cohort.design.cluster) is not None:
        patient_count = int(cluster.max()) + 1
        check_one_row_per_patient(cluster.size, patient_count, accepts_landmark=accepts_landmark)
    return cohort


def check_one_row_per_patient(
    row_count: int, patient_count: int, *, accepts_landmark: bool = False
) -> None:
    """Raise InputError if `patient_count` is less than `row_count`."""
    if patient_count < row_count:
        landmark_hint = ", or pass --id, --visit and --landmark" if accepts_landmark else ""
        raise InputError(
            f"There are {row_count:,} rows from {format_count(patient_count, 'patient')}, by their "
            "ids, but a marker's tests need independent rows. Keep one row for each patient with "
            f"--where{landmark_hint}. If rows with the same id are different patients, pass --id "
            "none."
        )
