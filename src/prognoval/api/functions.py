"""The public function of each top-level command.

Each `_Arguments` class adds a function's positional parameters to its options. Only type checkers
and editors read it.
"""

from dataclasses import replace
from os import PathLike
from typing import Any, TextIO

from prognoval.api.signatures import implements, positional_arguments, typed_as, typed_as_variadic
from prognoval.commands.alerts.command import COMMAND as ALERTS
from prognoval.commands.alerts.options import AlertsOptions
from prognoval.commands.counts.command import COMMAND as COUNTS
from prognoval.commands.counts.options import CountsOptions
from prognoval.commands.demo.command import COMMAND as DEMO
from prognoval.commands.demo.options import DemoOptions
from prognoval.commands.develop.command import COMMAND as DEVELOP
from prognoval.commands.develop.options import DevelopOptions
from prognoval.commands.plan.command import COMMAND as PLAN
from prognoval.commands.plan.options import PlanOptions
from prognoval.commands.pool.command import COMMAND as POOL
from prognoval.commands.pool.options import PoolOptions
from prognoval.commands.predict.command import COMMAND as PREDICT
from prognoval.commands.predict.options import PredictOptions
from prognoval.commands.publish.command import COMMAND as PUBLISH
from prognoval.commands.publish.options import PublishOptions
from prognoval.commands.report.command import COMMAND as REPORT
from prognoval.commands.report.options import ReportOptions
from prognoval.commands.update.command import COMMAND as UPDATE
from prognoval.commands.update.options import UpdateOptions
from prognoval.commands.validate.command import COMMAND as VALIDATE
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.options.value_types import FilePath, OneOrMany, RawNumber
from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path
lazy from prognoval.api.input_files import list_input_files, resolve_paths
lazy from prognoval.api.pipeline import apply_title, run_command
lazy from prognoval.api.publication import Publication, publish_model
lazy from prognoval.api.result import Result
lazy from prognoval.commands.demo.example import label_demo_report, open_example
lazy from prognoval.commands.predict.output import run_predict
lazy from prognoval.config.databases import bind_source
lazy from prognoval.reporting.min_cell import raise_min_cell
lazy from prognoval.reporting.results_file import load_results


@implements(DEMO)
def demo(
    files: FilePath | None = None, min_cell: RawNumber | None = None, title: str | None = None
) -> Result:
    """Validate two breast cancer models from Rotterdam in a German trial's patients.

    Args:
        files: A directory, which receives copies of the example cohorts and models.
        min_cell: Suppress counts of fewer patients than this, as in `validate`.
        title: The title of the report.

    Returns:
        The result of the validation.

    Raises:
        InputError: If `files` cannot be written, or holds a different file of the same name.
    """
    demo_options = DemoOptions(files=files, min_cell=min_cell, title=title)
    with open_example(demo_options) as (data, options):
        result = run_command(VALIDATE, data, options)
    return replace(result, study=apply_title(label_demo_report(result.study), demo_options))


@positional_arguments
class _ValidateArguments(ValidateOptions):
    data: object


@typed_as(_ValidateArguments)
@implements(VALIDATE)
def validate(data: object, **options: Any) -> Result:
    """How well does a finished model work in these patients?

    Several models are compared with the first, taking risks, then scores, then classes.

        validate("cohort.csv", outcome="died", risk="risk", threshold=0.2)
        validate(frame, time="years", event="status", horizon=5, risk=["old", "new"])

    Args:
        data: A row for each patient: a file's path, a pandas or polars frame, or a dict of arrays.
        **options: The options of `prognoval validate`, with underscores in place of hyphens.

    Returns:
        The estimates, tables, plots, findings and verdicts.

    Raises:
        InputError: If the data or an option cannot be used, or an option would have no effect.
    """
    return run_command(VALIDATE, data, ValidateOptions(**options))


@positional_arguments
class _CountsArguments(CountsOptions):
    data: object = None


@typed_as(_CountsArguments)
@implements(COUNTS)
def counts(data: object = None, **options: Any) -> Result:
    """How well does a model work, judging by a published table of its risk groups?

    Without a table, a sensitivity, a specificity and a prevalence give PPV, NPV and PSEP.

        counts("groups.csv")
        counts(sensitivity=0.8, specificity=0.9, prevalence=0.1)

    Args:
        data: A path, a frame or a database with the columns cohort, group, rank (1 is the best
            predicted prognosis), events and patients, and optionally study, predicted and
            case_control. Without `data`, `table` is that path or frame.
        **options: The options of `prognoval counts`, with underscores in place of hyphens.

    Returns:
        The estimates, tables, plots, findings and verdicts.

    Raises:
        InputError: If the table or an option cannot be used, or an option would have no effect.
    """
    data = options.pop("table", None) if data is None else data
    return run_command(COUNTS, data, CountsOptions(**options))


@positional_arguments
class _AlertsArguments(AlertsOptions):
    data: object


@typed_as(_AlertsArguments)
@implements(ALERTS)
def alerts(data: object, **options: Any) -> Result:
    """Should a score that is repeated through each stay raise alerts, and from what threshold?

        alerts("scores.csv", id="encounter", scored_at="time", score="news2",
               events="events.csv", event_at="onset", window="8h", threshold=5, snooze="4h")

    Args:
        data: A path, a frame or a database, with a row for each encounter and time of scoring.
        **options: The options of `prognoval alerts`, with underscores in place of hyphens.

    Returns:
        The estimates, tables, plots, findings and verdicts. Each estimate gives its window as
        `horizon` and its snooze as `snooze`, both in hours.

    Raises:
        InputError: If a table or an option cannot be used, or an option would have no effect.
    """
    return run_command(ALERTS, data, AlertsOptions(**options))


@positional_arguments
class _DevelopArguments(DevelopOptions):
    data: object


@typed_as(_DevelopArguments)
@implements(DEVELOP)
def develop(data: object, **options: Any) -> Result:
    """Build a model, and validate the whole procedure internally.

    Every step that depends on the data is repeated in each resample.

        develop("cohort.csv", outcome="died", predictors="age + sex + log(crp)", select="backward")
        develop(frame, outcome="died", learner=pipeline, design="kfold")

    Args:
        data: A row for each patient: a file's path, a pandas or polars frame, or a dict of arrays.
        **options: The options of `prognoval develop`, with underscores in place of hyphens.

    Returns:
        A result whose estimates, such as `result["auc"]`, are corrected for optimism. Its `model`
        is the model that was fitted to all the rows.

    Raises:
        InputError: If the data or an option cannot be used, or `save_model` cannot be written.
    """
    return run_command(DEVELOP, data, DevelopOptions(**options))


@positional_arguments
class _UpdateArguments(UpdateOptions):
    data: object


@typed_as(_UpdateArguments)
@implements(UPDATE)
def update(data: object, **options: Any) -> Result:
    """Revise a published model for these patients, by no more than they call for.

    A closed test selects the revision, and is repeated in each resample.

        update("cohort.csv", outcome="died", model="published.toml", save_model="local.toml")

    Args:
        data: A row for each patient: a file's path, a pandas or polars frame, or a dict of arrays.
        **options: The options of `prognoval update`, with underscores in place of hyphens.

    Returns:
        A result whose `model` is the updated model, which still needs external validation.

    Raises:
        InputError: If the data, the model or an option cannot be used, or `save_model` cannot be
            written.
    """
    return run_command(UPDATE, data, UpdateOptions(**options))


@positional_arguments
class _PredictArguments(PredictOptions):
    data: object
    output: FilePath | TextIO | None = None


@typed_as(_PredictArguments)
@implements(PREDICT)
def predict(data: object, output: FilePath | TextIO | None = None, **options: Any) -> Any:
    """Add each patient's risk to a table.

    Findings are issued as `InputWarning`.

        predict(frame, model="rotterdam.toml", horizon=5, time_unit="years")
        predict("cohort.csv", "risks.csv", model=classifier, map={"sbp": "systolic"})

    Args:
        data: A row for each patient: a file's path, a pandas or polars frame, or a dict of arrays.
        output: A path or an open text file, to which the table is written.
        **options: The options of `prognoval predict`, with underscores in place of hyphens.

    Returns:
        A table of the same kind as `data`, or a polars frame for a path. None if `output` is given.

    Raises:
        InputError: If the data, the model or an option cannot be used, if a new column's name is
            taken, or if `output` cannot be written.
    """
    predict_options = PredictOptions(**options)
    data = bind_source(data, predict_options)
    input_paths = (*resolve_paths(data), *list_input_files(predict_options))
    return run_predict(data, output, predict_options, input_paths)


@positional_arguments
class _PublishArguments(PublishOptions):
    model: object
    output: OneOrMany[FilePath] | None = None


@typed_as(_PublishArguments)
@implements(PUBLISH)
def publish(
    model: object, output: OneOrMany[FilePath] | None = None, **options: Any
) -> Publication:
    """Make a model's nomogram, and a calculator that works offline.

    Either all the outputs are written, or none.

        publish("model.toml", ["calculator.html", "nomogram.svg"], result="external.json")
        publish("model.toml", horizon=[1, 5]).plot()

    Args:
        model: The path of a model file, or the model of a result.
        output: Paths for the calculator (.html) or the nomogram (.svg, .pdf or .png).
        **options: The options of `prognoval publish`, with underscores in place of hyphens.

    Returns:
        The calculator and the nomogram.

    Raises:
        InputError: If the model or an option cannot be used, or an output cannot be written.
    """
    return publish_model(model, output, PublishOptions(**options))


@typed_as_variadic(PoolOptions)
@implements(POOL)
def pool(*studies: object, **options: Any) -> Result:
    """How well does a model work over several studies, and what may a new one expect?

    One study's estimates are retrieved with `centre=` and its name.

        pool("leeds.json", "york.json", "hull.json")
        pool("review.csv", map={"study": "author", "auc": "C", "auc_se": "SE"})

    Args:
        *studies: Each is a `Result`, a results file (.json), a table of published results with a
            row for each study, or a list of these.
        **options: The options of `prognoval pool`, with underscores in place of hyphens.

    Returns:
        The pooled estimates, with their prediction intervals and forest plots.

    Raises:
        InputError: If a study or an option cannot be used, or the studies cannot be pooled.
    """
    groups = (group if isinstance(group, list | tuple) else [group] for group in studies)
    sources = [
        study.study if isinstance(study, Result) else study for group in groups for study in group
    ]
    return run_command(POOL, sources, PoolOptions(**options))


@typed_as(PlanOptions)
@implements(PLAN)
def plan(**options: Any) -> Result:
    """How many patients does a study need, and what can so many show?

    With `parameters` or an R-squared, the study develops a model. Otherwise it validates one.

        plan(parameters=24, prevalence=0.174, cox_snell=0.288)
        plan(prevalence=0.2, auc=0.75, threshold=0.3, width="auc=0.05")
        plan(prevalence=0.2, auc=0.75, protocol="protocol.toml", patients=400)

    Args:
        **options: The options of `prognoval plan`, with underscores in place of hyphens.

    Returns:
        A result in which `result["patients"].estimate` is the sample size, and that estimate's
        `method` is the requirement that determines it.

    Raises:
        InputError: If an assumption is missing, out of range or inconsistent with another.
    """
    return run_command(PLAN, None, PlanOptions(**options))


@positional_arguments
class _ReportArguments(ReportOptions):
    results: FilePath


@typed_as(_ReportArguments)
@implements(REPORT)
def report(results: FilePath, **options: Any) -> Result:
    """Draw a saved result again, in any format, without the data.

    A larger `min_cell` than the file's suppresses further counts.

        report("results.json").save("paper.docx", "tables.xlsx", figures="figures")

    Args:
        results: A file that was written with -o results.json, or with save("results.json").
        **options: The options of `prognoval report`, with underscores in place of hyphens.

    Returns:
        The saved result.

    Raises:
        InputError: If `results` is not a readable results file.
    """
    if not isinstance(results, str | PathLike):
        raise InputError('report takes the path of a results file, such as "results.json".')
    report_options = ReportOptions(**options)
    saved_report = raise_min_cell(load_results(expand_path(results)), report_options.min_cell)
    return Result(apply_title(saved_report, report_options), resolve_paths(results))
