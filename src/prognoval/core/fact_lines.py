"""Formats the records of `core.summaries` as the labelled lines at the top of a report."""

from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

from prognoval.core import summaries
from prognoval.core.formatting import (
    format_count,
    format_exact,
    format_list,
    format_number,
    format_p_value,
    format_percent,
)
from prognoval.core.metadata_keys import MetadataKey

SUPPRESSED_TEXT = "hidden"

_EXCLUDED_COUNT_SUPPRESSED = ". The number left out is hidden"
_SIZE_LABELS = frozendict(
    patient=MetadataKey.PATIENTS, row=MetadataKey.ROWS, sample=MetadataKey.SAMPLES
)
_NON_EVENT_LABELS = ("with a competing event", "censored", "followed event-free")
_LEADING_KEYS = (
    *(
        MetadataKey.LANDMARKS,
        MetadataKey.ANSWER,
        MetadataKey.STUDIES,
        MetadataKey.TABLE,
        MetadataKey.SEALED,
    ),
    *(
        MetadataKey.PATIENTS,
        MetadataKey.ROWS,
        MetadataKey.SAMPLES,
        MetadataKey.FOLLOW_UP,
        MetadataKey.DATES,
        MetadataKey.SELECTED,
    ),
    *(
        MetadataKey.LEFT_OUT,
        MetadataKey.LANDMARK,
        MetadataKey.REPEATED,
        MetadataKey.CLUSTERS,
        MetadataKey.WEIGHTS,
    ),
    *(
        MetadataKey.IMPUTATIONS,
        MetadataKey.OUTCOME,
        MetadataKey.EVENTS,
        MetadataKey.CENSORING,
        MetadataKey.ARMS,
        MetadataKey.DEVELOPMENT,
    ),
    *(
        MetadataKey.PROCEDURE,
        MetadataKey.ESTABLISHED,
        MetadataKey.MODEL,
        MetadataKey.RATIOS_ADJUSTED_FOR,
    ),
    *(MetadataKey.EVENTS_PER_PARAMETER, MetadataKey.DESIGN, MetadataKey.PATIENTS_NEEDED),
    *(MetadataKey.PARAMETERS_ALLOWED, MetadataKey.LIMITED_BY, MetadataKey.DRIVEN_BY),
)
"""The order of lines. Those with any other key follow, in the order of their records."""


class FactLine(NamedTuple):
    """One labelled line of a report's header. Its label is `key` followed by `qualifier`."""

    key: str
    text: str
    qualifier: str = ""
    noun_phrase: str = ""
    """`text` with the noun that the label otherwise supplies, such as `686 patients from a.csv`."""

    @property
    def label(self) -> str:
        return self.key + self.qualifier

    @property
    def phrase(self) -> str:
        """The form to use inside a sentence."""
        return self.noun_phrase or self.text


def format_fact_lines(records: Iterable[summaries.FactRecord]) -> list[FactLine]:
    """Return one line for each record, in the report's order."""
    indices = {key: index for index, key in enumerate(_LEADING_KEYS)}
    return sorted(
        map(format_fact_line, records), key=lambda line: indices.get(line.key, len(indices))
    )


@singledispatch
def format_fact_line(record: summaries.FactRecord) -> FactLine:
    """Return the line for `record`. A suppressed count reads `hidden`."""
    assert isinstance(record, summaries.Statement)
    return FactLine(record.key, record.text, record.qualifier)


def _format_count_line(
    key: str, count: int | None, noun: str, suffix: str, qualifier: str = ""
) -> FactLine:
    if count is None:
        return FactLine(key, SUPPRESSED_TEXT, qualifier, f"a hidden number of {noun}s{qualifier}")
    return FactLine(
        key, f"{count:,}{suffix}", qualifier, format_count(count, noun) + qualifier + suffix
    )


def _format_dropped(count: int | None) -> str:
    if count is None:
        return _EXCLUDED_COUNT_SUPPRESSED
    return f", after dropping {count:,} with missing values" if count else ""


def format_non_event_counts(counts: summaries.EventCounts) -> str:
    """Return how follow-up ended for the patients with no event. Empty for a binary outcome."""
    if None in counts.other_counts:
        return "how follow-up ended for the others is hidden"
    pairs = zip(counts.other_counts, _NON_EVENT_LABELS, strict=True)
    return format_list([f"{count:,} {label}" for count, label in pairs if count])


@format_fact_line.register
def _format_size(record: summaries.SampleSize) -> FactLine:
    suffix = f" from {record.source_name}{_format_dropped(record.dropped_count)}"
    return _format_count_line(_SIZE_LABELS[record.unit], record.count, record.unit, suffix)


@format_fact_line.register
def _format_selection(record: summaries.RowSelection) -> FactLine:
    if record.excluded_count is None or record.row_count is None:
        return FactLine(MetadataKey.SELECTED, record.condition + _EXCLUDED_COUNT_SUPPRESSED)
    excluded = f"{record.excluded_count:,} of {format_count(record.row_count, 'row')}"
    return FactLine(MetadataKey.SELECTED, f"{record.condition}, which leaves out {excluded}")


@format_fact_line.register
def _format_zero_weight_rows(record: summaries.ZeroWeightRows) -> FactLine:
    rows = "some rows" if record.row_count is None else format_count(record.row_count, "row")
    return FactLine(MetadataKey.LEFT_OUT, f"{rows} with a weight of 0")


@format_fact_line.register
def _format_landmark(record: summaries.LandmarkCounts) -> FactLine:
    text = f"{format_exact(record.time)}, from which time is counted"
    used, not_at_risk, no_visit = record.used_count, record.not_at_risk_count, record.no_visit_count
    if used is None or not_at_risk is None or no_visit is None or record.visit_count is None:
        return FactLine(MetadataKey.LANDMARK, text + _EXCLUDED_COUNT_SUPPRESSED)
    return FactLine(
        MetadataKey.LANDMARK,
        f"{text}. Of {format_count(used + not_at_risk + no_visit, 'patient')}, {used:,} are used, "
        f"with {format_count(record.visit_count, 'visit')} by then; {not_at_risk:,} were no longer "
        f"at risk, and {no_visit:,} had no visit yet",
    )


@format_fact_line.register
def _format_repeated_rows(record: summaries.RepeatedRows) -> FactLine:
    if record.row_count is None or record.patient_count is None:
        return FactLine(MetadataKey.REPEATED, SUPPRESSED_TEXT)
    patients = format_count(record.patient_count, "patient")
    return FactLine(MetadataKey.REPEATED, f"{record.row_count:,} rows from {patients}")


@format_fact_line.register
def _format_clusters(record: summaries.ClusterCounts) -> FactLine:
    if record.row_count is None or record.cluster_count is None:
        return FactLine(MetadataKey.CLUSTERS, f"a hidden number of clusters of {record.column}")
    rows, clusters = (
        format_count(record.row_count, "row"),
        format_count(record.cluster_count, "cluster"),
    )
    return FactLine(MetadataKey.CLUSTERS, f"{rows} in {clusters} of {record.column}")


@format_fact_line.register
def _format_outcome(record: summaries.OutcomeCoding) -> FactLine:
    return FactLine(MetadataKey.OUTCOME, record.description)


@format_fact_line.register
def _format_events(record: summaries.EventCounts) -> FactLine:
    risk = "" if record.risk is None else f" ({format_percent(record.risk, 3)})"
    line = _format_count_line(
        MetadataKey.EVENTS, record.event_count, "event", risk, record.horizon_label
    )
    if record.event_count is not None and record.event_patient_count is not None:
        text = f"{format_count(record.event_patient_count, 'patient')}; by row, {line.text}"
        line = line._replace(text=text)
    details = "; ".join(filter(None, (format_non_event_counts(record), record.remark)))
    if record.event_count is None or not details:
        return line
    return line._replace(text=f"{line.text}; {details}", noun_phrase=f"{line.phrase} ({details})")


@format_fact_line.register
def _format_censoring(record: summaries.CensoringSummary) -> FactLine:
    text = f"{record.model} weights" + " for delayed entry and censoring" * record.has_delayed_entry
    if "censoring_predictors" in record.conditioned_on:
        text += ", from a Cox model on --censoring-predictors"
    elif record.conditioned_on:
        text += f", given {format_list([f'the {name}' for name in record.conditioned_on])}"
    if record.p_value is not None:
        text += f" (test of dependence: {format_p_value(record.p_value)})"
    if record.conditioned_on and "censoring_predictors" not in record.conditioned_on:
        text += ", which Harrell's C then uses too, as Uno's C does"
    return FactLine(MetadataKey.CENSORING, text, record.horizon_label)


@format_fact_line.register
def _format_arms(record: summaries.ArmSizes) -> FactLine:
    if record.treated_count is None or record.control_count is None:
        return FactLine(MetadataKey.ARMS, SUPPRESSED_TEXT, noun_phrase="hidden numbers of patients")
    treated = f"{record.treated_count:,} treated ({record.treated_label})"
    controls = f"{record.control_count:,} controls ({record.control_label})"
    return FactLine(MetadataKey.ARMS, f"{treated} and {controls}")


@format_fact_line.register
def _format_development(record: summaries.DevelopmentSize) -> FactLine:
    if record.patient_count is None:
        return FactLine(MetadataKey.DEVELOPMENT, SUPPRESSED_TEXT, noun_phrase=record.source_name)
    size = f"{record.patient_count:,} patients from {record.source_name}"
    clauses = [size + _format_dropped(record.dropped_count), *record.remarks]
    return FactLine(MetadataKey.DEVELOPMENT, ", ".join(clauses))


@format_fact_line.register
def _format_total(record: summaries.LabelledTotal) -> FactLine:
    line = _format_count_line(record.key, record.count, record.noun, record.suffix)
    if record.key == MetadataKey.STUDIES and record.count != 1:
        return line._replace(noun_phrase=f"{line.text} studies")
    return line._replace(text=line.phrase) if record.key == MetadataKey.SEALED else line


@format_fact_line.register
def _format_planned_size(record: summaries.PlannedSize) -> FactLine:
    event_count = record.event_count
    suffix = "" if event_count is None else f", with about {event_count:,} events{record.suffix}"
    return _format_count_line(record.key, record.patient_count, "patient", suffix)


@format_fact_line.register
def _format_design(record: summaries.ValidationDesign) -> FactLine:
    reason = f", {record.reason}" if record.reason else ""
    return FactLine(MetadataKey.DESIGN, f"{record.description} (seed {record.seed}){reason}")


@format_fact_line.register
def _format_events_per_parameter(record: summaries.EventsPerParameter) -> FactLine:
    value = SUPPRESSED_TEXT if record.value is None else format_number(record.value, 3)
    parameters = format_count(record.parameter_count, "candidate parameter")
    return FactLine(MetadataKey.EVENTS_PER_PARAMETER, f"{value}, with {parameters}")
