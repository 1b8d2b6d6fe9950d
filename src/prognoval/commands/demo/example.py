"""The bundled example: its files, its validation options and its report's labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import resources
from pathlib import Path

from prognoval.commands.demo.options import DemoOptions
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.errors import InputError
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import Statement
from prognoval.reporting.render.output_files import write_files_atomically

_COPY_NAMES = frozendict({"README.md": "CREDITS.md"})
_CREDIT = (
    "German Breast Cancer Study Group; Rotterdam tumour bank; Royston and Altman 2013. "
    "Models: McLernon et al. 2023"
)


@contextmanager
def open_example(options: DemoOptions) -> Iterator[tuple[Path, ValidateOptions]]:
    """Yield the example's cohort and validation options, after any copy that `options` request."""
    with resources.as_file(resources.files("prognoval") / "datasets") as directory:
        if options.files is not None:
            copy_examples(directory, options.files)
        validate_options = ValidateOptions(
            time="time",
            event="event",
            horizon=5,
            time_unit="years",
            model=[directory / "rotterdam_basic.toml", directory / "rotterdam_pgr.toml"],
            development=directory / "rotterdam.csv",
            setting="external",
            min_cell=options.min_cell,
        )
        yield directory / "gbsg.csv", validate_options


def copy_examples(source_directory: Path, output_directory: Path) -> None:
    """Copy the bundled files, unless one would replace a different file."""
    copies = {
        output_directory / _COPY_NAMES.get(path.name, path.name): path.read_bytes()
        for path in source_directory.glob("*.*")
    }
    try:
        for path, content in copies.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(
                    f'"{path}" exists and differs from the example of that name, so nothing was '
                    "copied. Give --files another directory."
                )
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f'Cannot write to "{output_directory}": {error.strerror}. Give --files another '
            "directory."
        ) from error
    write_files_atomically(copies)


def label_demo_report(report: Report) -> Report:
    """Return the example's validation `report` with its own title, credit and command."""
    provenance, min_cell = report.provenance, report.options.get("min_cell")
    command_line = "prognoval demo" + (f" --min-cell {min_cell}" if min_cell else "")
    return replace(
        report.add_facts(Statement(MetadataKey.DATA, _CREDIT)),
        provenance=provenance and replace(provenance, command=command_line, advice=""),
        title="Breast cancer: recurrence or death within five years",
        # A finding states the differences between the two models, which keeps the summary short.
        tables=tuple(
            replace(table, headline=False) if table.name == "main_differences" else table
            for table in report.tables
        ),
    )
