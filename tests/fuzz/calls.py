"""Runs one generated call, which is a dict that JSON can hold, and saves its result."""

import warnings
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.cohorts import build_table

import prognoval as pv
from prognoval.api.registry import REGISTRY

COMMANDS_BY_NAME = {entry.function.__name__: entry for entry in REGISTRY.values()}
_TERMS = """
[terms]
"(age - 60) / 10" = 0.8
crp = 0.1
"sex == 'M'" = 0.2
[inputs]
age.range = [20, 100]
crp.range = [0, 30]
sex.levels = ["F", "M"]
"""
_BASELINE = """time_unit = "years"
centring = 0.4
step_function = true
baseline_survival = [[0.5, 0.95], [1, 0.9], [3, 0.7], [12, 0.3]]"""
MODEL_FILES = {
    f"{kind}.toml": f'format = 1\nname = "{kind}"\nkind = "{kind}"\n{keys}{_TERMS}'
    for kind, keys in {
        "logistic": "intercept = -1",
        "cox": _BASELINE,
        "fine_gray": _BASELINE,
        "points": "",
    }.items()
}


def run_call(call):
    """Return None if `call` gives a result, or else its InputError. Any warning is an error."""
    with TemporaryDirectory() as directory, chdir(directory), warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", pv.InputWarning)  # The documented findings of `predict`.
        for name, text in MODEL_FILES.items():
            Path(name).write_text(text, encoding="utf-8")
        try:
            _deliver_result(call, _run_command(call))
        except pv.InputError as error:
            return error
    return None


def _load_data(call, seed_offset=0):
    table = build_table(**call["table"] | {"seed": call["table"]["seed"] + seed_offset})
    if call["container"] != "csv":
        return table if call["container"] == "polars" else table.to_pandas()
    table.write_csv(path := f"data{seed_offset}.csv")
    return path


def _run_command(call):
    name, setup, data = call["command"], call["setup"], _load_data(call)
    function, options = COMMANDS_BY_NAME[name].function, dict(call["options"])
    if options.get("development") == "other":
        options["development"] = _load_data(call, 1)
    if name == "alerts":
        table = build_table(**call["table"])
        tables = {"events": table.gather_every(2), "stays": table}
        options |= {key: value for key, value in tables.items() if key in options}
    if name in ("score", "log"):
        pv.broker.seal(data, **setup)
        data = setup["output"]
    if name == "log":
        pv.broker.score(data, id="id", risk="risk", vault=setup["vault"])
    if name == "report":
        pv.validate(data, **setup).save(data := "input.json")
    if name == "pool" and setup:
        return function([pv.validate(_load_data(call, i), **setup) for i in range(3)], **options)
    if name == "publish":
        data = pv.develop(data, **setup).model if setup else options["model"]
        options.pop("model", None)
    if name in ("demo", "plan", "log") or (name == "counts" and "sensitivity" in options):
        return function(**options)
    return function(data, **options)


def _deliver_result(call, result):
    if call["command"] == "publish":
        result.save("calculator.html", *["nomogram.svg"] * (call["format"] == "html"))
    elif isinstance(result, pv.Result):
        result.save("result.json")
        pv.report("result.json")
        if call["format"] == "terminal":
            repr(result)
        elif call["format"] != "json":
            result.save(f"report.{call['format']}")
