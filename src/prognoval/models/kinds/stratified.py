"""A model that has its own equation or baseline in each stratum of patients."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Annotated, Any, override

import numpy as np
from pydantic import ConfigDict, Field

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.models.baseline import SupportedHorizons
from prognoval.models.equation import Equation, EquationTerm, merge_strata
from prognoval.models.fields import PrintableText, TomlRecord, prefix_errors
from prognoval.models.kinds.base import IndexRegression, ModelBase, OutcomeType
from prognoval.models.kinds.hazard_spec import BASELINE_KEYS
from prognoval.models.kinds.unstratified import MISSING_KEY_HINTS, MODEL_KINDS, UnstratifiedModel
from prognoval.models.toml_files import validate_record
from prognoval.terms import limits, tree
from prognoval.terms.evaluate import TermEvaluator, format_patient
from prognoval.terms.tree import Node
from prognoval.terms.variables import MODEL_TOO_LARGE_MESSAGE

MAX_STRATA = 1_000
_MAX_VALUES = 2_000_000
"""The limit on the numbers in all strata, counting inherited ones again for each."""
_METADATA_KEYS = ("outcome", "population", "source", "groups", "patients", "development", "strata")
_WHOLE_MODEL_KEYS = frozenset(
    (*_METADATA_KEYS, "format", "name", "kind", "inputs", "time_unit", "time_scale", "horizon"),
).union(("cause", "lower_is_riskier", "unit"))
_SECTION_KEYS = ("causes", "classes")
_NEUTRAL_VALUES = frozendict(recalibration="risk", terms_are="coefficients")
_ALTERNATIVE_KEYS = (BASELINE_KEYS, ("intercepts", "thresholds"))


class StratumSpec(TomlRecord):
    """One `[[strata]]` table. Its other keys are those of the model's kind."""

    model_config = ConfigDict(extra="allow")

    when: PrintableText
    label: PrintableText | None = None


@dataclass(frozen=True, eq=False)
class Stratum:
    """A stratum's condition, and the whole model of its patients."""

    label: str
    condition: Node
    model: UnstratifiedModel


class StratifiedModel(ModelBase):
    """A model of any kind whose strata inherit the top-level keys that they do not set."""

    model_config = ConfigDict(extra="allow")

    kind: PrintableText
    strata: Annotated[tuple[StratumSpec, ...], Field(min_length=1, max_length=MAX_STRATA)]

    @cached_property
    def members(self) -> tuple[Stratum, ...]:
        """The strata, with their inherited keys. Raises InputError if one is invalid."""
        shared = {key: value for key, value in self if key not in _METADATA_KEYS}
        members, node_count, value_count = [], 0, 0
        for number, spec in enumerate(self.strata, 1):
            with prefix_errors(f"stratum {number} ({spec.when})"):
                content = _inherit_keys(shared, spec.model_extra or {})
                member = self._build_member(spec, content)
            node_count += member.model.scope.node_count
            value_count += _count_values(content)
            if node_count > limits.MAX_MODEL_NODES or value_count > _MAX_VALUES:
                raise InputError(MODEL_TOO_LARGE_MESSAGE)
            members.append(member)
        return tuple(members)

    @property
    def _first(self) -> UnstratifiedModel:
        return self.members[0].model

    @property
    @override
    def equations(self) -> tuple[Equation, ...]:
        return tuple(equation for member in self.members for equation in member.model.equations)

    @property
    @override
    def equation(self) -> Equation:
        raise InputError(f"The model {quote_text(self.name)} has an equation for each stratum.")

    @property
    @override
    def all_terms(self) -> tuple[EquationTerm, ...]:
        return tuple(term for member in self.members for term in member.model.all_terms)

    @property
    @override
    def other_nodes(self) -> tuple[Node, ...]:
        return tuple(node for m in self.members for node in (m.condition, *m.model.other_nodes))

    @property
    @override
    def reserved_names(self) -> frozenset[str]:
        return frozenset().union(*(member.model.reserved_names for member in self.members))

    @property
    @override
    def horizons(self) -> SupportedHorizons | None:
        supported = [horizons for member in self.members if (horizons := member.model.horizons)]
        return reduce(SupportedHorizons.intersect, supported) if supported else None

    @property
    @override
    def outcome_type(self) -> OutcomeType:
        return self._first.outcome_type

    @property
    @override
    def class_labels(self) -> tuple[str, ...]:
        return self._first.class_labels

    @property
    @override
    def has_risks(self) -> bool:
        return self._first.has_risks

    @property
    @override
    def has_fixed_horizon(self) -> bool:
        return self._first.has_fixed_horizon

    @property
    @override
    def is_ranked_by_index(self) -> bool:
        return not self.has_risks and self.outcome_type == "event"

    @property
    @override
    def is_index_protective(self) -> bool:
        return self._first.is_index_protective

    @property
    @override
    def needs_format_2(self) -> bool:
        return True

    def split_rows(self, inputs: ModelInputs) -> list[Int64Array]:
        """Return the rows of each stratum. Raises InputError unless each row is in exactly one."""
        evaluator = TermEvaluator(inputs)
        rows = [np.flatnonzero(evaluator.evaluate(m.condition)[0] == 1) for m in self.members]
        is_assigned = np.zeros(inputs.size, np.bool_)
        for stratum_rows in rows:
            is_assigned[stratum_rows] = True
        if sum(map(len, rows)) == inputs.size and is_assigned.all():
            return rows
        index = int((np.bincount(np.concatenate(rows), minlength=inputs.size) != 1).argmax())
        labels = [
            quote_text(m.label) for m, r in zip(self.members, rows, strict=True) if index in r
        ]
        names = tree.list_input_names(*(member.condition for member in self.members))
        raise InputError(
            f"The patient at {format_patient(names, inputs, index)} is in "
            f"{f'the strata {format_truncated_list(labels)}' if labels else 'no stratum'} of the "
            f"model {quote_text(self.name)}. Exactly one stratum's when must hold for each patient."
        )

    @override
    def compute_linear_predictor(self, inputs: ModelInputs) -> FloatArray:
        return self._compute_by_stratum(inputs, lambda m, rows: m.compute_linear_predictor(rows))

    @override
    def compute_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        return self._compute_by_stratum(inputs, lambda m, rows: m.compute_risks(rows, time))

    @override
    def compute_class_risks(self, inputs: ModelInputs) -> FloatArray:
        return self._compute_by_stratum(
            inputs, lambda m, rows: m.compute_class_risks(rows), (len(self.class_labels),)
        )

    @override
    def iterate_design(self, inputs: ModelInputs) -> Iterator[tuple[EquationTerm, FloatArray]]:
        """Yield the terms of each stratum, with values of 0 for the patients of the others."""
        for member, rows in zip(self.members, self.split_rows(inputs), strict=True):
            for term, stratum_values in member.model.iterate_design(inputs.take(rows)):
                values = np.zeros((len(stratum_values), inputs.size))
                values[:, rows] = stratum_values
                yield term, values

    @override
    def get_index_regression(self) -> IndexRegression:
        first, *others = (member.model.get_index_regression() for member in self.members)
        if any(other.kind != first.kind for other in others):
            raise NotEstimableError("its strata have different kinds of distribution")
        return first

    @override
    def merge_equations(self) -> tuple[Equation, ...]:
        """The strata's constants become terms, unless each has a baseline hazard to absorb it."""
        conditions = [member.condition for member in self.members]
        keeps_constants = self.get_index_regression().kind == "logistic"
        by_cause = zip(*(member.model.merge_equations() for member in self.members), strict=True)
        return tuple(
            merge_strata(conditions, equations, keeps_constants=keeps_constants)
            for equations in by_cause
        )

    def _compute_by_stratum(
        self,
        inputs: ModelInputs,
        compute: Callable[[UnstratifiedModel, ModelInputs], FloatArray],
        leading_shape: tuple[int, ...] = (),
    ) -> FloatArray:
        values = np.empty((*leading_shape, inputs.size))
        for member, rows in zip(self.members, self.split_rows(inputs), strict=True):
            if rows.size:
                used = replace(inputs, arrays={n: inputs[n] for n in member.model.input_names})
                values[..., rows] = compute(member.model, used.take(rows))
        return values

    def _build_member(self, spec: StratumSpec, content: dict[str, Any]) -> Stratum:
        for key in _WHOLE_MODEL_KEYS.intersection(spec.model_extra or ()):
            raise InputError(f"{key} is for the whole model, so it belongs above the first table.")
        model = validate_record(MODEL_KINDS[self.kind], content, MISSING_KEY_HINTS)
        model.check_equations()
        condition = model.scope.parse(spec.when)
        if not tree.is_condition(condition) or not tree.list_input_names(condition):
            raise InputError("when must be a condition on inputs, such as sex == 'F'.")
        return Stratum(spec.label or spec.when, condition, model)

    @override
    def check_equations(self) -> None:
        self._check_sections()

    @override
    def _check_sections(self) -> None:
        members, reserved_names = self.members, self.reserved_names
        if len({m.condition for m in members}) < len(members):
            raise InputError("Two strata have the same when.")
        if len({m.label for m in members}) < len(members):
            raise InputError("Two strata have the same label.")
        shapes = (
            (m.model.class_labels, len(m.model.equations), m.model.has_risks) for m in members
        )
        if len(set(shapes)) > 1:
            raise InputError(
                "Every stratum must have the same classes or causes, and risks or none."
            )
        if (horizons := self.horizons) and not horizons.times:
            raise InputError("The strata's baselines have no time in common.")
        for member in members:
            names = {*member.model.input_names, *tree.list_input_names(member.condition)}
            if clashes := names & reserved_names.union(*(m.model.variables for m in members)):
                raise InputError(
                    f"{quote_text(min(clashes))} is an input in the stratum "
                    f"{quote_text(member.label)}, but a variable or a reserved name in another. "
                    "Define it in every stratum that uses it, or rename it."
                )
        self._check_trailing_keys()
        for key in self.model_extra or ():
            if key not in _SECTION_KEYS and all(key in (s.model_extra or ()) for s in self.strata):
                raise InputError(
                    f"Every stratum sets {key}, which replaces the top-level {key}, so that has no "
                    "effect. Remove it, or write it into each stratum."
                )

    def _check_trailing_keys(self) -> None:
        """Refuse a key that was probably typed at the end of the file, for every stratum."""
        *earlier, last = (spec.model_extra or {} for spec in self.strata)
        for key, neutral_value in _NEUTRAL_VALUES.items():
            is_set_earlier = getattr(self, key, None) or any(key in keys for keys in earlier)
            if earlier and last.get(key, neutral_value) != neutral_value and not is_set_earlier:
                raise InputError(
                    f"Only the last stratum sets {key}. For the whole model, move it above the "
                    f'first table. For that stratum alone, write {key} = "{neutral_value}" in the '
                    "other strata."
                )


def _inherit_keys(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Return `own` with the `shared` keys that it lacks. A cause or a class inherits likewise."""
    replaced = {
        key for keys in _ALTERNATIVE_KEYS if not own.keys().isdisjoint(keys) for key in keys
    }
    content = {key: value for key, value in shared.items() if key not in replaced} | {**own}
    for key, value in own.items():
        if not (isinstance(value, Mapping) and isinstance(inherited := shared.get(key), Mapping)):
            continue
        if key == "variables":
            if repeated := inherited.keys() & value.keys():
                raise InputError(
                    f"The variable {quote_text(min(repeated))} shadows a top-level one."
                )
            content[key] = {**inherited, **value}
        elif key in _SECTION_KEYS:
            content[key] = {**inherited} | {
                name: _inherit_keys(inherited[name], section)
                if isinstance(section, Mapping) and isinstance(inherited.get(name), Mapping)
                else section
                for name, section in value.items()
            }
    return content


def _count_values(content: Mapping[str, Any]) -> int:
    """Return the number of entries in the tables and lists of validated `content`."""
    return sum(
        _count_values(value)
        if isinstance(value, Mapping)
        else len(value)
        if isinstance(value, list | tuple)
        else 1
        for value in content.values()
    )
