"""The final model as a model file, with its performance and a summary of its cohort."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prognoval.analysis.development.results import (
    HorizonPerformance,
    InternalValidationResult,
)
from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.procedures.fitted_regression import FittedRegression
lazy from prognoval.models.files import build_model
lazy from prognoval.models.fingerprint import compute_cohort_fingerprint
lazy from prognoval.models.kinds import Model, collect_inputs
lazy from prognoval.models.metadata import InputDefinition

_MAX_CLAIMS = 1_000
_GROUP_LABELS = frozendict({2: ("low", "high"), 3: ("low", "medium", "high")})


def build_model_file(validation: InternalValidationResult, name: str, source: str) -> Model:
    """Return the final regression as a model called `name`, with `source` as its provenance.

    Raises:
        NotEstimableError: If no model file can hold the regression.
    """
    regression = validation.final_model
    assert isinstance(regression, FittedRegression)
    model = regression.build_model(name)
    content = model.model_dump(exclude_defaults=True)
    content.setdefault("outcome", validation.cohort.outcome.description)
    content["source"] = source
    content["development"] = _build_development_table(validation, regression, model)
    if validation.has_event_outcome:
        content |= _build_groups_table(validation.horizons[-1])
    return build_model(content)


def _build_groups_table(performance: HorizonPerformance) -> dict[str, Any]:
    sample = performance.target.sample
    cuts, is_risk = performance.group_rule.estimate_cuts(sample).tolist(), performance.is_risk
    if not cuts or (is_risk and cuts[-1] >= 1):
        return {}
    numbered_labels = [f"group {group_number}" for group_number in range(1, len(cuts) + 2)]
    groups = {
        "on": "index",
        "cuts": cuts,
        "labels": _GROUP_LABELS.get(len(cuts) + 1, numbered_labels),
    }
    on_risk = {"on": "risk", "horizon": sample.time_grid.horizon}
    return {"groups": groups | on_risk if is_risk else groups}


def _build_development_table(
    validation: InternalValidationResult, regression: FittedRegression, model: Model
) -> dict[str, Any]:
    cohort, likelihood = validation.cohort, regression.equations[0].likelihood
    # The rows that it was fitted to, with their weights, and imputed where they were.
    inputs, counts = regression.context.inputs.take(likelihood.rows), likelihood.counts
    return {
        "patients": cohort.outcome.row_count,
        "events": int(cohort.outcome.is_case.sum()) if validation.has_event_outcome else None,
        "fingerprint": compute_cohort_fingerprint(model, cohort, validation.procedure.name),
        "landmark": cohort.landmark if model.time_unit else None,
        "index": None
        if model.kind == "multinomial"
        else _summarize_values(model.compute_linear_predictor(inputs), counts),
        "inputs": {
            name: _summarize_values(inputs[name], counts, description)
            for name, description in collect_inputs(model).items()
            if not description.optional
        },
        "claims": [*_iter_claims(validation)][:_MAX_CLAIMS],
    }


def _summarize_values(
    values: InputValues, counts: FloatArray, description: InputDefinition | None = None
) -> dict[str, Any]:
    weights = counts / counts.sum()
    if isinstance(values, CategoricalArray):
        proportions = np.bincount(values.codes, weights, len(values.levels))
        return {
            "shares": dict(zip(values.levels, map(_round_significant, proportions), strict=True))
        }
    if description and description.levels:
        levels = map(float, description.levels)
        return {
            "shares": {
                format_exact(level): _round_significant(weights @ (values == level))
                for level in levels
            }
        }
    mean = float(weights @ values)
    variance = float(counts @ np.square(values - mean)) / (counts.sum() - 1)
    return {"mean": _round_significant(mean), "sd": _round_significant(variance**0.5)}


def _iter_claims(validation: InternalValidationResult) -> Iterator[dict[str, Any]]:
    """Yield the corrected estimates. The apparent ones are not claims about new patients."""
    for performance in validation.horizons:
        if performance.outcome_class is not None:
            continue
        for row in performance.corrected.estimates.values():
            if row.estimate is None or not (
                row.threshold is None or performance.target.has_explicit_thresholds
            ):
                continue
            numbers = {"estimate": row.estimate, "se": row.se}
            if row.lower is not None and row.upper is not None:
                numbers |= {"lower": row.lower, "upper": row.upper}
            yield {
                "measure": METRIC_REGISTRY[row.measure].reported_name,
                "stage": "corrected",
                "level": validation.spec.settings.level,
                "horizon": row.horizon,
                "threshold": row.threshold,
                **{
                    key: _round_significant(value)
                    for key, value in numbers.items()
                    if value is not None
                },
            }


def _round_significant(value: float) -> float:
    return float(f"{value:.6g}")
