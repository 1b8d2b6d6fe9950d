"""Describes a command to the pipeline and to the front ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from prognoval.config.options.analysis import VerdictOptions
from prognoval.config.options.declaration import Options
from prognoval.core.profile import ReportProfile
lazy from prognoval.config.requirements import RunContext
lazy from prognoval.core.progress import ProgressCallback
lazy from prognoval.core.report import Report
lazy from prognoval.reporting.disclosure.cell_rule import CellRule
lazy from prognoval.reporting.render.output_files import ProtectedInput

type OutputKind = Literal["report", "table", "publication", "blinded copy"]

# A dataclass evaluates its annotations, which would trigger the lazy imports. Aliases defer that.
type ConfigParser[O, Config] = Callable[[O, RunContext], Config]
type Analyzer[Config, Analysis] = Callable[[object, Config, ProgressCallback], Analysis]
type ReportFactory[Config, Analysis] = Callable[[Analysis, Config], Report]
type ModelFactory[Config, Analysis] = Callable[[Analysis, Config, Report], object]
type CellRuleFactory[Config, Analysis] = Callable[[Analysis, Config, Report, int | None], CellRule]
type FileLister[O] = Callable[[O], Sequence[ProtectedInput]]

PATIENT_TABLE_HELP = "A row for each patient: CSV, TSV, xlsx, Parquet, Stata, SPSS or SAS."


@dataclass(frozen=True)
class Stages[O: Options, Config, Analysis]:
    """The functions that take a command from its options to its report."""

    parse_config: ConfigParser[O, Config]
    """Checks how the options combine, and returns everything that the later stages need."""
    analyze: Analyzer[Config, Analysis]
    """Reads the data, and returns numbers only."""
    build_report: ReportFactory[Config, Analysis]
    """Builds the tables, plots and findings, and computes no statistic."""
    build_model: ModelFactory[Config, Analysis] | None = None
    """Returns `Result.model`, given the finished report. It is written to any `save_model`."""
    build_cell_rule: CellRuleFactory[Config, Analysis] | None = None
    """Returns a suppression rule that applies whether or not `min_cell`, its last input, is set."""
    records_options: bool = False
    """Whether `build_report` sets the report's options. Otherwise the pipeline records them."""


@dataclass(frozen=True, kw_only=True)
class Command[O: Options]:
    """A command's name, options and stages, and how a front end presents it."""

    name: str
    """As typed on the command line, such as `validate` or `broker seal`."""
    profile: ReportProfile = field(default_factory=ReportProfile)
    """The kind of analysis, which the pipeline records on the report."""
    options: type[O]
    load_stages: Callable[[], Stages[O, Any, Any]] | None = None
    """Imports the stages, which `--help` must not do. None if the pipeline does not run it."""
    example: str
    """The arguments of an example command line."""
    input_help: str = ""
    """Describes the file that is its first argument. Empty if it takes none."""
    has_multiple_inputs: bool = False
    output_kind: OutputKind = "report"
    """What -o writes."""
    has_sealed_protocol: bool = False
    """Whether it gives verdicts from a stored protocol rather than from its own options."""
    list_protected_files: FileLister[O] | None = None
    """Returns the files, other than its inputs, that no output may replace."""
    reproduce_advice: str = ""
    """Appended to the instructions that accompany the reproduce command."""
    save_failure_hint: str = ""
    """Appended to the error if the command ran and its outputs could not be written."""

    @property
    def has_verdicts(self) -> bool:
        return self.has_sealed_protocol or issubclass(self.options, VerdictOptions)
