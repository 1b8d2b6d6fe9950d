"""Reads and joins the tables, and evaluates every score overall and in each stratum."""

from dataclasses import dataclass, replace

from prognoval.analysis.alerts.curves import TimingCurves, compute_timing_curves
from prognoval.analysis.alerts.encounters import NEVER, Encounters
from prognoval.analysis.alerts.equal_burden import MatchedThreshold, compare_at_equal_burden
from prognoval.analysis.alerts.performance import estimate_event_rate, estimate_performance
from prognoval.commands.alerts.attributes import Stratum, read_clusters, read_strata
from prognoval.commands.alerts.config import AlertsConfig
from prognoval.commands.alerts.join import RowCount, RowStatus, join_tables
from prognoval.commands.alerts.tables import open_tables
from prognoval.commands.alerts.timestamps import TimestampParser
from prognoval.core.estimate import Estimate
from prognoval.core.progress import ProgressCallback
from prognoval.core.summaries import SourceSummary


@dataclass(frozen=True, eq=False, kw_only=True)
class WardSummary:
    """What was read, and what was analysed."""

    source: SourceSummary
    row_counts: tuple[RowCount, ...]
    encounter_count: int
    patient_count: int
    event_count: int
    days_at_risk: float
    is_censored: bool
    open_count: int
    unscored_event_count: int
    clock: TimestampParser


@dataclass(frozen=True, eq=False)
class AlertsAnalysis:
    """The numbers of an `alerts` report."""

    ward: WardSummary
    rows: tuple[Estimate, ...]
    matches: tuple[MatchedThreshold, ...]
    curves: tuple[TimingCurves, ...]


def analyze(data: object, config: AlertsConfig, progress: ProgressCallback) -> AlertsAnalysis:
    """Return the estimates of every score in `data`, over the grid of `config`."""
    encounters, strata, ward = _load_encounters(data, config)
    spec, all_series = config.spec, encounters.series
    rows = [row for series in all_series for row in estimate_performance(encounters, series, spec)]
    rows.append(estimate_event_rate(encounters, spec))
    matches = []
    for match, differences in compare_at_equal_burden(encounters, spec):
        matches.append(match)
        rows += differences
    for stratum in strata:
        members = encounters.take(stratum.indices)
        is_centre = stratum.field == "centre"
        rows += (
            replace(row, centre=stratum.label)
            if is_centre
            else replace(row, subgroup=stratum.label)
            for series in members.series
            for row in estimate_performance(members, series, spec)
        )
    curves = tuple(compute_timing_curves(encounters, series, spec) for series in all_series)
    return AlertsAnalysis(ward, tuple(rows), tuple(matches), curves)


def _load_encounters(
    data: object, config: AlertsConfig
) -> tuple[Encounters, list[Stratum], WardSummary]:
    """The tables are released when this returns, since they may be large."""
    tables = open_tables(data, config)
    joined = join_tables(tables, config)
    encounters = Encounters(
        joined.days_at_risk,
        joined.onsets,
        read_clusters(tables, joined, config),
        joined.series,
        joined.action_times,
        joined.extract_end,
    )
    scores = tables.scores
    dropped_count = sum(
        count.row_count
        for count in joined.row_counts
        if (count.table, count.status) == ("scores", RowStatus.MISSING_VALUE)
    )
    ward = WardSummary(
        source=SourceSummary(scores.name, scores.height, dropped_count, sha256=scores.sha256),
        row_counts=joined.row_counts,
        encounter_count=encounters.size,
        patient_count=encounters.cluster_count,
        event_count=encounters.event_indices.size,
        days_at_risk=float(encounters.days_at_risk.sum()),
        is_censored=joined.extract_end != NEVER,
        open_count=joined.open_count,
        unscored_event_count=joined.unscored_event_count,
        clock=joined.clock,
    )
    return encounters, read_strata(tables, joined, config), ward
