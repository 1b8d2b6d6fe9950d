"""How strong the evidence behind the verdicts is: Altman and Royston's hierarchy."""

from collections.abc import Sequence

from prognoval.core.formatting import format_percent, format_truncated_list
from prognoval.core.verdicts import ValidationSetting

EVIDENCE_BY_SETTING: dict[ValidationSetting, str] = {
    "apparent": "None: the model was judged in the patients that it was built on (apparent).",
    "internal": "Weak design: the patients come from the model's own source (internal), so they "
    "show nothing of times or places outside it.",
    "temporal": "Moderate design: later patients from the model's own centres (temporal), who "
    "show nothing of other places.",
    "external": "Strong design: patients from other centres (external), the hardest test.",
}
"""In order, from the weakest setting."""
_INTERNAL_EXTERNAL_TEXT = (
    "Internal-external design: each centre was tested by a model built without it. That speaks "
    "for centres like these, but the final model was tested in no other."
)
_UNSTATED_SETTING_TEXT = (
    "Unknown, since the setting is not stated. Say where the patients are from with --setting."
)


def get_weakest_setting(*settings: str | None) -> ValidationSetting | None:
    """Return the weakest of `settings`, or None if none is set."""
    return next((setting for setting in EVIDENCE_BY_SETTING if setting in settings), None)


def describe_evidence(
    setting: ValidationSetting | None,
    stated_setting: str | None,
    level: float,
    development_cohorts: Sequence[str],
    *,
    is_internal_external: bool,
) -> str:
    """Return the sentences on the strength of the design that accompany the verdicts."""
    sentences = [EVIDENCE_BY_SETTING[setting] if setting else _UNSTATED_SETTING_TEXT]
    if is_internal_external and setting == "internal":
        sentences = [_INTERNAL_EXTERNAL_TEXT]
    if stated_setting and stated_setting != setting:
        sentences.append(f"The study itself shows that it is not {stated_setting}.")
    if development_cohorts:
        sentences.append(
            f"Taken as the development data, which can fail a model but not pass it: "
            f"{format_truncated_list(development_cohorts, 4)} (see --development-cohort)."
        )
    return " ".join([*sentences, f"Criteria are judged on {format_percent(level, 6)} intervals."])
