"""A problem, caution or note that a command reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from prognoval.core.disclosure import INTERNAL, DisclosurePolicy

type Severity = Literal["problem", "caution", "note"]


@dataclass(frozen=True)
class Finding:
    """A problem, caution or note for the reader, with a self-contained message."""

    code: str
    message: str
    level: Severity = "caution"
    """A problem with the model, a caution about the evidence, or a note on the method."""
    model: str | None = None
    cohort: str | None = None
    horizon: float | None = None
    outcome_class: str | None = field(default=None, metadata=INTERNAL)
    headline: bool = False
    """One of the few that the first screen shows."""
    policy: DisclosurePolicy = field(kw_only=True, repr=False)

    def add_prefix(self, prefix: str) -> Finding:
        """Return the finding with `prefix` before its message, and before its fallback."""
        policy = self.policy
        if policy.fallback:
            policy = replace(policy, fallback=prefix + policy.fallback)
        return replace(self, message=prefix + self.message, policy=policy)


def sort_by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return `findings` with problems first, then cautions, then notes."""
    levels = ("problem", "caution", "note")
    return tuple(sorted(findings, key=lambda finding: levels.index(finding.level)))
