"""Extracts from results files where a model was evaluated, and how it performed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from prognoval.core.elements import IntervalCell
from prognoval.core.errors import InputError
from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_exact, format_list, format_truncated_list, quote_text
from prognoval.core.outcome import OutcomeKind
from prognoval.core.report import Report
from prognoval.core.time_units import format_duration
from prognoval.core.verdicts import Verdict, VerdictStatus
from prognoval.metrics.registry import METRIC_REGISTRY, get_metric
from prognoval.models.fingerprint import compute_equation_digest
from prognoval.models.kinds import Model
from prognoval.reporting.class_parts import format_class_phrase
from prognoval.reporting.render.number_format import format_confidence_level
from prognoval.reporting.render.tables import format_cell
from prognoval.reporting.verdicts.decision_rule import combine_statuses
lazy from prognoval.reporting.results_file import load_results

NO_EVALUATION_TEXT = (
    "No evaluation of this model is known. Its risks may not hold for your patients."
)
_MATCHED_BY_NAME_WARNING = (
    "These results are matched to this model by its name alone. They do not record the equation "
    "that gave their predictions."
)
# The page is public, so a finding that quotes one patient's value stays off it.
_ROW_REFERENCE = re.compile(r"\b(?:rows?|lines?|cells?) [A-Z]*\d")


@dataclass(frozen=True)
class HeadlineEstimate:
    """One formatted estimate, with a sentence on how to interpret it."""

    label: str
    value: str
    interval: str
    interpretation: str


@dataclass(frozen=True)
class ModelEvaluation:
    """The verdicts, facts and main estimates of one study of the model."""

    name: str
    """The name of the cohort, or else of the results file."""
    clinical: VerdictStatus
    statistical: VerdictStatus
    facts: tuple[tuple[str, str], ...]
    estimates: tuple[HeadlineEstimate, ...]
    confidence_level: str
    warnings: tuple[str, ...]

    @property
    def conclusion(self) -> str:
        statuses = {"clinically": self.clinical, "statistically": self.statistical}
        met = [adverb for adverb, status in statuses.items() if status == "met"]
        outcome = f"Validated {format_list(met)} here" if met else "Evaluated"
        return (
            f"{outcome}. Criteria for a stated "
            f"purpose: {self.clinical}. Criteria for accurate risks: {self.statistical}."
        )


def _find_model_name(report: Report, model: Model, file_name: str) -> str:
    """Return the name that `report` gives to the equation of `model`."""
    digest = compute_equation_digest(model)
    names = [name for name, stored_digest in report.equations.items() if stored_digest == digest]
    if names and model.name not in names:
        return names[0]
    if not names and model.name in report.equations:
        raise InputError(
            f"The results in {file_name} are for another equation called "
            f"{quote_text(model.name)}: its "
            "terms, coefficients, baseline or groups differ from this file's. Validate this file, "
            "or publish the one that was validated."
        )
    return model.name


def build_evaluation(report: Report, published: Model, file_name: str) -> ModelEvaluation:
    """Return the evaluation of `published` in `report`.

    Raises InputError if `report` is about another model.
    """
    model = _find_model_name(report, published, file_name)
    match_warning = _MATCHED_BY_NAME_WARNING * (model not in report.equations)
    rows = [row for row in report.measures if row.model == model and row.versus is None]
    if not rows:
        other_models = [
            quote_text(name) for name in dict.fromkeys(r.model for r in report.measures) if name
        ]
        raise InputError(
            f"The results in {file_name} are for "
            f"{format_truncated_list(other_models) if other_models else 'no model'}, "
            f"not for {quote_text(model)}. "
            "Give results from prognoval validate --model with this file."
        )
    verdicts = report.verdicts
    protocol = verdicts.protocol if verdicts else None
    warnings = (
        finding.message
        for finding in report.findings
        if finding.level != "note" and finding.model in (None, model)
        if not _ROW_REFERENCE.search(finding.message)
    )
    return ModelEvaluation(
        name=report.source.name if report.source else file_name,
        clinical=_get_model_status(verdicts.clinical, model) if verdicts else "not assessed",
        statistical=_get_model_status(verdicts.statistical, model) if verdicts else "not assessed",
        facts=(*report.facts, *([("Aim", protocol.aim)] if protocol else [])),
        estimates=tuple(_build_headline_estimates(rows, report)),
        confidence_level=format_confidence_level(report.level),
        warnings=tuple(filter(None, (report.alert, match_warning, *warnings))),
    )


def summarize_evidence(evaluations: tuple[ModelEvaluation, ...]) -> str:
    """Return one line on the evidence, for the top of the page."""
    if not evaluations:
        return NO_EVALUATION_TEXT
    count = len(evaluations)
    met_count, failed_count = (
        sum(status in (entry.clinical, entry.statistical) for entry in evaluations)
        for status in ("met", "not met")
    )
    studies = "one study" if count == 1 else f"{count} studies"

    def format_study_count(study_count: int) -> str:
        return studies if study_count == count else f"{study_count} of {studies}"

    failure = (
        f" It failed a criterion in {format_study_count(failed_count)}." if failed_count else ""
    )
    if not met_count:
        return f"Evaluated in {studies}, which did not establish that it works.{failure}"
    validated = format_study_count(met_count)
    return f"Validated in {validated}, for the patients and criteria there.{failure}"


def _get_model_status(verdict: Verdict, model: str) -> VerdictStatus:
    """Return the status of `model` alone. Other models in the same study do not affect it."""
    model_cases = [scope_verdict for scope_verdict in verdict.cases if scope_verdict.model == model]
    if len(model_cases) == len(verdict.cases):
        return verdict.verdict
    statuses = [
        scope_verdict.verdict
        for scope_verdict in model_cases
        if not scope_verdict.development or scope_verdict.verdict == "not met"
    ]
    return combine_statuses(statuses) if statuses else "not assessed"


def _build_headline_estimates(rows: list[Estimate], report: Report) -> Iterator[HeadlineEstimate]:
    unit = report.settings.time_unit
    kind = OutcomeKind(report.outcome_type) if report.outcome_type else None
    cohorts = {row.cohort for row in rows}
    for row in rows:
        if row.measure not in METRIC_REGISTRY:
            continue
        metric = get_metric(row.measure, kind if row.outcome_class is None else None)
        if not metric.is_headline or metric.is_per_threshold or not _is_overall(row):
            continue
        label = metric.label
        if row.outcome_class is not None:
            label += f", {format_class_phrase(row.outcome_class)}"
        label += f", {row.stage}" if row.stage else ""
        if row.horizon:
            label += (
                f" at {format_duration(row.horizon, unit) if unit else format_exact(row.horizon)}"
            )
        if row.cohort and len(cohorts) > 1:
            label += f" in {row.cohort}"
        value = IntervalCell(row.estimate, row.lower, row.upper)
        cell = format_cell(value, "percent" if metric.is_percentage else "number")
        yield HeadlineEstimate(label, cell.text, cell.interval, metric.interpretation)


def _is_overall(row: Estimate) -> bool:
    return row.stage != "optimism" and row.subgroup is None and row.centre is None


def load_evaluations(model: Model, paths: Sequence[Path]) -> tuple[ModelEvaluation, ...]:
    """Return the evaluation of `model` in each results file of `paths`.

    Raises:
        InputError: If a file is about another model, or two files hold the same study.
    """
    paths_by_evaluation: dict[ModelEvaluation, Path] = {}
    for path in paths:
        evaluation = build_evaluation(load_results(path), model, path.name)
        if duplicate_path := paths_by_evaluation.get(evaluation):
            raise InputError(
                f"{duplicate_path.name} and {path.name} hold the same study, which would be "
                "counted twice. Give one of them."
            )
        paths_by_evaluation[evaluation] = path
    return tuple(paths_by_evaluation)
