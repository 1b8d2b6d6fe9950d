"""The public functions that return text which is bundled with the package."""

from importlib.resources import files
from textwrap import fill

from prognoval.core.builtin_models import BUILTIN_PREFIX, list_builtin_names, locate_builtin
lazy from prognoval.models.files import load_model
lazy from prognoval.models.kinds import Model

_LINE_WIDTH = 88
_LISTING_FOOTER = (
    f"Pass one as --model {BUILTIN_PREFIX}NAME. `prognoval models NAME` prints its file, with its "
    "inputs and source. They are supplied for research and validation."
)


def describe_models(name: str | None = None) -> str:
    """List the bundled models, or print the file of one.

        print(describe_models())
        print(describe_models("pce"))

    Args:
        name: A bundled model, with or without `builtin:`.

    Returns:
        The list, or the text of the model file `name`.

    Raises:
        InputError: If no bundled model is called `name`.
    """
    if name is not None:
        return locate_builtin(str(name)).read_text(encoding="utf-8")
    sources = (BUILTIN_PREFIX + stem for stem in list_builtin_names())
    entries = [_format_entry(source, load_model(source)) for source in sources]
    return "\n".join([*entries, "", fill(_LISTING_FOOTER, _LINE_WIDTH), ""])


def _format_entry(source: str, model: Model) -> str:
    description = f"{model.outcome}. {model.population}"
    paragraph = fill(description, _LINE_WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"{source}  {model.name}\n{paragraph}"


def get_r_helper() -> str:
    """Print an R function that writes a glm, lrm, coxph or cph fit as a model file.

    Returns:
        The source code of the R function `write_model_file`.
    """
    return (files("prognoval.models") / "write_model_file.R").read_text(encoding="utf-8")
