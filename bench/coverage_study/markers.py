"""False-alarm rates, power and coverage of the marker commands."""

import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.special import expit

import prognoval as pv
from coverage_study.simulation import Comparison, build_scenarios, compare_with_truth, has_problem
from prognoval.models.files import build_model

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support import markers as makers

NEW_INFORMATION = {
    "marker_adds",
    "marker_ranks_better",
    "marker_moves_risks",
    "gain_uncertain",
    "gain_seems_small",
    "significant_but_useless",
}
QUARTILE = 0.6745
"""Of the standard normal distribution."""
USEFUL = {"marker_adds", "marker_moves_risks"}
TOO_LITTLE = {"gain_seems_small", "significant_but_useless"}


def get_codes(result):
    return {finding.code for finding in result.findings}


def simulate_added(make_cohort, seed):
    data, options = make_cohort(seed=seed)
    result = pv.marker.added(
        data, **options, measures="auc,net_benefit", threshold=0.3, replicates=20
    )
    codes = get_codes(result)
    answer = next(item for item in result.study.answers if "better decisions" in item.question)
    return {
        "new information": bool(codes & NEW_INFORMATION),
        "useful": bool(codes & USEFUL),
        "too little": bool(codes & TOO_LITTLE),
        "better decisions": answer.short == "Yes",
        "curves": "marker_curves" in codes,
        "any problem": has_problem(result),
    }


def simulate_role(make_trial, truth, seed):
    elements = makers.build_relative_effect_elements(*make_trial(seed=seed))
    codes = {getattr(element, "code", None) for element in elements}
    rows = {getattr(element, "measure", None): element for element in elements}
    observations = {
        "predictive": bool(codes & makers.PREDICTIVE_CODES),
        "prognostic": bool(codes & {"prognostic", "prognostic_and_predictive"}),
        "curves": "marker_curves" in codes,
    }
    if truth is not None:
        row = rows["relative_interaction"]
        limits = np.log([row.estimate, row.lower, row.upper])
        observations["log interaction"] = Comparison(*limits, truth)
    return observations


def simulate_benefit(shape, interaction, seed):
    """The truths are at the trial's own quartiles, in a binary trial of 1,000."""
    data, options = makers.draw_skewed_trial("binary", 1000, shape, seed, interaction)
    result = pv.marker.treatment(data, **options, replicates=100, jobs=1)
    latent = np.quantile(np.random.default_rng(seed).normal(size=1000), [0.25, 0.75])
    low, high = makers.compute_true_benefit(shape, latent, interaction)
    truths = {"benefit_low": low, "benefit_high": high, "absolute_interaction": high - low}
    return {name: compare_with_truth(result[name], truth) for name, truth in truths.items()}


def simulate_rule(interaction, effect, seed):
    data, options = makers.draw_trial("binary", 600, seed, 0.5, interaction, effect)
    result = pv.marker.treatment(data, **options, replicates=100)
    marker = np.random.default_rng(0).normal(size=20_000)
    benefit = expit(0.5 * marker - 0.7) - expit((0.5 + interaction) * marker - 0.7 + effect)
    terms = fit_model(data | {"product": data["m"] * data["arm"]}, "m + arm + product").terms
    is_untreated = terms["arm"][0] + terms["product"][0] * marker >= 0
    gain = result.get("net_benefit", versus="treat all")
    return {
        "rule gains": "rule_gains" in get_codes(result),
        "treatment helps or harms": not result["benefit"].lower <= 0 <= result["benefit"].upper,
        "any problem": has_problem(result),
        "gain over treating all": compare_with_truth(gain, -np.mean(benefit * is_untreated)),
    }


def fit_model(data, terms):
    return pv.develop(data, outcome="died", predictors=terms, measures="brier", bootstrap=2).model


@cache
def draw_new_patients(effect):
    return makers.draw_marker_cohort("binary", 50_000, 10**6, effect)[0]


def simulate_gain(effect, seed):
    data, options = makers.draw_marker_cohort("binary", 400, seed, effect)
    gain = pv.marker.added(data, **options, measures="auc").get("auc", versus="established")
    models = {"old": fit_model(data, "age + stage"), "new": fit_model(data, "age + stage + m")}
    truth = pv.validate(draw_new_patients(effect), outcome="died", model=models, measures="auc")
    return {"gain in AUC": compare_with_truth(gain, truth.get("auc", versus="old").estimate)}


def simulate_agreement(intercept, slope, mean, seed):
    rng = np.random.default_rng(seed)
    true, first_error, second_error = rng.normal(size=(3, 60))
    data = {
        "old": mean + true + 0.2 * first_error,
        "new": intercept + slope * (mean + true + 0.2 * second_error),
    }
    result = pv.marker.assay(data, marker="old", new="new", error_ratio=slope**2)
    codes = get_codes(result)
    return {code: code in codes for code in ("assays_differ", "uneven_scatter")} | {
        f"{line}_{part}": compare_with_truth(result[f"{line}_{part}"], truth)
        for line in ("deming", "passing_bablok")
        for part, truth in (("intercept", intercept), ("slope", slope))
    }


def simulate_conversion(kind, seed):
    data, options, model = makers.draw_assays(kind, 400, seed)
    result = pv.marker.assay(
        data, **options, marker="m", new="m2", measures="oe_ratio", model=build_model(model)
    )
    return {
        f"O/E, {assay} assay": result.get("oe_ratio", model=f"{assay} assay").estimate
        for assay in ("old", "new", "converted")
    }


def list_trials(kind):
    """Yield each label, with its trial maker and the true log ratio of ratios."""
    normal, skewed = (
        partial(makers.draw_trial, kind, 600),
        partial(makers.draw_skewed_trial, kind, 1000),
    )
    yield "normal, no effect", (partial(normal, prognostic=0), 0)
    yield "normal, prognostic", (normal, 0)
    yield "normal, predictive", (partial(normal, interaction=-0.5), -0.5 * 2 * QUARTILE)
    for shape in makers.MARKER_SHAPES:
        yield f"{shape}, prognostic", (partial(skewed, shape), 0)
    for shape in ("log-normal", "very skewed", "slightly skewed"):
        yield (
            f"{shape}, predictive",
            (partial(skewed, shape, interaction=-0.5), -0.5 * 2 * QUARTILE),
        )
    linear = partial(skewed, "linear in a skewed", interaction=-0.2, modifier=np.exp)
    yield "linear in a skewed, predictive", (linear, -0.2 * 2 * np.sinh(QUARTILE))


def list_simulations():
    for kind in makers.OUTCOME_KINDS:
        cohorts = {
            "noise": partial(makers.draw_marker_cohort, kind, 600),
            "ratio 1.65 per SD": partial(makers.draw_marker_cohort, kind, 600, effect=0.5),
            "age plus noise": partial(makers.draw_underweighted_age, kind, 1000),
            "age plus signal": partial(makers.draw_underweighted_age, kind, 1000, effect=0.4),
            "rare, ratio 1": partial(makers.draw_rare_marker, kind, 4000, ratio=1),
            "rare, ratio 10": partial(makers.draw_rare_marker, kind, 4000, ratio=10),
        }
        for label, make_cohort in cohorts.items():
            yield f"added, {kind}, {label}", partial(simulate_added, make_cohort)
        for label, (make_trial, interaction) in list_trials(kind):
            # The truth is on the cause-specific hazard, and the ratios are Fine and Gray's.
            truth = None if kind == "competing" else interaction
            yield f"role, {kind}, {label}", partial(simulate_role, make_trial, truth)
        yield f"conversion, {kind}", partial(simulate_conversion, kind)
    for shape, interaction in (("log-normal", 0), ("log-normal", -0.5), ("U-shaped", 0)):
        label = f"benefit, {shape}, interaction {interaction}"
        yield label, partial(simulate_benefit, shape, interaction)
    yield "rule, no effect", partial(simulate_rule, 0, 0)
    yield "rule, interaction", partial(simulate_rule, -0.8, -0.1)
    for effect in (0, 0.4):
        yield f"gain, log odds ratio {effect}", partial(simulate_gain, effect)
    for intercept, slope, mean in ((0, 1, 10), (0, 1, 0), (0.2, 1, 10), (-2, 1.2, 10)):
        label = f"agreement, {intercept} + {slope} x, mean {mean}"
        yield label, partial(simulate_agreement, intercept, slope, mean)


SIMULATIONS = dict(list_simulations())

SCENARIOS = build_scenarios(SIMULATIONS, 200)
