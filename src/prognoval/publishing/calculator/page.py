"""The calculator's page. A model file's text reaches it only as escaped text or as JSON."""

import base64
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np

from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.provenance import get_versions
from prognoval.core.time_units import format_duration
from prognoval.models.kinds import Model, collect_inputs, list_strata
from prognoval.models.metadata import InputDefinition
from prognoval.publishing.calculator.model_data import build_model_data
from prognoval.publishing.evidence import ModelEvaluation, summarize_evidence
from prognoval.publishing.horizons import LabeledHorizon

_SCRIPTS = ("terms.js", "hazards.js", "risks.js", "form.js")


@dataclass(frozen=True)
class FormField:
    """One input of the calculator's form."""

    label: str
    unit: str | None
    options: tuple[str, ...]
    hint: str
    is_date: bool
    is_optional: bool
    input_mode: str
    """The HTML `inputmode`. A phone's numeric keypads have no minus sign."""


def render_calculator(
    model: Model, horizons: Sequence[LabeledHorizon], evaluations: tuple[ModelEvaluation, ...]
) -> str:
    """Return the calculator as a self-contained HTML document."""
    directory = files(__package__) / "templates"
    script = "\n".join(['"use strict";', *((directory / n).read_text("utf-8") for n in _SCRIPTS)])
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("prognoval.publishing.calculator"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    first_stratum = list_strata(model)[0]
    return environment.get_template("calculator.html").render(
        model=model,
        fields=[
            _build_form_field(name, model_input)
            for name, model_input in collect_inputs(model).items()
        ],
        horizons=horizons,
        outcomes=_list_outcomes(model, horizons),
        is_score=model.kind == "points",
        has_strata=bool(first_stratum.label),
        unit=getattr(first_stratum.model, "unit", None),
        group_basis=_describe_group_basis(model),
        evidence_summary=summarize_evidence(evaluations),
        evaluations=evaluations,
        data=build_model_data(model, horizons),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=get_versions()["prognoval"],
    )


def _list_outcomes(model: Model, horizons: Sequence[LabeledHorizon]) -> list[str]:
    """Return the phrase for each risk that the page shows."""
    labels = [f" {quote_text(label)}" for label in model.class_labels] or [""] * model.has_risks
    return [f"the outcome{label}{horizon.label}" for horizon in horizons for label in labels]


def _build_form_field(name: str, model_input: InputDefinition) -> FormField:
    low, high = model_input.range or (-math.inf, math.inf)
    match math.isfinite(low), math.isfinite(high):
        case True, True:
            hint = f"From {format_exact(low)} to {format_exact(high)}"
        case True, False:
            hint = f"{format_exact(low)} or more"
        case False, True:
            hint = f"{format_exact(high)} or less"
        case _:
            hint = "The model states no range, so check this value yourself"
    options = tuple(
        level if isinstance(level, str) else format_exact(level) for level in model_input.levels
    )
    if model_input.date and math.isfinite(low + high):
        hint = f"From {_format_date(low)} to {_format_date(high)}"
    if model_input.integer:
        hint += ". Whole numbers only"
    if model_input.optional:
        hint += ". Leave it empty if it is not known"
    input_mode = "text" if low < 0 else "numeric" if model_input.integer else "decimal"
    unit = None if model_input.date else model_input.unit
    return FormField(
        model_input.label or name,
        unit,
        options,
        hint,
        model_input.date,
        model_input.optional,
        input_mode,
    )


def _format_date(years: float) -> str:
    """Return the ISO date of a moment in calendar years, such as 2020.5."""
    start, end = (np.datetime64(math.floor(years) - 1970 + k, "Y").astype("M8[D]") for k in (0, 1))
    return str(start + (end - start) * (years % 1))


def _describe_group_basis(model: Model) -> str:
    if model.groups and model.groups.horizon and model.time_unit:
        return f" (by the risk within {format_duration(model.groups.horizon, model.time_unit)})"
    return ""
