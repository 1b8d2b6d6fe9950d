"""A protocol: the prespecified aim, criteria and options of a study."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.core.verdicts import ProtocolRecord
from prognoval.reporting.verdicts.criterion import Criterion


@dataclass(frozen=True)
class StudyProtocol:
    """A parsed protocol."""

    record: ProtocolRecord
    criteria: tuple[Criterion, ...]
    """The criteria of the clinical verdict."""
    statistical_criteria: tuple[Criterion, ...]
    """The criteria of the statistical verdict. Each replaces the convention on its metric."""
    uses_conventions: bool
    """Whether the other conventions still apply."""
    options: Mapping[str, object]
    """Raw values, whose names have been checked. They are parsed when they are merged."""

    @property
    def all_criteria(self) -> tuple[Criterion, ...]:
        return *self.criteria, *self.statistical_criteria
