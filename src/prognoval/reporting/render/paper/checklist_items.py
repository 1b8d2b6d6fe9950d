"""The items of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378) by number, in our own words."""

from dataclasses import dataclass
from typing import Literal

from prognoval.core.metadata_keys import MetadataKey


@dataclass(frozen=True)
class ChecklistItem:
    """An item is covered, at least in part, if the report has an element that it names."""

    number: str
    topic: str
    author_task: str = ""
    """What the author must still supply when the item is covered."""
    study_type: Literal["development", "evaluation"] | None = None
    """The type of study to which the item is restricted, if any."""
    fact_keys: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    sections: tuple[str, ...] = ()
    other_element: Literal["answers", "findings", "provenance", "protocol"] | None = None
    completing_section: str | None = None
    """The section whose presence leaves nothing for the author to supply."""


@dataclass(frozen=True)
class Guideline:
    """A reporting guideline. No item names an option, since commands differ in their options."""

    name: str
    subject: str
    citation: str
    items: tuple[ChecklistItem, ...]


_PERFORMANCE_SECTIONS = (
    "summary",
    "calibration",
    "discrimination",
    "groups",
    "decisions",
    "accuracy",
)
_PROCEDURE_KEYS = (MetadataKey.PROCEDURE, MetadataKey.ESTABLISHED, MetadataKey.MODEL)

_ITEMS = (
    ChecklistItem("1", "A title with the kind of study, the patients and the outcome"),
    ChecklistItem("2", "An abstract, for which TRIPOD+AI has a list of its own"),
    ChecklistItem("3a", "The clinical problem, and the models that it already has"),
    ChecklistItem(
        "3b",
        "Whom the model is for, who will use it, and for what decision",
        "The patients and the users, beyond the protocol's aim",
        other_element="protocol",
    ),
    ChecklistItem("3c", "Known inequalities in health among those patients"),
    ChecklistItem("4", "What the study set out to do"),
    ChecklistItem("5a", "Where each data set came from, why it was chosen, and whom it stands for"),
    ChecklistItem("5b", "When patients were enrolled, and when follow-up closed"),
    ChecklistItem("6a", "The kind of care, and how many centres took part and where"),
    ChecklistItem(
        "6b",
        "Who could take part",
        "The rules by which patients entered the data",
        fact_keys=(MetadataKey.SELECTED, MetadataKey.LANDMARK),
    ),
    ChecklistItem("6c", "Treatments that patients had, and how the analysis dealt with them"),
    ChecklistItem("7", "How the data were cleaned and checked, and whether alike for all groups"),
    ChecklistItem(
        "8a",
        "The outcome and its horizon",
        "Its clinical definition, why it was chosen, and how and when it was found in each group",
        fact_keys=(MetadataKey.OUTCOME,),
    ),
    ChecklistItem("8b", "Who judged the outcome, if that took judgement"),
    ChecklistItem("8c", "Whether they were blinded"),
    ChecklistItem(
        "9a",
        "How the candidate predictors were chosen",
        "Why these, and any sifting before this analysis",
        "development",
        fact_keys=_PROCEDURE_KEYS,
    ),
    ChecklistItem("9b", "What each predictor is, how and when it was measured, and any blinding"),
    ChecklistItem("9c", "Who judged the predictors, if that took judgement"),
    ChecklistItem(
        "10",
        "Why the study has this many patients, and why that is enough",
        "Where the assumptions came from",
        sections=("size",),
    ),
    ChecklistItem(
        "11",
        "Missing values, and rows left out",
        "Why values were missing, and any patients removed beforehand",
        fact_keys=(MetadataKey.IMPUTATIONS,),
        tables=("flow", "missing_values"),
    ),
    ChecklistItem(
        "12a",
        "Which data built the model and which tested it",
        "",
        "development",
        (MetadataKey.DESIGN,),
    ),
    ChecklistItem(
        "12b",
        "The form that each predictor took",
        "Any recoding done beforehand",
        "development",
        fact_keys=_PROCEDURE_KEYS,
    ),
    ChecklistItem(
        "12c",
        "The kind of model, each step that built it, and its internal validation",
        "Why this kind, and any steps inside your own learner",
        "development",
        fact_keys=_PROCEDURE_KEYS,
    ),
    ChecklistItem(
        "12d",
        "How differences between centres were handled",
        "Any differences in the model's coefficients",
        fact_keys=(MetadataKey.CLUSTERS,),
        sections=("pooling",),
    ),
    ChecklistItem(
        "12e",
        "The measures and plots of performance",
        "Why they suit the model's purpose",
        sections=_PERFORMANCE_SECTIONS,
    ),
    ChecklistItem(
        "12f",
        "How the model was updated, if it was",
        "What called for it",
        "evaluation",
        fact_keys=(MetadataKey.REVISION, MetadataKey.CONVERSION),
    ),
    ChecklistItem("12g", "How each patient's prediction was worked out", study_type="evaluation"),
    ChecklistItem("13", "Any rebalancing of a rare outcome, and any recalibration after it"),
    ChecklistItem(
        "14",
        "What was done about fairness, and why",
        "Why these subgroups, and anything done beyond comparing them",
        sections=("subgroups",),
    ),
    ChecklistItem(
        "15",
        "What the model puts out, and any thresholds",
        "How the thresholds were chosen",
        "development",
        sections=("decisions", "groups"),
    ),
    ChecklistItem(
        "16",
        "How the data that tested the model differ from those that built it",
        "Differences in setting, eligibility and definitions",
        tables=("case_mix",),
    ),
    ChecklistItem("17", "Ethical approval and consent"),
    ChecklistItem("18a", "Who paid, and what part they played"),
    ChecklistItem("18b", "Competing interests"),
    ChecklistItem(
        "18c",
        "The study's protocol, or that there was none",
        "Where the full protocol can be read",
        other_element="protocol",
    ),
    ChecklistItem("18d", "The study's registration, or that there was none"),
    ChecklistItem("18e", "Whether others can get the data"),
    ChecklistItem(
        "18f",
        "Whether others can get the code",
        "Any code that prepared the data or made the predictions",
        other_element="provenance",
    ),
    ChecklistItem("19", "What part patients and the public had in the study, if any"),
    ChecklistItem(
        "20a",
        "The flow of patients, to their outcomes",
        "Those who never reached the data, and the length of any follow-up",
        tables=("flow",),
    ),
    ChecklistItem(
        "20b",
        "What the patients were like",
        "Dates, treatments and characteristics that the analysis did not use",
        tables=("cohort", "missing_values", "centres"),
    ),
    ChecklistItem(
        "20c",
        "These patients beside those that the model was built on",
        "Characteristics that are not inputs of the model",
        "evaluation",
        tables=("case_mix",),
    ),
    ChecklistItem(
        "21",
        "The patients and events in each analysis",
        tables=("flow", "test_sets", "centres", "landmark_patients"),
    ),
    ChecklistItem(
        "22",
        "The whole model, so that others can use it",
        "The model in a form that can be run, and its terms of use",
        "development",
        sections=("model",),
    ),
    ChecklistItem(
        "23a",
        "Performance with intervals, overall and in the subgroups that matter",
        "Performance in those subgroups",
        sections=(*_PERFORMANCE_SECTIONS, "marker", "subgroups"),
        completing_section="subgroups",
    ),
    ChecklistItem(
        "23b", "How performance varied between centres, if studied", sections=("pooling",)
    ),
    ChecklistItem(
        "24",
        "The updated model and its performance, if there is one",
        "The updated model in a form that can be run",
        "evaluation",
        sections=("model",),
    ),
    ChecklistItem(
        "25",
        "What the results mean",
        "Fairness, and how the results compare with other studies",
        other_element="answers",
    ),
    ChecklistItem(
        "26",
        "The study's weaknesses",
        "Those that the data cannot show, such as who was never enrolled",
        other_element="findings",
    ),
    ChecklistItem(
        "27a", "What to do in practice when an input is poor or absent", study_type="development"
    ),
    ChecklistItem("27b", "What users must do, and what they must know", study_type="development"),
    ChecklistItem("27c", "What research should follow"),
)
TRIPOD = Guideline(
    "TRIPOD+AI", "a prediction model", "Collins et al., BMJ 2024;385:e078378", _ITEMS
)
