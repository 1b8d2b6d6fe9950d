"""Simulated studies of correct models, and of models with one plain fault."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import prognoval as pv
from coverage_study.populations import Columns
from coverage_study.validation_cohorts import FIRST_YEAR, INPUTS, YEAR_COUNT, CohortSpec

type TrueRisk = Callable[[CohortSpec, Columns], np.ndarray]
type Simulator = Callable[[np.random.Generator], pv.Result]

BINARY = CohortSpec()
SURVIVAL = CohortSpec("survival", intercept=-1.9)
COMPETING = replace(SURVIVAL, outcome="competing")
RARE = CohortSpec(row_count=6000, intercept=-4.4)
IMMATURE = replace(SURVIVAL, row_count=5000, intercept=-1.2, is_immature=True)
MONTHLY = CohortSpec(row_count=9600, intercept=-1.8)
GROUPED = CohortSpec(row_count=2500)
LARGE = CohortSpec(row_count=20_000, intercept=-2.4)

_MAIN_MEASURES = ["auc", "observed_risk", "oe_ratio", "calibration_slope"]
"""Studies of periods take only these, which are the ones that drift is tested on."""
_BY_MONTH = {"period": "month", "period_unit": "month", "measures": _MAIN_MEASURES}
_BY_YEAR = {"period": "year", "measures": _MAIN_MEASURES}
_LAST_YEAR = FIRST_YEAR + YEAR_COUNT - 1
_GROUP_RISKS = np.array([0.08, 0.2, 0.35, 0.6])


@dataclass(frozen=True)
class SentenceScenario:
    label: str
    simulate: Simulator
    expected_alarms: tuple[str, ...] = ()
    """Those that should detect the fault. Empty if the model is correct."""
    effort: float = 1.0
    """The proportion of the default study count that it runs, where each is slow."""
    true_alarms: frozenset[str] = frozenset()
    """Those that are true of a correct model here, and so are not counted."""


def simulate_risk_column(
    spec: CohortSpec,
    rng: np.random.Generator,
    true_risk: TrueRisk | None = None,
    step: float | None = None,
    **options: object,
) -> pv.Result:
    patients = spec.draw_patients(rng)
    cohort = spec.add_outcomes(patients, rng, true_risk and true_risk(spec, patients))
    if step:
        cohort["risk"] = np.round(cohort["risk"] / step) * step
    return pv.validate(cohort, **spec.outcome_options, risk="risk", **options)


def simulate_model_file(
    spec: CohortSpec,
    rng: np.random.Generator,
    true_risk: TrueRisk | None = None,
    with_development: bool = False,
    **options: object,
) -> pv.Result:
    patients = spec.draw_patients(rng)
    cohort = spec.add_outcomes(patients, rng, true_risk and true_risk(spec, patients))
    if with_development:
        options["development"] = spec.draw_cohort(rng)
    return spec.validate_model_file(cohort, **options)


def simulate_several_models(
    spec: CohortSpec, rng: np.random.Generator, with_full: bool = False, **options: object
) -> pv.Result:
    """Each model is the true risk given two of the three inputs, so all are equally good."""
    cohort = spec.draw_cohort(rng)
    names = {f"without_{name}": name for name in INPUTS}
    for model, name in names.items():
        cohort[model] = spec.compute_marginal_risk(
            cohort["index"] - spec.coefficient * cohort[name]
        )
    models = ["without_x1", "risk"] if with_full else list(names)
    return pv.validate(cohort, **spec.outcome_options, risk=models, **options)


def simulate_every_option(rng: np.random.Generator) -> pv.Result:
    spec, horizons = replace(SURVIVAL, row_count=1500, is_immature=True), (3, 5)
    cohort, development = spec.draw_cohort(rng), spec.draw_cohort(rng)
    for data in (cohort, development):
        for horizon in horizons:
            index = data["index"] - spec.coefficient * data["x1"]
            data[f"reduced_{horizon}"] = spec.compute_marginal_risk(index, horizon)
    return spec.validate_model_file(
        cohort | {"centre": cohort["centre"] % 3},
        horizon=list(horizons),
        risk=[f"reduced=reduced_{horizon}@{horizon}" for horizon in horizons],
        development=development,
        threshold=0.15,
        by="group",
        period="year",
        centre="centre",
    )


def simulate_counts(
    rng: np.random.Generator, slope: float = 1.0, with_predicted: bool = True
) -> pv.Result:
    """Four cohorts of four groups. In the last three, `slope` scales the spread of the risks."""
    validation_risks = _GROUP_RISKS.mean() + slope * (_GROUP_RISKS - _GROUP_RISKS.mean())
    table = {
        "cohort": np.repeat(list("ABCD"), 4),
        "group": np.tile(list("abcd"), 4),
        "rank": np.tile(np.arange(1, 5), 4),
        "events": rng.binomial(100, np.concatenate([_GROUP_RISKS, np.tile(validation_risks, 3)])),
        "patients": np.full(16, 100),
    }
    return pv.counts(table | ({"predicted": np.tile(_GROUP_RISKS, 4)} if with_predicted else {}))


def transform_index(
    slope: float = 1.0, shift: float = 0.0, where: Callable[[Columns], np.ndarray] | None = None
) -> TrueRisk:
    """Return the true risk with the index times `slope` plus `shift`, in the rows of `where`."""

    def compute_true_risk(spec: CohortSpec, patients: Columns) -> np.ndarray:
        changed = spec.compute_risk(slope * patients["index"] + shift)
        return np.where(where(patients), changed, patients["risk"]) if where else changed

    return compute_true_risk


def cap_risk(spec: CohortSpec, patients: Columns) -> np.ndarray:
    return np.minimum(patients["risk"], 0.3)


def _add_to_index(term: Callable[[Columns], np.ndarray]) -> TrueRisk:
    return lambda spec, patients: spec.compute_risk(patients["index"] + term(patients))


def _build_scenario(
    label: str,
    simulate: Callable[..., pv.Result],
    spec: CohortSpec,
    *expected_alarms: str,
    **options: object,
) -> SentenceScenario:
    return SentenceScenario(label, partial(simulate, spec, **options), expected_alarms)


_make_column_scenario, _make_file_scenario, _make_multi_model_scenario = (
    simulate_risk_column,
    simulate_model_file,
    simulate_several_models,
)

CORRECT_MODELS = (
    _build_scenario("binary", _make_column_scenario, BINARY, threshold=[0.05, 0.2, 0.6]),
    _build_scenario("survival", _make_column_scenario, SURVIVAL),
    _build_scenario("competing risks", _make_column_scenario, COMPETING),
    _build_scenario(
        "25 events", _make_column_scenario, replace(BINARY, row_count=180), threshold=[0.05, 0.5]
    ),
    _build_scenario(
        "weak model, ten groups", _make_column_scenario, replace(BINARY, coefficient=0.2), groups=10
    ),
    _build_scenario("large cohort", _make_column_scenario, LARGE),
    _build_scenario("rounded risks", _make_column_scenario, RARE, step=0.01),
    _build_scenario("subgroups", _make_column_scenario, GROUPED, by="group"),
    _build_scenario("months", _make_column_scenario, replace(BINARY, row_count=3000), **_BY_MONTH),
    _build_scenario("immature years", _make_column_scenario, IMMATURE, **_BY_YEAR),
    _build_scenario("centres", _make_column_scenario, GROUPED, centre="centre"),
    _build_scenario("three models", _make_multi_model_scenario, BINARY, threshold=0.2),
    _build_scenario("three horizons", _make_file_scenario, SURVIVAL, horizon=[3, 4, 5]),
    _build_scenario(
        "logistic file, development", _make_file_scenario, BINARY, with_development=True
    ),
    _build_scenario("Cox file, development", _make_file_scenario, SURVIVAL, with_development=True),
    SentenceScenario(
        "every option",
        simulate_every_option,
        effort=1 / 3,
        true_alarms=frozenset({"model difference"}),
    ),
    SentenceScenario("counts", simulate_counts),
    SentenceScenario("counts, no predictions", partial(simulate_counts, with_predicted=False)),
)

_NO_SIGNAL = {"slope": 0.1, "shift": 0.3}
"""Leaves an AUC of about 0.53, and the mean risk about as it was."""

WRONG_MODELS = (
    _build_scenario(
        "odds halved",
        _make_column_scenario,
        BINARY,
        "risks_too_high",
        "calibration answer",
        "verdict not met",
        true_risk=transform_index(shift=-0.7),
    ),
    _build_scenario(
        "hazard doubled",
        _make_file_scenario,
        SURVIVAL,
        "risks_too_low",
        "question 4",
        true_risk=transform_index(shift=np.log(2)),
    ),
    _build_scenario(
        "slope 0.5",
        _make_file_scenario,
        BINARY,
        "too_extreme",
        "less_separation",
        "below_expected",
        "psep_fell",
        "question 1",
        "question 3",
        "coefficients answer",
        "equation_departs",
        true_risk=transform_index(slope=0.5),
        with_development=True,
    ),
    _build_scenario(
        "slope 1.6", _make_column_scenario, BINARY, "too_timid", true_risk=transform_index(1.6)
    ),
    _build_scenario(
        "reversed",
        _make_file_scenario,
        BINARY,
        "reversed_ranking",
        "order_not_held",
        "net_harm",
        "question 5",
        "discrimination answer",
        "decisions answer",
        true_risk=transform_index(-1),
        threshold=0.2,
    ),
    _build_scenario(
        "omitted square",
        _make_file_scenario,
        BINARY,
        "question 2",
        true_risk=_add_to_index(lambda patients: 0.4 * (patients["x1"] ** 2 - 1)),
    ),
    _build_scenario(
        "risk capped at 30%",
        _make_column_scenario,
        LARGE,
        "tail_miscalibrated",
        "calibration answer",
        true_risk=cap_risk,
    ),
    _build_scenario(
        "O/E 1.73 in one subgroup",
        _make_column_scenario,
        GROUPED,
        "subgroup_miscalibrated",
        "subgroup_differs",
        true_risk=transform_index(shift=0.8, where=lambda patients: patients["group"] == "C"),
        by="group",
    ),
    _build_scenario(
        "AUC 0.53 in the last month",
        _make_column_scenario,
        MONTHLY,
        "drift",
        **_BY_MONTH,
        true_risk=transform_index(**_NO_SIGNAL, where=lambda rows: rows["month"] >= "2023-12"),
    ),
    _build_scenario(
        "AUC 0.53 in four middle months",
        _make_column_scenario,
        MONTHLY,
        "drift",
        **_BY_MONTH,
        true_risk=transform_index(
            **_NO_SIGNAL,
            where=lambda rows: (rows["month"] >= "2022-11") & (rows["month"] < "2023-03"),
        ),
    ),
    _build_scenario(
        "hazard halved in the last three, immature years",
        _make_column_scenario,
        IMMATURE,
        "drift",
        **_BY_YEAR,
        true_risk=transform_index(
            shift=-np.log(2), where=lambda rows: rows["year"] > _LAST_YEAR - 3
        ),
    ),
    _build_scenario(
        "odds tripled in two centres",
        _make_column_scenario,
        GROUPED,
        "heterogeneity",
        "centres answer",
        true_risk=transform_index(shift=1.1, where=lambda patients: patients["centre"] < 2),
        centre="centre",
    ),
    _build_scenario(
        "first model omits an input",
        _make_multi_model_scenario,
        GROUPED,
        "model difference",
        with_full=True,
    ),
    SentenceScenario("counts, spread halved", partial(simulate_counts, slope=0.5), ("psep_fell",)),
)
