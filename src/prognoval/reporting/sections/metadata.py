"""The title and header lines of an evaluation's report: the cohort, the events and the methods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.bootstrap import BootstrapSpec
from prognoval.analysis.evaluation.horizon_result import HorizonResult
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.cohort import Cohort
from prognoval.core.formatting import format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import (
    EventCounts,
    FactRecord,
    RepeatedRows,
    SampleSize,
    Statement,
    find_record,
)
from prognoval.kernels.follow_up import CENSORED, COMPETING
from prognoval.samples.censoring_choice import CensoringChoice
from prognoval.stats.intervals import IntervalSettings

SETTING_DESCRIPTIONS = frozendict(
    apparent="apparent: the patients that the model was built on, which flatters it",
    internal="internal: patients held back from the model's own source",
    temporal="temporal: later patients from the model's own centres",
    external="external: patients from other centres, the hardest test",
)


def format_title(models: Sequence[str]) -> str:
    return f"Performance of {format_list(models) if len(models) < 4 else f'{len(models)} models'}"


def build_cohort_facts(cohort: Cohort) -> Iterator[FactRecord]:
    """Yield the sample size, the facts recorded on reading `cohort`, and its outcome coding."""
    source = cohort.source
    imputation = cohort.design.imputation
    row_count = cohort.outcome.row_count if imputation is None else (imputation == 0).sum()
    has_repeats = find_record(cohort.facts, RepeatedRows) is not None
    yield SampleSize(
        int(row_count), source.name, source.dropped, "row" if has_repeats else "patient"
    )
    yield from cohort.facts
    yield cohort.outcome.coding


def build_event_counts(target: EvaluationTarget) -> EventCounts:
    """Return the unweighted counts of each outcome of `target` by its horizon."""
    event_table, time_grid = target.sample.unweighted.event_table, target.sample.time_grid
    counts = EventCounts(
        event_count=round(event_table.event_count),
        event_patient_count=target.sample.count_patients(target.sample.is_case),
    )
    if not time_grid.is_time_to_event:
        return replace(counts, risk=float(event_table.risk))
    return replace(
        counts,
        horizon=time_grid.horizon,
        horizon_label=target.horizon_label,
        competing_count=round(event_table.counts[time_grid.status == COMPETING].sum()),
        censored_count=round(event_table.counts[time_grid.status == CENSORED].sum()),
        event_free_count=round(event_table.counts[-1]),
    )


def build_censoring_facts(choice: CensoringChoice, horizon_label: str) -> Iterator[FactRecord]:
    """Yield which censoring model ran, unless nobody was censored before the horizon."""
    if choice.summary:
        yield replace(choice.summary, horizon_label=horizon_label)


def build_horizon_facts(result: HorizonResult) -> Iterator[FactRecord]:
    """Yield the counts of each outcome and the censoring model, at the horizon of `result`."""
    target = result.targets[0]
    yield build_event_counts(target)
    yield from build_censoring_facts(result.censoring, target.horizon_label)


def build_method_facts(
    setting: str | None, settings: IntervalSettings, bootstrap: BootstrapSpec | None
) -> Iterator[FactRecord]:
    """Yield the validation setting, and the interval method if it is not the default."""
    yield Statement(MetadataKey.SETTING, SETTING_DESCRIPTIONS[setting] if setting else "not stated")
    if bootstrap:
        yield Statement(
            MetadataKey.BOOTSTRAP,
            f"{bootstrap.replicate_count:,} replicates, seed {bootstrap.seed}",
        )
    if settings.use_published:
        yield Statement(MetadataKey.INTERVALS, "Wald's for O/E and PSEP, as papers print them")
