"""Class labels, class order and delayed entry as users write them in options and lookups."""

import numpy as np
import pytest

import prognoval
from prognoval.core.errors import InputError

LABELS = ("low", "3+4=7", "high")
CLASS_RISKS = ["low=p0", "`3+4=7`=p1", "high=p2"]


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    marker = rng.normal(size=200)
    grade = np.digitize(marker + rng.logistic(size=200), [-0.7, 0.7])
    risks = rng.dirichlet([3, 3, 3], 200)
    columns = {f"p{index}": risks[:, index] for index in range(3)}
    return {"marker": marker, "grade": grade, "label": np.array(LABELS)[grade], **columns}


def validate_classes(cohort, outcome, class_risk, outcome_type="multinomial"):
    return prognoval.validate(
        cohort, outcome=outcome, outcome_type=outcome_type, class_risk=class_risk, measures="brier"
    )


def test_label_in_backticks_may_contain_equals_sign(cohort):
    result = validate_classes(cohort, "label", CLASS_RISKS)
    expected = np.mean((cohort["p1"] - (cohort["grade"] == 1)) ** 2)
    assert result.get("brier", outcome_class="3+4=7").estimate == pytest.approx(expected)


def test_ambiguous_equals_sign_suggests_backticks(cohort):
    with pytest.raises(InputError, match=r"`3\+4=7`=p1"):
        validate_classes(cohort, "label", [text.replace("`", "") for text in CLASS_RISKS])


def test_mapping_of_class_risks_names_the_list_form(cohort):
    with pytest.raises(InputError, match="takes a list"):
        validate_classes(cohort, "grade", {0: "p0", 1: "p1", 2: "p2"})


@pytest.mark.parametrize(
    ("outcome_type", "label"), [("multinomial", 2.0), ("ordinal", ">=2"), ("ordinal", ">= 2.0")]
)
def test_get_matches_numeric_labels_by_value(cohort, outcome_type, label):
    result = validate_classes(cohort, "grade", ["0=p0", "1=p1", "2=p2"], outcome_type)
    expected = np.mean((cohort["p2"] - (cohort["grade"] == 2)) ** 2)
    assert result.get("brier", outcome_class=label).estimate == pytest.approx(expected)


def test_ordinal_model_file_supplies_class_order(cohort, tmp_path):
    path = tmp_path / "model.toml"
    options = {"outcome": "label", "outcome_type": "ordinal"}
    design = {"order": LABELS, "design": "split", "jobs": 1}
    prognoval.develop(cohort, predictors="marker", save_model=path, **options, **design)
    result = prognoval.validate(cohort, model=path, **options)
    observed = result.get("auc", outcome_class=">= 3+4=7").estimate
    cases, controls = (
        cohort["marker"][mask] for mask in (cohort["grade"] > 0, cohort["grade"] == 0)
    )
    assert observed == pytest.approx(np.mean(cases[:, None] > controls))
    assert prognoval.update(cohort, model=path, **options, **design).get("ordinal_c").estimate > 0.5


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"outcome": "Surv(stop, died)"}, "Pass --time stop --event died,"),
        (
            {"predictors": "Surv(start, stop, died) ~ marker"},
            "Pass --delayed-entry start --time stop --event died,",
        ),
    ],
)
def test_surv_call_names_the_equivalent_options(cohort, options, hint):
    with pytest.raises(InputError, match=hint):
        prognoval.develop(cohort, horizon=5, **{"predictors": "marker", **options})


@pytest.mark.parametrize("dtype", [str, "datetime64[D]"])
def test_dates_in_delayed_entry_ask_for_a_duration(cohort, dtype):
    columns = {"time": 1 + cohort["p0"], "died": cohort["grade"] > 0, "risk": cohort["p1"]}
    columns["start"] = np.array(["2010-01-05"] * 200, dtype=dtype)
    with pytest.raises(InputError, match="--delayed-entry takes the time from"):
        prognoval.validate(
            columns, time="time", event="died", risk="risk", horizon=1.5, delayed_entry="start"
        )
