"""Resolves a model and the options of `publish` to what is to be published."""

import math
import os

from prognoval.commands.publish.options import MAX_PUBLISHED_HORIZONS, PublishOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.models.dispatch import open_model
from prognoval.models.kinds import Model
from prognoval.publishing.evidence import load_evaluations
from prognoval.publishing.horizons import LabeledHorizon, label_horizons
from prognoval.publishing.publication import PublicationSpec
from prognoval.reporting.disclosure.model_file import (
    get_publication_min_cell,
    tabulate_for_publication,
)


def parse_publication_spec(source: object, options: PublishOptions) -> PublicationSpec:
    """Return the model in `source`, with the horizons and evaluations that `options` select.

    Raises:
        InputError: If `source` is not a model file, or an option does not suit the model.
    """
    is_file = isinstance(source, str | os.PathLike) or hasattr(source, "model_dump")
    if (model := open_model(source).model_file if is_file else None) is None:
        raise InputError("Only a model file can be published. Write the model's equation in one.")
    horizons = _select_horizons(model, options)
    evaluations = load_evaluations(model, options.result)
    if min_cell := get_publication_min_cell(source):
        times = [horizon.time for horizon in horizons if horizon.time]
        model = tabulate_for_publication(model, times, min_cell)
    return PublicationSpec(model, horizons, evaluations)


def _select_horizons(model: Model, options: PublishOptions) -> tuple[LabeledHorizon, ...]:
    """Return the requested horizons, or else those of `model`. A score without risks has none."""
    model_horizons, model_name = model.horizons, quote_text(model.name)
    if model_horizons is None:
        options.reject(
            [PublishOptions.horizon, PublishOptions.time_unit],
            f"the model {model_name} states no time.",
        )
        is_score = model.outcome_type == "event" and not model.has_risks
        return () if is_score else (LabeledHorizon(None, ""),)
    if options.horizon:
        return label_horizons(model, options.horizon, options.time_unit or model_horizons.unit)
    options.reject([PublishOptions.time_unit], "it is the unit of --horizon, which was not given.")
    times, unit = model_horizons.times, model_horizons.unit
    if model_horizons.includes_earlier or len(times) > MAX_PUBLISHED_HORIZONS:
        limit = f", up to {format_exact(times[-1])} {unit}" if math.isfinite(times[-1]) else ""
        raise InputError(
            f"The model {model_name} gives risks at many times{limit}. Choose those to show with "
            "--horizon."
        )
    return label_horizons(model, times, unit)
