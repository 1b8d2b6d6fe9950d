"""What the commands that fit a marker in a regression need to know."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.cohort.spec import CohortSpec
from prognoval.core.option_types import RegressionKind
from prognoval.terms.formula_variables import ReferenceLevel
from prognoval.terms.tree import Node

_MIN_PATIENTS_FOR_THREADS = 20_000


@dataclass(frozen=True, kw_only=True)
class MarkerSpec:
    """A marker, the terms beside it, and the cohort and bootstrap in which they are fitted."""

    term: Node
    covariates: tuple[Node, ...]
    category_references: Mapping[str, ReferenceLevel]
    regression_kind: RegressionKind | None
    """If None, the outcome decides."""
    cohort: CohortSpec
    accepts_landmark: bool
    """Whether the command can reduce repeated visits to one row for each patient."""
    validation: InternalValidationSpec

    def limit_workers(self, patient_count: int) -> MarkerSpec:
        """Default to one worker for a small cohort, whose replicates mostly hold the GIL."""
        if self.validation.worker_count or patient_count >= _MIN_PATIENTS_FOR_THREADS:
            return self
        return replace(self, validation=replace(self.validation, worker_count=1))
