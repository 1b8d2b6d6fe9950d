"""Runs a command: options, config, analysis, report, verdicts, suppression, summary, provenance."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from prognoval.api.blas_threads import limit_blas_threads
from prognoval.api.input_files import list_input_files, resolve_paths
from prognoval.api.provenance import add_provenance
from prognoval.api.result import Result
from prognoval.api.verdicts import run_with_verdicts
from prognoval.config.command import Command, Stages
from prognoval.config.databases import (
    bind_option_sources,
    bind_source,
    bind_sources,
    copy_bound_sources,
)
from prognoval.config.options.analysis import DisclosureOptions, TitleOptions, VerdictOptions
from prognoval.config.options.declaration import Options
from prognoval.config.options.procedure import DesignOptions
from prognoval.config.protocol import apply_protocol
from prognoval.config.recording import record_options, withhold_condition
from prognoval.config.requirements import RunContext
from prognoval.core.progress import ProgressCallback
from prognoval.core.report import Report
from prognoval.core.signals import exit_on_termination
from prognoval.reporting.min_cell import apply_min_cell
from prognoval.reporting.render.output_files import check_output_paths, write_file_atomically
from prognoval.reporting.render.progress import open_progress_bar
from prognoval.reporting.summary.build import add_summary
lazy from prognoval.models.fingerprint import compute_equation_digest
lazy from prognoval.models.kinds import Model
lazy from prognoval.models.kinds.base import ModelBase
lazy from prognoval.models.serialization import serialize_model


def run_command[O: Options](command: Command[O], data: object, entered_options: O) -> Result:
    """Run the stages of `command` on `data`, and then the steps that all commands share.

    If the command has multiple inputs, `data` is a sequence of them.
    """
    assert command.load_stages is not None
    options, protocol = apply_protocol(entered_options)
    options = bind_option_sources(options, data)
    entered_options = copy_bound_sources(options, entered_options)
    data, sources = _bind_data(command, data, options)
    input_files = (
        *resolve_paths(*sources),
        *list_input_files(entered_options),
        *list_input_files(options.without(VerdictOptions.protocol)),
    )
    model_path = options.get(DesignOptions.save_model)
    if model_path:
        check_output_paths([model_path], input_files, (".toml",))
    context = RunContext(data, protocol)
    with exit_on_termination(), open_progress_bar() as progress, limit_blas_threads():
        runner = _StageRunner(command.load_stages(), context, progress)
        if isinstance(options, VerdictOptions):
            report = run_with_verdicts(runner.run, cast(O, options), context)
        else:
            report = runner.run(options)
    report = apply_title(replace(report, profile=command.profile), options)
    report = runner.suppress_small_cells(report, options.get(DisclosureOptions.min_cell))
    report = add_provenance(add_summary(report), command, sources, entered_options, options)
    if (model := runner.build_model(report, model_path)) is not None:
        report = _record_equation(report, model)
    return Result(report, input_files, model)


@dataclass
class _StageRunner[O: Options, Config, Analysis]:
    """Runs a command's stages, and keeps the latest config and analysis for its hooks."""

    stages: Stages[O, Config, Analysis]
    context: RunContext
    progress: ProgressCallback
    config: Config = field(init=False)
    analysis: Analysis = field(init=False)

    def run(self, options: O) -> Report:
        self.config = self.stages.parse_config(options, self.context)
        self.analysis = self.stages.analyze(self.context.data, self.config, self.progress)
        report = self.stages.build_report(self.analysis, self.config)
        return report if self.stages.records_options else _record_options(report, options)

    def suppress_small_cells(self, report: Report, min_cell: int | None) -> Report:
        build_rule = self.stages.build_cell_rule
        rule = build_rule(self.analysis, self.config, report, min_cell) if build_rule else None
        return apply_min_cell(report, min_cell, rule)

    def build_model(self, report: Report, output_path: Path | None) -> object:
        """Return the command's model, if it has one, and write it to any `output_path`."""
        if self.stages.build_model is None:
            return None
        model = self.stages.build_model(self.analysis, self.config, report)
        if output_path:
            write_file_atomically(output_path, serialize_model(cast(Model, model)).encode())
        return model


def _bind_data[O: Options](
    command: Command[O], data: object, options: O
) -> tuple[object, Sequence[object]]:
    """Return `data` as the stages take it, and the list of its sources."""
    if command.has_multiple_inputs:
        sources = bind_sources(cast(Sequence[object], data), options)
        return sources, sources
    source = bind_source(data, options)
    return source, [] if source is None else [source]


def apply_title(report: Report, options: Options) -> Report:
    """Return `report` with the title that `options` give, if they give one."""
    return replace(report, title=options.get(TitleOptions.title) or report.title)


def _record_options(report: Report, options: Options) -> Report:
    """Record `options`, with any values that the command inferred and set in `report`."""
    values = {**record_options(options), **report.options}
    if (selection := report.cohort_summary.selection) and selection.is_withheld:
        values = withhold_condition(values)
    return replace(report, options=values)


def _record_equation(report: Report, model: object) -> Report:
    """Record that the corrected estimates describe `model`, whatever its file is called."""
    names = {row.model for row in report.measures if row.stage == "corrected" and row.model}
    if len(names) != 1 or not isinstance(model, ModelBase):
        return report
    return replace(report, equations={names.pop(): compute_equation_digest(cast("Model", model))})
