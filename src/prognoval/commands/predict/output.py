"""Returns or writes a table with its predictions, and issues its findings as warnings."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from prognoval.commands.predict.analysis import PredictionTable, compute_predictions
from prognoval.commands.predict.config import parse_config
from prognoval.commands.predict.options import PredictOptions
from prognoval.config.options.value_types import FilePath
from prognoval.core.errors import InputError, InputWarning
from prognoval.core.notices import CohortNotice, RowsDropped
from prognoval.io.databases.source import DatabaseSource
from prognoval.io.permissions import read_access_limit
from prognoval.io.readers.arrow import is_arrow_table
from prognoval.io.writers import arrow, files, frames, text
from prognoval.reporting.render.output_files import check_output_paths, write_file_atomically
from prognoval.reporting.sections.cohort_notices import build_notice_finding


def run_predict(
    data: object,
    output: FilePath | TextIO | None,
    options: PredictOptions,
    input_paths: Sequence[Path],
) -> Any:
    """Return `data` with predictions, or write it to `output`, which may not be an input path."""
    if isinstance(output, str | os.PathLike):
        check_output_paths([output], input_paths, files.OUTPUT_EXTENSIONS)
    elif output is not None and not hasattr(output, "write"):
        raise InputError("The output must be a path or an open text file. Pass a model as model=.")
    # A frame that is returned keeps its own columns, so only the model's inputs are read from it.
    reads_all_columns = output is not None or isinstance(data, str | os.PathLike | DatabaseSource)
    result = compute_predictions(data, parse_config(options), reads_all_columns=reads_all_columns)
    for notice in result.notices:
        warnings.warn(_format_notice(notice), InputWarning, stacklevel=3)
    if output is not None:
        _write_table(result, output, data)
        return None
    if is_arrow_table(data):
        return arrow.append_columns(data, result.predictions)
    return frames.append_to_frame(data, result.source, result.predictions)


def _format_notice(notice: CohortNotice) -> str:
    if isinstance(notice, RowsDropped):
        return (
            f"{notice.dropped_count:,} of {notice.row_count:,} rows lack an input, and were kept "
            "with no prediction."
        )
    return build_notice_finding(notice).message


def _write_table(result: PredictionTable, output: FilePath | TextIO, data: object) -> None:
    if isinstance(output, str | os.PathLike):
        extension = Path(output).suffix.lower()
        content = files.serialize_table(result.source, result.predictions, extension)
        write_file_atomically(output, content, read_access_limit(data))
    else:
        text.write_text_table(output, result.source, result.predictions)
