"""Records in a report its inputs, its software versions and the command that reproduces it."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from prognoval.api.input_files import iter_input_sources
from prognoval.api.reproduce import ReproduceCommandBuilder, describe_object
from prognoval.config.command import Command
from prognoval.config.options.analysis import MethodOptions, VerdictOptions
from prognoval.config.options.declaration import Options
from prognoval.config.options.procedure import ProcedureOptions
from prognoval.config.recording import WITHHELD, redact_options, withhold_condition
from prognoval.core.builtin_models import is_builtin, locate_builtin
from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path
from prognoval.core.provenance import InputRecord, Provenance, get_versions
from prognoval.core.report import Report
from prognoval.io.databases.source import DatabaseSource
from prognoval.io.hashing import hash_path
from prognoval.metrics import calibration_error

_PROTOCOL_FILES_ADVICE = " Put the files that the protocol names where it says."


def add_provenance[O: Options](
    report: Report,
    command: Command[O],
    sources: Sequence[object],
    entered_options: O,
    merged_options: O,
) -> Report:
    """Return `report` with its provenance.

    Args:
        report: The finished report.
        command: The command that produced it.
        sources: The command's positional inputs.
        entered_options: The options that the user entered.
        merged_options: Those with the protocol's options added.
    """
    raw_values = redact_options(entered_options.raw_values)
    if report.options.get("where") == WITHHELD:
        raw_values = withhold_condition(raw_values)
    command_line, advice = ReproduceCommandBuilder(command).build(sources, raw_values)
    option_sources = list(iter_input_sources(merged_options.without(VerdictOptions.protocol)))
    if any(not entered_options.is_set(declaration) for declaration, _ in option_sources):
        advice += _PROTOCOL_FILES_ADVICE
    learner = merged_options.get(ProcedureOptions.learner)
    models = [source for declaration, source in option_sources if declaration.name == "model"]
    has_seed = merged_options.declares(MethodOptions.seed) or _has_simulated_estimates(report)
    provenance = Provenance(
        versions=get_versions(*_iter_libraries(models, learner)),
        seed=_get_seed(report) if has_seed else None,
        inputs=(
            *(_record_data(report, source) for source in sources),
            *(_record_input(declaration.name, source) for declaration, source in option_sources),
            *_record_queries([*sources, *(source for _, source in option_sources)]),
            *_record_learner(learner),
            *_record_protocol(report, entered_options),
        ),
        command=command_line,
        advice=advice,
    )
    return replace(report, provenance=provenance)


def _get_seed(report: Report) -> int:
    """The report's options also hold a seed that came from a protocol or a vault."""
    seed = MethodOptions.seed
    return seed.value_type.parse(seed.name, report.options.get(seed.name, seed.default))


def _record_data(report: Report, data: object) -> InputRecord:
    """Reuse the reader's hash, which is of the bytes that were read, since a file may be large."""
    source = report.source
    is_file = isinstance(data, str | os.PathLike)
    if is_file and source and source.sha256 and source.name == Path(str(data)).name:
        return InputRecord("data", source.name, source.sha256)
    return _record_input("data", data)


def _record_input(role: str, source: object) -> InputRecord:
    if isinstance(source, DatabaseSource):
        return InputRecord(role, source.name, source.rows_sha256)
    if not isinstance(source, str | os.PathLike):
        return InputRecord(role, describe_object(role, source))
    if is_builtin(source):
        return InputRecord(role, str(source), hash_path(locate_builtin(str(source))))
    path = expand_path(source).absolute()
    with suppress(OSError, InputError):
        return InputRecord(role, path.name, hash_path(path))
    return InputRecord(role, path.name)


def _record_queries(sources: Sequence[object]) -> Iterator[InputRecord]:
    for source in sources:
        if isinstance(source, DatabaseSource) and (query := source.query):
            yield InputRecord("query", query.path.name if query.path else "SQL", query.sha256)


def _record_learner(learner: object) -> Iterator[InputRecord]:
    if isinstance(learner, str):
        module = sys.modules.get(learner.partition(":")[0])
        learner = getattr(module, "__file__", None)
    if learner is not None:
        yield _record_input("learner", learner)


def _record_protocol(report: Report, entered_options: Options) -> Iterator[InputRecord]:
    """A protocol from a dict or a vault is identified by the hash of its text in the report."""
    if report.verdicts and (record := report.verdicts.protocol):
        yield InputRecord("protocol", record.name, record.sha256)
    elif entered_options.is_set(VerdictOptions.protocol):
        yield _record_input("protocol", entered_options.get(VerdictOptions.protocol))


def _iter_libraries(models: Sequence[object], learner: object) -> Iterator[str]:
    """Yield the names of the distributions that define `models` and `learner`."""
    for estimator in (*models, learner):
        library = type(estimator).__module__.partition(".")[0]
        if library == "sklearn" or (isinstance(estimator, str) and learner is not None):
            yield "scikit-learn"
        elif hasattr(sys.modules.get(library), "__version__"):
            yield library


def _has_simulated_estimates(report: Report) -> bool:
    """`counts` has no --seed, but simulates calibration curves with the default seed."""
    metric_names = {metric.name for metric in calibration_error.METRICS}
    return not report.profile.is_meta_analysis and any(
        "simulated" in row.traits or (row.measure in metric_names and row.lower is not None)
        for row in report.measures
    )
