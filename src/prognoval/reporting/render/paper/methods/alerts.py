"""The Methods sentences of a report on alerts."""

from collections.abc import Iterator

from prognoval.core.formatting import format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.reporting.render.number_format import format_confidence_level
from prognoval.reporting.render.paper.methods.context import MethodsContext


def describe_alerts(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the encounters, the alert rule, the measures and their intervals."""
    names = format_list([f'"{model}"' for model in context.models])
    yield from context.fill_templates({MetadataKey.PATIENTS: "We analysed {}"})
    yield (
        "An encounter was at risk until its first event or its end. Scores at or after onset were "
        "excluded, as were encounters whose event came at or before their first score."
    )
    yield from context.fill_templates({"Minimum lead time": "So were scores within {} of onset"})
    yield (
        f"We replayed {names} as alerts, which fired when a score reached the threshold unless one "
        "had fired within the snooze. An event was caught, and an alert was true, if onset "
        "followed the alert within the window. Lead time ran from the first alert to onset."
    )
    if "matched_sensitivity" in context.measures:
        yield "Scores were compared by event sensitivity at equal numbers of alerts."
    unit = "patient" if context.report.settings.has_clusters else "encounter"
    yield (
        f"Estimates are given with {format_confidence_level(context.report.level)} confidence "
        f"intervals (CI) that allow for clustering by {unit}{context.cite('liang1986')}."
    )
    yield from context.fill_templates({MetadataKey.SMALL_COUNTS: "To protect privacy, {}"})
