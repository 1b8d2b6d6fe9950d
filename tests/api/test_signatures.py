"""The public functions expose their options to `help`, notebooks and editors."""

import inspect

import pytest

import prognoval as pv
from prognoval.api.registry import REGISTRY
from prognoval.config.options.declaration import Option


@pytest.mark.parametrize("command_name", REGISTRY)
def test_the_signature_and_docstring_list_every_parameter(command_name):
    command, function = REGISTRY[command_name]
    parameters = inspect.signature(function).parameters
    assert parameters.keys() >= command.options.declarations.keys()
    for heading in ("Args", "Returns", "Raises"):
        assert f"\n{heading}:\n" in inspect.getdoc(function)
    assert [name for name in parameters if f"{name}: " not in function.__doc__] == []


@pytest.mark.parametrize("command_name", REGISTRY)
def test_every_option_is_annotated_for_type_checkers(command_name):
    for options_type in REGISTRY[command_name].command.options.__mro__:
        names = {name for name, value in vars(options_type).items() if isinstance(value, Option)}
        assert names <= inspect.get_annotations(options_type).keys()


@pytest.mark.parametrize("result_type", [pv.Result, pv.Publication])
def test_public_methods_document_their_parameters(result_type):
    for name, method in inspect.getmembers(result_type, inspect.isfunction):
        if not name.startswith("_"):
            _, *parameters = inspect.signature(method).parameters
            assert method.__doc__
            assert [name for name in parameters if f"{name}: " not in method.__doc__] == []


def test_estimate_is_exported():
    result = pv.counts(sensitivity=0.8, specificity=0.9, prevalence=0.1)
    assert isinstance(result["ppv"], pv.Estimate)
