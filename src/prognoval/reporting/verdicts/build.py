"""Adds the clinical and statistical verdicts to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.core.finding import Finding
from prognoval.core.report import Report
from prognoval.core.verdicts import CriterionResult, Verdict, Verdicts
from prognoval.reporting.verdicts import conventions
from prognoval.reporting.verdicts.aggregation import aggregate_judgements
from prognoval.reporting.verdicts.applicability import check_criterion_matches
from prognoval.reporting.verdicts.centres import build_centre_finding
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.evidence import describe_evidence, get_weakest_setting
from prognoval.reporting.verdicts.judgements import format_criterion, judge_criterion
from prognoval.reporting.verdicts.protocol import StudyProtocol
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates, group_estimates
from prognoval.reporting.verdicts.tables import build_criteria_table

_NO_CRITERIA_REASON = (
    "No criteria were laid down, so the model was evaluated but not judged for any purpose."
)
_NO_CALIBRATION_REASON = (
    "It needs predicted probabilities, with their calibration among the measures."
)
_NO_RISK_COMMENT = "Its bound depends on the observed risk. Add observed_risk to --measures."
_CLINICAL_TABLE_NOTE = (
    "A criterion is met when its whole interval satisfies it, and not met when none of it does."
)
_CONTINUOUS_TABLE_NOTE = (
    "Unless a protocol changes them, these bounds are conventions: the slope from 0.8 to 1.25, and "
    "the intercept within a fifth of the RMSE."
)
_STATISTICAL_TABLE_NOTE = (
    "Unless a protocol changes them, these bounds are conventions: O/E and the slope from 0.8 to "
    "1.25, and ICI at most the smaller of 0.05 and a quarter of the observed risk. A P value above "
    "0.05 is never taken as evidence of validity."
)


def add_verdicts(
    report: Report,
    protocol: StudyProtocol | None = None,
    setting: str | None = None,
    development_cohorts: Sequence[str] | None = None,
) -> Report:
    """Return `report` with its verdicts and criteria tables.

    See `group_estimates` for `development_cohorts`.
    """
    estimate_sets, effective_setting = (
        group_estimates(report, development_cohorts),
        get_weakest_setting(report.setting, setting),
    )
    for criterion in protocol.all_criteria if protocol else ():
        check_criterion_matches(criterion, estimate_sets)
    is_apparent = effective_setting == "apparent"
    clinical = _build_clinical_verdict(estimate_sets, protocol, is_apparent)
    statistical = _build_statistical_verdict(estimate_sets, protocol, is_apparent, report.findings)
    cohort_names = [
        estimates.scope.cohort
        for estimates in estimate_sets
        if estimates.is_development and estimates.scope.cohort
    ]
    is_internal_external = any(row.centre and row.stage == "corrected" for row in report.measures)
    verdicts = Verdicts(
        statistical=statistical,
        clinical=clinical,
        evidence=describe_evidence(
            effective_setting,
            setting,
            report.level,
            cohort_names,
            is_internal_external=is_internal_external,
        ),
        protocol=protocol.record if protocol else None,
    )
    is_continuous = report.outcome_type == "continuous"
    statistical_note = _CONTINUOUS_TABLE_NOTE if is_continuous else _STATISTICAL_TABLE_NOTE
    tables = (
        *report.tables,
        *build_criteria_table("clinical", clinical, _CLINICAL_TABLE_NOTE),
        *build_criteria_table("statistical", statistical, statistical_note),
    )
    findings = (
        *report.findings,
        *_build_centre_findings(protocol.criteria if protocol else (), estimate_sets),
    )
    return replace(
        report, setting=effective_setting, verdicts=verdicts, tables=tables, findings=findings
    )


def _build_centre_findings(
    criteria: Sequence[Criterion], estimate_sets: Sequence[ScopedEstimates]
) -> Iterator[Finding]:
    for estimates in estimate_sets:
        for criterion in filter(estimates.is_selected_by, criteria):
            yield from build_centre_finding(criterion, format_criterion(criterion), estimates)


def _judge_criteria(
    criteria: Sequence[Criterion], estimates: ScopedEstimates, is_apparent: bool
) -> list[CriterionResult]:
    applicable = filter(estimates.is_selected_by, criteria)
    return [
        judgement
        for criterion in applicable
        for judgement in judge_criterion(criterion, estimates, is_setting_apparent=is_apparent)
    ]


def _build_clinical_verdict(
    estimate_sets: Sequence[ScopedEstimates], protocol: StudyProtocol | None, is_apparent: bool
) -> Verdict:
    if not (protocol and protocol.criteria):
        return Verdict("not assessed", _NO_CRITERIA_REASON)
    judgements_by_scope = {
        estimates: scope_judgements
        for estimates in estimate_sets
        if (scope_judgements := _judge_criteria(protocol.criteria, estimates, is_apparent))
    }
    return aggregate_judgements(judgements_by_scope, "criterion")


def _build_statistical_verdict(
    estimate_sets: Sequence[ScopedEstimates],
    protocol: StudyProtocol | None,
    is_apparent: bool,
    findings: Sequence[Finding],
) -> Verdict:
    protocol_criteria = protocol.statistical_criteria if protocol else ()
    uses_conventions = protocol is None or protocol.uses_conventions
    judgements_by_scope: dict[ScopedEstimates, list[CriterionResult]] = {}
    for estimates in estimate_sets:
        has_risks = conventions.has_calibration(estimates)
        applicable = [
            criterion
            for criterion in protocol_criteria
            if estimates.is_selected_by(criterion) and (has_risks or estimates.find_rows(criterion))
        ]
        defaults = (
            _judge_conventions(estimates, applicable, is_apparent)
            if has_risks and uses_conventions
            else []
        )
        # The tails are held to the conventional bounds, so a protocol's own bounds replace that.
        if len(defaults) == conventions.count_conventions(estimates):
            defaults += _judge_tails(estimates, findings)
        if scope_judgements := defaults + _judge_criteria(applicable, estimates, is_apparent):
            judgements_by_scope[estimates] = scope_judgements
    if not judgements_by_scope:
        reason = (
            _NO_CALIBRATION_REASON
            if uses_conventions
            else "The protocol sets the conventions aside."
        )
        return Verdict("not assessed", reason)
    return aggregate_judgements(
        judgements_by_scope, "criterion" if protocol_criteria else "convention"
    )


def _judge_tails(
    estimates: ScopedEstimates, findings: Sequence[Finding]
) -> Iterator[CriterionResult]:
    """Yield a result only if the tails are miscalibrated, since few studies can confirm them."""
    if finding := conventions.find_tail_finding(findings, estimates):
        subject, measure = (
            ("The means of all groups of predictions", "calibration_intercept")
            if estimates.report.outcome_type == "continuous"
            else ("The highest and lowest risks", "oe_ratio")
        )
        yield CriterionResult(
            criterion=f"{subject} are within the same bounds",
            verdict="not met" if finding.level == "problem" else "inconclusive",
            measure=measure,
            outcome_class=estimates.outcome_class,
            comment="The findings give the predicted and observed risks there."
            if measure == "oe_ratio"
            else "The findings name the group.",
            **estimates.scope.to_fields(),
        )


def _judge_conventions(
    estimates: ScopedEstimates, protocol_criteria: Sequence[Criterion], is_apparent: bool
) -> list[CriterionResult]:
    if estimates.report.outcome_type == "continuous":
        criteria = conventions.build_continuous_criteria(estimates, protocol_criteria)
        return _judge_criteria(criteria, estimates, is_apparent)
    risk = conventions.get_observed_risk(estimates)
    defaults = conventions.build_conventional_criteria(risk, protocol_criteria)
    return [
        replace(judgement, verdict="inconclusive", comment=_NO_RISK_COMMENT)
        if risk is None and (judgement.measure, judgement.verdict) == ("ici", "met")
        else judgement
        for judgement in _judge_criteria(defaults, estimates, is_apparent)
    ]
