"""Loads the studies of `pool` from results files or published tables, and pools their estimates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.meta_analysis.effect_sizes import convert_confidence_level
from prognoval.analysis.meta_analysis.pooled_estimate import STUDIES
from prognoval.analysis.meta_analysis.pooling import MetaAnalysis, pool_estimates
from prognoval.commands.pool.comparability import Comparability, align_studies
from prognoval.commands.pool.config import PoolConfig
from prognoval.commands.pool.heterogeneity import HeterogeneityAnalysis, analyze_heterogeneity
from prognoval.commands.pool.moderators import StudyCharacteristics, load_characteristics
from prognoval.commands.pool.outcome_types import align_pair_labels, find_shared_coding
from prognoval.commands.pool.published_table import PublishedTable, load_published_table
from prognoval.commands.pool.saved_results import is_saved_result, load_saved_studies
from prognoval.commands.pool.study_estimates import MAX_STUDIES, StudyEstimates, number_duplicates
from prognoval.core.errors import InputError
from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_exact, format_truncated_list, quote_text
from prognoval.core.progress import ProgressCallback
from prognoval.core.summaries import OutcomeCoding, SourceSummary
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True, eq=False)
class PooledPart:
    """The meta-analysis of the outcome as a whole, or of one class, split or pair of classes."""

    outcome_class: str | None
    pooled: MetaAnalysis
    heterogeneity: tuple[HeterogeneityAnalysis, ...]


@dataclass(frozen=True, eq=False)
class PoolAnalysis:
    """The pooled estimates, and the studies that they were computed from."""

    studies: tuple[StudyEstimates, ...]
    published_tables: tuple[PublishedTable, ...]
    source: SourceSummary | None
    """Set if the only input is one published table."""
    comparability: Comparability
    study_rows: tuple[Estimate, ...]
    """The selected estimates at the pooled confidence level, with their study as `centre`."""
    parts: tuple[PooledPart, ...]
    characteristics: StudyCharacteristics
    coding: OutcomeCoding | None
    """Set for a multinomial, ordinal or continuous outcome."""


def analyze(sources: object, config: PoolConfig, progress: ProgressCallback) -> PoolAnalysis:
    """Pool `sources`, each of which is a path, a data frame or a Report.

    Raises:
        InputError: If a source is invalid, or if no metric is estimated in two studies.
    """
    assert isinstance(sources, Sequence)
    settings = config.interval_settings
    studies, tables = _load_studies(sources, config)
    if coding := find_shared_coding(studies):
        studies = [align_pair_labels(study, coding) for study in studies]
    studies, comparability = align_studies(studies)
    metric_names = _select_metric_names(studies, config.selection)
    labelled_rows = [
        (study.label, convert_confidence_level(row, IntervalSettings(study.level), settings))
        for study in studies
        for row in study.rows
        if row.measure in metric_names
    ]
    pooled_by_class = {
        outcome_class: pool_estimates(
            ((label, row) for label, row in labelled_rows if row.outcome_class == outcome_class),
            settings,
            unit=STUDIES,
        )
        for outcome_class in dict.fromkeys(row.outcome_class for _, row in labelled_rows)
    }
    pooled_rows = [row for pooled in pooled_by_class.values() for row in pooled.rows]
    if all(row.estimate is None for row in pooled_rows):
        raise _build_pooling_error(pooled_rows)
    characteristics = StudyCharacteristics()
    if spec := config.moderator_spec:
        labels = [study.label for study in studies]
        characteristics = load_characteristics(spec, sources[0], labels, config.read_options)
    return PoolAnalysis(
        tuple(studies),
        tuple(tables),
        tables[0].source if len(sources) == len(tables) == 1 else None,
        comparability,
        tuple(replace(row, centre=label) for label, row in labelled_rows),
        tuple(
            PooledPart(outcome_class, pooled, analyze_heterogeneity(pooled, characteristics))
            for outcome_class, pooled in pooled_by_class.items()
        ),
        characteristics,
        coding,
    )


def _load_studies(
    sources: Sequence[object], config: PoolConfig
) -> tuple[list[StudyEstimates], list[PublishedTable]]:
    if len(sources) > MAX_STUDIES:
        raise InputError(f"At most {MAX_STUDIES:,} studies can be pooled, not {len(sources):,}.")
    studies: list[StudyEstimates] = []
    tables: list[PublishedTable] = []
    for source in sources:
        if is_saved_result(source):
            studies += load_saved_studies(source)
        else:
            tables.append(load_published_table(source, config.columns_by_role, config.read_options))
            studies += tables[-1].studies
    hash_counts = Counter(table.source.sha256 for table in tables if table.source.sha256)
    if any(count > 1 for count in hash_counts.values()):
        raise InputError("One table is given twice, which would count its studies twice.")
    if len(studies) < 2:
        raise InputError(
            "Pooling takes two studies or more. Give several results files, as in "
            "pool a.json b.json, or a table with a row for each study."
        )
    labels = number_duplicates([study.label for study in studies])
    pairs = zip(studies, labels, strict=True)
    return [replace(study, label=label) for study, label in pairs], tables


def _select_metric_names(
    studies: Sequence[StudyEstimates], selection: MetricSelection | None
) -> set[str]:
    metrics = {row.measure: METRIC_REGISTRY[row.measure] for study in studies for row in study.rows}
    if selection is None:
        return set(metrics)
    available_names = [*dict.fromkeys(metric.reported_name for metric in metrics.values())]
    for name in selection.explicit_names:
        if name not in available_names:
            raise InputError(
                f"--measures {name}: no study gives it. "
                f"They give {format_truncated_list(available_names)}."
            )
        if reason := METRIC_REGISTRY[name].unpoolable_reason:
            raise InputError(f"--measures {name} cannot be pooled: {reason}.")
    selected_names = {metric.name for metric in selection.metrics}
    return {
        name
        for name, metric in metrics.items()
        if metric.reported_name in selected_names
        or (metric.joint_kinds and selection.is_full_report)
    }


def _build_pooling_error(rows: Sequence[Estimate]) -> InputError:
    scopes = dict.fromkeys(
        (quote_text(row.model) if row.model else "the model")
        + ("" if row.horizon is None else f" at horizon {format_exact(row.horizon)}")
        for row in rows
    )
    if len(scopes) > 1:
        return InputError(
            "No two studies give a measure of the same model at the same horizon. They have "
            f"{format_truncated_list([*scopes])}. Validate each with the same names and --horizon."
        )
    return InputError(
        "No measure that can be pooled has an estimate and a standard error in two studies. In a "
        "table, give standard errors, intervals, or patients and events, named with --map."
    )
