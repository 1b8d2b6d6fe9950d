"""The profile of a report that was saved without one, which follows from its command."""

from prognoval.core.profile import ReportProfile

_PROFILES_BY_COMMAND = frozendict(
    {
        "counts": ReportProfile(input_kind="group_counts"),
        "pool": ReportProfile(input_kind="study_estimates"),
        "plan": ReportProfile(
            input_kind="assumptions", objective="sample_size", develops_model=True
        ),
        "develop": ReportProfile(develops_model=True, evaluates_existing_model=False),
        "update": ReportProfile(develops_model=True),
        "marker added": ReportProfile(
            objective="added_value", develops_model=True, evaluates_existing_model=False
        ),
        "marker treatment": ReportProfile(
            objective="treatment_interaction", develops_model=True, evaluates_existing_model=False
        ),
        "marker assay": ReportProfile(objective="assay_agreement"),
        "broker seal": ReportProfile(objective="sealing"),
        "broker log": ReportProfile(objective="audit_log"),
    }
)
"""Frozen: every later command stores its profile."""


def infer_profile(command: object) -> ReportProfile:
    """Return the profile of a results file that has only the name of its `command`."""
    return _PROFILES_BY_COMMAND.get(str(command), ReportProfile())
