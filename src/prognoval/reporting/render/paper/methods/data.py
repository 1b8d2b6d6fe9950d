"""The Methods sentences on the patients, the outcome and missing data."""

from collections.abc import Iterator

from prognoval.core.formatting import format_count, format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.reporting.render.paper.methods.context import MethodsContext

_DATA_TEMPLATES = frozendict(
    {
        MetadataKey.LEFT_OUT: "We excluded {}",
        MetadataKey.REPEATED: "Some patients contributed several rows, with {}",
        MetadataKey.LANDMARK: "The landmark was at {}",
        MetadataKey.LANDMARKS: "The landmarks were at {}",
        MetadataKey.ARMS: "The arms held {}",
    }
)
_FOLLOW_UP_TEMPLATES = frozendict(
    {
        MetadataKey.CLASSES: "The patients were {}",
        MetadataKey.DELAYED_ENTRY: "Entry was delayed: {}",
        MetadataKey.FOLLOW_UP: "Follow-up was measured {}",
        MetadataKey.DATES: "Dates were {}",
        MetadataKey.DATA: "Sources: {}",
    }
)
_SETTING_SENTENCES = frozendict(
    apparent="Performance was assessed in the development data, and is therefore apparent.",
    internal="This was an internal validation, in patients from the model's own source.",
    temporal="This was a temporal validation, in later patients from the model's own centres.",
    external="This was an external validation.",
)
_TYPED_KEYS = (
    *(MetadataKey.PATIENTS, MetadataKey.ROWS, MetadataKey.SAMPLES, MetadataKey.STUDIES),
    *(MetadataKey.TABLE, MetadataKey.SELECTED, MetadataKey.OUTCOME, MetadataKey.SETTING),
)
"""Their header lines may name a file, so their sentences are built from the records."""


def describe_data(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the setting, the patients and the outcome."""
    report, cohort = context.report, context.report.cohort_summary
    context.described_keys.update(_TYPED_KEYS)
    if not report.profile.develops_model and (setting := report.setting or report.settings.setting):
        yield _SETTING_SENTENCES[setting]
    yield from _describe_size(context)
    if cohort.selection:
        yield f"Patients were selected by the condition {cohort.selection.condition}."
    yield from context.fill_templates(_DATA_TEMPLATES)
    yield from _describe_outcome(context)
    yield from context.fill_templates(_FOLLOW_UP_TEMPLATES)


def _describe_size(context: MethodsContext) -> Iterator[str]:
    report, cohort = context.report, context.report.cohort_summary
    phrases = {line.key: line.phrase for line in report.fact_lines}
    patients = phrases.get(MetadataKey.PATIENTS)
    if MetadataKey.STUDIES in phrases:
        suffix = f", with {patients}" if patients else ""
        yield f"We pooled the results of {phrases[MetadataKey.STUDIES]}{suffix}."
    elif report.profile.has_group_counts and patients:
        yield f"We analysed the counts of events in each risk group, for {patients}."
    elif (size := cohort.size) and size.count is not None and len(report.cohort_summaries) == 1:
        yield f"We analysed {format_count(size.count, size.unit)}."


def _describe_outcome(context: MethodsContext) -> Iterator[str]:
    cohort = context.report.cohort_summary
    if cohort.outcome is None:
        return
    kind = "the time to an event" if context.is_time_to_event else "binary"
    kind += ", with competing risks" * context.has_competing_events
    coding = cohort.outcome.description
    # The description of any other type of outcome states that type.
    yield f"The outcome was {coding if context.report.outcome_type else f'{kind} ({coding})'}."
    if horizons := [counts.horizon_label.strip() for counts in cohort.events if counts.horizon]:
        yield f"We assessed predictions of the event {format_list(horizons)}."


def describe_missing_values(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the exclusion and imputation of missing values."""
    report, source = context.report, context.report.source
    context.described_keys.add(MetadataKey.IMPUTATIONS)
    if source and source.dropped:
        yield f"Missing values led to the exclusion of {format_count(source.dropped, 'row')}."
    elif report.settings.drops_incomplete_rows:
        yield "We used a complete-case analysis."
    if text := report.methods_summary.get_text(MetadataKey.IMPUTATIONS):
        yield f"Missing values were multiply imputed ({text}){context.cite('white2011')}."
    if any("multiply_imputed" in row.traits for row in report.measures):
        yield f"Estimates were combined by Rubin's rules{context.cite('rubin1987')}."
