"""Loads paired samples that have no outcomes."""

from dataclasses import dataclass

from prognoval.analysis.marker.cohort import check_one_row_per_patient
from prognoval.cohort.loader import LoadedInputs, load_inputs
from prognoval.cohort.patient_ids import count_patients, is_patient_id_name
from prognoval.core.column_specs import ModelInputSpec, ReadOptions
from prognoval.io.column_selection import fold_name


@dataclass(frozen=True)
class SampleSpec:
    """The columns to read from a table with one row for each sample."""

    inputs: ModelInputSpec
    read_options: ReadOptions
    id_column: str | None
    """If None, a column of ids is detected by its name."""
    checks_ids: bool


def load_samples(data: object, spec: SampleSpec) -> LoadedInputs:
    """Load the complete rows. Raises InputError if a patient has several."""

    def is_id_column(name: str) -> bool:
        if spec.id_column:
            return fold_name(name) == fold_name(spec.id_column)
        return is_patient_id_name(name)

    samples = load_inputs(data, spec.inputs, spec.read_options, also_read=is_id_column)
    if spec.checks_ids:
        check_one_row_per_patient(
            samples.table.height, count_patients(samples.table, spec.id_column)
        )
    return samples
