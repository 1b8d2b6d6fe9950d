"""Options are parsed once, by their declarations."""

import pickle
from dataclasses import FrozenInstanceError
from decimal import Decimal

import numpy as np
import pytest

from prognoval import InputError
from prognoval.api.registry import REGISTRY
from prognoval.commands.counts.options import CountsOptions
from prognoval.commands.develop.options import DevelopOptions
from prognoval.commands.plan.options import PlanOptions
from prognoval.config.options.cohort import ImputingOptions
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.options.value_types import ScalarType


@pytest.mark.parametrize(
    ("options_type", "name", "raw_value", "expected"),
    [
        (ValidateOptions, "level", "90%", 0.9),
        (ValidateOptions, "groups", "4", 4),
        (ValidateOptions, "groups", [np.int64(4)], 4),
        (ValidateOptions, "horizon", np.array([5, 1]), (5.0, 1.0)),
        (ValidateOptions, "horizon", Decimal("2.5"), (2.5,)),
        (ValidateOptions, "landmark", 0, (0.0,)),
        (ValidateOptions, "time_unit", "Year", "years"),
        (ValidateOptions, "positive", False, False),
        (ValidateOptions, "order", "low, high", ("low", "high")),
        (ValidateOptions, "order", ["a,b", 2], ("a,b", "2")),
        (ValidateOptions, "measures", ["AUC, brier", "ici"], ("auc", "brier", "ici")),
        (ValidateOptions, "na", [999, " nodes=-9"], ("999", "nodes=-9")),
        (ValidateOptions, "map", "age = Alter", {"age": "Alter"}),
        (ValidateOptions, "model", {"old": "a.toml"}, (("old", "a.toml"),)),
        (ValidateOptions, "model", "a.toml", ((None, "a.toml"),)),
        (CountsOptions, "sensitivity", 1, 1.0),
        (DevelopOptions, "screen", "0.2", 0.2),
        (DevelopOptions, "train_size", "200", 200),
    ],
)
def test_a_raw_value_is_parsed(options_type, name, raw_value, expected):
    actual = getattr(options_type(**{name: raw_value}), name)
    assert actual == expected
    assert isinstance(expected, dict) or type(actual) is type(expected)


@pytest.mark.parametrize(
    ("options_type", "raw_values", "message"),
    [
        (ValidateOptions, {"treshold": 0.2}, 'Did you mean "threshold"'),
        (ValidateOptions, {"level": 95}, "write 95%"),
        (ValidateOptions, {"level": 0.2}, "--level must be from 0.5 to 0.9999, not 0.2"),
        (ValidateOptions, {"knots": 8}, "--knots must be a whole number from 3 to 7"),
        (ValidateOptions, {"horizon": 0}, "--horizon must be above 0, not 0"),
        (ValidateOptions, {"landmark": -1}, "--landmark must be 0 or more"),
        (ValidateOptions, {"outcome": ["a", "b"]}, "--outcome takes one value"),
        (ValidateOptions, {"risk": np.zeros(5000)}, "--risk takes a name"),
        (ValidateOptions, {"percent": "yes"}, "--percent is a switch"),
        (ValidateOptions, {"min_cell": 2}, "at least 3"),
        (ValidateOptions, {"setting": "externel"}, 'Did you mean "external"'),
        (DevelopOptions, {"strength": 0}, "--strength must be from 1e-12 to 1e12"),
        (PlanOptions, {"shrinkage": 1}, "above 0.5 and below 1"),
    ],
)
def test_an_invalid_value_is_rejected(options_type, raw_values, message):
    with pytest.raises(InputError, match=message):
        options_type(**raw_values)


def test_none_an_empty_list_and_a_false_switch_leave_options_unset():
    options = ValidateOptions(level=None, risk=[], percent=False)
    assert not options.is_set(*ValidateOptions.declarations.values())
    assert (options.level, options.risk, options.percent, options.knots) == (0.95, (), False, None)


def test_an_option_that_is_set_to_its_default_is_still_rejected():
    ValidateOptions().reject([ValidateOptions.groups], "there are no groups.")
    with pytest.raises(InputError, match="--groups would have no effect: there are no groups"):
        ValidateOptions(groups=3).reject([ValidateOptions.groups], "there are no groups.")


def test_get_reads_an_option_of_another_class():
    assert CountsOptions().get(ValidateOptions.seed) == 0
    assert CountsOptions().get_if_set(ValidateOptions.seed) is None
    assert CountsOptions(threshold=0.2).get(ValidateOptions.threshold) == ("0.2",)
    assert ValidateOptions().get(ImputingOptions.imputations) == 20
    assert DevelopOptions().get(ImputingOptions.imputations) == 10


def test_options_are_immutable_and_copies_are_parsed_again():
    options = ValidateOptions(level="90%", groups=4)
    with pytest.raises(FrozenInstanceError):
        options.level = 0.8
    copy = options.with_value(ValidateOptions.level, "80%").without(ValidateOptions.groups)
    assert (copy.level, copy.groups, copy.raw_values) == (0.8, 3, {"level": "80%"})
    assert pickle.loads(pickle.dumps(options)).level == options.level == 0.9


def test_help_states_the_declared_default():
    assert ValidateOptions.imputations.help.endswith(" Default 20.")
    assert DevelopOptions.imputations.help.endswith(" Default 10.")
    assert ValidateOptions.missing.help.endswith(" Default: refuse.")


@pytest.mark.parametrize("command_name", REGISTRY)
def test_every_default_is_a_valid_value(command_name):
    for name, declaration in REGISTRY[command_name].command.options.declarations.items():
        assert declaration.name == name
        assert "Default" not in declaration.description
        if isinstance(declaration.value_type, ScalarType) and declaration.default is not None:
            assert declaration.value_type.parse(name, declaration.default) == declaration.default
