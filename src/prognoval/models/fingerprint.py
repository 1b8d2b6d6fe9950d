"""Digests that identify a model's development cohort, and a model's equation."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.outcome import EventOutcome, Outcome
from prognoval.models.kinds import Model, StratifiedModel, collect_inputs
from prognoval.models.kinds.hazard_spec import BASELINE_KEYS
from prognoval.terms.formatting import format_term

_DECIMALS = 5
_DIGEST_LENGTH = 32
_MAX_SIZE_RATIO = 4
"""The development cohort can exceed its recorded size if incomplete rows were dropped in fitting.
"""
_DESCRIPTIVE_KEYS = {
    "format",
    "name",
    "outcome",
    "population",
    "source",
    "inputs",
    "patients",
    "development",
}
_TERM_KEYS = ("recalibration", "scale", *BASELINE_KEYS)


def compute_fingerprint(outcome: Outcome, linear_predictor: FloatArray) -> str:
    """Return a digest of every patient's `outcome` and `linear_predictor`.

    It is one hash of all the patients, so none can be recovered from it. It does not depend on the
    order of the rows, the unit of time, or the names and spelling of the columns.
    """
    columns = [outcome.arrays[0].astype(np.float64), np.round(linear_predictor, _DECIMALS) + 0.0]
    if isinstance(outcome, EventOutcome) and outcome.is_time_to_event:
        columns.append(np.unique(outcome.follow_up_time, return_inverse=True)[1].astype(np.float64))
    table = np.array(columns, "<f8")
    return hashlib.sha256(table[:, np.lexsort(table)].tobytes()).hexdigest()[:_DIGEST_LENGTH]


def compute_cohort_fingerprint(model: Model, cohort: Cohort, name: str) -> str | None:
    """Return the fingerprint of the complete cases of `model`, whose inputs are under `name`.

    It is therefore the same whether incomplete rows are dropped or imputed. It is None if no row is
    complete.
    """
    imputation, outcome, inputs = cohort.design.imputation, cohort.outcome, cohort.inputs[name]
    exclusion_masks = [
        cohort.imputed_masks[input_name]
        for input_name in collect_inputs(model)
        if input_name in cohort.imputed_masks
    ]
    exclusion_masks += [] if imputation is None else [imputation > 0]
    rows = (
        np.flatnonzero(~np.any(exclusion_masks, axis=0))
        if exclusion_masks
        else np.arange(inputs.size)
    )
    if model.kind == "cox":  # A Cox model treats competing events as censored.
        outcome = replace(outcome, status=(outcome.status == 1).astype(outcome.status.dtype))
    return (
        compute_fingerprint(outcome.take(rows), model.compute_linear_predictor(inputs)[rows])
        if rows.size
        else None
    )


def is_development_cohort(model: Model, cohort: Cohort, name: str) -> bool:
    """Return whether `model` was developed on `cohort`, before or after its filter and landmark."""
    if not ((record := model.development) and record.fingerprint):
        return False
    imputation = cohort.design.imputation
    patient_count = (
        cohort.outcome.row_count if imputation is None else np.count_nonzero(imputation == 0)
    )
    # Sorting a large cohort is slow, and its size alone usually excludes a match.
    if record.patients and patient_count > _MAX_SIZE_RATIO * record.patients:
        return False
    if record.fingerprint == compute_cohort_fingerprint(model, cohort, name):
        return True
    unfiltered = cohort.read_unfiltered(record.landmark) if cohort.read_unfiltered else None
    return unfiltered is not None and record.fingerprint == compute_cohort_fingerprint(
        model, unfiltered, name
    )


def compute_equation_digest(model: Model) -> str:
    """Return a digest of all that determines risks and groups, whatever the terms' order and
    spacing.
    """
    text = json.dumps(_describe_equations(model), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def _describe_equations(model: Model) -> dict[str, Any]:
    """Return the content of `model` that determines its predictions, with variables written out."""
    content = model.model_dump(exclude_defaults=True, exclude={*_DESCRIPTIVE_KEYS, "variables"})
    content.get("groups", {}).pop("labels", None)
    if isinstance(model, StratifiedModel):
        strata = {format_term(m.condition): _describe_equations(m.model) for m in model.members}
        return {"groups": content.get("groups"), "strata": strata}
    sections = content.get("causes") or content.get("classes")
    for section in [content, *(sections.values() if isinstance(sections, dict) else ())]:
        for key in _TERM_KEYS:
            if isinstance(section.get(key), str):
                section[key] = format_term(model.scope.parse(section[key]))
        if "terms" in section:
            section["terms"] = {
                format_term(model.scope.parse(text)): coefficients
                for text, coefficients in section["terms"].items()
            }
    return content
