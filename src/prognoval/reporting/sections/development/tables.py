"""Tables of apparent, optimism and corrected estimates, and of their variation across test sets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from prognoval.analysis.development.results import HorizonPerformance, InternalValidationResult
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import ESTIMATES, build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.metric_tables import to_metric_cell
from prognoval.reporting.sections.outcome_types.classes import build_class_tables
from prognoval.reporting.sections.outline import SECTIONS
from prognoval.reporting.sections.risk_groups import build_risk_group_tables

_SUMMARY_NOTE = (
    "Report the corrected values: they estimate how the final model will do in new patients like "
    "these. Apparent values come from the patients that it was built on, and flatter it."
)
_QUANTILES = frozendict(lowest=0, lower_quartile=0.25, median=0.5, upper_quartile=0.75, highest=1)
_READING_COLUMN = TableColumn("reading", "How to read it", "text", detail=True)
_NOT_IN_SUMMARY = ("observed_risk", "mean_risk")


def build_stage_tables(
    performance: HorizonPerformance,
    *,
    is_full_report: bool,
    original: ModelPerformance | None = None,
) -> Iterator[Table]:
    """Yield the tables of corrected performance. `original` is the model before updating."""
    target = performance.target

    def is_in_summary(key: MetricKey) -> bool:
        if key.name == "net_benefit" and target.has_explicit_thresholds:
            return True
        return METRIC_REGISTRY[key.name].is_headline and key.name not in _NOT_IN_SUMMARY

    filters: dict[str, Callable[[MetricKey], bool]] = {"summary": lambda _: True}
    if is_full_report:
        filters = {section.name: _build_section_filter(section.name) for section in SECTIONS}
        filters["summary"] = is_in_summary
    elif performance.outcome_class is not None:
        filters = {"class_performance": lambda _: True}
    for section, is_included in filters.items():
        if rows := tuple(
            _build_row(performance, key, original)
            for key in performance.apparent.estimates
            if is_included(key)
        ):
            yield Table(
                name="separation" if section == "groups" else section,
                title=f"Performance{target.horizon_label}, corrected for optimism",
                section="accuracy" if section == "class_performance" else section,
                columns=(
                    TableColumn("measure", "Measure", "text"),
                    *([TableColumn("original", "Before updating")] if original else []),
                    TableColumn("apparent", "Apparent"),
                    TableColumn("optimism", "Optimism", detail=original is not None),
                    TableColumn("corrected", "Corrected"),
                    *([_READING_COLUMN] if performance.outcome_class is None else []),
                ),
                rows=rows,
                note=_SUMMARY_NOTE if section == "summary" else "",
                headline=section == "summary",
                **target.scope,
                policy=ESTIMATES,
            )


def build_corrected_class_tables(validation: InternalValidationResult) -> Iterator[Table]:
    """Yield the main corrected values of each class or ordinal split, if the outcome has any."""
    results = {
        label: [performance.corrected]
        for performance in validation.horizons
        if (label := performance.outcome_class) is not None and performance.is_risk
    }
    for table in islice(build_class_tables("classes", results, validation.cohort.outcome), 1):
        subject = table.title.partition(", for ")[0]
        yield replace(table, title=f"{subject}, corrected for optimism")


def _build_section_filter(section: str) -> Callable[[MetricKey], bool]:
    return lambda key: METRIC_REGISTRY[key.name].section == section


def _build_row(
    performance: HorizonPerformance, key: MetricKey, original: ModelPerformance | None
) -> dict[str, Cell]:
    (name, threshold), (apparent, optimism, corrected) = key, performance.build_stage_rows(key)
    is_first_threshold = threshold in (None, *performance.target.sample.parameters.thresholds[:1])
    reading = METRIC_REGISTRY[name].interpretation if is_first_threshold else None
    original_row = original.estimates.get(key) if original else None
    return {
        "measure": performance.target.format_metric_label(key),
        **({"original": to_metric_cell(original_row)} if original_row else {}),
        "apparent": _to_point_cell(apparent),
        "optimism": _to_point_cell(optimism),
        "corrected": to_metric_cell(corrected),
        **({"reading": reading} if performance.outcome_class is None else {}),
    }


def _to_point_cell(row: Estimate) -> Cell:
    """Return the estimate without its interval, and with noise such as 1e-18 rounded to 0."""
    estimate = row.estimate and round(row.estimate, 9) + 0.0
    return to_metric_cell(replace(row, estimate=estimate, lower=None, upper=None))


def build_groups_table(target: EvaluationTarget, groups: RiskGroupResult) -> Table:
    """Return the table of the final model's apparent risk groups."""
    table = next(build_risk_group_tables(groups))
    note = (
        "These are the patients that the model was built on, so its groups look further apart "
        "than they are. For the corrected values, groups were formed again in every resample."
    )
    return replace(
        table, title=f"Risk groups of the final model{target.horizon_label} (apparent)", note=note
    )


def build_test_set_table(performance: HorizonPerformance) -> Iterator[Table]:
    """Yield the quantiles of each rank metric across the test sets, if there are several."""
    rows: list[dict[str, Cell]] = [
        {
            "measure": METRIC_REGISTRY[key.name].label,
            "test_sets": values.size,
            **dict(
                zip(
                    _QUANTILES,
                    performance.compute_test_set_quantiles(key, [*_QUANTILES.values()]),
                    strict=True,
                )
            ),
        }
        for key, values in performance.resampled.by_fold.items()
        if values.size > 1
    ]
    if rows:
        yield Table(
            name="test_sets",
            title=f"Across the test sets{performance.target.horizon_label}",
            section="discrimination",
            columns=(
                TableColumn("measure", "Measure", "text"),
                TableColumn("test_sets", "Test sets", "count"),
                *(
                    TableColumn(column_key, column_key.replace("_", " ").capitalize())
                    for column_key in _QUANTILES
                ),
            ),
            rows=tuple(rows),
            note="A single split could have given any of these. They are not confidence limits.",
            **performance.target.scope,
            policy=build_policy("measures", "groups", "thresholds"),
        )
