"""The false-alarm rate and the power of each finding, verdict and first-screen answer."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

import prognoval as pv
from coverage_study.sentence_scenarios import CORRECT_MODELS, WRONG_MODELS, SentenceScenario
from coverage_study.simulation import ANY_PROBLEM, Observations, Scenario, Seed
from prognoval.core.report import Report

ANY_QUESTION = "any of the six questions"

_DESCRIPTIVE_FINDINGS = frozenset(
    {
        *("few_events", "few_followed", "few_centres", "small_centres", "small_subgroup"),
        *("small_group", "immature_periods", "centres_left_out", "threshold_outside_range"),
        *("ranking_not_shown", "narrow_pooled_interval", "groups_merged"),
    }
)
"""These describe the evidence, and claim no fault in the model."""
_NOTES = {
    "equation_departs": "equation_departs",
    "discrimination_fell": "discrimination_fell",
    "model_better": "model difference",
    "model_worse": "model difference",
}
"""The notes that do claim something, and the alarm that each counts as."""
_QUESTION_PATTERNS = (
    "less so|another way|Reversed|Weaker than",
    "fits better|does not follow|not proportional",
    "^No:",
    "the risks are too",
    "^No:",
)
"""For questions 1 to 5. The sixth has no answer that claims a fault."""
_ANSWER_PATTERNS = {
    "Are its risks right?": ("calibration answer", "run too|are too|are wrong|Some risks miss"),
    "Does it separate patients?": ("discrimination answer", "wrong way round"),
    "Would using it do more good than harm?": ("decisions answer", "does worse than"),
    "Does it hold from place to place?": ("centres answer", "It varies|more than chance"),
}


def extract_alarms(result: pv.Result) -> set[str]:
    """Return the name of each sentence in `result` that claims a fault in a model."""
    study = result.study
    alarms = {*_extract_finding_alarms(study), *_extract_question_alarms(study)}
    for answer in study.answers:
        name, pattern = _ANSWER_PATTERNS.get(answer.question, ("", ""))
        if name and re.search(pattern, f"{answer.short} {answer.text}"):
            alarms.add(name)
    if study.verdicts and study.verdicts.statistical.verdict == "not met":
        alarms.add("verdict not met")
    return alarms


def _extract_finding_alarms(study: Report) -> Iterator[str]:
    for finding in study.findings:
        if finding.level == "problem":
            yield ANY_PROBLEM
        if finding.code in _NOTES:
            yield _NOTES[finding.code]
        elif finding.level != "note" and finding.code not in _DESCRIPTIVE_FINDINGS:
            yield finding.code


def _extract_question_alarms(study: Report) -> Iterator[str]:
    for table in study.tables:
        if table.name == "questions":
            for number, pattern in enumerate(_QUESTION_PATTERNS, 1):
                if re.search(pattern, table.rows[number - 1]["answer"]):
                    yield from (f"question {number}", ANY_QUESTION)
        if table.name == "explanation" and "are wrong here" in table.rows[1]["answer"]:
            yield from ("coefficients answer", ANY_QUESTION)


def simulate_alarms(spec: SentenceScenario, seed: Seed) -> Observations:
    """Return the alarms of one study, less those that are true of a correct model there."""
    alarms = extract_alarms(spec.simulate(np.random.default_rng(seed))) - spec.true_alarms
    return {name: name in alarms for name in sorted({ANY_PROBLEM, *spec.expected_alarms, *alarms})}


def build_scenario(spec: SentenceScenario) -> Scenario:
    family, study_count = ("wrong", 30) if spec.expected_alarms else ("correct", 300)
    simulate = partial(simulate_alarms, spec)
    return Scenario(f"{family} model", spec.label, simulate, round(study_count * spec.effort))


SCENARIOS = tuple(map(build_scenario, (*CORRECT_MODELS, *WRONG_MODELS)))
