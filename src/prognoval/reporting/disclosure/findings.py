"""Suppression of findings. No finding is removed, but a suppressed one loses its numbers."""

from dataclasses import replace

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.finding import Finding
from prognoval.core.formatting import quote_text
from prognoval.core.scope import Scope
from prognoval.reporting.disclosure.state import SuppressionState


def suppress_finding(state: SuppressionState, finding: Finding) -> Finding:
    """Return `finding`, with its fallback as the message unless its policy allows the message."""
    finding = replace(finding, headline=False)
    if state.allows_policy(finding.policy, Scope.from_element(finding)):
        return finding
    if not (message := finding.policy.fallback):
        subject = finding.code.replace("_", " ").capitalize()
        model = f" ({quote_text(finding.model)})" if finding.model else ""
        cohort = f"In {quote_text(finding.cohort)}: " if finding.cohort else ""
        reason = "the details are hidden, since they could reveal a small count."
        message = f"{cohort}{subject}{model}: {reason}"
    return replace(finding, message=message, policy=NO_COUNTS)
