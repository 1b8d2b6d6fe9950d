"""Keeps the data of a single patient out of every report, with or without --min-cell."""

import re
from collections.abc import Iterator

from prognoval.core.disclosure import build_policy
from prognoval.core.errors import InputError
from prognoval.core.finding import Finding
from prognoval.core.study_design import StudyDesign, has_multiple_patients

_ROW_REFERENCE = re.compile(r"\b(?:row|line|index|position) \d")


def format_anonymous_error(error: InputError) -> str:
    """Return the message of `error`, or a generic one if it cites a patient's row."""
    if _ROW_REFERENCE.search(str(error)):
        return "It gives no risk for some patients, whom `prognoval predict` will name."
    return str(error)


def build_single_patient_findings(design: StudyDesign) -> Iterator[Finding]:
    """Yield a note for each kind of partition that has a level with only one patient."""
    kinds = [("centre", design.centre), ("period", design.period)]
    for kind, categories in (
        *kinds,
        *(("subgroup", subgroup) for subgroup in design.subgroups.values()),
    ):
        if (
            categories is not None
            and not has_multiple_patients(categories, design)[categories.codes].all()
        ):
            message = (
                f"A {kind} with only one patient has no results of its own, since they would be "
                "that patient's data. The patient still counts in the whole cohort."
            )
            yield Finding(
                "lone_patient",
                message,
                "note",
                policy=build_policy(
                    counts=(1,),
                    fallback="Some very small parts of the cohort have no results of their own.",
                ),
            )
