"""Small wards for `alerts`, and a plain reference for its measures. Times are in hours."""

import statistics
from typing import NamedTuple

import numpy as np
import polars as pl

import prognoval

COLUMNS = {"id": "id", "scored_at": "t", "event_at": "onset"}
STAY_COLUMNS = {"entry": "start", "exit": "end"}


class Stay(NamedTuple):
    id: int
    patient: int
    start: float
    end: float
    onsets: list
    scores: list
    """Pairs of a time and a value."""
    acted: float | None = None


WORKED_EXAMPLE = [
    Stay(1, 1, 0, 6, [5], list(enumerate([6, 6, 2, 7, 7, 9]))),
    Stay(2, 2, 0, 7, [], list(enumerate([1, 5, 1]))),
]


def draw_stays(seed, count=80):
    """Return stays on an integer grid, so that every boundary and every exclusion occurs."""
    rng, stays = np.random.default_rng(seed), []
    for index in range(count):
        start = int(rng.integers(0, 100))
        end = start + int(rng.integers(1, 30))
        onsets = rng.integers(start - 1, end + 3, rng.choice(3, p=[0.4, 0.45, 0.15])).tolist()
        times = rng.integers(start - 1, end + 2, rng.integers(0, 25)).tolist()
        scores = [(time, int(rng.integers(0, 10))) for time in times]
        acted = int(rng.integers(start, end + 1)) if rng.random() < 0.7 else None
        stays.append(
            Stay(index, int(rng.integers(0, count // 2)), start, end, onsets, scores, acted)
        )
    return stays


def draw_sparse_stays(event_count, scored_event_count):
    """Return 150 stays. Only `scored_event_count` events have a score within 4 h of onset."""
    values = np.random.default_rng(0).normal(5, 2, (150, 2)).tolist()
    return [
        Stay(
            index,
            index,
            0,
            30,
            [12 if index < scored_event_count else 20] if index < event_count else [],
            list(zip((0, 10), pair, strict=True)),
        )
        for index, pair in enumerate(values)
    ]


def build_tables(stays):
    scores = [(s.id, time, value) for s in stays for time, value in s.scores]
    events = [(s.id, onset) for s in stays for onset in s.onsets]
    rows = [(s.id, s.patient, s.start, s.end, s.acted, "ab"[s.id % 2]) for s in stays]
    return (
        pl.DataFrame(scores, ["id", "t", "x"], orient="row").sample(
            fraction=1, shuffle=True, seed=0
        ),
        pl.DataFrame(events, ["id", "onset"], orient="row"),
        pl.DataFrame(rows, ["id", "patient", "start", "end", "acted", "unit"], orient="row"),
    )


def run_tables(scores, events, stays=None, **options):
    defaults = {"score": "x", "window": "4h", "threshold": 5, "snooze": "3h", "time_unit": "hours"}
    stay_options = {} if stays is None else {"stays": stays, **STAY_COLUMNS}
    return prognoval.alerts(scores, events=events, **COLUMNS | defaults | stay_options | options)


def run_stays(stays, **options):
    return run_tables(*build_tables(stays), **options)


def list_encounters(stays, min_lead=0):
    """Return the stay, onset and usable scores of each encounter that is analysed."""
    encounters = []
    for stay in stays:
        scores = {}
        for time, value in stay.scores:
            if stay.start <= time <= stay.end:
                scores[time] = max(value, scores.get(time, value))
        onset = min((time for time in stay.onsets if time <= stay.end), default=None)
        if scores and (onset is None or onset > min(scores)):
            usable = [
                (time, value)
                for time, value in sorted(scores.items())
                if onset is None or (time < onset and onset - time >= min_lead)
            ]
            encounters.append((stay, onset, usable))
    return encounters


def compute_auc(pairs):
    cases, controls = ([value for value, case in pairs if case == side] for side in (True, False))
    return statistics.mean((a > b) + (a == b) / 2 for a in cases for b in controls)


def compute_reference(stays, threshold, window, snooze, min_lead=0, extract_end=float("inf")):
    """Return each measure, by looping over the scores."""
    days, alerts, misses, leads, firsts, maxima, labelled = 0, [], [], [], [], [], []
    for stay, onset, scores in list_encounters(stays, min_lead):
        has_event = onset is not None
        in_window = {time for time, _ in scores if has_event and time < onset <= time + window}
        fired = []
        for time, value in scores:
            if value >= threshold and not (fired and time - fired[-1] < snooze):
                fired.append(time)
        days += ((onset if has_event else stay.end) - stay.start) / 24
        alerts += [(time in in_window, time + window <= extract_end) for time in fired]
        labelled += [(v, t in in_window) for t, v in scores if t + window <= extract_end]
        maxima.append((max((value for _, value in scores), default=-1), has_event))
        if not has_event:
            continue
        if in_window.intersection(fired):
            misses.append("event_sensitivity")
        elif any(value >= threshold and time in in_window for time, value in scores):
            misses.append("missed_snoozed")
        else:
            misses.append("missed_too_early" if fired else "missed_never")
        leads += [onset - time for time in fired[:1]]
        if stay.acted is not None:
            firsts.append(bool(fired) and fired[0] < stay.acted)
    mean = statistics.mean
    ppv = mean(is_true for is_true, is_uncensored in alerts if is_uncensored)
    outcomes = ("event_sensitivity", "missed_snoozed", "missed_too_early", "missed_never")
    quartiles = statistics.quantiles(leads, method="inclusive")
    expected = {
        "alerts_per_100_days": 100 * len(alerts) / days,
        "events_per_100_days": 100 * len(misses) / days,
        "alert_ppv": ppv,
        "number_needed_to_evaluate": 1 / ppv,
        "alert_before_action": mean(firsts),
        "npv": mean(not case for value, case in labelled if value < threshold),
        **{name: misses.count(name) / len(misses) for name in outcomes},
        **dict(zip(("lead_time_q1", "lead_time", "lead_time_q3"), quartiles, strict=True)),
    }
    for prefix, pairs in (("", labelled), ("encounter_", maxima)):
        expected |= {
            f"{prefix}auc": compute_auc(pairs),
            f"{prefix}sensitivity": mean(value >= threshold for value, case in pairs if case),
            f"{prefix}specificity": mean(value < threshold for value, case in pairs if not case),
            f"{prefix}ppv": mean(case for value, case in pairs if value >= threshold),
        }
    return expected
