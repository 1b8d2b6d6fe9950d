"""The summary items on what was evaluated, the strength of the design, and fitness for purpose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.core import verdicts
from prognoval.core.fact_lines import format_fact_line
from prognoval.core.formatting import (
    format_count,
    format_list,
    format_percent,
    format_truncated_list,
    quote_text,
)
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report, SummaryItem, Tone
from prognoval.reporting.summary.frequencies import choose_denominator, format_frequency
from prognoval.reporting.summary.lines import MAX_DETAILED_LINES, MIXED, join_sentences
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

_DESIGN_CONCLUSIONS: frozendict[verdicts.ValidationSetting | None, tuple[str, Tone, str]] = (
    frozendict(
        {
            "external": (
                "Strong design",
                "good",
                "The test was in patients from other centres, which is the hardest kind.",
            ),
            "temporal": (
                "Moderate design",
                "unsure",
                "The test was in later patients from the model's own centres, "
                "so it shows nothing of other places.",
            ),
            "internal": (
                "Weak design",
                "unsure",
                "The test was in patients from the model's own source, "
                "so it shows nothing of other times or places.",
            ),
            "apparent": (
                "No independent test",
                "bad",
                "The model was built on these patients, so the results flatter it.",
            ),
            None: (
                "Design not stated",
                "unsure",
                "The strength of the evidence depends on where the patients came from, "
                "which was not stated (--setting).",
            ),
        }
    )
)
_PURPOSE_CONCLUSIONS: frozendict[verdicts.VerdictStatus, tuple[str, Tone]] = frozendict(
    {
        "met": ("Yes", "good"),
        "not met": ("No", "bad"),
        "inconclusive": ("Cannot tell", "unsure"),
        "not assessed": ("Not judged", "neutral"),
    }
)
_INTERNAL_EXTERNAL_NOTE = (
    "That speaks for centres like these, but the final model was tested in no other."
)
INDIVIDUAL_OUTCOME_ITEM = SummaryItem(
    "Can it foretell one patient's outcome?",
    "A risk describes a group of similar patients, and cannot say which of them will have the "
    "event.",
    "No",
)


def build_design_item(
    report: Report, estimate_sets: Sequence[ScopedEstimates], subject: str = ""
) -> SummaryItem:
    """Return the item on what was evaluated and how. `subject` replaces the list of models."""
    short, tone, design = _DESIGN_CONCLUSIONS[report.setting]
    validation = report.methods_summary.design
    if validation and any(estimates.is_corrected for estimates in estimate_sets):
        method = validation.description
        if report.setting == "internal" and any(
            estimates.has_centres for estimates in estimate_sets
        ):
            short, design = "Internal-external design", _INTERNAL_EXTERNAL_NOTE
        design = f"How it would do in new patients was estimated by {method}. {design}"
    if report.profile.is_meta_analysis:
        study_count = report.cohort_summary.get_total(MetadataKey.STUDIES)
        short, tone = f"{study_count or 'Several'} studies pooled", "neutral"
        design = "The answers are averages, and the evidence is as strong as those studies are."
    if any(finding.code == "few_events" for finding in report.findings):
        short, tone = f"{short}, few events", "unsure" if tone == "good" else tone
    elif any(finding.code in ("few_patients", "small_classes") for finding in report.findings):
        short, tone = f"{short}, few patients", "unsure" if tone == "good" else tone
    text = join_sentences(
        _describe_cohort(report, estimate_sets, subject or _format_model_subject(estimate_sets)),
        *_list_conventions(report),
        design,
    )
    return SummaryItem(
        "What was tested, and how strong is the evidence?", text, short, tone, "scope"
    )


def add_broker_note(item: SummaryItem, look_count: int) -> SummaryItem:
    """Return `item`, amended for `look_count` looks at sealed outcomes if it is on the design."""
    if item.topic != "scope":
        return item
    if look_count == 1:
        return replace(item, text=f"{item.text} The outcomes were sealed until this look.")
    text = f"{item.text} But earlier looks at these outcomes may have shaped the predictions."
    return replace(item, text=text, short="Not an independent test", tone="bad")


def _format_model_subject(estimate_sets: Sequence[ScopedEstimates]) -> str:
    models = list(
        dict.fromkeys(estimates.scope.model for estimates in estimate_sets if estimates.scope.model)
    )
    if len(models) > MAX_DETAILED_LINES:
        return f"{len(models):,} models were"
    names = format_list([quote_text(model) for model in models]) or "The model"
    return f"{names} {'were' if models[1:] else 'was'}"


def _describe_cohort(report: Report, estimate_sets: Sequence[ScopedEstimates], subject: str) -> str:
    repeated_rows, outcome = report.cohort_summary.repeated_rows, report.cohort_summary.outcome
    profile = report.profile
    is_development = profile.objective == "performance" and not profile.evaluates_existing_model
    text = f"{subject} {'built and evaluated' if is_development else 'evaluated'}"
    cohorts = list(
        dict.fromkeys(
            estimates.scope.cohort for estimates in estimate_sets if estimates.scope.cohort
        )
    )
    if cohorts[1:] and report.settings.has_landmarks:
        return f"{text} at {format_truncated_list(cohorts, 4)}, in the patients still at risk then."
    if cohorts[1:]:
        return f"{text} in {len(cohorts):,} cohorts: {format_truncated_list(cohorts, 3)}."
    last = max(estimate_sets, key=lambda estimates: estimates.scope.horizon or 0)
    overall_rows = [row for row in last.rows if row.centre is row.subgroup is row.versus is None]
    # A corrected risk may be that of the held-out patients alone.
    risks = [
        row for row in overall_rows if row.measure == "observed_risk" and row.stage != "corrected"
    ]
    row = next(iter((*risks, *overall_rows)), None)
    if row is None or row.n is None:
        return f"{text}."
    if repeated_rows and repeated_rows.patient_count:
        text += f" in {format_fact_line(repeated_rows).text}"
    else:
        text += f" in {format_count(row.n, 'row' if repeated_rows else 'patient')}"
    text += "".join(f" ({cohort})" for cohort in cohorts)
    if outcome and outcome.kind:
        is_total = not last.has_metric("pairwise_auc")
        opening = text if is_total else f"{subject} evaluated"
        weights = "The answers are weighted." * report.settings.has_weights
        return join_sentences(f"{opening}. The outcome is {outcome.description}.", weights)
    if row.events is None:
        return f"{text}."
    counts = (
        c.event_patient_count for c in report.cohort_summary.events if c.horizon == row.horizon
    )
    patient_count = next(counts, None) if repeated_rows else row.events
    text += (
        f", where {row.events:,} rows" if patient_count is None else f", of whom {patient_count:,}"
    )
    event_text = f" ({outcome.event_description})" if outcome and outcome.event_description else ""
    text += f" had the event{event_text}{last.horizon_label}."
    risk = risks[0].estimate if risks and not report.profile.is_meta_analysis else None
    return join_sentences(text, _describe_risk_adjustment(report, risk, row.events / row.n))


def _describe_risk_adjustment(report: Report, risk: float | None, crude_risk: float) -> str:
    """Explain why the reported risk differs from `crude_risk`, which is events / patients."""
    denominator = choose_denominator(risk)
    if prevalence := report.settings.prevalence:
        return f"The answers assume that {format_percent(prevalence, 6)} of the population have it."
    if report.settings.has_delayed_entry:
        return "The answers allow for patients who joined late, and so had already survived."
    if report.settings.has_weights:
        return "The answers are weighted."
    if risk is None or format_frequency(risk, denominator) == format_frequency(
        crude_risk, denominator
    ):
        return ""
    frequency = format_frequency(risk, denominator)
    return f"Allowing for those not followed that long, that is {frequency} in {denominator:,}."


def _list_conventions(report: Report) -> Iterator[str]:
    """Yield how the other items count patients, time and competing events."""
    summary = report.cohort_summary
    if summary.repeated_rows:
        yield "Below, each row counts as a patient."
    if report.settings.has_landmarks:
        yield "Time is counted from the landmark."
    if summary.outcome and summary.outcome.has_competing_events:
        yield "A patient who had a competing event first counts as not having the event."


def build_purpose_item(report: Report) -> SummaryItem | None:
    """Return the item on the clinical verdict, or None if `report` has no verdicts."""
    if report.verdicts is None:
        return None
    clinical, protocol = report.verdicts.clinical, report.verdicts.protocol
    short, tone = _PURPOSE_CONCLUSIONS[clinical.verdict]
    by_model: dict[str | None, set[str]] = {}
    for scope_verdict in clinical.cases:
        if not scope_verdict.development or scope_verdict.verdict == "not met":
            by_model.setdefault(scope_verdict.model, set()).add(scope_verdict.verdict)
    if clinical.verdict != "met" and {"met"} in by_model.values():
        short, tone = MIXED, "unsure"
    aim = f'The aim is "{protocol.aim.rstrip(".")}".' if protocol else ""
    reason = clinical.why
    if clinical.verdict == "met":
        criteria = list(
            dict.fromkeys(f'"{judgement.criterion}"' for judgement in clinical.criteria)
        )
        criteria_text = format_truncated_list(criteria, 3)
        reason = f"In these patients it meets every criterion laid down: {criteria_text}."
    return SummaryItem(
        "Is it fit for its purpose?", join_sentences(aim, reason), short, tone, "purpose"
    )
