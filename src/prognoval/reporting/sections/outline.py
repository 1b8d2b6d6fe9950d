"""The sections of a report, in order, with their headings and introductions."""

from prognoval.core.elements import Section

SECTIONS = (
    Section(
        "patients",
        "Who was studied?",
        "The results hold for patients like these. Those who lack values often differ from the "
        "rest, so leaving them out can mislead.",
    ),
    Section("verdicts", "The verdicts, criterion by criterion"),
    Section(
        "landmarks",
        "From landmark to landmark",
        "A marker may predict well early in follow-up and badly later, or the reverse.",
    ),
    Section("summary", "At a glance"),
    Section("size", "How many patients?", "Every figure here rests on the assumptions above."),
    Section("marker", "What does the marker add?", "A small P value is not better prediction."),
    Section("agreement", "Do the assays agree?", "Assays can correlate well and still disagree."),
    Section("movement", "Does the assay matter to the model?"),
    Section(
        "benefit",
        "Who gains from treatment?",
        "A prognostic marker tells the risk. A predictive one tells how well treatment works.",
    ),
    Section(
        "calibration",
        "Are the risks right?",
        "Calibration: among patients given a risk of 20%, about 20 in 100 should have the event.",
    ),
    Section(
        "discrimination",
        "Does it separate patients?",
        "Discrimination: patients who have the event should be ranked above those who do not.",
    ),
    Section(
        "groups",
        "Risk groups",
        "A useful model gives groups whose outcomes differ enough to matter, in the predicted "
        "order.",
    ),
    Section(
        "decisions",
        "Would using it do more good than harm?",
        "Patients at or past a threshold are flagged. A threshold of 20% says that catching one "
        "event is worth four false alarms.",
    ),
    Section("accuracy", "Overall accuracy", "These scores combine calibration and discrimination."),
    Section(
        "development",
        "Development beside validation",
        "A model nearly always does worse in new patients than in those it was built on.",
    ),
    Section(
        "case_mix",
        "Are these patients different?",
        "A model that is right still ranks patients less well where they are more alike.",
    ),
    Section(
        "questions",
        "Six questions",
        "Altman and Royston's questions for understanding how a model fares in new patients.",
    ),
    Section("model", "The model"),
    Section(
        "stability",
        "Would other patients give the same model?",
        "Every step of the procedure was repeated in each resample.",
    ),
    Section(
        "pooling",
        "Does it hold from place to place?",
        "A good average can hide places where the model fails. The prediction interval says what "
        "to expect in a new one.",
    ),
    Section(
        "subgroups",
        "Subgroups",
        "A model can do well overall and badly for some patients. AUC is lower wherever patients "
        "are more alike, so look at calibration first.",
    ),
    Section(
        "drift",
        "Over time",
        "Patients, treatment and records change, and a model's risks age with them.",
    ),
    Section(
        "comparison",
        "Comparisons",
        "A small P value shows that there is a difference, not that it matters.",
    ),
)
_CLASS_SECTIONS = (
    Section(
        "calibration",
        "Are the risks right?",
        "Calibration: of patients given a 20% risk of a class, about 20 in 100 should be in it.",
    ),
    Section(
        "discrimination",
        "Does it separate patients?",
        "Discrimination: patients of different classes should get different risks.",
    ),
)
_CONTINUOUS_SECTIONS = (
    Section(
        "calibration",
        "Are the predictions right?",
        "Calibration: patients with a prediction of 20 should have a mean outcome of about 20.",
    ),
    Section("groups", "Groups of predictions"),
    Section("accuracy", "How large are the errors?"),
    Section("subgroups", "Subgroups", "A model can do well overall and badly for some patients."),
    Section("drift", "Over time", "Patients, treatment and records change, and a model ages."),
)


def get_sections(outcome_type: str | None) -> tuple[Section, ...]:
    """Return the sections, worded for `outcome_type`, which is None for an event."""
    if outcome_type is None:
        return SECTIONS
    reworded = _CONTINUOUS_SECTIONS if outcome_type == "continuous" else _CLASS_SECTIONS
    return tuple({section.name: section for section in (*SECTIONS, *reworded)}.values())
