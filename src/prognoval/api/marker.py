"""The public functions that evaluate a biomarker."""

from typing import Any

from prognoval.api.signatures import implements, positional_arguments, typed_as
from prognoval.commands.marker.added.command import COMMAND as ADDED
from prognoval.commands.marker.added.options import AddedOptions
from prognoval.commands.marker.assay.command import COMMAND as ASSAY
from prognoval.commands.marker.assay.options import AssayOptions
from prognoval.commands.marker.treatment.command import COMMAND as TREATMENT
from prognoval.commands.marker.treatment.options import TreatmentOptions
lazy from prognoval.api.pipeline import run_command
lazy from prognoval.api.result import Result

__all__ = ["added", "assay", "treatment"]


@positional_arguments
class _AddedArguments(AddedOptions):
    data: object


@typed_as(_AddedArguments)
@implements(ADDED)
def added(data: object, **options: Any) -> Result:
    """What does a marker add to an established model?

    The established model is given as `predictors` or as a `model` file.

        added("cohort.csv", outcome="died", predictors="age + sex", marker="log(crp)")

    Args:
        data: A path or a frame with a row for each patient: the outcome, predictors and marker.
        **options: The options of `prognoval marker added`, with underscores in place of hyphens.

    Returns:
        The marker's association with the outcome, and the change in each measure of performance.

    Raises:
        InputError: If the data or an option cannot be used, or an option would have no effect.
    """
    return run_command(ADDED, data, AddedOptions(**options))


@positional_arguments
class _AssayArguments(AssayOptions):
    data: object


@typed_as(_AssayArguments)
@implements(ASSAY)
def assay(data: object, **options: Any) -> Result:
    """Can a model be used with another laboratory's assay, or a newer one?

    Without `new`, it tests how sensitive the model is to measurement error.

        assay("pairs.csv", model="model.toml", marker="crp", new="crp_new", save_model="new.toml")

    Args:
        data: A path or a frame with a row for each sample: both assays, the model's other inputs
            and any outcome.
        **options: The options of `prognoval marker assay`, with underscores in place of hyphens.

    Returns:
        The agreement of the assays, and its effect on predictions. With `model` and `new`, the
        result's `model` is converted for the new assay.

    Raises:
        InputError: If the data, the model or an option cannot be used, or `save_model` cannot be
            written.
    """
    return run_command(ASSAY, data, AssayOptions(**options))


@positional_arguments
class _TreatmentArguments(TreatmentOptions):
    data: object


@typed_as(_TreatmentArguments)
@implements(TREATMENT)
def treatment(data: object, **options: Any) -> Result:
    """In a randomised trial, is a marker prognostic, predictive of benefit, or both?

    A `threshold` is the smallest absolute risk reduction that is worth treating.

        treatment("trial.csv", outcome="died", treatment="arm", marker="nodes", threshold=0.05)

    Args:
        data: A path or a frame with a row for each patient of a randomised trial.
        **options: The options of `prognoval marker treatment`, with underscores in place of
            hyphens.

    Returns:
        The interaction, the absolute benefit by marker value, and the value of treating by marker.

    Raises:
        InputError: If the data or an option cannot be used, or an option would have no effect.
    """
    return run_command(TREATMENT, data, TreatmentOptions(**options))
