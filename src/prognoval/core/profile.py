"""Typed facts about the kind of analysis, which the summary, suppression and renderers use."""

from dataclasses import dataclass
from typing import Literal

type InputKind = Literal["patients", "group_counts", "study_estimates", "assumptions"]
type Objective = Literal[
    "performance",
    "added_value",
    "treatment_interaction",
    "assay_agreement",
    "alerts",
    "sample_size",
    "sealing",
    "audit_log",
]


ESTABLISHED_MODEL = "established"
"""In a report on added value, the `model` of the estimates without the marker."""
MARKER_MODEL = "with marker"
"""In a report on added value, the `model` of the estimates with the marker."""


@dataclass(frozen=True, kw_only=True)
class ReportProfile:
    """What a report was computed from, and what it is for. The default is a model's validation."""

    input_kind: InputKind = "patients"
    """The unit of the input: a patient, a risk group, a whole study, or no data at all."""
    objective: Objective = "performance"
    """The question that the report answers, which selects the items of its summary."""
    develops_model: bool = False
    """Whether the study fits or refits a model, or is planned to."""
    evaluates_existing_model: bool = True
    """Whether the study evaluates a model that was fitted to other data, or is planned to."""

    @property
    def has_aggregate_input(self) -> bool:
        """Whether the input is summaries, in which each model has its own patients."""
        return self.input_kind in ("group_counts", "study_estimates")

    @property
    def has_group_counts(self) -> bool:
        return self.input_kind == "group_counts"

    @property
    def is_meta_analysis(self) -> bool:
        return self.input_kind == "study_estimates"

    @property
    def is_hypothetical(self) -> bool:
        """Whether the values follow from assumptions, so that none was observed."""
        return self.input_kind == "assumptions"

    @property
    def evaluates_alerts(self) -> bool:
        """Whether the input is repeated scores, so that rows are not patients."""
        return self.objective == "alerts"

    @property
    def is_administrative(self) -> bool:
        """Whether the report records a broker's action, and is not the report of a study."""
        return self.objective in ("sealing", "audit_log")
