"""The pipeline step that runs an analysis with a protocol's requirements, and adds verdicts."""

from collections.abc import Callable
from dataclasses import replace

from prognoval.config.options.analysis import (
    DevelopmentCohortOptions,
    IntervalOptions,
    VerdictOptions,
)
from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import Options
from prognoval.config.recording import redact_protocol
from prognoval.config.requirements import RequiredValues, RunContext, check_criteria_against_options
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.errors import InputError
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list
from prognoval.core.report import Report
from prognoval.reporting.verdicts.build import add_verdicts

_WALD_FINDING = Finding(
    "verdicts_ignore_wald",
    "The verdicts use the default intervals. Wald's fail near 0 and 100%.",
    "note",
    policy=NO_COUNTS,
)


def run_with_verdicts[O: Options](
    run_stages: Callable[[O], Report], options: O, context: RunContext
) -> Report:
    """Return the report of `run_stages`, with verdicts on the criteria of `context`.

    Verdicts never use Wald intervals, so with those the stages run a second time without them.
    """
    required_values = RequiredValues.from_criteria(context.criteria, options)
    if isinstance(options, OutcomeOptions):
        check_criteria_against_options(context.criteria, options)
    try:
        options = required_values.add_to(options)
        report = run_stages(options)
    except InputError as error:
        if flags := required_values.format_flags_cited_in(str(error)):
            raise InputError(
                f"{error} The protocol's criteria ask for {format_list(flags)}."
            ) from None
        raise
    if options.get(IntervalOptions.interval) != "wald":
        return _add_verdicts(report, options, context)
    default_report = run_stages(options.without(IntervalOptions.interval))
    judged_report = _add_verdicts(default_report, options, context)
    verdict_tables = judged_report.tables[len(default_report.tables) :]
    verdict_findings = judged_report.findings[len(default_report.findings) :]
    return replace(
        report,
        setting=judged_report.setting,
        verdicts=judged_report.verdicts,
        tables=(*report.tables, *verdict_tables),
        findings=(*report.findings, *verdict_findings, _WALD_FINDING),
    )


def _add_verdicts(report: Report, options: Options, context: RunContext) -> Report:
    development_cohorts = (
        list(options.development_cohort) if isinstance(options, DevelopmentCohortOptions) else None
    )
    if protocol := context.protocol:
        protocol = replace(protocol, record=redact_protocol(protocol.record, report.options))
    return add_verdicts(report, protocol, options.get(VerdictOptions.setting), development_cohorts)
