"""Assigns a role, such as `auc_se`, to each column of a published table."""

import re
from collections.abc import Iterator, Mapping, Sequence

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_list, quote_text
from prognoval.metrics.registry import METRIC_REGISTRY

UNCERTAINTY_SUFFIXES = ("se", "lower", "upper")
_UNCERTAINTY_AND_CI_SUFFIXES = (*UNCERTAINTY_SUFFIXES, "ci")

_COUNT_ALIASES = frozendict(
    patients=("n", "patients", "npatients", "samplesize"),
    events=("events", "nevents", "observed", "observedevents"),
    expected=("expected", "eevents", "expectedevents"),
    predicted=("pe", "predicted", "predictedrisk", "expectedrisk", "meanpredictedrisk"),
    horizon=("horizon", "tval", "predictionhorizon", "timehorizon", "horizonyears"),
)
_RECIPROCAL_ALIASES = ("eo", "eoratio", "expectedobserved", "expectedobservedratio")
_METRIC_ALIASES = frozendict(
    auc=("c", "cindex", "cstat", "cstatistic", "auroc"),
    observed_risk=("po", "kmrisk", "kaplanmeierrisk"),
    oe_ratio=("oe", "observedexpected", "observedexpectedratio"),
    calibration_slope=("slope", "calslope"),
    calibration_intercept=("citl",),
)
_SUFFIX_ALIASES = frozendict(
    se=("se",),
    lower=("lower", "lci", "lcl", "cilb", "cilower", "95cil"),
    upper=("upper", "uci", "ucl", "ciub", "ciupper", "95ciu"),
    ci=("ci", "95ci", "ci95", "confidenceinterval", "95confidenceinterval"),
)
ROLES = (
    "study",
    *_COUNT_ALIASES,
    *METRIC_REGISTRY,
    *(f"{m}_{p}" for m in METRIC_REGISTRY for p in _UNCERTAINTY_AND_CI_SUFFIXES),
)


def parse_role_map(entries: Sequence[str]) -> dict[str, str]:
    """Return the column for each role, from the `entries` ROLE=COL of --map."""
    roles: dict[str, str] = {}
    for entry in entries:
        role, _, column = (part.strip() for part in entry.partition("="))
        if role not in ROLES or not column:
            raise InputError(
                f"--map takes ROLE=COL, not {quote_text(entry)}. A role is study, "
                f"{', '.join(_COUNT_ALIASES)}, a measure such as auc, or one with a part: auc_se, "
                "auc_lower, auc_upper or auc_ci."
                + (format_suggestion(role, ROLES) if role not in ROLES else "")
            )
        if role in roles:
            raise InputError(f"--map gives {role} twice. Give it once.")
        roles[role] = column
    return roles


def assign_roles(header: Sequence[str], mapped: Mapping[str, int]) -> dict[str, int]:
    """Return each role's index in `header`, from `mapped` or else from a common column name."""
    unassigned = {
        index: _normalize_name(name)
        for index, name in enumerate(header)
        if index not in mapped.values()
    }
    roles = dict(mapped)

    def assign_role(role: str, names: Sequence[str]) -> None:
        matches = [index for index, key in unassigned.items() if key in names]
        if role not in roles and len(matches) > 1:
            columns = format_list([quote_text(header[index]) for index in matches])
            raise InputError(f"{columns} could each be {role}. Choose with --map {role}=COL.")
        if role not in roles and matches:
            roles[role] = matches[0]
            del unassigned[matches[0]]

    for role, names in _COUNT_ALIASES.items():
        assign_role(role, names)
    for metric_name in METRIC_REGISTRY:
        # A header such as "AUC (95% CI)" is the estimate, unless that has a column of its own.
        assign_role(metric_name, _get_metric_aliases(metric_name))
        assign_role(metric_name, [name + "95ci" for name in _get_metric_aliases(metric_name)])
    assign_role(
        "oe_ratio", [name + suffix for name in _RECIPROCAL_ALIASES for suffix in ("", "95ci")]
    )
    present_metrics = [metric_name for metric_name in METRIC_REGISTRY if metric_name in roles]
    has_single_metric = len(set(present_metrics) - {"observed_risk"} or present_metrics) == 1
    for metric_name in present_metrics:
        aliases = (*_get_metric_aliases(metric_name), _normalize_name(header[roles[metric_name]]))
        # With one measure, a column called just "se" can only be its own.
        accepts_bare_suffix = has_single_metric and (
            metric_name != "observed_risk" or len(present_metrics) == 1
        )
        for uncertainty_suffix in _UNCERTAINTY_AND_CI_SUFFIXES:
            assign_role(
                f"{metric_name}_{uncertainty_suffix}",
                [*_combine_with_suffix(aliases + ("",) * accepts_bare_suffix, uncertainty_suffix)],
            )
        if unassigned.get(roles[metric_name] + 1) in _SUFFIX_ALIASES["ci"]:
            roles.setdefault(f"{metric_name}_ci", roles[metric_name] + 1)
    for role in mapped:
        metric_name, _, uncertainty_suffix = role.rpartition("_")
        if uncertainty_suffix in _UNCERTAINTY_AND_CI_SUFFIXES and metric_name not in roles:
            raise InputError(f"--map {role} needs the estimate too. Add --map {metric_name}=COL.")
    return roles


def is_expected_over_observed(name: str) -> bool:
    """Return whether a column called `name` holds E/O, the reciprocal of `oe_ratio`."""
    return _normalize_name(name).removesuffix("95ci") in _RECIPROCAL_ALIASES


def _get_metric_aliases(metric_name: str) -> tuple[str, ...]:
    return _normalize_name(metric_name), *_METRIC_ALIASES.get(metric_name, ())


def _combine_with_suffix(names: Sequence[str], suffix: str) -> Iterator[str]:
    for name in names:
        for alias in _SUFFIX_ALIASES[suffix]:
            yield from (name + alias, alias + name)


def _normalize_name(name: str) -> str:
    return re.sub(r"per ?cent(?:age)?|(?<![a-z])pct\b|[\W_]", "", name.casefold())
