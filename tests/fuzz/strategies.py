"""Hypothesis strategies for calls: a command, a valid set of options, and random further options.

The further options come from each command's declarations, so a new option needs no entry here. Its
values are its declared choices, or else those listed for its placeholder, such as `P` or `COL`.
"""

import re
from random import Random

from fuzz.calls import COMMANDS_BY_NAME, MODEL_FILES
from fuzz.cohorts import COLUMNS, GENERAL_DEFECTS, NUMERIC_DEFECTS
from hypothesis import strategies as st

from prognoval.metrics.registry import REPORTED_NAMES

_BINARY = {"outcome": "y"}
_SURVIVAL = {"time": "time", "event": "event", "horizon": 3, "time_unit": "years"}
_COMPETING = _SURVIVAL | {"event": "status", "cause": 1}
_MODEL_BY_OUTCOME = [
    (_BINARY, "logistic.toml"),
    (_SURVIVAL, "cox.toml"),
    (_COMPETING, "fine_gray.toml"),
]
_TRAINING_OUTCOMES = [
    {"outcome": "band", "outcome_type": "multinomial"},
    {"outcome": "grade", "outcome_type": "ordinal"},
    {"outcome": "score", "outcome_type": "continuous"},
]
_PREDICTIONS = [
    {"risk": "risk"},
    {"risk": ["risk", "risk2"]},
    {"risk": "risk", "threshold": 0.3},
    {"score": "score"},
    {"group": "band", "order": "low,medium,high"},
]
_THRESHOLD_RULES = {"risk": ["risk", "risk2"], "threshold": ["top:20%", "sensitivity:80%"]}
_CLASS_RISKS = ["1=risk * risk2", "2=risk * (1 - risk2)", "3=1 - risk"]
_TYPED_OUTCOMES = [
    {"outcome": "grade", "outcome_type": "multinomial", "class_risk": _CLASS_RISKS},
    {"outcome": "grade", "outcome_type": "ordinal", "class_risk": _CLASS_RISKS},
    {"outcome": "crp", "outcome_type": "continuous", "prediction": ["crp_new", "score"]},
]
_FORMULAS = ["age + crp", "age", "age*sex", "rcs(age, 3) + log(crp)", "factor(grade) + ward + crp"]
_FORMULAS += ["age + sex + offset(score)", "age + fp(crp, df=2) + strata(sex, grade > 1)"]
_PROTOCOLS = [
    {"aim": "Triage", "criteria": [criterion]}
    for criterion in (
        {"measure": "auc", "at_least": 0.6},
        {"measure": "psep", "at_least": 0.2},
        {"measure": "oe_ratio", "between": [0.8, 1.25]},
        {"measure": "sensitivity", "threshold": 0.2, "at_least": 0.8},
        {"measure": "observed_risk", "group": 1, "at_most": 0.2},
    )
]
_CONTINUOUS_PLAN = {"outcome_type": "continuous", "r_squared": 0.3}
_MULTINOMIAL_PLAN = {
    "outcome_type": "multinomial",
    "class_proportion": ["a=50", "b=30", "c=3"],
    "parameters": 3,
}
_ALERTS = {"id": "id", "scored_at": "arm", "events": "other", "event_at": "time", "score": "score"}
_ALERTS |= {"window": "4h", "threshold": 0.5, "time_unit": "hours"}
_ALERT_VARIANTS = [
    {},
    {"risk": "risk", "snooze": "2h"},
    {"stays": "other", "entry": "joined", "exit": "time", "acted_at": "crp"},
]
_HOLDOUT = {"holdout": 0.5, "training": "training.parquet"}
_NUMBERS = [0.5, 1, 2, 3, 0.05, 1.5, 10, 0, -1, 1e-300, 1e300]
_PROBABILITIES = [0.2, 0.5, 0.05, 0.8, "30%", 0.99, 0.001, 1e-12, 1e-300, 1 - 1e-15, 0, 1]
_COUNTS = [2, 3, 5, 4, 1, 10, 0]
_VALUES_BY_PLACEHOLDER = {
    "": [True],
    "COL": [*COLUMNS["patients"], "age > 60", "1 - risk", "log(crp)", "absent"],
    "TERM": ["age > 55", "sex == 'F'", "grade != 2", "y == 1", "crp > 9", "entry >= 2006", "crp"],
    "TERMS": [*_FORMULAS, "sex", "entry", "1 / grade", "age + I(2 * age)", "age + offset(score)"],
    "P": _PROBABILITIES,
    "R2": _PROBABILITIES,
    "N": _COUNTS,
    "K": _COUNTS,
    "M": [2, 3],
    "B": [20, 30, 20, 2],
    "T": [3, 1, 0.5, 5, 11, 0.01, 1e-300, 1e300, 0],
    "UNIT": ["years", "days", "months"],
    "VALUE": [1, 0, 2, "M", 3.5],
    "CODE": [1, "age=60", "grade=3", "ward=D", "crp=0"],
    "FILE": [*MODEL_FILES, "absent.toml"],
    "DURATION": ["2h", "30min", "1d", 0, "0.000001min", "9999d", 3],
    "TIME": [5, 1, 0, "2020-01-01", 1e300],
    "ZONE": ["UTC", "Europe/London", "absent"],
    "DIR": ["directory"],
    "DATA": ["other"],
    "NAME": ["first", "utf-8"],
    "TEXT": ["A study", "=1+1 <b>&"],
    "REASON": ["A correction"],
    "HASH": ["0" * 64],
    "LOW HIGH": [[0, 0.5], [0.8, 1], ["1%", "20%"], [0.99, 0.999], [0.5, 0.5], 0.3],
    "LIST": ["high,medium,low"],
}
_VALUES_BY_OPTION = {
    "auc": [0.75, 0.6, 0.95, 0.5, 0.500001, 0.9999],
    "auxiliary": ["crp", "sex", "grade", "entry"],
    "by": ["sex", "ward", "grade", "age > 60", "y", "band"],
    "categories": ["grade", "age", "score"],
    "centre": ["ward", "grade", "sex", "id"],
    "class_proportion": [["a=0.5", "b=0.3", "c=0.2"], ["a=1e300", "b=1e300", "c=1e300"], "a=1"],
    "pairwise_auc": ["a vs b=0.8", "c vs a=0.9999", "a vs b=0.5001", "a=0.7"],
    "class_risk": [["0=1 - risk", "1=risk"], "1=risk", "risk"],
    "cluster": ["ward", "id", "grade", "year"],
    "cutpoints": ["all", "age", "crp"],
    "delayed_entry": ["joined"] * 8 + ["arm", "time", "entry"],
    "development_cohort": ["first", "none", "second"],
    "empirical_bayes": ["ward", "sex"],
    "force": ["age", "crp"],
    "id": ["id", "none", "ward"],
    "learner": ["sklearn.linear_model:LogisticRegression", "sklearn.naive_bayes:GaussianNB"],
    "min_cell": [1, 3, 5, 10, 100],
    "level": [0.9, 0.5, 0.9999],
    "map": ["age=crp", "crp=crp_new", "crp=score", "sex=ward", "auc=auc_se"],
    "moderator": ["year", "region", "log(patients)", "auc", "study", "year > 2010"],
    "measures": ["all"] * 20 + [*REPORTED_NAMES],
    "knots": [3, 5, 7, 4],
    "vault": ["vault"],
    "outcome_class": [2, 3, ">= 2", 1, "absent"],
    "output": ["blinded.xlsx", "blinded.parquet", "blinded.tsv"],
    "period": ["year", "entry", "grade"],
    "predictors_like": ["cr*", "a*", "*"],
    "protocol": _PROTOCOLS,
    "replicates": [20, 20, 20, 2, 1],
    "save_model": ["saved.toml"],
    "simulations": [20, 2],
    "threshold": [*_PROBABILITIES, *["top:10%", "sensitivity:80%", "specificity:90%"] * 3, "top:1"],
    "train_size": [0.5, 0.9, 10, 2, 1],
    "weight": ["weight"] * 4 + ["grade", "arm", "risk"],
    "width": ["auc=0.2", "oe_ratio=0.5", "calibration_slope=0.6", "none"],
}
# Without these, the option on the left is refused before any data are read.
_COMPANIONS = {
    "auxiliary": {"missing": "impute"},
    "criterion": {"select": "backward"},
    "cut_last": {"cutpoints": "all", "select": "backward"},
    "error_ratio": {"conversion": "deming"},
    "folds": {"design": "kfold"},
    "force": {"penalty": "ridge"},
    "holdout": {"training": "training.csv"},
    "imputations": {"missing": "impute"},
    "inner_folds": {"penalty": "lasso"},
    "l1_ratio": {"penalty": "elastic"},
    "period_unit": {"period": "entry"},
    "strength": {"penalty": "ridge"},
    "train_size": {"design": "random"},
}
_DESIGN_COMPANIONS = {"temporal": {"period": "year"}, "centres": {"centre": "ward"}}
# A call starts no process and opens no connection.
_EXCLUDED_OPTIONS = {"jobs", "scheduler"}
_RARE_GROUPS = {"Outcome", "Input", "Models", "Without a table", "Broker"}
_RARE_OPTIONS = {
    "visit",
    "landmark",
    "imputation",
    "harm_threshold",
    "learner_gives",
    "na",
    "not_na",
}
_FREQUENT_OPTIONS = {"design", "penalty", "select", "measures", "weight", "centre", "by", "missing"}
_COMMAND_WEIGHTS = {"validate": 60, "develop": 40, "update": 12, "added": 12, "demo": 1, "plan": 4}
_DEFAULT_COMMAND_WEIGHT = 7
_FORMAT_WEIGHTS = {"json": 170, "terminal": 20, "csv": 5, "xlsx": 3, "html": 1, "docx": 1}


def _choose_weighted(random, weights):
    return random.choices(list(weights), list(weights.values()))[0]


def list_values(options_type, name):
    """Return the candidate values of the option `name`. The earlier ones are drawn more often."""
    declaration = options_type.declarations[name]
    return (
        _VALUES_BY_OPTION.get(name)
        or list(getattr(declaration.value_type, "choices", ()))
        or _VALUES_BY_PLACEHOLDER.get(declaration.metavar, _NUMBERS)
    )


def _draw_base(random, command):
    """Return a table's kind, valid options for `command`, and those of a call that precedes it."""
    outcome, model = random.choice(_MODEL_BY_OUTCOME)
    prediction = random.choice(_PREDICTIONS + [_THRESHOLD_RULES] * (command == "validate"))
    formula = {"predictors": random.choice(_FORMULAS)}
    sealed = outcome | {"id": "id", "vault": "vault", "output": "blinded.csv"}
    landmark = _SURVIVAL | {"id": "id", "visit": "visit", "landmark": 0.5}
    dated = {"entry": "entry", "exit": "exit", "event": "event", "horizon": 3}
    assay = {"model": model, "marker": "crp"}
    horizon = {name: outcome[name] for name in ("horizon", "time_unit") if name in outcome}
    variants = {
        "validate": [
            *[("patients", outcome | prediction, {})] * 6,
            ("patients", outcome | {"model": model}, {}),
            *[("patients", typed_outcome, {}) for typed_outcome in _TYPED_OUTCOMES],
            ("patients", outcome | {"model": model, "development": "other"}, {}),
            ("patients", dated | prediction, {}),
            ("visits", landmark | {"score": "crp"}, {}),
            ("imputed_sets", outcome | {"risk": "risk", "imputation": "imputed_set"}, {}),
        ],
        "develop": [
            *[("patients", outcome | formula, {})] * 8,
            *(("patients", typed | formula, {}) for typed in _TRAINING_OUTCOMES),
            ("visits", landmark | {"predictors": "age + crp + crp_change"}, {}),
        ],
        "update": [("patients", outcome | {"model": model}, {})],
        "added": [
            ("patients", outcome | base | {"marker": marker}, {})
            for base in (formula, {"model": model})
            for marker in ("risk2", "log(crp_new)", "arm")
        ],
        "treatment": [
            ("patients", outcome | {"treatment": "arm", "marker": marker}, {})
            for marker in ("crp", "sex", "grade")
        ],
        "assay": [
            ("patients", outcome | assay | {"new": "crp_new"}, {}),
            ("patients", horizon | assay | {"new": "crp_new"}, {}),
            ("patients", outcome | assay, {}),
        ],
        "predict": [("patients", horizon | {"model": model, "column": "new"}, {})],
        "publish": [
            ("patients", horizon | {"model": model}, {}),
            ("patients", horizon, outcome | formula | {"replicates": 10, "jobs": 1}),
        ],
        "alerts": [("patients", _ALERTS | extra, {}) for extra in _ALERT_VARIANTS],
        "counts": [
            *[("counts", {}, {})] * 3,
            ("counts", {"sensitivity": 0.8, "specificity": 0.7, "prevalence": 0.2}, {}),
        ],
        "pool": [
            ("studies", {}, {}),
            ("studies", {"moderator": "year"}, {}),
            ("studies", {"by": "region"}, {}),
            ("patients", {}, outcome | prediction),
        ],
        "plan": [
            ("patients", {"prevalence": 0.3, "auc": 0.75, "patients": 100, "simulations": 20}, {}),
            ("patients", {"prevalence": 0.3, "cox_snell": 0.2, "parameters": 3}, {}),
            ("patients", _CONTINUOUS_PLAN, {}),
            ("patients", _CONTINUOUS_PLAN | {"parameters": 3, "mean": 2, "sd": 1}, {}),
            ("patients", _MULTINOMIAL_PLAN, {}),
        ],
        "report": [("patients", {}, outcome | prediction | {"min_cell": 1})],
        "demo": [("patients", {}, {})],
        "seal": [("patients", sealed | split, {}) for split in ({}, _HOLDOUT)],
        "score": [("patients", prediction | {"id": "id", "vault": "vault"}, sealed)],
        "log": [("patients", {"vault": "vault"} | look, sealed) for look in ({}, {"look": 1})],
    }
    return random.choice(variants[command])


def _weigh_option(name, declaration, base):
    """Options that restate the outcome, the model or the file are nearly always refused."""
    if name == "delayed_entry":
        return 60 if "time" in base else 1
    if name in ("censoring_model", "censoring_predictors"):
        return 10 if "event" in base else 1
    if declaration.group == ("To validate" if "parameters" in base else "To develop"):
        return 1
    if declaration.group in _RARE_GROUPS or name in _RARE_OPTIONS:
        return 1
    return 40 if name in _FREQUENT_OPTIONS else 12


def _draw_options(random, options_type, base):
    declarations = options_type.declarations
    names = [name for name in declarations if name not in _EXCLUDED_OPTIONS]
    weights = {name: _weigh_option(name, declarations[name], base) for name in names}
    options = dict(base)
    for _ in range(random.choice([1, 0, 1, 2, 2, 3, 4])):
        # None keeps a command with only rare options from getting one in every call.
        if (name := _choose_weighted(random, weights | {None: 15})) is None:
            continue
        values = list_values(options_type, name)
        count = random.choice([1, 1, 2]) if declarations[name].is_repeatable else 1
        drawn_values = [values[int(len(values) * random.random() ** 1.5)] for _ in range(count)]
        options[name] = drawn_values if count > 1 else drawn_values[0]
        companions = _COMPANIONS.get(name, {}) | _DESIGN_COMPANIONS.get(options.get("design"), {})
        options = {key: value for key, value in companions.items() if key in declarations} | options
    return _limit_cost(options, declarations)


def _limit_cost(options, declarations):
    is_assay_alone = "new" in options and not options.keys() & {"outcome", "event"}
    limits = {} if is_assay_alone else {"jobs": 1}  # That analysis has no resampling.
    is_one_split = options.get("design") in ("split", *_DESIGN_COMPANIONS)
    if not (is_one_split or options.keys() & {"bootstrap", "centre", "period"}):
        is_repeated = options.get("design") == "kfold" or "learner" in options
        limits["replicates"] = 20 if "marker" in options else 1 if is_repeated else 10
    if options.get("missing") == "impute":
        limits["imputations"] = 2
    return {name: value for name, value in limits.items() if name in declarations} | options


def build_plain_call(command):
    """Return a call of `command` with no further options and no defects."""
    kind, base, setup = _draw_base(Random(0), command)
    return {
        "command": command,
        "options": _limit_cost(base, COMMANDS_BY_NAME[command].command.options.declarations),
        "setup": setup,
        "table": {"kind": kind, "size": 90, "seed": 0, "event_rate": 0.4, "defects": []},
        "container": "polars",
        "format": "json",
    }


@st.composite
def draw_call(draw, command=None):
    """Draw a call of `command`, or of any command, for `fuzz.calls.run_call`."""
    # Hypothesis's own choices cluster on a few commands and on refused values, and ignore weights.
    random = draw(st.randoms(use_true_random=True))
    weights = dict.fromkeys(COMMANDS_BY_NAME, _DEFAULT_COMMAND_WEIGHT) | _COMMAND_WEIGHTS
    command = command or _choose_weighted(random, weights)
    kind, base, setup = _draw_base(random, command)
    options = _draw_options(random, COMMANDS_BY_NAME[command].command.options, base)
    text = str([*options.values(), *setup.values()])
    words = {*re.findall(r"\w+", text), *(("age", "crp", "sex") if ".toml" in text else ())}
    used_columns = [name for name in COLUMNS[kind] if name in words] or COLUMNS[kind]
    # Most defects of an outcome's codes are refused by the same check.
    columns = {name: 1 if name in ("y", "event", "status") else 5 for name in used_columns}
    defects = [
        (_choose_weighted(random, columns), random.choice([*GENERAL_DEFECTS, *NUMERIC_DEFECTS]))
        for _ in range(random.choice([1, 0, 0, 1, 1, 2]))
    ]
    declarations = COMMANDS_BY_NAME[command].command.options.declarations
    if "missing" in declarations and "missing" in str(defects) and random.random() < 0.8:
        imputing = {"missing": "impute", "imputations": 2} if "imputations" in declarations else {}
        options = random.choice([{"missing": "drop"}, imputing or {"missing": "drop"}]) | options
    table = {
        "kind": kind,
        "size": random.choice([*[25, 30, 40, 50, 60, 90] * 5, 120, 16, 12, 8, 5, 3, 2, 1]),
        "seed": draw(st.integers(0, 2**32)),
        "event_rate": random.choice([0.4, 0.3, 0.5, 0.2, 0.05, 0.9]),
        "defects": defects,
    }
    return {
        "command": command,
        "options": options,
        "setup": setup,
        "table": table,
        "container": random.choice(["polars", "polars", "csv", "pandas"]),
        "format": _choose_weighted(random, _FORMAT_WEIGHTS),
    }
