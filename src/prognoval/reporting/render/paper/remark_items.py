"""The items of REMARK (McShane et al., J Natl Cancer Inst 2005;97:1180-4), in our own words."""

from prognoval.core.metadata_keys import MetadataKey
from prognoval.reporting.render.paper.checklist_items import ChecklistItem, Guideline

_MODEL_KEYS = (MetadataKey.ESTABLISHED, MetadataKey.MODEL)
_ITEMS = (
    ChecklistItem(
        "1",
        "Which marker was studied, to what end, and what was predicted beforehand",
        "The hypotheses, beyond the protocol's aim",
        other_element="protocol",
    ),
    ChecklistItem(
        "2",
        "Who the patients were, where they came from, and who was eligible",
        "Their source and disease, and the rules by which they entered the data",
        fact_keys=(MetadataKey.SELECTED,),
        tables=("cohort",),
    ),
    ChecklistItem(
        "3",
        "How patients were treated, and how that was decided",
        "What the treatments were, and how they were allocated",
        fact_keys=(MetadataKey.ARMS,),
    ),
    ChecklistItem("4", "The specimens and any controls, and how they were kept"),
    ChecklistItem(
        "5",
        "How the marker was measured, how reproducibly, and whether blind to outcome",
        "The laboratory protocol, its quality control and any blinding",
        sections=("agreement",),
    ),
    ChecklistItem("6", "How and when patients were sampled, and for how long they were followed"),
    ChecklistItem(
        "7",
        "Each endpoint",
        "Its clinical definition, and the time from which it is counted",
        fact_keys=(MetadataKey.OUTCOME,),
    ),
    ChecklistItem(
        "8",
        "Every variable that was ever a candidate",
        "Any that were examined before this analysis",
        fact_keys=(*_MODEL_KEYS, MetadataKey.RATIOS_ADJUSTED_FOR),
    ),
    ChecklistItem("9", "Why the study is this size, with any power calculation"),
    ChecklistItem(
        "10",
        "The statistical methods, with model building, checks of assumptions and missing data",
        "Checks of assumptions, such as proportional hazards",
        fact_keys=(*_MODEL_KEYS, MetadataKey.CONVERSION),
    ),
    ChecklistItem(
        "11",
        "The form in which the marker was analysed, and the origin of any cut-point",
        "Why that form or cut-point was chosen",
        tables=("association", "relative", "agreement", "cut_cost"),
    ),
    ChecklistItem(
        "12",
        "The patients and events at each stage, and why any were lost",
        "Those who never reached the data",
        tables=("flow",),
    ),
    ChecklistItem(
        "13",
        "The spread of age, sex, established factors and the marker, with missing values",
        "Characteristics that the analysis did not use",
        tables=("cohort", "missing_values"),
    ),
    ChecklistItem("14", "How the marker relates to the established prognostic factors"),
    ChecklistItem(
        "15", "The unadjusted effect of the marker, ideally of each factor too, with event curves"
    ),
    ChecklistItem(
        "16",
        "Adjusted effects with intervals, for the marker and the rest of the final model",
        "The effects of any variables that are not shown",
        tables=("association", "coefficients", "effects", "relative"),
    ),
    ChecklistItem(
        "17",
        "The marker's effect beside all the established factors, significant or not",
        "Confirmation that no established factor was left out",
        fact_keys=(MetadataKey.RATIOS_ADJUSTED_FOR,),
        tables=("association",),
    ),
    ChecklistItem(
        "18",
        "Any sensitivity analyses, checks of assumptions and internal validation",
        "Any that were run separately",
        tables=("gains", "rule", "risk_model", "drift"),
    ),
    ChecklistItem(
        "19",
        "What the results mean, and the study's weaknesses",
        "How they compare with the hypotheses and with other studies",
        other_element="answers",
    ),
    ChecklistItem("20", "What follows for research and for patients"),
)
REMARK = Guideline(
    "REMARK", "a prognostic marker", "McShane et al., J Natl Cancer Inst 2005;97:1180-4", _ITEMS
)
