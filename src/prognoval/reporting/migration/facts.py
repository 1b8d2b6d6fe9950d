"""Parses the labelled lines of a results file into typed records."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

from prognoval.core import summaries
from prognoval.core.disclosure import NO_COUNTS, UNCHECKED, build_policy
from prognoval.core.summaries import FactRecord, Statement

_COUNT = r"(\d+(?:,\d{3})*)"
_DROPPED = rf"(?:, after dropping {_COUNT} with missing values)?"
_INTEGER = re.compile(r"(?<![\w.,])\d+(?:,\d{3})*(?![\w%]|[.,]\d)")
_NON_EVENT_LABELS = ("with a competing event", "censored", "followed event-free")
_QUALIFIED_KEYS = ("Answer", "Revision", "Assumed")
_KEYS_WITHOUT_COUNTS = frozenset(
    {"Bootstrap", "Follow-up", "Broker", "Chain", "Data", "Dates", "Established", "Intervals"}
    | {"Landmarks", "Looks", "Method", "Model", "Procedure", "Protocol", "Ratios adjusted for"}
    | {"Setting", "Table", "Imputations", "Small counts", "Aim", "Kept back", *_QUALIFIED_KEYS}
)


def parse_counts(text: str) -> list[int]:
    """Return the integers in `text`, except those inside a word or a file name."""
    return [_parse_count(match) for match in _INTEGER.findall(text)]


def parse_facts(
    lines: Iterable[tuple[str, str]], horizons: Iterable[float | None]
) -> list[FactRecord]:
    """Return a record for each (label, text). `horizons` are those of the report's estimates."""
    known_horizons = set(filter(None, horizons))
    return [_parse_fact(label, text, known_horizons) for label, text in lines]


def _parse_count(text: str | None) -> int:
    return int((text or "0").replace(",", ""))


def _parse_fact(label: str, text: str, horizons: set[float]) -> FactRecord:
    for labels, pattern, build_record in _PATTERNS:
        if label in labels and (match := re.fullmatch(pattern, text, re.DOTALL)):
            return build_record(label, match)
    if (match := re.fullmatch(r"Events( by .*)?", label)) and text[:1].isdigit():
        return _parse_events(match[1] or "", text, horizons)
    key = next((key for key in _QUALIFIED_KEYS if label.startswith(key)), label)
    policy = NO_COUNTS if key in _KEYS_WITHOUT_COUNTS or text == "hidden" else UNCHECKED
    if key in ("Weights", "Conversion") or re.fullmatch(r"-?[\d.,]+(e-?\d+)?", text):
        policy = build_policy("size")
    return Statement(key, text, policy, label.removeprefix(key))


def _parse_events(horizon_label: str, text: str, horizons: set[float]) -> summaries.EventCounts:
    horizon_match = re.search(r"\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?", horizon_label)
    horizon = float(horizon_match[0].replace(",", "")) if horizon_match else None
    if horizon and horizons:
        horizon = min(horizons, key=lambda candidate: abs(candidate - (horizon or 0)))
    risk = re.search(r"\(([\d.]+)%\)", text)
    matches = (re.search(rf"{_COUNT} {ending}", text) for ending in _NON_EVENT_LABELS)
    counts: list[int | None] = [_parse_count(match and match[1]) for match in matches]
    competing, censored, event_free = [None] * 3 if text.endswith("is hidden") else counts
    return summaries.EventCounts(
        event_count=_parse_count(re.split(r"[^\d,]", text)[0]),
        horizon=horizon,
        horizon_label=horizon_label,
        risk=float(risk[1]) / 100 if risk else None,
        competing_count=competing,
        censored_count=censored,
        event_free_count=event_free,
    )


def parse_outcome_coding(description: str) -> summaries.OutcomeCoding:
    """Return the coding that an `EventOutcome` line describes."""
    event = description.partition(";")[0]
    is_informative = not event.startswith(("event", "sealed status"))
    return summaries.OutcomeCoding(
        description, event * is_informative, "competing: " in description
    )


def _build_size(label: str, match: re.Match[str]) -> FactRecord:
    units: dict[str, Literal["row", "sample"]] = {"Rows": "row", "Samples": "sample"}
    count, dropped_count = _parse_count(match[1]), _parse_count(match[3])
    return summaries.SampleSize(count, match[2], dropped_count, units.get(label, "patient"))


def _build_total(label: str, match: re.Match[str]) -> FactRecord:
    count = _parse_count(match[1])
    if label in ("Patients", "Sealed"):
        return summaries.build_patient_total(label, count, match[2])
    return summaries.LabelledTotal(
        label, count, "study" if label == "Studies" else "parameter", match[2]
    )


def _build_landmark(_: str, match: re.Match[str]) -> FactRecord:
    used, visits, not_at_risk, no_visit = map(_parse_count, match.groups()[2:])
    return summaries.LandmarkCounts(
        time=float(match[1].replace(",", "")),
        used_count=used,
        visit_count=visits,
        not_at_risk_count=not_at_risk,
        no_visit_count=no_visit,
    )


def _build_design(_: str, match: re.Match[str]) -> FactRecord:
    split = re.search(r" into (.*? to test)", match[1])
    policy = build_policy("size", counts=tuple(parse_counts(split[1] if split else "")))
    return summaries.ValidationDesign(match[1], int(match[2]), match[3] or "", policy)


_PATTERNS: tuple[tuple[tuple[str, ...], str, Callable[[str, re.Match[str]], FactRecord]], ...] = (
    (("Patients", "Rows", "Samples"), rf"{_COUNT} from (.*?){_DROPPED}", _build_size),
    (
        ("Patients", "Patients needed", "Statistical verdict"),
        rf"{_COUNT}, with about {_COUNT} events(.*)",
        lambda label, m: summaries.PlannedSize(label, _parse_count(m[1]), _parse_count(m[2]), m[3]),
    ),
    (("Patients", "Studies", "Parameters allowed"), rf"{_COUNT}((?: in .*)?)", _build_total),
    (("Sealed",), rf"{_COUNT} patients?( from .*)", _build_total),
    (
        ("Selected",),
        rf"(.*), which leaves out {_COUNT} of {_COUNT} rows?",
        lambda _, m: summaries.RowSelection(m[1], _parse_count(m[2]), _parse_count(m[3])),
    ),
    (
        ("Left out",),
        rf"{_COUNT} rows? with a weight of 0",
        lambda _, m: summaries.ZeroWeightRows(_parse_count(m[1])),
    ),
    (
        ("Landmark",),
        rf"([\d.,e+-]+), from which time is counted\. Of {_COUNT} patients?, {_COUNT} are used, "
        rf"with {_COUNT} visits? by then; {_COUNT} were no longer at risk, and {_COUNT} had no "
        "visit yet",
        _build_landmark,
    ),
    (
        ("Repeated patients",),
        rf"{_COUNT} rows from {_COUNT} patients?",
        lambda _, m: summaries.RepeatedRows(_parse_count(m[1]), _parse_count(m[2])),
    ),
    (
        ("Clusters",),
        rf"{_COUNT} rows? in {_COUNT} clusters? of (.*)",
        lambda _, m: summaries.ClusterCounts(_parse_count(m[1]), _parse_count(m[2]), m[3]),
    ),
    (("Outcome",), r".*", lambda _, m: parse_outcome_coding(m[0])),
    (
        ("Arms",),
        rf"{_COUNT} treated \((.*)\) and {_COUNT} controls \((.*)\)",
        lambda _, m: summaries.ArmSizes(
            treated_count=_parse_count(m[1]),
            treated_label=m[2],
            control_count=_parse_count(m[3]),
            control_label=m[4],
        ),
    ),
    (
        ("Development",),
        rf"{_COUNT} patients from (.*?){_DROPPED}(?:, ((?:to whom --where|with no column).*))?",
        lambda _, m: summaries.DevelopmentSize(
            _parse_count(m[1]), m[2], _parse_count(m[3]), (m[4],) if m[4] else ()
        ),
    ),
    (("Design",), r"(.*) \(seed (\d+)\)(?:, (.*))?", _build_design),
    (
        ("Events per parameter",),
        rf"([\d.,]+), with {_COUNT} candidate parameters?",
        lambda _, m: summaries.EventsPerParameter(float(m[1].replace(",", "")), _parse_count(m[2])),
    ),
)
"""The labels that a pattern applies to, the pattern, and the constructor of its record."""
