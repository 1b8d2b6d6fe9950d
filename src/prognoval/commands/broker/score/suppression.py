"""The suppression rule for a look, whose reader knows the predictions and must learn no outcome."""

from dataclasses import replace
from typing import Any

from prognoval.commands.broker.entries import SealEntry
from prognoval.core.cohort import Cohort
from prognoval.core.disclosure import DEFAULT_MIN_CELL, UNCHECKED
from prognoval.core.finding import Finding
from prognoval.core.outcome import ContinuousOutcome
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.reporting.disclosure.audit import approve_disclosures
from prognoval.reporting.disclosure.cell_rule import CellRule, Disclosure
from prognoval.reporting.disclosure.outcome_type_audit import (
    is_class_exposed,
    is_measurement_exposed,
)
from prognoval.reporting.disclosure.populations import Populations
from prognoval.reporting.verdicts.conventions import TAIL_FINDING_CODE


def build_look_rule(report: Report, cohort: Cohort[Any], min_cell: int | None) -> CellRule:
    """Return the rule for `report`, which was computed from the predictions in `cohort`."""
    rule = CellRule(min_cell or DEFAULT_MIN_CELL, report.level, is_sealed=True)
    if report.outcome_type:
        return replace(rule, approved=_approve_whole_cohort(report, cohort))
    rule = replace(rule, has_known_weights=report.settings.has_weights)
    return replace(rule, approved=approve_disclosures(report, cohort, rule))


def _approve_whole_cohort(report: Report, cohort: Cohort[Any]) -> frozenset[Disclosure]:
    """Return every model's measures of the whole cohort, or none if they expose an outcome."""
    outcome, predictions = cohort.outcome, [prediction.values for prediction in cohort.predictions]
    if isinstance(outcome, ContinuousOutcome):
        is_exposed = is_measurement_exposed(outcome, predictions)
    else:
        is_exposed = is_class_exposed(outcome, predictions)
    rows = () if is_exposed else report.measures
    return frozenset(Disclosure(Scope.from_element(row)) for row in rows)


def build_unaudited_rule(report: Report) -> CellRule:
    """Return the rule for a look that was stored whole, and whose predictions were not kept.

    The cuts of one ranking can be checked without them. Those of several cannot, so none is shown.
    """
    rule = CellRule(max(report.min_cell or 1, DEFAULT_MIN_CELL), report.level, is_sealed=True)
    populations = Populations(report, rule)
    described = {
        Disclosure(Scope.from_element(row), populations.get_member(row)) for row in report.measures
    }
    return replace(rule, approved=frozenset(described)) if len(described) > 1 else rule


def add_sealed_facts(report: Report, seal: SealEntry) -> Report:
    """Return `report` with the outcome's coding and the findings from the time of sealing."""
    report = report.add_facts(seal.outcome_coding)
    if report.outcome_type:
        # Only the estimates are audited, and figures and groups would describe parts of the cohort.
        tables = (table for table in report.tables if table.policy.content == "estimates")
        findings = (f for f in report.findings if f.code != TAIL_FINDING_CODE)
        report = replace(
            report, tables=tuple(tables), plots=(), sliders=(), findings=tuple(findings)
        )
    return replace(report, findings=(*map(_prepare_finding, seal.findings), *report.findings))


def _prepare_finding(finding: Finding) -> Finding:
    """Return a finding from the time of sealing, with a policy that holds in a look.

    A look does not know the rows that were left out, so only stated counts can be checked.
    """
    policy = finding.policy
    if policy.topics and not policy.counts:
        policy = replace(UNCHECKED, fallback=policy.fallback)
    return replace(finding, policy=policy)
