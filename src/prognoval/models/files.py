"""Loads and validates model files."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from prognoval.core.builtin_models import is_builtin, list_builtin_names, locate_builtin
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.format_version import is_supported_format
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.paths import expand_path
from prognoval.io.readers.checks import check_readable
from prognoval.models.checks import check_model
from prognoval.models.kinds import MODEL_KINDS, CauseSpecificModel, Model, StratifiedModel
from prognoval.models.kinds.unstratified import MISSING_KEY_HINTS
from prognoval.models.printed_numbers import FloatLiteral
from prognoval.models.toml_files import decode_text, parse_toml, read_bytes, validate_record

MODEL_FORMAT_VERSION = 2


def load_model(path: str | os.PathLike[str]) -> Model:
    """Return the model in the file `path`, or the bundled model that `builtin:NAME` names.

    Raises:
        InputError: Naming the file, for anything that is wrong with it.
    """
    if isinstance(path, str) and path in list_builtin_names() and not expand_path(path).exists():
        raise InputError(f"There is no file {path}. For the bundled model, write builtin:{path}.")
    path = locate_builtin(str(path)) if is_builtin(path) else expand_path(path)
    check_readable(path)
    try:
        return parse_model(decode_text(read_bytes(path)))
    except InputError as error:
        raise InputError(f"The model file {path.name} cannot be used. {error}") from None


def parse_model(text: str) -> Model:
    """Return the validated model that the TOML `text` defines."""
    content = parse_toml(text, FloatLiteral)
    if (model := build_model(content)).format > content["format"]:
        raise InputError(
            f"It uses a kind, key or function that format {content['format']} lacks. Begin it "
            f"with format = {model.format}."
        )
    return model


def build_model(content: Mapping[str, Any]) -> Model:
    """Return the model with the keys of `content`, validated as a file is. Tables may be dicts or
    records. Its `format` is the lowest that can hold it.
    """
    if not is_supported_format(content.get("format"), MODEL_FORMAT_VERSION):
        raise InputError(f"It must begin with format = {MODEL_FORMAT_VERSION}, unquoted.")
    kind = content.get("kind")
    if not isinstance(kind, str) or kind not in MODEL_KINDS:
        kinds = format_list([quote_text(name) for name in MODEL_KINDS], "or")
        raise InputError(f"Its kind must be {kinds}.{format_suggestion(str(kind), MODEL_KINDS)}")
    model_type: type[Model] = StratifiedModel if "strata" in content else MODEL_KINDS[kind]
    model = validate_record(model_type, content, MISSING_KEY_HINTS)
    try:
        check_model(model)
    except InputError:
        # Worked patients take precedence over the inference that a baseline is tabulated.
        if isinstance(model, CauseSpecificModel) and model.patients and model.product_limit is None:
            with suppress(InputError):
                return build_model({**content, "product_limit": True})
        raise
    return model.model_copy(update={"format": 2 if model.needs_format_2 else 1})
