"""The table of the final regression's coefficients, and its tuned parameters."""

import math
from collections.abc import Iterator

from prognoval.analysis.development.results import InternalValidationResult
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.formatting import format_number, quote_text
from prognoval.core.summaries import FactRecord, Statement
from prognoval.procedures.fitted_regression import Coefficient, FittedRegression
from prognoval.reporting.sections.development.effects import EFFECT_LABELS, MAX_LOG_RATIO

_MAX_TABLE_ROWS = 200
_MAX_HEADLINE_ROWS = 25


def build_tuning_facts(validation: InternalValidationResult) -> list[FactRecord]:
    """Return a fact for each tuned parameter of the final model."""
    model = validation.final_model
    tuned = model.tuned_parameters if isinstance(model, FittedRegression) else ()
    return [
        Statement(label, format_number(value, 4), build_policy("size")) for label, value in tuned
    ]


def build_coefficient_table(validation: InternalValidationResult) -> Iterator[Table]:
    """Yield the table of coefficients, if the final model is a regression that has any."""
    model = validation.final_model
    if not isinstance(model, FittedRegression) or not (coefficients := model.list_coefficients()):
        return
    largest = sorted(
        coefficients,
        key=lambda coefficient: (not coefficient.is_intercept, -abs(coefficient.estimate)),
    )
    displayed = coefficients if len(coefficients) <= _MAX_TABLE_ROWS else largest[:_MAX_TABLE_ROWS]
    context, z = model.context, validation.coefficient_settings.z
    rows = [_build_row(coefficient, z, context.kind != "linear") for coefficient in displayed]
    columns = (
        TableColumn("cause", "Cause", "text"),
        TableColumn("class", "Class", "text"),
        TableColumn("term", "Term", "text"),
        TableColumn("original", "Published"),
        TableColumn("coefficient", "Coefficient"),
        TableColumn("se", "SE"),
        TableColumn("ratio", EFFECT_LABELS[context.kind], detail=True),
    )
    notes = []
    if context.kind == "multinomial":
        notes.append(f"Each class is compared with {quote_text(context.classes[0])}.")
    elif context.kind == "ordinal":
        notes.append("An odds ratio above 1 makes the higher classes more likely.")
    if len(displayed) < len(coefficients):
        notes.append(
            f"The {len(displayed)} largest of {len(coefficients):,}. --save-model writes them all."
        )
    if all(coefficient.se is None for coefficient in displayed):
        notes.append("The usual standard errors do not hold after selection or shrinkage.")
    elif training_design := model.context.training_design:
        notes += ["Standard errors are robust (sandwich)."] * training_design.needs_sandwich
        notes += ["Standard errors follow Rubin's rules."] * (training_design.imputation_count > 1)
    if any(coefficient.is_basis_column for coefficient in displayed):
        notes.append("The columns of a curve cannot change one at a time, so they have no ratio.")
    if any(" * " in coefficient.term for coefficient in displayed):
        notes.append("The effect of a term in an interaction holds where the other factor is 0.")
    if context.has_follow_up and validation.cohort.outcome.censoring_group is not None:
        notes.append("Fine and Gray's censoring weights are estimated within strata of risk.")
    yield Table(
        name="coefficients",
        title="Coefficients of the final model",
        section="model",
        model=validation.procedure.name,
        columns=tuple(
            column for column in columns if any(row[column.key] is not None for row in rows)
        ),
        rows=tuple({key: cell for key, cell in row.items() if cell is not None} for row in rows),
        note=" ".join(notes),
        headline=len(rows) <= _MAX_HEADLINE_ROWS,
        policy=build_policy("measures", "refits"),
    )


def _build_row(coefficient: Coefficient, z: float, is_log_scale: bool) -> dict[str, Cell]:
    margins = (0.0,) if coefficient.se is None else (0.0, -z * coefficient.se, z * coefficient.se)
    log_ratios = [coefficient.estimate + margin for margin in margins]
    ratio = None
    is_finite = not is_log_scale or max(map(abs, log_ratios)) < MAX_LOG_RATIO
    if is_finite and not (coefficient.is_intercept or coefficient.is_basis_column):
        values = map(math.exp, log_ratios) if is_log_scale else log_ratios
        estimate, lower, upper = (*values, None, None)[:3]
        ratio = IntervalCell(estimate, lower, upper)
    return {
        "cause": coefficient.cause,
        "class": coefficient.outcome_class,
        "term": coefficient.term,
        "original": coefficient.original,
        "se": coefficient.se,
        "coefficient": coefficient.estimate,
        "ratio": ratio,
    }
