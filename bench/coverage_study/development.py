"""Coverage and bias of corrected values, and how often `develop` gives each finding and answer."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
lazy from sklearn.ensemble import RandomForestClassifier

import prognoval as pv
from coverage_study.development_scenarios import (
    RISK_CUTS,
    SPECS,
    THRESHOLD,
    DevelopmentScenario,
)
from coverage_study.populations import HORIZON, Columns
from coverage_study.simulation import (
    ANY_PROBLEM,
    EVENT_COUNT,
    Comparison,
    Observations,
    Scenario,
    Seed,
    compare_with_truth,
    has_problem,
)
from prognoval.core.cohort import Prediction
from prognoval.core.outcome import EventOutcome
from prognoval.metrics.registry import CONCORDANCE_METRICS
from prognoval.resampling.evaluator import HorizonEvaluator, with_group_edges
from prognoval.samples.ranked_sample import MetricParameters
from prognoval.samples.time_grid import build_time_grid

NEW_PATIENT_COUNT = 50_000
CURVE_POSITIONS = (0.1, 0.3, 0.5, 0.7)
"""Where the calibration band is checked, as proportions of the range of its predicted risks."""


class ForestLearner:
    """A random forest that keeps its first fit, which is the final model."""

    def __init__(self) -> None:
        self.final_model: Callable[[Columns], np.ndarray] | None = None

    def __call__(self, rows, seed):
        names = [name for name in rows.columns if name != "event"]

        def to_matrix(frame) -> np.ndarray:
            return np.column_stack([frame[name] for name in names])

        forest = RandomForestClassifier(25, min_samples_leaf=10, random_state=seed)
        forest.fit(to_matrix(rows), np.asarray(rows["event"]))

        def predict_risks(frame) -> np.ndarray:
            return forest.predict_proba(to_matrix(frame))[:, 1]

        self.final_model = self.final_model or predict_risks
        return predict_risks


def compute_truths(
    patients: Columns, risks: np.ndarray, names: tuple[str, ...], curve_risks: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """Return the metrics `names` of `risks`, and the calibration curve at `curve_risks`."""
    horizon = HORIZON if "time" in patients else None
    timeline, cell = build_time_grid(EventOutcome(patients["event"], patients.get("time")), horizon)
    evaluator = HorizonEvaluator(
        time_grid=timeline,
        time_index=cell,
        final_prediction=Prediction("final", "risk", risks, horizon),
        parameters=MetricParameters(thresholds=(THRESHOLD,)),
        metric_names=names,
        group_rule=None,
        calibration_risks=curve_risks,
        decision_thresholds=np.empty(0),
        panel_rows=np.empty(0, np.int64),
    )
    sample = evaluator.build_sample(risks)
    starts = np.unique(sample.ranking.values.searchsorted(RISK_CUTS))
    sample = with_group_edges(sample, starts[(starts > 0) & (starts < risks.size)])
    values = evaluator.compute_values(sample).items()
    truths = {name: value for (name, _), value in values if not isinstance(value, str)}
    return truths, evaluator.compute_calibration_curve(sample)


def compare_result(
    scenario: DevelopmentScenario,
    result: pv.Result,
    predict_risks: Callable[[Columns], np.ndarray],
    rng: np.random.Generator,
    new_patient_count: int,
) -> Iterator[tuple[str, Comparison]]:
    """Yield each corrected value, and points of the calibration band, beside their truths."""
    rows = {
        row.measure: row
        for row in result.study.measures
        if row.stage == "corrected" and row.centre is None and row.estimate is not None
    }
    rows.pop("psep_reciprocal", None)
    points = np.empty((0, 4))
    for plot in result.study.plots:
        if plot.name == "calibration":
            band = next(series for series in plot.figure.series if series.lower)
            points = np.array([band.x, band.y, band.lower, band.upper], float).T
            points = points[(np.array(CURVE_POSITIONS) * len(points)).astype(int)]
    patients = scenario.draw_new_patients(new_patient_count, rng)
    truths, curve = compute_truths(patients, predict_risks(patients), tuple(rows), points[:, 0])
    if "centre" in scenario.options and scenario.group_sd:
        # Under this design, ranks are compared within a centre.
        patients = replace(scenario, group_sd=0.0).draw_new_patients(new_patient_count, rng)
        names = tuple(name for name in CONCORDANCE_METRICS if name in rows)
        truths |= compute_truths(patients, predict_risks(patients), names, np.empty(0))[0]
    yield from ((name, compare_with_truth(rows[name], truths[name])) for name in truths)
    for position, point, truth in zip(CURVE_POSITIONS, points, curve, strict=False):
        if not np.isnan(point[1] + truth):
            yield f"curve at {position:.0%}", Comparison(*point[1:], truth)


def list_statements(result: pv.Result) -> set[str]:
    """Return the findings above the level of a note, and the answers that depend on the data."""
    findings = [finding for finding in result.study.findings if finding.level != "note"]
    statements = {f"{finding.level}: {finding.code}" for finding in findings}
    answers = (a for a in result.study.answers if a.topic not in ("scope", "purpose", "other"))
    return statements | {f"{answer.topic}: {answer.short}" for answer in answers}


def simulate_study(
    scenario: DevelopmentScenario, new_patient_count: int, seed: Seed
) -> Observations:
    """Develop a model in one simulated cohort, and compare its report with the truth."""
    rng = np.random.default_rng(seed)
    learner = ForestLearner()
    options = scenario.outcome_options | scenario.options
    options |= {"learner": learner} if scenario.forest else {}
    if options.get("design") != "632plus":
        options |= {"threshold": THRESHOLD, "cuts": list(RISK_CUTS)}
    cohort = scenario.draw_cohort(rng)
    result = pv.develop(cohort, **options, predictors_like="x*", jobs=1, seed=seed.study)

    def predict_risks(patients: Columns) -> np.ndarray:
        if learner.final_model:
            return learner.final_model(patients)
        timing = {"horizon": HORIZON, "time_unit": "years"} if "time" in patients else {}
        with warnings.catch_warnings(action="ignore"):  # Some lie outside the training range.
            return np.asarray(pv.predict(patients, model=result.model, **timing)["risk"])

    # Selection may keep nothing. Under drift, no population is the final model's target.
    has_truth = (scenario.forest or result.model is not None) and not scenario.late_shift
    comparisons = compare_result(scenario, result, predict_risks, rng, new_patient_count)
    event_count = next(row.events for row in result.study.measures if row.events is not None)
    return (
        {EVENT_COUNT: event_count, ANY_PROBLEM: has_problem(result)}
        | dict(comparisons if has_truth else ())
        | dict.fromkeys(sorted(list_statements(result)), True)
    )


def build_scenario(
    spec: DevelopmentScenario, new_patient_count: int = NEW_PATIENT_COUNT
) -> Scenario:
    simulate = partial(simulate_study, spec, new_patient_count)
    return Scenario(spec.label, spec.label, simulate, spec.study_count)


SCENARIOS = tuple(map(build_scenario, SPECS))
